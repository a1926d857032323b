"""Tracks and 3D boxes: python -m benchmarks.road [boxes] [speed] [shaking] [tracks] [choosing]"""

import os
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import common
from keensight import Detections, Detector, Tracker, open_source
from keensight.core.pose import Pose
from keensight.core.samples import Cloud
from keensight.core.telemetry import Telemetry
from keensight.geo.settings import GeoSettings
from keensight.io.datasets.layouts import open_dataset
from keensight.pipeline.pipeline import Detecting, Pipeline
from keensight.pipeline.settings import DetectSettings
from keensight.robust.track_scores import TrackScores, box_figures, hota
from keensight.track.range_finder import RangeFinder
from tests.support import kitti
from tests.support.assets import DATA
from tests.support.flights import truths_of
from tests.support.shaking import follow, shaken

ROAD_USERS = ("person", "bicycle", "car", "motorcycle", "bus", "truck")
SENSORS = {"lidar": {"depth_topic": "none"}, "depth": {"points_topic": "none"}}
SENSORS["ground"] = SENSORS["lidar"] | SENSORS["depth"]


def kitti_bag(name="kitti-drive", scenes=None, period=10**8):
    shutil.rmtree(common.WORK / name, ignore_errors=True)
    return kitti.write_bag(common.WORK / name, scenes or kitti.drive_scenes(DATA / "kitti_drive"), period)


def stage_drive(seed):
    return common.recording("drive", f"drive-{seed}", "--seed", seed, "--frames", 40, "--speed", 7, "--fov", 80)[0]


def road_detector():
    return Detector(common.our_model(), classes=ROAD_USERS, warmup=())


def pairs_in(bag, detector, sensor):
    settings = DetectSettings(**SENSORS[sensor])
    pipeline, scores = Pipeline(settings, Detecting(detector, settings)), TrackScores()
    for frame in open_source(bag, **SENSORS[sensor]):
        pipeline(frame, [scores])
    return scores.pairs


def box_table(runs):
    detector, rows = road_detector(), []
    for name, bag, sensor in runs:
        pairs = pairs_in(bag, detector, sensor)
        own = [pair for pair in pairs if pair.found.range_from == sensor]
        # On the stage, only the oncoming car has this lane.
        parked = [pair.found for pair in pairs if pair.label == "car" and not 2.5 < pair.true.centre[1] < 5]
        speeds = [np.linalg.norm(box.velocity) for box in parked if box.velocity is not None]
        for title, chosen in [(sensor, pairs), *[("  without fall-backs", own)] * (len(own) < len(pairs))]:
            figures = [f"{value:.3g}" for value in box_figures(chosen).values()]
            rows.append([f"{name}, {title}", *figures, f"{np.median(speeds):.2f}" if speeds else ""])
    header = ["", "Objects", "Median, m", "Within 1 m", "Of range", "In ellipse", "Headings", "Parked, m/s"]
    common.table(header, rows)


def boxes():
    runs = [("kitti_drive", kitti_bag(), sensor) for sensor in ("lidar", "ground")]
    box_table(runs + [("stage", stage_drive(2), sensor) for sensor in SENSORS])


def choosing():
    """The data that the constants were chosen on. KITTI_OBJECTS is a folder in the layout of KITTI's object set."""
    if folder := os.environ.get("KITTI_OBJECTS"):
        scenes = kitti_bag("kitti-objects", kitti.object_scenes(Path(folder)), 10**10)
        runs = [("KITTI objects", scenes, sensor) for sensor in ("lidar", "ground")]
        box_table(runs + [("stage", stage_drive(1), sensor) for sensor in SENSORS])


def speed():
    """KITTI's forward quarter, turned about to fill a whole sweep, and its true boxes repeated."""
    frame = next(iter(open_source(kitti_bag())))
    cloud = next(each for each in frame.samples if isinstance(each, Cloud))
    sweep = np.zeros((120_000, 4), np.float32)
    turned = np.concatenate([Pose.of(yaw=yaw).apply(cloud.decode()) for yaw in (0, 90, 180, 270)])
    sweep[:, :3] = np.resize(turned, (len(sweep), 3))
    telemetry = Telemetry([*frame.samples, replace(cloud, decode=lambda: sweep[:, :3])])
    [truth] = truths_of([frame]).values()
    found = truth[np.arange(20) % len(truth)]
    finder = RangeFinder(DetectSettings(), GeoSettings())
    milliseconds = common.median_ms(lambda: finder(found, frame, telemetry), 200)
    common.table(["Points", "Objects", "ms"], [[len(sweep), len(found), f"{milliseconds:.1f}"]])


def shaking():
    samples = open_dataset(DATA / "visdrone", "val").samples[3::15]
    due, given, objects, switches = sum(follow(shaken(s.read(), s.objects, seed)) for seed, s in enumerate(samples))
    row = [len(samples), objects, f"{given / due:.1%}", f"{switches} ({switches / objects:.1%})"]
    common.table(["Photos", "Objects", "With an id from their third frame", "Switches"], [row])


def botsort():
    common.ultralytics_yolo(common.our_model())
    from ultralytics.engine.results import Boxes
    from ultralytics.trackers import BOTSORT
    from ultralytics.utils import YAML, IterableSimpleNamespace, checks

    tracker = BOTSORT(IterableSimpleNamespace(**YAML.load(checks.check_yaml("botsort.yaml"))))

    def track(found, frame):
        rows = Boxes(np.column_stack([found.boxes, found.scores, np.zeros(len(found))]), frame.image.shape[:2])
        out = tracker.update(rows, frame.bgr()).reshape(-1, 8)
        return Detections(out[:, :4], out[:, 5], found.labels[out[:, 7].astype(int)], tracks=out[:, 4].astype(int))

    return track


def track_rows(name, bag, detector):
    frames = list(open_source(bag, **SENSORS["ground"]))
    truths, answers = truths_of(frames), [detector(frame) for frame in frames]
    row = [name]
    for tracker in (botsort(), Tracker()):
        pairs, times = [], []
        for frame, found in zip(frames, answers, strict=True):
            start = time.perf_counter()
            pairs.append((truths[frame.stamp], tracker(found, frame)))
            times.append(time.perf_counter() - start)
        row += [f"{hota(pairs)['hota']:.3f}", f"{1000 * np.median(times):.1f}"]
    return row


def tracks():
    flight, _ = common.recording("flight", "flight-5", "--seed", 5)
    rows = [track_rows("kitti_drive", kitti_bag(), road_detector()), track_rows("stage flight", flight, Detector())]
    common.table(["", "BoT-SORT's HOTA", "ms", "Ours", "ms"], rows)


if __name__ == "__main__":
    common.run_parts(boxes, speed, shaking, tracks, choosing)
