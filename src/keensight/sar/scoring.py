"""`keensight eval --method`: a localiser scored against labelled people."""

import time
from collections.abc import Iterable, Sequence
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
from keensight.sar.labels import Labelled, labelled_frames, read_boxes
from keensight.sar.localiser import Localiser

FORMAT_VERSION = 1
_FAINTEST_SCORE = 0.1
_RATES = (0.1, 0.25, 0.5, 1, 2, 4)


def evaluate(localiser: Localiser, path: Path, split: str, limit: int = 0) -> dict[str, Any]:
    """The curve also has the hits that are too faint to be reported."""
    settings = localiser.settings
    truths, answers, seconds = find_all(localiser, labelled_frames(path, split, settings.focus, limit))
    reported = [found[found.scores >= settings.min_score][: settings.max_hits] for found in answers]
    about = {"settings": settings.model_dump(mode="json"), "median_ms": 1000 * float(np.median(seconds))}
    return score(truths, reported) | recall_curve(truths, answers) | about


def find_all(
    localiser: Localiser, frames: Iterable[Labelled]
) -> tuple[list[Detections], list[Detections], list[float]]:
    """Each frame's people, its hits down to a low score but for those in ignored regions, and its seconds."""
    truths, answers, seconds = [], [], []
    settings = localiser.settings
    localiser.adjust(min_score=min(settings.min_score, _FAINTEST_SCORE), max_hits=1000)
    try:
        for frame, truth, ignored in tqdm(frames, unit="image", leave=False):
            start = time.perf_counter()
            found = localiser(frame)
            seconds.append(time.perf_counter() - start)
            excused = mostly_inside(found, ignored).any(axis=1)
            answers.append(found[~excused | (match_greedily(iou(found, truth), LEAST_IOU) >= 0)])
            truths.append(truth)
    finally:
        localiser.settings = settings
    return truths, answers, seconds


def recall_curve(
    truths: Sequence[Detections], answers: Sequence[Detections], rates: Sequence[float] = _RATES
) -> dict[str, Any]:
    """At each rate of false alarms an image: the recall, and the score from which hits must be reported."""
    scores, hits = _ranked(truths, answers)
    people = max(sum(map(len, truths)), 1)
    alarms = (~hits).cumsum() / len(truths)
    curve = []
    for rate in rates:
        count = int(np.searchsorted(alarms, rate, side="right"))
        least = float(scores[min(count, len(scores) - 1)]) if len(scores) else _FAINTEST_SCORE
        curve.append({"false_alarms_per_image": rate, "recall": float(hits[:count].sum() / people), "min_score": least})
    return {"curve": curve}


def _ranked(truths: Sequence[Detections], answers: Sequence[Detections]) -> tuple[Array, Array]:
    """All scores, best first, and whether each is a person."""
    answers = [best(found, len(found)) for found in answers]
    pairs = zip(answers, truths, strict=True)
    hits = np.concatenate([match_greedily(iou(found, truth), LEAST_IOU) >= 0 for found, truth in pairs])
    scores = np.concatenate([found.scores for found in answers])
    order = np.lexsort((hits, -scores))  # of equal scores the misses rank first, so that the files' order earns nothing
    return scores[order], hits[order]


def evaluate_file(detections: Path, labels: Path) -> dict[str, Any]:
    """Boxes that were found elsewhere. Both files are in the course's format; `detections` may also be our JSONL."""
    truths = read_boxes(labels)
    answers = read_boxes(detections)
    if not truths.keys() & answers.keys():
        raise SourceError(f"{detections} and {labels} name no sample in common. Check that they belong together.")
    pairs = list(truths.values()), [answers.get(name, Detections()) for name in truths]
    return score(*pairs) | recall_curve(*pairs)


def score(truths: Sequence[Detections], answers: Sequence[Detections]) -> dict[str, Any]:
    overlaps = [iou(found, truth) for found, truth in zip(answers, truths, strict=True)]
    _, hits = _ranked(truths, answers)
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
