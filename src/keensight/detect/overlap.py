"""How much boxes overlap, and the removal of duplicates."""

import cv2
import numpy as np

from keensight.detections import Array, Detections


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


def same_label(first: Detections, second: Detections) -> Array:
    return first.labels[:, None] == second.labels[None]


def suppress(found: Detections, threshold: float, limit: int) -> Detections:
    """Non-maximum suppression within each class. The `limit` best survivors come out, best first."""
    kept = [np.empty(0, int)]
    for label in dict.fromkeys(found.labels.tolist()):
        rows = np.flatnonzero(found.labels == label)
        if len(rows) > 1:
            rows = rows[_survivors(found[rows], threshold, limit)]
        kept.append(rows)
    return best(found[np.concatenate(kept)], limit)


def best(found: Detections, limit: int) -> Detections:
    return found[np.argsort(-found.scores, kind="stable")[:limit]]


def _survivors(found: Detections, threshold: float, limit: int) -> Array:
    if found.angles is None:
        rectangles = np.concatenate([found.boxes[:, :2], found.sizes], axis=1).tolist()
        return np.asarray(cv2.dnn.NMSBoxes(rectangles, found.scores.tolist(), 0, threshold), int)
    # OpenCV's own version intersects every pair, which takes seconds in a harbour. This tries only neighbours.
    turned = list(zip(found.centres.tolist(), found.sizes.tolist(), np.degrees(found.angles).tolist(), strict=True))
    bounds, sizes, alive = found.upright().boxes, areas(found), np.ones(len(found), bool)
    kept: list[int] = []
    for row in np.argsort(-found.scores, kind="stable").tolist():
        if alive[row] and len(kept) < limit:
            kept.append(row)
            alive[row] = False
            room = (np.minimum(bounds[:, 2:], bounds[row, 2:]) - np.maximum(bounds[:, :2], bounds[row, :2])).clip(0)
            needed = threshold / (1 + threshold) * (sizes + sizes[row])  # the shared area at which IoU is reached
            for other in np.flatnonzero(alive & (room[:, 0] * room[:, 1] > needed)):
                corners = cv2.rotatedRectangleIntersection(turned[row], turned[other])[1]
                alive[other] = corners is None or cv2.contourArea(corners) <= needed[other]
    return np.array(kept, int)
