"""How much boxes overlap, and the removal of duplicates."""

from collections import defaultdict
from collections.abc import Callable

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.classes import group_of
from keensight.core.detections import Detections


def intersections(first: Detections, second: Detections) -> Array:
    """The area that each pair shares, as (len(first), len(second)). It is exact for oriented boxes."""
    a, b = first.upright().boxes[:, None], second.upright().boxes[None]
    sides = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0)
    shared = sides[..., 0] * sides[..., 1]
    if first.angles is not None or second.angles is not None:
        import shapely  # OpenCV's own intersection goes wrong on boxes that nearly coincide

        rows, columns = np.nonzero(shared)
        pairs = shapely.polygons(first.corners()[rows]), shapely.polygons(second.corners()[columns])
        shared[rows, columns] = shapely.area(shapely.intersection(*pairs))
    return shared


def areas(found: Detections) -> Array:
    return found.sizes.prod(axis=1)


def iou(first: Detections, second: Detections) -> Array:
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second)[None] - shared, 1e-9)


def mostly_inside(found: Detections, regions: Detections) -> Array:
    """Whether half of each box lies in each region, which is how COCO excuses a box on a crowd."""
    return intersections(found, regions) >= 0.5 * areas(found)[:, None]


def same_label(first: Detections, second: Detections) -> Array:
    return first.labels[:, None] == second.labels[None]


def same_group(first: Detections, second: Detections) -> Array:
    rows, columns = (np.array([group_of(label) for label in each.labels], object) for each in (first, second))
    return rows[:, None] == columns[None]


def one_box_each(found: Detections, threshold: float, limit: int) -> Detections:
    """Non-maximum suppression that also joins rival classes, so that a car is not reported as a van too."""
    return nms(found, threshold, limit, group_of)


def nms(found: Detections, threshold: float, limit: int, group: Callable[[str], str] = str) -> Detections:
    """Non-maximum suppression within each class, or each group. The `limit` best survivors come out, best first."""
    classes: dict[str, list[int]] = defaultdict(list)
    for row, label in enumerate(found.labels.tolist()):
        classes[group(label)].append(row)
    rectangles = found.rectangles()
    scores = found.scores.tolist()
    kept: list[int] = []
    for rows in classes.values():
        if found.angles is None:
            survivors = cv2.dnn.NMSBoxes([rectangles[i] for i in rows], [scores[i] for i in rows], 0, threshold)
        else:
            survivors = _oriented_survivors(found[rows], threshold)
        kept += [rows[survivor] for survivor in survivors]
    return found[np.array(sorted(kept, key=lambda row: -scores[row]), int)].first(limit)


def best(found: Detections, limit: int) -> Detections:
    return found[np.argsort(-found.scores, kind="stable")].first(limit)


def _oriented_survivors(found: Detections, threshold: float) -> list[int]:
    assert found.angles is not None
    # OpenCV's own version intersects every pair, which takes seconds in a harbour. This tries only neighbours.
    turned = list(zip(found.centres.tolist(), found.sizes.tolist(), np.degrees(found.angles).tolist(), strict=True))
    bounds = found.upright().boxes
    sizes = areas(found)
    alive = np.ones(len(found), bool)
    kept: list[int] = []
    for row in np.argsort(-found.scores, kind="stable").tolist():
        if alive[row]:
            kept.append(row)
            alive[row] = False
            room = (np.minimum(bounds[:, 2:], bounds[row, 2:]) - np.maximum(bounds[:, :2], bounds[row, :2])).clip(0)
            needed = threshold / (1 + threshold) * (sizes + sizes[row])  # the shared area at which IoU is reached
            for other in np.flatnonzero(alive & (room[:, 0] * room[:, 1] > needed)):
                corners = cv2.rotatedRectangleIntersection(turned[row], turned[other])[1]
                alive[other] = corners is None or cv2.contourArea(corners) <= needed[other]
    return kept
