"""Positions from real aircraft's photos, and a live search. python -m benchmarks.aircraft [PART ...]

Parts: beach, rtk, live, stage, cuts. SITES names a folder with `brighton` and `oty`. The live parts need mediamtx.
"""

import json
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pymap3d
import rasterio
from rasterio import warp
from transforms3d.axangles import axangle2mat

import keensight
from benchmarks import common
from benchmarks.search import SEED, SITES
from benchmarks.stage_camera import StageCamera
from keensight.core.camera import Intrinsics
from keensight.core.pose import Pose
from keensight.core.position import Position
from keensight.geo.settings import GeoSettings
from keensight.pipeline.pipeline import Pipeline
from keensight.sar.journal_reader import read_journal
from tests.geo.test_aircraft import at_pixel
from tests.pipeline.test_live import lines_of, wait_for
from tests.support.aircraft import Aircraft, east_north, offsets, rtsp_server
from tests.support.programs import KEENSIGHT, read_results


def beach():
    """Its people have no labels: look at the crops in the report."""
    out = common.WORK / "beach"
    outcome = keensight.process(SITES / "brighton", out, search=True, bag=False, video=False, overwrite=True)
    print(*outcome.assumptions, outcome.report, sep="\n")
    hits = [(line["source"], hit) for line in read_results(out) for hit in line["detections"]]
    rows = []
    for sighting in read_journal(out / "sightings.jsonl").sightings[:8]:
        place = sighting["position"]["latitude"], sighting["position"]["longitude"], 0
        gaps = [(name, distance(hit["position"], place), hit["position"]["ellipse"]["major"]) for name, hit in hits]
        near = [f"{name[-6:-4]}: {gap:.1f} ({major:.0f})" for name, gap, major in gaps if gap < 15]
        rows.append([sighting["id"], sighting["score"], sighting["hits"], ", ".join(near)])
    common.table(["Sighting", "Score", "Hits", "Hits within 15 m: photo, metres away (ellipse)"], rows)


def distance(position, place):
    return np.hypot(*pymap3d.geodetic2enu(position["latitude"], position["longitude"], 0, *place)[:2])


def rtk():
    """A grid of pixels, located by the photo's own tags and by OpenDroneMap's adjusted pose and lens."""
    folder = SITES / "oty"
    [adjusted] = json.loads(next(folder.rglob("reconstruction.json")).read_text())
    [model] = adjusted["cameras"].values()
    terrain = str(next(folder.rglob("dsm.tif")))
    pipeline = Pipeline(GeoSettings(terrain=terrain, ground_datum="ellipsoid"))
    with rasterio.open(terrain) as raster:
        crs = raster.crs
    errors = []
    for frame in keensight.open_source(folder / "images"):
        camera = pipeline(frame).camera
        truth = adjusted_camera(camera, adjusted, adjusted["shots"][Path(frame.source).stem], model, crs)
        for pixel in np.mgrid[0.1:1:0.2, 0.1:1:0.2].reshape(2, -1).T * frame.size:
            ours, theirs = (pipeline.geolocator.locate(at_pixel(*pixel), each).positions[0] for each in (camera, truth))
            if isinstance(ours, Position) and isinstance(theirs, Position):
                errors.append((np.linalg.norm((ours.point - theirs.point)[:2]), ours.ellipse[0]))
    gaps, majors = np.transpose(errors)
    row = [len(gaps), f"{np.median(gaps):.2f}", f"{np.percentile(gaps, 90):.2f}", f"{np.median(majors):.1f}"]
    common.table(["Pixels", "Median error, m", "90th percentile", "Median ellipse"], [row])


def adjusted_camera(camera, adjusted, shot, model, crs):
    """Its axes are those of the surface model's UTM grid, whose north is not the true one."""
    on_grid = axangle2mat(shot["rotation"], np.linalg.norm(shot["rotation"])).T
    reference = adjusted["reference_lla"]
    [x], [y] = warp.transform("EPSG:4326", crs, [reference["longitude"]], [reference["latitude"]])
    x, y, altitude = (x, y, reference["altitude"]) - on_grid @ shot["translation"]
    longitudes, latitudes = warp.transform(crs, "EPSG:4326", [x, x + 100], [y, y])
    here, east = camera.origin.to_enu(np.array(latitudes), np.array(longitudes))
    rotation = Pose.of(yaw=np.angle(complex(*(east - here)), deg=True)).rotation @ on_grid
    position = np.array([*here, altitude - camera.levels["ellipsoid"].altitude])
    width, height = camera.lens.size
    matrix = np.array([[model["focal_x"], 0, model["c_x"]], [0, model["focal_y"], model["c_y"]], [0, 0, 0]]) * width
    matrix += [[0, 0, width / 2], [0, 0, height / 2], [0, 0, 1]]
    lens = Intrinsics(matrix, (width, height), np.array([model[name] for name in ("k1", "k2", "p1", "p2", "k3")]))
    return replace(camera, lens=lens, pose=replace(camera.pose, position=position, rotation=rotation))


