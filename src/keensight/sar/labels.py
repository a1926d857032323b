"""Reading labelled people: data sets, captures' labels and files of boxes."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from keensight.core.arrays import Array
from keensight.core.classes import PERSON, common_name
from keensight.core.detections import Detections
from keensight.core.errors import SourceError
from keensight.core.frame import Frame
from keensight.io.captures import find_captures
from keensight.io.datasets.dataset import ANY_CLASS
from keensight.io.datasets.layouts import open_dataset
from keensight.io.files import reading
from keensight.io.sources.photos import read_photo
from keensight.sar.captures import CaptureSource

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


def labelled_frames(path: Path, split: str, distance: float = 0) -> Iterator[Labelled]:
    if folders := find_captures(path):
        for folder in folders:
            truth = _capture_labels(folder)
            yield from ((frame, truth, Detections()) for frame in CaptureSource(folder, [folder], 0, distance))
        return
    dataset = open_dataset(path, split)
    if not (names := [name for name in dataset.names if common_name(name) == PERSON]):
        raise SourceError(f"{path} labels no person or pedestrian. Its classes: {', '.join(dataset.names)}.")
    for sample in dataset.samples:
        truth, ignored = (each[np.isin(each.labels, [*names, ANY_CLASS])] for each in (sample.objects, sample.ignored))
        yield read_photo(sample.path, sample.name, 1), truth.upright(), ignored.upright()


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
