"""`keensight eval --method`: a localiser scored against labelled people."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from keensight.detect.matching import pair
from keensight.detect.overlap import best, iou, mostly_inside
from keensight.detections import Array, Detections
from keensight.errors import SourceError
from keensight.frame import Frame
from keensight.io.captures import find_captures
from keensight.io.datasets.dataset import ANY_CLASS
from keensight.io.datasets.layouts import open_dataset
from keensight.io.files import reading
from keensight.io.sources.photos import read_photo
from keensight.sar.candidates import LEAST_IOU, people
from keensight.sar.captures import CaptureSource
from keensight.sar.localiser import Localiser

FORMAT_VERSION = 1
_PERSON_NAMES = ("person", "human", "pedestrian", "people")

Labelled = tuple[Frame, Detections, Detections]
"""A frame, its people, and regions in which nothing counts."""


def evaluate(localiser: Localiser, path: Path, split: str) -> dict[str, Any]:
    truths, answers, seconds = [], [], []
    for frame, truth, ignored in tqdm(
        labelled_frames(path, split, localiser.settings.focus), unit="image", leave=False
    ):
        start = time.perf_counter()
        found = localiser(frame)
        seconds.append(time.perf_counter() - start)
        excused = mostly_inside(found, ignored).any(axis=1)
        answers.append(found[~excused | (pair(iou(found, truth), LEAST_IOU) >= 0)])
        truths.append(truth)
    about = {"settings": localiser.settings.model_dump(mode="json"), "median_ms": 1000 * float(np.median(seconds))}
    return score(truths, answers) | about


def evaluate_file(detections: Path, labels: Path) -> dict[str, Any]:
    """Boxes that were found elsewhere. Both files are in the course's format; `detections` may also be our JSONL."""
    truths, answers = read_boxes(labels), read_boxes(detections)
    if not truths.keys() & answers.keys():
        raise SourceError(f"{detections} and {labels} name no sample in common. Check that they belong together.")
    return score(list(truths.values()), [answers.get(name, Detections()) for name in truths])


def score(truths: Sequence[Detections], answers: Sequence[Detections]) -> dict[str, Any]:
    answers = [best(found, len(found)) for found in answers]
    overlaps = [iou(found, truth) for found, truth in zip(answers, truths, strict=True)]
    scores = np.concatenate([found.scores for found in answers])
    # Of equal scores the misses rank first, so that the order of the files earns nothing.
    hits = np.concatenate([pair(each, LEAST_IOU) >= 0 for each in overlaps])
    hits, wanted = hits[np.lexsort((hits, -scores))], sum(map(len, truths))
    precision = np.maximum.accumulate((hits.cumsum() / np.arange(1, len(hits) + 1))[::-1])[::-1]
    return {
        "format_version": FORMAT_VERSION,
        "images": len(truths),
        "people": wanted,
        "ap": float(precision[hits].sum() / max(wanted, 1)),
        "recall": float(hits.sum() / max(wanted, 1)),
        "false_alarms_per_image": float((~hits).sum() / len(truths)),
        "course_ap": _course_ap(overlaps),
    }


def _course_ap(overlaps: Sequence[Array]) -> float:
    """It ignores scores, steps through IoU in their place, and lets several boxes match one person."""
    claims, wanted = (np.concatenate([each.max(axis=axis, initial=0) for each in overlaps]) for axis in (1, 0))
    thresholds = np.arange(1, 10)[:, None] / 10
    right, missed = (claims > thresholds).sum(axis=1), (wanted <= thresholds).sum(axis=1)
    recall = right / np.maximum(right + missed, 1)
    return float(-np.diff(recall, append=0) @ (right / max(len(claims), 1)))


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
        return {Path(name).name: people(*map(np.array, both)) for name, both in columns.items()}


def labelled_frames(path: Path, split: str, distance: float = 0) -> Iterator[Labelled]:
    if folders := find_captures(path):
        for folder in folders:
            truth = _capture_labels(folder)
            yield from ((frame, truth, Detections()) for frame in CaptureSource(folder, [folder], 0, distance))
        return
    dataset = open_dataset(path, split)
    if not (names := [name for name in dataset.names if name.casefold() in _PERSON_NAMES]):
        raise SourceError(f"{path} labels no {', '.join(_PERSON_NAMES)}. Its classes: {', '.join(dataset.names)}.")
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


def _boxes(corners: Array) -> Detections:
    return people(corners, np.ones(len(corners)))
