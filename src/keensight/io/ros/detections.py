"""Detections as vision_msgs/Detection2DArray."""

from functools import cache
from typing import Any

import numpy as np

from keensight.core.detections import MAX_BOXES, Detections
from keensight.core.errors import FrameError
from keensight.core.position import Position
from keensight.io.ros import cdr
from keensight.io.ros.cdr import new
from keensight.io.ros.msg_types import DETECTIONS

_PARTS = ("Point2D", "Pose2D", "BoundingBox2D", "ObjectHypothesis", "ObjectHypothesisWithPose", "Detection2D")


def encode_detections(found: Detections, stamp: int, frame_id: str) -> bytes:
    types: dict[str, Any] = cdr.typestore().types
    point, pose, box, hypothesis, result, detection = (types[f"vision_msgs/msg/{name}"] for name in _PARTS)
    image_header = cdr.header(stamp, frame_id)
    angles = np.zeros(len(found)) if found.angles is None else found.angles
    tracks = np.zeros(len(found)) if found.tracks is None else found.tracks
    positions = np.full(len(found), None) if found.positions is None else found.positions
    columns = (found.centres, found.sizes, angles, found.labels, found.scores, tracks, positions)
    detections = []
    for centre, size, angle, label, score, track, position in zip(*(each.tolist() for each in columns), strict=True):
        header = image_header
        place = _nowhere()
        if isinstance(position, Position):
            header = cdr.header(stamp, position.frame_id)
            place = _pose_of(position)
        results = [result(hypothesis(label, score), place)]
        detections.append(detection(header, results, box(pose(point(*centre), angle), *size), str(track or "")))
    return cdr.serialize(DETECTIONS, image_header, detections)


def decode_detections(data: bytes) -> tuple[int, str, Detections]:
    """The stamp, the frame id and the content."""
    message = cdr.decode(data, DETECTIONS)
    if len(message.detections) > MAX_BOXES:
        raise FrameError(f"The message has over {MAX_BOXES:,} boxes. Publish fewer for each frame.")
    items = [item for item in message.detections if item.results]
    boxes = [item.bbox for item in items]
    centres = np.array([(box.center.position.x, box.center.position.y) for box in boxes], np.float32).reshape(-1, 2)
    sizes = np.array([(box.size_x, box.size_y) for box in boxes], np.float32).reshape(-1, 2)
    angles = np.array([box.center.theta for box in boxes], np.float32)
    positions = [_position_of(item.results[0].pose) for item in items]
    found = Detections(
        np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=1),
        np.array([item.results[0].hypothesis.score for item in items], np.float32),
        np.array([item.results[0].hypothesis.class_id for item in items], object),
        angles=angles if angles.any() else None,
        tracks=np.array([int(item.id) if item.id.isdecimal() else 0 for item in items], np.int64),
        positions=np.array(positions, object) if any(positions) else None,
    )
    return cdr.stamp_of(message.header), message.header.frame_id, found


def stamp_of_detections(data: bytes) -> int:
    return cdr.peek_stamp(data)


def _pose_of(position: Position) -> Any:
    covariance = np.zeros((6, 6))
    covariance[:2, :2] = position.covariance
    point = new("geometry_msgs/msg/Point", *position.point.tolist())
    pose = new("geometry_msgs/msg/Pose", point, new("geometry_msgs/msg/Quaternion", 0, 0, 0, 1))
    return new("geometry_msgs/msg/PoseWithCovariance", pose, covariance.ravel())


@cache
def _nowhere() -> Any:
    return _pose_of(Position(np.zeros(3)))


def _position_of(pose: Any) -> Position | None:
    point = np.array([pose.pose.position.x, pose.pose.position.y, pose.pose.position.z])
    return Position(point, pose.covariance.reshape(6, 6)[:2, :2]) if point.any() else None
