"""ROS messages as bytes. Live topics and bags go through the same functions, and neither needs ROS."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from keensight.detections import Detections
from keensight.errors import FrameError
from keensight.frame import Frame
from keensight.io import pixels

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
IMAGE_TYPES = (IMAGE, COMPRESSED_IMAGE)
DETECTIONS = "vision_msgs/msg/Detection2DArray"

# The fields of vision_msgs 4, which Humble and every later distribution ship.
_VISION_MSGS = {
    "Point2D": "float64 x\nfloat64 y",
    "Pose2D": "Point2D position\nfloat64 theta",
    "BoundingBox2D": "Pose2D center\nfloat64 size_x\nfloat64 size_y",
    "ObjectHypothesis": "string class_id\nfloat64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox2D bbox\nstring id",
    "Detection2DArray": "std_msgs/Header header\nDetection2D[] detections",
}


@cache
def typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    types: dict[str, Any] = {}
    for name, fields in _VISION_MSGS.items():
        types |= get_types_from_msg(fields, f"vision_msgs/msg/{name}")
    store.register(types)
    return store


@cache
def _ros1_typestore() -> Typestore:
    return get_typestore(Stores.ROS1_NOETIC)


def decode_image(data: bytes, kind: str, *, ros1: bool = False) -> Frame:
    try:
        message: Any = (
            _ros1_typestore().deserialize_ros1(data, kind) if ros1 else typestore().deserialize_cdr(data, kind)
        )
    except Exception as error:  # generated deserialisers let struct, index and assertion errors through
        raise FrameError(f"The message is not a valid {kind}. Check the publisher or recording.") from error
    if kind == COMPRESSED_IMAGE:
        image, order = pixels.from_compressed(message.data, message.format)
    else:
        layout = (message.encoding, message.width, message.height, message.step, bool(message.is_bigendian))
        image, order = pixels.from_raw(message.data, *layout)
    return Frame(image, _stamp(message.header), message.header.frame_id, order=order)


def encode_image(frame: Frame) -> bytes:
    data = np.ascontiguousarray(frame.image).view(np.uint8).reshape(-1)
    width, height = frame.size
    encoding = pixels.encoding_of(frame.image, frame.order)
    return _serialize(IMAGE, _header(frame), height, width, encoding, 0, len(data) // height, data)


def encode_jpeg(frame: Frame) -> bytes:
    return _serialize(COMPRESSED_IMAGE, _header(frame), "jpeg", np.frombuffer(pixels.to_jpeg(frame.bgr()), np.uint8))


def encode_detections(found: Detections, frame: Frame) -> bytes:
    types: dict[str, Any] = typestore().types
    point, pose, box, hypothesis, result, detection, _ = (types[f"vision_msgs/msg/{name}"] for name in _VISION_MSGS)
    header, nowhere, zeros = _header(frame), _no_pose(), np.zeros(len(found))
    columns = (
        found.centres,
        found.sizes,
        zeros if found.angles is None else found.angles,
        found.labels,
        found.scores,
        zeros if found.tracks is None else found.tracks,
    )
    detections = [
        detection(
            header,
            [result(hypothesis(label, score), nowhere)],
            box(pose(point(*centre), angle), *size),
            str(track) if track else "",
        )
        for centre, size, angle, label, score, track in zip(*(column.tolist() for column in columns), strict=True)
    ]
    return _serialize(DETECTIONS, header, detections)


def decode_detections(data: bytes) -> tuple[int, str, Detections]:
    """The stamp, frame id and content of a Detection2DArray."""
    message: Any = typestore().deserialize_cdr(data, DETECTIONS)
    items = [item for item in message.detections if item.results]
    hypotheses = [item.results[0].hypothesis for item in items]
    rows = [
        (b.center.position.x, b.center.position.y, b.size_x, b.size_y, b.center.theta) for b in (i.bbox for i in items)
    ]
    centres, sizes, angles = np.split(np.array(rows, np.float32).reshape(-1, 5), (2, 4), axis=1)
    found = Detections(
        np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=1),
        np.array([hypothesis.score for hypothesis in hypotheses], np.float32),
        np.array([hypothesis.class_id for hypothesis in hypotheses], object),
        tracks=np.array([int(item.id) if item.id.isdecimal() else 0 for item in items], np.int64),
    )
    return (
        _stamp(message.header),
        message.header.frame_id,
        replace(found, angles=angles[:, 0] if angles.any() else None),
    )


def _new(kind: str, *fields: Any) -> Any:
    message_class: Any = typestore().types[kind]
    return message_class(*fields)


def _serialize(kind: str, *fields: Any) -> bytes:
    return bytes(typestore().serialize_cdr(_new(kind, *fields), kind))


def _header(frame: Frame) -> Any:
    return _new("std_msgs/msg/Header", _new("builtin_interfaces/msg/Time", *divmod(frame.stamp, 10**9)), frame.frame_id)


def _stamp(header: Any) -> int:
    return header.stamp.sec * 10**9 + header.stamp.nanosec


@cache
def _no_pose() -> Any:
    origin = _new("geometry_msgs/msg/Point", 0, 0, 0), _new("geometry_msgs/msg/Quaternion", 0, 0, 0, 1)
    return _new("geometry_msgs/msg/PoseWithCovariance", _new("geometry_msgs/msg/Pose", *origin), np.zeros(36))
