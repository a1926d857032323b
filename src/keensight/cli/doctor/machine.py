"""Checks of this machine: ROS, shared memory, the cache, the extras, the back end and the models."""

import os
import shutil
import statistics
import tempfile
import timeit
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from keensight.cli.doctor.finding import Finding
from keensight.core.boxes import iou
from keensight.core.classes import is_any_of
from keensight.core.detections import Detections
from keensight.core.errors import KeensightError, explained, require_extra
from keensight.core.matching import match_greedily
from keensight.detect import models
from keensight.detect.choice import timed_ways
from keensight.detect.detector import Detector
from keensight.io.cache import cache_dir
from keensight.io.known_view import known_view
from keensight.nodes import dds, dds_profile
from keensight.sar.localiser import Localiser

_EXTRAS = {
    "train": "Training, attacking or converting a model",
    "sim": "The stage",
    "carla": "The CARLA bridge",
    "station": "The ground station",
    "ray": "A cluster",
    "terrain": "A terrain model",
    "transfer": "Transfer to DETR",
}
_LEAST_DISK = 1 << 30
_SLOW_MS = 100


def check_ros(*, network: bool) -> Iterator[Finding]:
    try:
        require_extra("ros", "Running nodes")
        from keensight.nodes.inspection import round_trip

        middleware = round_trip(network=network)
    except (KeensightError, ImportError) as error:
        missing = isinstance(error, KeensightError) and "'ros' extra" in str(error)
        remedy = "" if isinstance(error, KeensightError) else " Source your ROS 2, or reinstall the 'ros' extra."
        yield Finding("warn" if missing else "FAIL", "ROS", f"{error}{remedy}")
        return
    distribution = os.environ.get("ROS_DISTRO", "the Jazzy wheels")
    domain = os.environ.get("ROS_DOMAIN_ID") or "0"
    yield Finding("ok", "ROS", f"A message went through {middleware}, on {distribution}, in domain {domain}.")


def check_network() -> Iterator[Finding]:
    if dds.wants_network(os.environ):
        text = "ROS's variables open DDS to every host that can reach this one. Unset them, or secure it with SROS 2."
        yield Finding("warn", "network", text)
    else:
        yield Finding(
            "ok", "network", "The nodes keep DDS on this machine, unless they get --network or network:=true."
        )


def check_storage() -> Iterator[Finding]:
    free = shutil.disk_usage("/dev/shm").free
    if free < dds_profile.ENOUGH_SHARED_MEMORY:
        yield Finding("warn", "shared memory", dds_profile.SMALL_SHARED_MEMORY % (free >> 20))
    else:
        yield Finding("ok", "shared memory", f"/dev/shm has {free >> 20} MB free.")
    try:
        cache_dir().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_dir()).close()
        if (free := shutil.disk_usage(cache_dir()).free) < _LEAST_DISK:
            yield Finding(
                "warn", "cache", f"{cache_dir()} has {free >> 20} MB free. Make room, or set KEENSIGHT_CACHE."
            )
        else:
            yield Finding("ok", "cache", f"{cache_dir()} has {free >> 30} GB free.")
    except OSError as error:
        yield Finding("warn", "cache", f"Starts will be slow: {explained(error)}. Point KEENSIGHT_CACHE elsewhere.")


def check_extras() -> Iterator[Finding]:
    present = []
    for extra, purpose in _EXTRAS.items():
        try:
            require_extra(extra, purpose)
            present.append(extra)
        except KeensightError as error:
            yield Finding("note", "extras", str(error))
    if present:
        yield Finding("ok", "extras", f"Installed: {', '.join(present)}.")


def check_models(names: Sequence[str], backend: str) -> Iterator[Finding]:
    """Each runs on a frame of the demo's flight, in which a shipped one must find the cars."""
    frame, boxes = known_view()
    cars = Detections(boxes, np.ones(len(boxes)), np.full(len(boxes), "car", object))
    described = set()
    if backend == "auto":
        ways = timed_ways()
        text = f"On a small picture, {'; '.join(map(str, ways))}."
        yield Finding("warn" if any(way.fault for way in ways) else "ok", "timing", text)
    for name in names or models.shipped_detectors():
        try:
            detector = Detector(name, backend=backend, warmup=())
            found = detector(frame)
        except KeensightError as error:
            yield Finding("FAIL", f"model {name}", str(error))
            continue
        if (runtime := detector.runtime) not in described:
            described.add(runtime)
            yield _backend(runtime)
        milliseconds = 1000 * statistics.median(timeit.repeat(partial(detector, frame), number=1, repeat=5))
        seen = found[is_any_of(found.labels, ["car"])]
        hits = int((match_greedily(iou(seen, cars), 0.5) >= 0).sum())
        form = "int8" if detector.info.int8 else "float"
        text = f"Found {hits} of the {len(cars)} cars in a known view from the air, in {milliseconds:.0f} ms as {form}."
        if not hits and models.locate(name).parent == models.SHIPPED:
            yield Finding("FAIL", f"model {name}", f"{text} Try --backend onnxruntime, or reinstall Keensight.")
        elif milliseconds > _SLOW_MS:
            remedy = "a lower --imgsz" if name == "aerial-fast" else "aerial-fast or a lower --imgsz"
            yield Finding("warn", f"model {name}", f"{text} For 10 Hz, use {remedy}.")
        elif not hits:
            yield Finding("note", f"model {name}", f"{text} That is usual for a model of views from the ground.")
        else:
            yield Finding("ok", f"model {name}", text)


def check_search() -> Iterator[Finding]:
    try:
        found = Localiser()(known_view()[0])
    except KeensightError as error:
        yield Finding("FAIL", "search", str(error))
        return
    if found:
        yield Finding("ok", "search", f"Reported {len(found)} people in a known view from the air.")
    else:
        yield Finding("FAIL", "search", "Found nobody in a known view from the air. Reinstall Keensight.")


def _backend(description: str) -> Finding:
    if description.endswith("the CPU") and shutil.which("nvidia-smi"):
        return Finding("warn", "back end", f"{description}, beside a GPU. Replace onnxruntime with onnxruntime-gpu.")
    return Finding("ok", "back end", f"{description}.")
