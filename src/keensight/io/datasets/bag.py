"""A bag with ground truth, from CARLA or the stage, as a data set."""

import atexit
import logging
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from keensight.core.detections import Detections
from keensight.core.errors import SourceError
from keensight.core.samples import GroundTruth
from keensight.io.bags.bag import Bag, storage_files
from keensight.io.datasets.dataset import Dataset, Part, Sample
from keensight.io.pixels import to_png
from keensight.io.ros.camera_topics import namespace_of
from keensight.io.ros.msg_types import IMAGE_TYPES
from keensight.io.ros.telemetry_topics import GROUND_TRUTH, role_of
from keensight.io.settings import NO_RANGES
from keensight.io.sources import open_source

log = logging.getLogger(__name__)

LAYOUT = "bag"


def find(root: Path, _folders: Sequence[Path]) -> Iterator[Part]:
    """Each camera that has ground truth is a split, under its topic's name."""
    if not storage_files(root):
        return
    topics = Bag(root, log.warning).msg_types
    labelled = {namespace_of(name) for name, msg_type in topics.items() if role_of(name, msg_type) == GROUND_TRUTH}
    cameras = [name for name, msg_type in topics.items() if msg_type in IMAGE_TYPES and namespace_of(name) in labelled]
    if not cameras:
        raise SourceError(f"The bag {root} has no ground_truth topic beside a camera. Record one from a simulator.")
    for topic in cameras:
        yield Part(topic, partial(_read, root, topic))


def _read(path: Path, topic: str) -> Dataset:
    """Training takes frames in any order, so they are unpacked into a temporary folder."""
    folder = Path(tempfile.mkdtemp(prefix="keensight-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    truths: dict[int, Detections] = {}
    frames: list[tuple[int, Path, tuple[int, int]]] = []
    for number, frame in enumerate(open_source(path, topic, **NO_RANGES.given())):
        truths |= {each.stamp: each.objects for each in frame.samples if isinstance(each, GroundTruth)}
        file = folder / f"{number:06}.png"
        try:
            file.write_bytes(to_png(frame.bgr()))
        except OSError as error:
            raise SourceError(f"The frames of {path} do not fit in {folder.parent} ({error}). Set TMPDIR.") from None
        frames.append((frame.stamp, file, frame.size))
    samples = [
        Sample(file, size, replace(truths[stamp], tracks=None, positions=None), Detections())
        for stamp, file, size in frames
        if stamp in truths
    ]
    if len(samples) < len(frames):
        log.warning("%d frames on %s have no ground truth and are left out.", len(frames) - len(samples), topic)
    names = sorted({label for sample in samples for label in sample.objects.labels})
    return Dataset(path.name, LAYOUT, tuple(names), samples, topic)
