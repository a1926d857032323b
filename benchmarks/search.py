"""The person localisers and geolocation. python -m benchmarks.search [PART ...]

Parts: real, thermal, flights, positions, array, speed, release.
SITES names a folder with the larger sets that the manual lists.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pymap3d

from benchmarks import common
from keensight import Localiser, open_search_source, open_source
from keensight.core.boxes import iou
from keensight.core.matching import match_greedily
from keensight.core.pose import Pose
from keensight.core.position import Position
from keensight.core.samples import BodyPose, Fix, Transform
from keensight.geo.settings import GeoSettings
from keensight.io.captures import open_capture
from keensight.io.sources import DEMO_FLIGHT
from keensight.sar import scoring
from keensight.sar.candidates import LEAST_IOU, hits
from keensight.sar.captures import integrate
from keensight.sar.journal_reader import read_journal
from keensight.sar.labels import labelled_frames
from keensight.sim.stage.studio import ORIGIN
from tests.support.flights import locating, truths_of, write_array_sample
from tests.support.programs import KEENSIGHT, read_results
from tests.support.thermal import DELIVERIES, compressed

SEED = 5  # of a flight that nothing was trained or tuned on
SITES = Path(os.environ.get("SITES", common.WORK / "sites"))
REAL = {
    "HERIDAL frames": (common.DATA / "heridal_frames", 0),
    "Manipal": (SITES / "manipal-set", 0),
    "HIT-UAV, held-out runs": (SITES / "hit-test", 100),
    "ASL-TID, held-out runs": (SITES / "asl-test", 100),
    "Empty dunes": (SITES / "copr", 14),
    "F6 integrals": (common.DATA / "aos_f6", 0),
}


def flight(seed):
    return common.recording("flight", f"flight-{seed}", "--seed", seed, "--frames", 30, "--speed", 10, "--samples", 4)[
        0
    ]


def command(*arguments):
    start = time.perf_counter()
    subprocess.run([*KEENSIGHT, *map(str, arguments), "--overwrite"], check=True, capture_output=True)
    return time.perf_counter() - start


def real():
    rows = []
    for name, (path, limit) in REAL.items():
        if not path.exists():
            print(f"Left out: {name}, which is not in {path}.")
            continue
        truths, answers, _ = scoring.find_all(Localiser(), labelled_frames(path, "val", limit=limit))
        reported = [found[found.scores >= 0.5][:50] for found in answers]
        score = scoring.score(truths, reported)
        [point] = scoring.recall_curve(truths, answers, [1])["curve"]
        empty = [len(found) for found, truth in zip(reported, truths, strict=True) if not truth]
        figures = [score["recall"], score["false_alarms_per_image"], point["recall"], score["ap"]]
        on_empty = f"{np.mean(empty):.2f} ({len(empty)})" if empty else ""
        rows.append([name, score["images"], score["people"], *(f"{each:.2f}" for each in figures), on_empty])
    header = ["Frames", "People", "Recall", "False alarms a frame", "Recall at 1 a frame", "AP", "On empty frames"]
    common.table(["auto", *header], rows)


def thermal():
    frames = list(labelled_frames(SITES / "hit-test", "val", limit=30))
    rows = []
    for name, deliver in DELIVERIES.items():
        localiser = Localiser()
        answers = [localiser(compressed(deliver(frame.bgr()[..., 1].copy()))) for frame, _, _ in frames]
        score = scoring.score([truth for _, truth, _ in frames], answers)
        rows.append([name, f"{score['recall']:.2f}", f"{score['false_alarms_per_image']:.2f}"])
    common.table(["Delivered as", "Recall", "False alarms a frame"], rows)


def searched(source, people):
    """A flight's sightings, and which of them are a person's own, within 2.5 m."""
    out = common.WORK / "search"
    command("sar", source, "--out", out, "--no-bag", "--no-video")
    sightings = read_journal(out / "sightings.jsonl").sightings
    spots = np.array([offset(Position.from_json(each["position"]), (0, 0)) for each in sightings])
    gaps = np.array([np.linalg.norm(spots[:, None] - path, axis=2).min(axis=1) for path in people])
    return sightings, match_greedily(1 / (1 + gaps.T), 1 / 3.5) >= 0


def flights():
    rows = []
    for name, source, places in (("The demo", DEMO_FLIGHT, demo_places), ("A new flight", flight(SEED), bag_places)):
        people = places(source)
        sightings, is_true = searched(source, people)
        rows.append([name, len(people), is_true.sum(), len(sightings), f"{len(sightings) / len(people):.2f}"])
    common.table(["auto", "People", "With a sighting within 2.5 m", "Sightings", "For each person"], rows)


def demo_places(video):
    """Each person's path, in metres."""
    placed = json.loads(video.with_suffix(".json").read_text())["placed"]
    ends = [
        [pymap3d.geodetic2enu(*place, ORIGIN[2], *ORIGIN)[:2] for place in each["places"]]
        for each in placed
        if each["label"] == "person"
    ]
    return [np.linspace(each[0], each[-1], 20) for each in ends]


