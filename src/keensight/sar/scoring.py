"""`keensight eval --method`: a localiser scored against labelled people."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from keensight.core.arrays import Array
from keensight.core.boxes import best, iou, mostly_inside
from keensight.core.detections import Detections
from keensight.core.errors import SourceError
from keensight.core.matching import average_precision, match_greedily
from keensight.sar.candidates import LEAST_IOU
from keensight.sar.labels import labelled_frames, read_boxes
from keensight.sar.localiser import Localiser

FORMAT_VERSION = 1


def evaluate(localiser: Localiser, path: Path, split: str) -> dict[str, Any]:
    truths = []
    answers = []
    seconds = []
    for frame, truth, ignored in tqdm(
        labelled_frames(path, split, localiser.settings.focus), unit="image", leave=False
    ):
        start = time.perf_counter()
        found = localiser(frame)
        seconds.append(time.perf_counter() - start)
        excused = mostly_inside(found, ignored).any(axis=1)
        answers.append(found[~excused | (match_greedily(iou(found, truth), LEAST_IOU) >= 0)])
        truths.append(truth)
    about = {"settings": localiser.settings.model_dump(mode="json"), "median_ms": 1000 * float(np.median(seconds))}
    return score(truths, answers) | about


def evaluate_file(detections: Path, labels: Path) -> dict[str, Any]:
    """Boxes that were found elsewhere. Both files are in the course's format; `detections` may also be our JSONL."""
    truths = read_boxes(labels)
    answers = read_boxes(detections)
    if not truths.keys() & answers.keys():
        raise SourceError(f"{detections} and {labels} name no sample in common. Check that they belong together.")
    return score(list(truths.values()), [answers.get(name, Detections()) for name in truths])


def score(truths: Sequence[Detections], answers: Sequence[Detections]) -> dict[str, Any]:
    answers = [best(found, len(found)) for found in answers]
    overlaps = [iou(found, truth) for found, truth in zip(answers, truths, strict=True)]
    scores = np.concatenate([found.scores for found in answers])
    # Of equal scores the misses rank first, so that the order of the files earns nothing.
    hits = np.concatenate([match_greedily(each, LEAST_IOU) >= 0 for each in overlaps])
    hits = hits[np.lexsort((hits, -scores))]
    wanted = sum(map(len, truths))
    return {
        "format_version": FORMAT_VERSION,
        "images": len(truths),
        "people": wanted,
        "ap": average_precision(hits.cumsum(), (~hits).cumsum(), wanted),
        "recall": float(hits.sum() / max(wanted, 1)),
        "false_alarms_per_image": float((~hits).sum() / len(truths)),
        "course_ap": _course_ap(overlaps),
    }


def _course_ap(overlaps: Sequence[Array]) -> float:
    """It ignores scores, steps through IoU in their place, and lets several boxes match one person."""
    claims, wanted = (np.concatenate([each.max(axis=axis, initial=0) for each in overlaps]) for axis in (1, 0))
    thresholds = np.arange(1, 10)[:, None] / 10
    right = (claims > thresholds).sum(axis=1)
    missed = (wanted <= thresholds).sum(axis=1)
    recall = right / np.maximum(right + missed, 1)
    return float(-np.diff(recall, append=0) @ (right / max(len(claims), 1)))
