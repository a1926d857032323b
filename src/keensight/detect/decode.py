"""From the trunk's outputs to boxes. Only the cells above the threshold are decoded."""

import math
from collections.abc import Sequence

import numpy as np

from keensight.core.arrays import Array
from keensight.core.detections import Detections
from keensight.core.errors import ModelError
from keensight.detect.branches import Branch

MAX_CANDIDATES = 10_000
"""For each level. It bounds the time that a threshold near zero can cost."""
_FILTERED = np.array(None)


def decode(
    outputs: Sequence[Array], levels: Sequence[Sequence[Branch]], input_height: int, conf: float, names: Array
) -> Detections:
    """Every candidate, in input pixels. `names` holds None for each class that is filtered out."""
    threshold = _logit(conf)
    oriented = len(levels[0]) > 1
    parts = []
    for level, branches in enumerate(levels):
        _, height, width, class_count = outputs[level].shape
        logits = outputs[level].reshape(-1, class_count)
        cells = _candidates(logits, threshold, names)
        if len(cells):
            places = np.empty((len(cells), 3), np.float32)
            places[:, 1], places[:, 0] = np.divmod(cells, width)
            places[:, 2] = input_height // height
            parts.append([places, logits[cells], *(branch.at(outputs, cells) for branch in branches)])
    if not parts:
        return Detections(angles=np.empty(0, np.float32) if oriented else None)

    places, logits, bins, *turns = map(np.concatenate, zip(*parts, strict=True))
    distances = _expected_bin(bins.reshape(len(bins), 4, -1))
    shift = (distances[:, 2:] - distances[:, :2]) / 2
    half = (distances[:, 2:] + distances[:, :2]) / 2
    angles = None
    if oriented:
        angles = turns[0][:, 0]
        if bins.shape[1] > 4:  # heads without bins (YOLO26) give radians directly
            angles = (_sigmoid(angles) - 0.25) * np.float32(math.pi)
        cos, sin = np.cos(angles), np.sin(angles)
        shift = np.stack([shift[:, 0] * cos - shift[:, 1] * sin, shift[:, 0] * sin + shift[:, 1] * cos], axis=1)
    centres = places[:, :2] + 0.5 + shift
    boxes = np.concatenate([centres - half, centres + half], axis=1) * places[:, 2:]
    return Detections(boxes, _sigmoid(logits.max(axis=1)), names[logits.argmax(axis=1)], angles)


def _candidates(logits: Array, threshold: float, names: Array) -> Array:
    """The cells whose best class is wanted and above the threshold."""
    # NaN would read as an empty scene. Convolutions spread it, so a sample of the cells is enough to see it.
    if not np.isfinite(logits[:: 1 + len(logits) // 32]).all():
        raise ModelError("The model gives values that are not numbers. Export it again, or try another --backend.")
    hit = np.zeros(len(logits), bool)
    hit[(logits > threshold).ravel().nonzero()[0] // logits.shape[1]] = True
    cells = hit.nonzero()[0]
    if len(cells):
        cells = cells[np.not_equal(names[logits[cells].argmax(axis=1)], _FILTERED)]
    if len(cells) > MAX_CANDIDATES:
        cells = cells[np.argpartition(-logits[cells].max(axis=1), MAX_CANDIDATES)[:MAX_CANDIDATES]]
    return cells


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
