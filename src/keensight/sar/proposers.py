"""Places worth a closer look, from a scan by the network."""

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.detections import Detections
from keensight.sar.candidates import hits
from keensight.sar.network import PERSON_LOGIT, STRIDE, Scan, decode_boxes

_FAINTEST_LOGIT = -2.6
_MOST_SHAPES = 400
_MOST_RARE = 8
_RARE_SIDE = 26.0
_MOST_SAMPLED_CELLS = 4000


def person_shapes(answers: Array) -> Detections:
    """Where a scan's answers show a person. Its strength is the odds."""
    rows, columns = _peaks(answers[PERSON_LOGIT], _FAINTEST_LOGIT, _MOST_SHAPES)
    best = answers[:, rows, columns].T
    return hits(decode_boxes(best, rows, columns), np.exp(best[:, PERSON_LOGIT].clip(max=20)), "shape")


def rare_features(scan: Scan) -> Detections:
    """The cells whose features lie furthest from the rest of the picture's, by Mahalanobis distance."""
    cells = scan.features.reshape(len(scan.features), -1)
    if cells.shape[1] < 2 * len(cells):
        return Detections()
    sample = cells[:, :: 1 + cells.shape[1] // _MOST_SAMPLED_CELLS]
    covariance = np.cov(sample)
    covariance += np.eye(len(cells)) * (0.01 * covariance.trace() / len(cells) + 1e-6)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).astype(np.float32)
    distances = np.linalg.norm(whitening @ (cells - sample.mean(axis=1, keepdims=True)), axis=0)
    rarity = (distances / max(2 * float(np.median(distances)), 1e-3)).reshape(scan.features.shape[1:])
    rarity[[0, -1]] = rarity[:, [0, -1]] = 0  # the edge is always unlike the rest
    rows, columns = _peaks(rarity, 1, _MOST_RARE)
    centres = (np.column_stack([columns, rows]) + 0.5) * 2 * STRIDE
    return hits(np.hstack([centres - _RARE_SIDE / 2, centres + _RARE_SIDE / 2]), rarity[rows, columns], "features")


def _peaks(values: Array, least: float, most: int) -> tuple[Array, Array]:
    values = np.ascontiguousarray(values)
    rows, columns = np.nonzero((values == cv2.dilate(values, np.ones((3, 3), np.uint8))) & (values > least))
    best = np.argsort(-values[rows, columns], kind="stable")[:most]
    return rows[best], columns[best]
