"""RViz markers: sightings as their 95% ellipses, and 3D boxes with their velocities."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from keensight.core.detections import Detections
from keensight.core.pose import Pose
from keensight.core.position import Position
from keensight.io.ros import cdr, messages, msg_types
from keensight.io.ros.cdr import new

_ARROW = 0
_CUBE = 1
_CYLINDER = 3
_TEXT = 9
_DELETE_ALL = 3
_WHITE = (1, 1, 1, 1)
_BOX_LIFETIME_S = 1  # so that a node that has stopped leaves no box standing
_LEAST_SPEED = 0.5


def encode_markers(places: Mapping[int, Position], stamp: int, frame_id: str) -> bytes:
    header = cdr.header(stamp, frame_id)
    markers = []
    for number, place in places.items():
        if np.isfinite(place.point).all():
            major, minor, bearing = place.ellipse
            ground = Pose(place.point) @ Pose.of(yaw=90 - bearing)
            size = 2 * major, 2 * minor, 0.1
            markers.append(_marker(header, "ellipses", number, _CYLINDER, ground, size, (1, 0.3, 0.1, 0.5)))
            markers.append(_marker(header, "labels", number, _TEXT, ground @ Pose.of(z=2), (0, 0, 1.5), _WHITE))
            markers[-1].text = str(number)
    return cdr.serialize(msg_types.MARKERS, markers)


def encode_box_markers(found: Detections, stamp: int, frame_id: str) -> bytes:
    """They replace those of the frame before. An arrow reaches to where its object will be in a second."""
    header = cdr.header(stamp, frame_id)
    markers = [_marker(header, "", 0, _CUBE, Pose(), (1, 1, 1), _WHITE)]
    markers[0].action = _DELETE_ALL
    for row, box in found.with_box3d():
        track = f" #{found.tracks[row]}" if found.tracks is not None and found.tracks[row] else ""
        markers.append(_marker(header, "boxes", row, _CUBE, box.pose, box.size, (0.2, 0.6, 1, 0.5)))
        markers.append(_marker(header, "labels", row, _TEXT, box.pose @ Pose.of(z=box.size[2]), (0, 0, 0.6), _WHITE))
        markers[-1].text = f"{found.labels[row]}{track}"
        if box.velocity is not None and (speed := math.hypot(*box.velocity[:2])) > _LEAST_SPEED:
            course = Pose(box.centre) @ Pose.of(yaw=math.degrees(math.atan2(box.velocity[1], box.velocity[0])))
            markers.append(_marker(header, "velocities", row, _ARROW, course, (speed, 0.2, 0.2), (1, 0.8, 0, 1)))
    for marker in markers:
        marker.lifetime.sec = _BOX_LIFETIME_S
    return cdr.serialize(msg_types.MARKERS, markers)


def _marker(
    header: Any, group: str, number: int, shape: int, pose: Pose, scale: ArrayLike, colour: tuple[float, ...]
) -> Any:
    nothing = np.empty(0, np.uint8)
    return new(
        "visualization_msgs/msg/Marker",
        *(header, group, number, shape, 0),
        *(messages.pose_message(pose), messages.vector(scale), new(msg_types.COLOUR, *colour)),
        *(new("builtin_interfaces/msg/Duration", 0, 0), False, [], []),
        *("", new(msg_types.COMPRESSED_IMAGE, header, "", nothing), []),
        *("", "", new("visualization_msgs/msg/MeshFile", "", nothing), False),
    )
