"""A frame's 3D boxes from above, as shapes for an SVG in metres. The vehicle is at 0, 0 and faces up."""

import math
from typing import NamedTuple

from keensight.core.detections import Detections

_RING = 10
_NEAREST_EDGE = 30
_FURTHEST_EDGE = 80


class Shape(NamedTuple):
    label: str
    caption: str
    outline: str
    centre: tuple[float, float]
    in_a_second: tuple[float, float]
    is_guessed: bool
    """Whether its range is only from the ground plane."""


class TopView(NamedTuple):
    rings: list[int]
    shapes: list[Shape]


def top_view(found: Detections) -> TopView:
    shapes = []
    reach = float(_NEAREST_EDGE)
    for row, box in found.with_box3d():
        outline = " ".join(f"{-y:.2f},{-x:.2f}" for x, y, _ in box.corners()[:4])
        later = box.centre if box.velocity is None else box.centre + box.velocity
        ends = [(round(-float(y), 2), round(-float(x), 2)) for x, y, _ in (box.centre, later)]
        caption = f"#{found.tracks[row]}" if found.tracks is not None and found.tracks[row] else ""
        if box.velocity is not None:
            caption += f" {math.hypot(*box.velocity):.1f} m/s"
        shapes.append(Shape(found.labels[row], caption, outline, ends[0], ends[1], box.range_from == "ground"))
        reach = max(reach, math.hypot(*box.centre[:2]))
    return TopView(list(range(_RING, math.ceil(min(reach, _FURTHEST_EDGE)) + _RING, _RING)), shapes)
