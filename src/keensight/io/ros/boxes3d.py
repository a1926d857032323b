"""3D boxes as vision_msgs/Detection3DArray, and as a cloud of obstacles."""

import math

import numpy as np

from keensight.core.box3d import Box3D
from keensight.core.detections import MAX_BOXES, Detections
from keensight.core.errors import FrameError
from keensight.io.ros import cdr, messages
from keensight.io.ros.cdr import new
from keensight.io.ros.msg_types import DETECTIONS_3D

_POINT = np.dtype([(name, "<f4") for name in "xyz"])
_OUTLINE_STEP = 0.05  # metres: a cell of Nav2's default costmap


def encode_boxes3d(found: Detections, stamp: int, frame_id: str) -> bytes:
    """Rows without a 3D box are left out."""
    header = cdr.header(stamp, frame_id)
    detections = []
    for row, box in found.with_box3d():
        pose = messages.pose_message(box.pose)
        covariance = np.zeros((6, 6))
        covariance[:3, :3] = box.covariance
        covariance[5, 5] = box.yaw_sigma**2
        hypothesis = new("vision_msgs/msg/ObjectHypothesis", found.labels[row], float(found.scores[row]))
        place = new("geometry_msgs/msg/PoseWithCovariance", pose, covariance.ravel())
        results = [new("vision_msgs/msg/ObjectHypothesisWithPose", hypothesis, place)]
        bounds = new("vision_msgs/msg/BoundingBox3D", pose, messages.vector(box.size))
        track = "" if found.tracks is None else str(found.tracks[row] or "")
        detections.append(new("vision_msgs/msg/Detection3D", header, results, bounds, track))
    return cdr.serialize(DETECTIONS_3D, header, detections)


def decode_boxes3d(data: bytes) -> tuple[int, Detections]:
    """The stamp, and each object's id, class and box."""
    message = cdr.decode(data, DETECTIONS_3D)
    if len(message.detections) > MAX_BOXES:
        raise FrameError(f"The message has over {MAX_BOXES:,} boxes. Publish fewer for each frame.")
    objects = []
    for item in (item for item in message.detections if item.results):
        centre, size = (np.array([each.x, each.y, each.z]) for each in (item.bbox.center.position, item.bbox.size))
        turn = item.bbox.center.orientation
        box = Box3D(message.header.frame_id, centre, size, 2 * math.atan2(turn.z, turn.w))
        objects.append((int(item.id) if item.id.isdecimal() else 0, item.results[0].hypothesis.class_id, box))
    return cdr.stamp_of(message.header), Detections.in_space(objects)


def encode_obstacles(found: Detections, stamp: int, frame_id: str) -> bytes:
    """Points round each box, at half its height."""
    outlines = [np.empty((0, 3))]
    for _, box in found.with_box3d():
        corners = np.add(box.corners()[:4], (0, 0, box.size[2] / 2))
        for start, end in zip(corners, np.roll(corners, 1, axis=0), strict=True):
            outlines.append(np.linspace(start, end, math.ceil(math.dist(start, end) / _OUTLINE_STEP), endpoint=False))
    return messages.encode_cloud(np.concatenate(outlines).astype("<f4").view(_POINT)[:, 0], stamp, frame_id)
