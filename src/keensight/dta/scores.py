"""AP50 and detection rate of one vehicle over many views, with 95% confidence intervals."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binomtest

from keensight.core.arrays import Array
from keensight.core.boxes import iou, mostly_inside
from keensight.core.detections import Detections
from keensight.core.matching import COCO_RECALLS, average_precision, match_greedily

_IOU = 0.5
_RESAMPLES = 1000
_SECTOR = 45
_MOST_GROUPS = 6
_MOST_ALARMS = 100  # as COCO


class Outcome(NamedTuple):
    """What a detector made of one view."""

    score: float
    """Of its detection of the vehicle; 0 if it has none."""
    alarms: Array
    """The scores of its false detections of such a vehicle."""
    any_score: float = 0
    """Of the best box on it of any class: a car that is called a truck is not hidden."""

    @staticmethod
    def of(found: Detections, truth: Detections, ignored: Detections) -> "Outcome":
        """`found` is best first."""
        any_score = float(found.scores[iou(found, truth)[:, 0] >= _IOU].max(initial=0))
        found = found[found.labels == truth.labels[0]][:_MOST_ALARMS]
        hit = match_greedily(iou(found, truth), _IOU) >= 0
        excused = mostly_inside(found, ignored).any(axis=1)
        return Outcome(float(found.scores[hit].max(initial=0)), found.scores[~hit & ~excused], any_score)


def summary(outcomes: Sequence[Outcome], conf: float) -> dict[str, Any]:
    """AP's interval is from resampling the views, and the rates' are Wilson's."""
    count = len(outcomes)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    values = average_precisions(outcomes, np.vstack([np.ones(count), draws]))
    result = {
        "views": count,
        "ap50": float(values[0]),
        "ap50_interval": np.percentile(values[1:], (2.5, 97.5)).tolist(),
    }
    for name, part in (("rate", "score"), ("any_class_rate", "any_score")):
        detected = sum(getattr(outcome, part) >= conf for outcome in outcomes)
        interval = binomtest(detected, count).proportion_ci(method="wilson")
        result |= {name: detected / count, f"{name}_interval": list(map(float, interval))}
    return result


def breakdown(outcomes: Sequence[Outcome], places: Sequence[Mapping[str, float]], conf: float) -> dict[str, Any]:
    """The summary of all views, and of those at each distance, pitch and angle."""
    result = summary(outcomes, conf)
    for name in ("distance", "pitch", "angle"):
        groups = _grouped(np.array([place[name] for place in places]), name)
        result[f"by_{name}"] = [
            {name: float(value)} | summary([outcomes[row] for row in np.flatnonzero(groups == value).tolist()], conf)
            for value in np.unique(groups)
        ]
    return result


def average_precisions(outcomes: Sequence[Outcome], weights: Array) -> Array:
    """COCO's AP for each row of `weights`, which says how often each view counts. Its evaluator can weigh none."""
    scores = np.array([outcome.score for outcome in outcomes])
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
    above = np.array([(outcome.alarms > scores[order, None]).sum(axis=1) for outcome in outcomes])
    hits = weights[:, order].cumsum(axis=1)
    curves = zip(hits, weights @ above, weights.sum(axis=1), strict=True)
    return np.array([average_precision(*curve, COCO_RECALLS) for curve in curves])


def _grouped(values: Array, name: str) -> Array:
    if name == "angle":
        return np.round(values / _SECTOR) * _SECTOR % 360
    if len(np.unique(values.round())) <= _MOST_GROUPS:  # the rings of an orbit
        return values.round() + 0.0
    bins = np.searchsorted(np.quantile(values, (0.25, 0.5, 0.75)), values)
    return np.array([np.median(values[bins == each]).round(1) for each in bins])
