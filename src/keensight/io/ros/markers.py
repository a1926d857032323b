"""Sightings as RViz markers: each one's 95% ellipse and its number."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from keensight.core.pose import Pose
from keensight.core.position import Position
from keensight.io.ros import cdr, messages, msg_types
from keensight.io.ros.cdr import new

_CYLINDER = 3
_TEXT = 9


def encode_markers(places: Mapping[int, Position], stamp: int, frame_id: str) -> bytes:
    header = cdr.header(stamp, frame_id)
    nothing = np.empty(0, np.uint8)

    def marker(kind: int, number: int, pose: Pose, scale: tuple[float, ...], colour: tuple[float, ...]) -> Any:
        return new(
            "visualization_msgs/msg/Marker",
            *(header, "labels" if kind == _TEXT else "ellipses", number, kind, 0),
            *(messages.pose_message(pose), messages.vector(scale), new(msg_types.COLOUR, *colour)),
            *(new("builtin_interfaces/msg/Duration", 0, 0), False, [], []),
            *("", new(msg_types.COMPRESSED_IMAGE, header, "", nothing), []),
            *(str(number), "", new("visualization_msgs/msg/MeshFile", "", nothing), False),
        )

    shapes = []
    for number, place in places.items():
        if np.isfinite(place.point).all():
            major, minor, bearing = place.ellipse
            ground = Pose(place.point) @ Pose.of(yaw=90 - bearing)
            shapes.append(marker(_CYLINDER, number, ground, (2 * major, 2 * minor, 0.1), (1, 0.3, 0.1, 0.5)))
            shapes.append(marker(_TEXT, number, ground @ Pose.of(z=2), (0, 0, 1.5), (1, 1, 1, 1)))
    return cdr.serialize(msg_types.MARKERS, shapes)
