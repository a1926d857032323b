"""Matching detections with the truth, and average precision."""

import numpy as np

from keensight.core.arrays import Array

COCO_RECALLS = np.linspace(0, 1, 101)


def match_greedily(overlaps: Array, least: float) -> Array:
    """For each row, in order, the free column that it overlaps most; -1 if none reaches `least`."""
    partners = np.full(len(overlaps), -1)
    free = np.ones(overlaps.shape[1], bool)
    for row in np.flatnonzero((overlaps >= least).any(axis=1)):
        column = (overlaps[row] * free).argmax()
        if free[column] and overlaps[row, column] >= least:
            partners[row] = column
            free[column] = False
    return partners


def average_precision(hits: Array, alarms: Array, objects: float, recalls: Array | None = None) -> float:
    """From the running totals of true and false detections, best score first.

    It is the mean of the interpolated precision at `recalls`, or without those, the area under the whole curve.
    """
    precision = np.append(hits / np.maximum(hits + alarms, 1), 0)
    interpolated = np.maximum.accumulate(precision[::-1])[::-1]
    recall = hits / max(objects, 1)
    if recalls is None:
        return float(np.diff(recall, prepend=0) @ interpolated[:-1])
    return float(interpolated[np.searchsorted(recall, recalls)].mean())