def bag_places(bag):
    paths = defaultdict(list)
    for truth in truths_of(open_source(bag)).values():
        people = truth[truth.labels == "person"]
        for number, position in zip(people.tracks.tolist(), people.positions, strict=True):
            paths[number].append(position.point[:2])
    return [np.array(path) for path in paths.values()]


def misses(path, noisy, repeats=1, every=1, **settings):
    """Each true box's error on the ground, and whether its ellipse holds the truth."""
    frames, options = list(open_source(path)), GeoSettings.parse(settings)
    truths, rng, errors, inside = truths_of(frames), np.random.default_rng(0), [], []
    samples = defaultdict(list)
    for sample in (sample for frame in frames for sample in frame.samples):
        samples[sample.stamp].append(sample)
    for frame in frames[::every] * repeats:
        truth = truths[frame.stamp]
        truth = truth[
            (truth.labels == "person")
            & (truth.boxes[:, :2] > 0).all(axis=1)
            & (truth.boxes[:, 2:] < frame.size).all(axis=1)
        ]
        told = samples[frame.stamp]
        if noisy:  # the camera's mount stays exact, and the body's pose and the fix do not
            body = next(each.pose for each in told if isinstance(each, BodyPose))
            turn = Pose.of(0, 0, 0, *rng.normal(0, (options.attitude_sigma,) * 2 + (options.heading_sigma,)))
            drift = rng.normal(0, (options.position_sigma,) * 2 + (options.height_sigma,))
            body = Pose(body.position + drift, turn.rotation @ body.rotation)
            fix = Fix(frame.stamp, *pymap3d.enu2geodetic(*body.position, *ORIGIN), frame_id="uav/gnss")
            told = [*told, Transform(frame.stamp, "map", "uav", body), fix]
        found = locating(**settings)(truth, replace(frame, samples=tuple(told)))
        for wanted, position in zip(truth.positions, found.positions, strict=True):
            errors.append(miss := offset(position, wanted.point))
            inside.append(miss @ np.linalg.solve(position.covariance, miss) < 5.991)
    return [len(errors), f"{np.median(np.linalg.norm(errors, axis=1)):.2f}", f"{np.mean(inside):.1%}"]


def offset(position, point):
    place = pymap3d.geodetic2enu(position.latitude, position.longitude, ORIGIN[2], *ORIGIN)
    return np.subtract(place[:2], point[:2])


def positions():
    level, out = flight(SEED), common.WORK / "search"
    quick = ["--samples", 1, "--size", "640x360", "--frames", 20, "--speed", 20, "--trees", 0, "--seed", 4]
    slopes = {
        degrees: common.recording("flight", f"slope{degrees}", "--slope", degrees, *quick)[0] for degrees in (5, -10)
    }
    command("sar", level, "--out", out, "--no-bag", "--no-video")
    truths, errors = truths_of(open_source(level)), []
    for line in read_results(out):
        truth = truths[line["stamp"]][truths[line["stamp"]].labels == "person"]
        found = hits(*(np.array([each[key] for each in line["detections"]]) for key in ("box", "score")), "")
        for hit, row in zip(line["detections"], match_greedily(iou(found, truth), LEAST_IOU), strict=True):
            errors += (
                [np.hypot(*offset(Position.from_json(hit["position"]), truth.positions[row].point))] if row >= 0 else []
            )
    rows = [
        ["auto's own hits, exact poses", len(errors), f"{np.median(errors):.2f}", ""],
        ["noisy poses, level ground", *misses(level, True, 10)],
        ["the same, declared level", *misses(level, True, 10, slope_sigma=0, ground_sigma=0)],
        *(
            [f"noisy poses, a {degrees}° slope, no terrain model", *misses(path, True, 20)]
            for degrees, path in slopes.items()
        ),
    ]
    common.table(["From 50 m", "Hits", "Median error, m", "In the 95% ellipse"], rows)


