"""From the trunk's outputs to boxes. Only the cells above the threshold are decoded."""

import math
from collections.abc import Sequence

import numpy as np

from keensight.detect.branches import Branch
from keensight.detections import Array, Detections
from keensight.errors import ModelError

MAX_CANDIDATES = 10_000
"""For each level. It bounds the time that a threshold near zero can cost."""


def decode_level(
    outputs: Sequence[Array], level: int, branches: Sequence[Branch], stride: int, conf: float, names: Array
) -> Detections | None:
    """One level's candidates in input pixels. `names` holds None for each class that is filtered out."""
    _, _, width, class_count = outputs[level].shape
    logits = outputs[level].reshape(-1, class_count)
    # Negated so that NaN counts as a hit and is noticed, where it would otherwise read as an empty scene.
    hits = np.flatnonzero(~(logits <= _logit(conf))) // class_count
    if not len(hits):
        return None
    cells = hits[np.diff(hits, prepend=-1) > 0]
    rows = logits[cells]
    classes, best = rows.argmax(axis=1), rows.max(axis=1)
    if not np.isfinite(best).all():
        raise ModelError("The model gives values that are not numbers. Export it again, or try another --backend.")
    keep = np.flatnonzero(np.not_equal(names[classes], np.array(None)))
    if not len(keep):
        return None
    if len(keep) > MAX_CANDIDATES:
        keep = keep[np.argpartition(-best[keep], MAX_CANDIDATES)[:MAX_CANDIDATES]]
    cells = cells[keep]

    bins = branches[0].at(outputs, cells).reshape(len(cells), 4, -1)
    distances = _expected_bin(bins)
    shift, size = (distances[:, 2:] - distances[:, :2]) / 2, distances[:, 2:] + distances[:, :2]
    angles = None
    if len(branches) > 1:
        angles = branches[1].at(outputs, cells)[:, 0]
        if bins.shape[2] > 1:  # heads without bins (YOLO26) give radians directly
            angles = (_sigmoid(angles) - 0.25) * np.float32(math.pi)
        cos, sin = np.cos(angles), np.sin(angles)
        shift = np.stack([shift[:, 0] * cos - shift[:, 1] * sin, shift[:, 0] * sin + shift[:, 1] * cos], axis=1)
    centres = np.stack([cells % width, cells // width], axis=1).astype(np.float32) + 0.5 + shift
    boxes = np.concatenate([centres - size / 2, centres + size / 2], axis=1) * stride
    return Detections(boxes, _sigmoid(best[keep]), names[classes[keep]], angles)


def _expected_bin(bins: Array) -> Array:
    """Each side's distance is predicted as a distribution over whole cells."""
    if bins.shape[2] == 1:
        return bins[..., 0]
    weights = np.exp(bins - bins.max(axis=2, keepdims=True))
    return (weights @ np.arange(bins.shape[2], dtype=np.float32)) / weights.sum(axis=2)


def _sigmoid(values: Array) -> Array:
    return np.exp(-np.logaddexp(np.float32(0), -values))


def _logit(probability: float) -> float:
    probability = min(max(probability, 1e-12), 1 - 1e-12)
    return math.log(probability / (1 - probability))