@contextmanager
def searching(flags=(), **options):
    with tempfile.TemporaryDirectory() as name, rtsp_server(Path(name), "secret") as address:
        out = Path(name, "out")
        with Aircraft(address, **options) as aircraft:
            link = f"udpin:127.0.0.1:{aircraft.mavlink_port}"
            command = [*KEENSIGHT, "sar", address, "--mavlink", link, "--out", out, *flags]
            search = subprocess.Popen(command, stderr=subprocess.DEVNULL)
            try:
                wait_for(lambda: lines_of(out))
                yield aircraft, out
            finally:
                search.send_signal(signal.SIGINT)
                search.wait()


def default_errors():
    """Of the telemetry. They have the default deviations, and wander within a few seconds."""
    knots = np.random.default_rng(0).normal(0, (1.5, 1.5, 1, 1, 1, 3), (100, 6)) * 1.5**0.5
    return lambda seconds: [np.interp(seconds / 3, range(len(knots)), column) for column in knots.T]


def accuracy(positions, gaps):
    """The median error, and the share of ellipses that hold the truth."""
    covariances = [Position.from_json(each).covariance for each in positions]
    inside = [gap @ np.linalg.solve(each, gap) < 5.991 for gap, each in zip(gaps, covariances, strict=True)]
    return f"{np.median(np.linalg.norm(gaps, axis=1)):.2f}", f"{np.mean(inside):.0%}"


def live():
    rows = []
    flights = {"exact telemetry, 1080p": {"size": (1920, 1080), "rate": 5}, "noisy": {"errors": default_errors()}}
    for name, options in flights.items():
        with searching(**{"size": (960, 540), **options}) as (_, out):
            latencies = watch(out, 30)
            positions = [hit["position"] for line in lines_of(out) for hit in line["detections"] if "position" in hit]
        figures = accuracy(positions, offsets(positions))
        rows.append([name, len(positions), *figures, *np.percentile(latencies, (50, 99)).round()])
    common.table(["Flight", "Hits", "Median error, m", "In the ellipse", "Arrival to result, ms", "p99"], rows)


def stage():
    """A hit belongs to the person in its box, wherever it was located."""
    timing = {"rate": 5, "delay": 0.3}
    camera = StageCamera((1280, 720), seconds=45, seed=SEED, **timing)
    rows = []
    for name, options in {"exact telemetry": {}, "noisy": {"errors": default_errors()}}.items():
        with searching(camera=camera, **timing, **options) as (aircraft, out):
            time.sleep(30)
            hits = [(line["stamp"] / 1e9 - aircraft.start, hit) for line in lines_of(out) for hit in line["detections"]]
        owners = [(hit, camera.person_in(hit["box"], arrived)) for arrived, hit in hits]
        true = [(hit, place) for hit, place in owners if place is not None]
        positions, places = zip(*((hit["position"], place) for hit, place in true if "position" in hit), strict=True)
        rows.append([name, len(hits), len(true), len(positions), *accuracy(positions, east_north(positions) - places)])
    common.table(["On the stage", "Hits", "On a person", "Located", "Median error, m", "In the ellipse"], rows)


def watch(out, seconds):
    """The milliseconds from each frame's arrival until its line is on the disk, which is after its alert."""
    latencies = []
    end = time.time() + seconds
    with (out / "detections.jsonl").open("rb") as file:
        unfinished = file.read().rpartition(b"\n")[2]
        while time.time() < end:
            *lines, unfinished = (unfinished + file.read()).split(b"\n")
            latencies += [1000 * time.time() - json.loads(line)["stamp"] / 1e6 for line in lines]
            time.sleep(0.005)
    return latencies


def cuts():
    resumed = []
    with searching(["--method", "anomaly"], rate=5) as (aircraft, out):
        for _ in range(10):
            aircraft.cut.set()
            time.sleep(10)
            known = {each["id"] for each in read_journal(out / "sightings.jsonl").sightings}
            before = len(lines_of(out))
            start = time.time()
            aircraft.cut.clear()
            wait_for(lambda: any("position" in hit for line in lines_of(out)[before:] for hit in line["detections"]))  # noqa: B023
            lost = known - {each["id"] for each in read_journal(out / "sightings.jsonl").sightings}
            resumed.append((time.time() - start, len(lost)))
    seconds, lost = np.transpose(resumed)
    row = [len(seconds), f"{np.median(seconds):.1f}", f"{seconds.max():.1f}", int(lost.sum())]
    common.table(["Cuts of 10 s", "Seconds to a located hit", "Longest", "Sightings lost"], [row])


if __name__ == "__main__":
    common.run_parts(beach, rtk, live, stage, cuts)
