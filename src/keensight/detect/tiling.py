"""Finding small objects in large frames: search overlapping tiles and the whole frame, then merge."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from keensight.core.arrays import Array
from keensight.core.boxes import areas, best, intersections, one_box_each, same_group
from keensight.core.detections import MAX_BOXES, Detections
from keensight.core.frame import Image

OVERLAP = 0.2
_EDGE_MARGIN = 0.005  # of the tile's side: a box that ends this near an inner edge may be part of an object
_SAME_OBJECT_IOU = 0.5  # two views of an object agree less well than two cells of one view
_COVERED = 0.6
_MAX_PIECES = 1000


def tile_starts(length: int, side: int) -> list[int]:
    """Evenly spaced starts of tiles that cover `length` and overlap by at least OVERLAP."""
    count = max(1, math.ceil((length - side) / (side * (1 - OVERLAP))) + 1)
    return np.linspace(0, max(0, length - side), count).round().astype(int).tolist()


def detect_tiled(detect: Callable[[Image], Detections], image: Image, side: int, iou: float, limit: int) -> Detections:
    height, width = image.shape[:2]
    overview = detect(image)
    if max(height, width) <= side:
        return overview.first(limit)
    whole = [overview]
    pieces = []
    for top in tile_starts(height, side):
        for left in tile_starts(width, side):
            found = detect(image[top : top + side, left : left + side]).moved(left, top)
            cut = _touches_inner_edge(found.upright().boxes, left, top, side, width, height)
            whole.append(found[~cut])
            pieces.append(found[cut])
    objects = one_box_each(Detections.join(whole), min(iou, _SAME_OBJECT_IOU), MAX_BOXES)
    parts = replace(best(Detections.join(pieces), _MAX_PIECES), omitted=0)  # pieces are not objects
    covered = (intersections(parts, objects) > _COVERED * areas(parts)[:, None]) & same_group(parts, objects)
    return best(Detections.join([objects, _join_pieces(parts[np.flatnonzero(~covered.any(axis=1))])]), limit)


def _touches_inner_edge(boxes: Array, left: int, top: int, side: int, width: int, height: int) -> Array:
    edges = np.array([left, top, left + side, top + side])
    inner = np.array([left > 0, top > 0, left + side < width, top + side < height])
    gaps = (boxes - edges) * np.array([1, 1, -1, -1])
    return ((gaps < max(2, side * _EDGE_MARGIN)) & inner).any(axis=1)


def _join_pieces(pieces: Detections) -> Detections:
    """Unite the parts of objects that no view showed whole. `pieces` come best first."""
    boxes = pieces.boxes.copy()
    sizes = areas(pieces)
    touching = (intersections(pieces, pieces) > OVERLAP * np.minimum.outer(sizes, sizes)) & same_group(pieces, pieces)
    free = np.ones(len(pieces), bool)
    leaders = []
    for index in range(len(pieces)):
        if free[index]:
            group = touching[index] & free
            group[index] = True
            group |= touching[group].any(axis=0) & free  # over three tiles, the ends meet only through the middle
            if pieces.angles is None:
                boxes[index] = [*boxes[group, :2].min(axis=0), *boxes[group, 2:].max(axis=0)]
            free &= ~group
            leaders.append(index)
    return replace(pieces, boxes=boxes)[np.array(leaders, int)]
