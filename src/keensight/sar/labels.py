"""Reading labelled people: data sets, captures' labels and files of boxes."""

import json
import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from keensight.core.arrays import Array
from keensight.core.classes import PERSON, common_name, is_any_of
from keensight.core.detections import Detections
from keensight.core.errors import SourceError
from keensight.core.frame import Frame
from keensight.core.history import History
from keensight.core.samples import GroundTruth
from keensight.io.bags.bag import storage_files
from keensight.io.captures import find_captures
from keensight.io.datasets.dataset import ANY_CLASS
from keensight.io.datasets.layouts import open_dataset
from keensight.io.files import IMAGE_SUFFIXES, reading, visible_files
from keensight.io.sampling import spread
from keensight.io.sources import Source, open_source
from keensight.io.sources.photos import read_photo
from keensight.sar.captures import CaptureSource

log = logging.getLogger("keensight.io.labels")

Labelled = tuple[Frame, Detections, Detections]
"""A frame, its people, and regions in which nothing counts."""


def read_boxes(path: Path) -> dict[str, Detections]:
    """By sample: {sample: [[x, y, width, height]]}, or a detections.jsonl."""
    with reading(str(path), "{sample: [[x, y, width, height], ...]}, or a detections.jsonl"):
        if path.suffix.lower() != ".jsonl":
            table: Mapping[str, Any] = json.loads(path.read_bytes())
            return {name: _boxes(np.reshape(rows, (-1, 2, 2)).cumsum(axis=1)) for name, rows in table.items()}
        lines = [json.loads(line) for line in path.read_text(encoding="utf-8-sig").split("\n") if line.strip()]
        columns = {
            line["source"]: [[each[key] for each in line["detections"]] for key in ("box", "score")] for line in lines
        }
        return {Path(name).name: _boxes(*map(np.array, both)) for name, both in columns.items()}


def labelled_frames(path: Path, split: str, distance: float = 0, limit: int = 0) -> Iterator[Labelled]:
    """With a `limit`, only so many, evenly spread. Pictures that have no labels at all are empty ground."""
    if folders := find_captures(path):
        for folder in spread(folders, limit):
            truth = _capture_labels(folder)
            yield from ((frame, truth, Detections()) for frame in CaptureSource(folder, [folder], 0, distance))
    elif path.exists() and storage_files(path):
        yield from _bag_frames(path, limit)
    elif _has_only_pictures(path):
        log.warning("%s has no labels, so it is taken as ground with nobody on it.", path)
        yield from empty_ground(path, limit)
    else:
        yield from _dataset_frames(path, split, limit)


def empty_ground(path: Path, limit: int) -> Iterator[Labelled]:
    for frame in _spread_frames(open_source(path), limit):
        yield replace(frame, sequential=False), Detections(), Detections()


def _has_only_pictures(path: Path) -> bool:
    files = visible_files(path, lambda _: None) if path.is_dir() else []
    return bool(files) and all(file.suffix.lower() in IMAGE_SUFFIXES for file in files)


def _spread_frames(source: Source, limit: int) -> Iterator[Frame]:
    chosen = set(spread(range(source.length), limit)) if source.length else None
    return (frame for number, frame in enumerate(source) if chosen is None or number in chosen)


def _dataset_frames(path: Path, split: str, limit: int) -> Iterator[Labelled]:
    dataset = open_dataset(path, split)
    names = [name for name in dataset.names if common_name(name) == PERSON]
    if len(dataset.names) == 1 and dataset.names[0].isdecimal():  # an export that has lost its one class's name
        names = list(dataset.names)
    if not names:
        raise SourceError(f"{path} labels no person or pedestrian. Its classes: {', '.join(dataset.names)}.")
    for sample in spread(dataset.samples, limit):
        truth, ignored = (each[np.isin(each.labels, [*names, ANY_CLASS])] for each in (sample.objects, sample.ignored))
        yield read_photo(sample.path, sample.name, 1), truth.upright(), ignored.upright()


def _bag_frames(path: Path, limit: int) -> Iterator[Labelled]:
    """Those that a simulator has labelled."""
    truths = History[GroundTruth]("ground truth")
    source = open_source(path)
    chosen = set(spread(range(source.length or 0), limit))
    for number, frame in enumerate(source):
        for sample in frame.samples:
            if isinstance(sample, GroundTruth):
                truths.add(sample)
        if number in chosen and (truth := truths.find(frame.stamp, 0)):
            yield frame, truth.objects[is_any_of(truth.objects.labels, [PERSON])], Detections()
    if not truths:
        raise SourceError(
            f"{path} has no ground_truth topic beside its camera. Record one with `keensight sim record`."
        )


def _capture_labels(folder: Path) -> Detections:
    folder = folder.resolve()
    if (own := folder.with_name(f"{folder.name}.labels.json")).is_file():
        with reading(str(own), '{"boxes": [[x1, y1, x2, y2], ...]}'):
            return _boxes(np.array(json.loads(own.read_bytes())["boxes"]))
    for shared in sorted(folder.parent.glob("*labels.json")):
        if not shared.name.endswith(".labels.json") and folder.name in (table := read_boxes(shared)):
            return table[folder.name]
    raise SourceError(f"{folder} has no labels. Put {own.name} beside it, or name it in a labels.json there.")


def _boxes(corners: Array, scores: Array | None = None) -> Detections:
    scores = np.ones(len(corners)) if scores is None else scores
    boxes = corners.astype(np.float32).reshape(-1, 4)
    return Detections(boxes, scores.astype(np.float32), np.full(len(boxes), PERSON, object))
