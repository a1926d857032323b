"""Any ROS message to and from CDR bytes. Live topics and bags go through the same functions."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from keensight.core.errors import FrameError
from keensight.io.ros import msg_types
from keensight.io.ros.msg_types import COMPRESSED_VIDEO, FFMPEG_PACKET, MAX_MESSAGE_BYTES, VEHICLE_CONTROL

MAX_OTHER_BYTES = 8 << 20
"""Of a message that is neither an image nor a cloud."""

# The fields of vision_msgs 4, which Humble and every later distribution ship.
_VISION_MSGS = {
    "Point2D": "float64 x\nfloat64 y",
    "Pose2D": "Point2D position\nfloat64 theta",
    "BoundingBox2D": "Pose2D center\nfloat64 size_x\nfloat64 size_y",
    "ObjectHypothesis": "string class_id\nfloat64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox2D bbox\nstring id",
    "Detection2DArray": "std_msgs/Header header\nDetection2D[] detections",
    "BoundingBox3D": "geometry_msgs/Pose center\ngeometry_msgs/Vector3 size",
    "Detection3D": "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox3D bbox\nstring id",
    "Detection3DArray": "std_msgs/Header header\nDetection3D[] detections",
}
_OTHER_MSGS = {
    VEHICLE_CONTROL: "std_msgs/Header header\nfloat32 throttle\nfloat32 steer\nfloat32 brake\nbool hand_brake\n"
    "bool reverse\nint32 gear\nbool manual_gear_shift",
    FFMPEG_PACKET: "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\nuint8 flags\n"
    "bool is_bigendian\nuint8[] data",
    COMPRESSED_VIDEO: "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format",
}
# These gain fields from release to release, so we read only those that every release starts with.
_FIRST_FIELDS = {
    msg_types.GIMBAL_STATUS: "std_msgs/Header header\nuint8 target_system\nuint8 target_component\nuint16 flags\n"
    "geometry_msgs/Quaternion q",
    msg_types.PX4_ATTITUDE: "uint64 timestamp\nuint64 timestamp_sample\nfloat32[4] q",
    msg_types.PX4_GIMBAL: "uint64 timestamp\nuint8 target_system\nuint8 target_component\nuint16 flags\nfloat32[4] q",
    msg_types.PX4_HOME: "uint64 timestamp\nfloat64 lat\nfloat64 lon\nfloat32 alt",
    msg_types.PX4_POSITION: "uint64 timestamp\nuint64 timestamp_sample\nfloat64 lat\nfloat64 lon\nfloat32 alt\n"
    "float32 alt_ellipsoid",
}
_MOST_PADDING = 64  # bytes that a writer may leave after a message's last field


@cache
def typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    types: dict[str, Any] = {}
    for name, fields in _VISION_MSGS.items():
        types |= get_types_from_msg(fields, f"vision_msgs/msg/{name}")
    for msg_type, fields in (_OTHER_MSGS | _FIRST_FIELDS).items():
        types |= get_types_from_msg(fields, msg_type)
    store.register(types)
    return store


@cache
def _ros1_typestore() -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg(_OTHER_MSGS[COMPRESSED_VIDEO], COMPRESSED_VIDEO))
    return store


def peek_stamp(data: bytes) -> int:
    """The stamp of a message that starts with a header, without decoding the rest."""
    with _valid("message"):
        seconds, rest = struct.unpack_from("<iI" if data[1] else ">iI", data, 4)
    return seconds * 10**9 + rest


def new(msg_type: str, *fields: Any) -> Any:
    message_class: Any = typestore().types[msg_type]
    return message_class(*fields)


def serialize(msg_type: str, *fields: Any) -> bytes:
    return bytes(typestore().serialize_cdr(new(msg_type, *fields), msg_type))


def decode(data: bytes, msg_type: str, *, ros1: bool = False) -> Any:
    if len(data) > (limit := MAX_MESSAGE_BYTES if msg_type in msg_types.LARGE_TYPES else MAX_OTHER_BYTES):
        raise FrameError(f"The {msg_type} message is over the limit of {limit >> 20} MiB. Publish smaller ones.")
    with _valid(msg_type):
        if ros1:
            return _ros1_typestore().deserialize_ros1(data, msg_type)
        # rosbags' own call refuses more than three bytes of padding, and Fast DDS and micro-ROS leave more.
        definition = typestore().get_msgdef(msg_type)
        read: Any = definition.deserialize_cdr_le if data[1] & 1 else definition.deserialize_cdr_be
        message, end = read(memoryview(data)[4:], 0, definition.cls, typestore())
        rest = data[4 + end :]
        if 4 + end > len(data) or (len(rest) > _MOST_PADDING and any(rest) and msg_type not in _FIRST_FIELDS):
            raise ValueError("its length does not fit its fields")
        return message


def from_ros1(data: bytes, msg_type: str) -> bytes:
    with _valid(msg_type):
        return bytes(typestore().ros1_to_cdr(data, msg_type))


@contextmanager
def _valid(msg_type: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # generated deserialisers let struct, index and assertion errors through
        raise FrameError(f"The message is not a valid {msg_type}. Check the publisher or recording.") from error


def header(stamp: int, frame_id: str) -> Any:
    return new("std_msgs/msg/Header", new("builtin_interfaces/msg/Time", *divmod(stamp, 10**9)), frame_id)


def stamp_of(header: Any) -> int:
    return nanoseconds(header.stamp)


def nanoseconds(time: Any) -> int:
    return time.sec * 10**9 + time.nanosec