def straightforward(views, homographies, mask):
    """In float32 with NaN for what was not seen, as the course's method is usually written."""
    moments = []
    for step in range(7):
        warped = []
        for number in range(10 * step, 10 * step + 10):
            image = np.where(mask[..., None] > 0, views[number].astype(np.float32) / 255, np.float32("nan"))
            warped.append(cv2.warpPerspective(image, homographies[number], (1024, 1024), borderValue=[np.nan] * 3))
        moments.append(np.nanmean(warped, axis=0))
    variance = np.nanvar(moments, axis=0)
    for channel in (0, 2):
        score = np.nan_to_num(variance[..., channel] - variance[..., 1]).clip(0)
        for operation, side in ((cv2.dilate, 5), (cv2.erode, 7), (cv2.dilate, 5)):
            score = operation(score, np.ones((side, side), np.uint8))
        cv2.findContours((score > 6.8e-4).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)


def array():
    with tempfile.TemporaryDirectory() as folder:
        sample = write_array_sample(Path(folder, "sample"), 1024, lambda step: [(500 + 4 * step, 500, (35, 35, 190))])
        # A slight tilt, so that no warp is a plain shift.
        table, tilt = (
            json.loads((sample / "homographies.json").read_text()),
            [[1, 1e-3, 0], [-1e-3, 1, 0], [1e-6, 0, 1]],
        )
        (sample / "homographies.json").write_text(json.dumps({k: np.dot(tilt, h).tolist() for k, h in table.items()}))
        capture, localiser = open_capture(sample), Localiser()
        views = list(capture.views([]))
        peer = common.median_ms(lambda: straightforward([v[1] for v in views], capture.homographies, views[0][2]), 3)
        ours = common.median_ms(lambda: localiser(integrate(capture, views)), 5)
        rows = [
            ["straightforward, in float", f"{peer:.0f}"],
            ["Keensight auto", f"{ours:.0f} ({peer / ours:.1f}×)"],
            ["decoding the PNGs, apart", f"{common.median_ms(lambda: list(capture.views([])), 3):.0f}"],
            ["`keensight sar`, start to exit", f"{1000 * command('sar', sample, '--out', Path(folder, 'out')):.0f}"],
        ]
    common.table(["70 views of 1024²", "ms"], rows)


def speed():
    from benchmarks.node import Camera

    os.environ.update(ROS_DOMAIN_ID="39", ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
    common.export_local_dds_profile()
    camera, rows, journal = Camera("sar/detections"), [], common.WORK / "sightings.jsonl"
    for label, size in common.SIZES.items():
        camera.load(size)
        journal.unlink(missing_ok=True)
        with camera.serving([*KEENSIGHT, "run", "sar", "--journal", journal]) as (process, _):
            camera.play(10, 10)
            latencies = camera.play(10, 150 if label == "1080p" else 50)
            node = (
                f"{np.isfinite(latencies).mean():.0%}",
                f"{np.nanmedian(latencies):.0f}",
                f"{process.memory_info().rss / 1e6:.0f}",
            )
        rows.append([label, *node])
    camera.probe.close()
    common.table(["auto", "Node: answered at 10 Hz", "Latency, ms", "Memory, MB"], rows)
    photo, localiser = common.DATA / "heridal/full/train_ZRI_2004.JPG", Localiser()
    rows = [
        [
            "Python, from the file",
            f"{common.median_ms(lambda: localiser(next(iter(open_search_source(photo)))), 5):.0f}",
        ],
        ["`keensight sar`, start to exit", f"{1000 * command('sar', photo, '--out', common.WORK / 'search'):.0f}"],
    ]
    common.table(["HERIDAL, 12 MP", "ms"], rows)


TIMED = """
import itertools, statistics, sys, timeit, cv2, dataclasses, keensight
source = itertools.islice(keensight.open_source(sys.argv[1]), 30)
frames = [dataclasses.replace(frame, image=cv2.resize(frame.image, (1920, 1080))) for frame in source]
localiser = keensight.Localiser()
print(statistics.median([timeit.timeit(lambda: localiser(frame), number=1) for frame in frames][10:]))
"""


def release():
    """Beside release 0.4.0, from this repository's history."""
    root = Path(__file__).parent.parent
    rows = []
    with tempfile.TemporaryDirectory() as old:
        archive = subprocess.check_output(["git", "-C", root, "archive", "2abc074"])
        subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
        for name, video in (("Road", common.VIDEO), ("Forest", DEMO_FLIGHT)):
            seconds = defaultdict(list)
            for tree in (old, root) * 2:
                environment = os.environ | {"PYTHONPATH": f"{tree}/src"}
                said = subprocess.check_output([sys.executable, "-c", TIMED, video], env=environment)
                seconds[tree].append(float(said))
            rows.append([name, *(f"{1000 * np.mean(each):.0f}" for each in seconds.values())])
    common.table(["auto on 1080p video, ms", "0.4.0", "This release"], rows)


if __name__ == "__main__":
    common.run_parts(real, thermal, flights, positions, array, speed, release)
