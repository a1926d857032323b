"""ROS messages as bytes. Live topics and bags go through the same functions, and neither needs ROS."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from keensight.detections import MAX_BOXES, Detections
from keensight.errors import FrameError
from keensight.frame import Frame, Image
from keensight.io import pixels
from keensight.io.bags.storage import MAX_RECORD_BYTES
from keensight.spatial import Position

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
COMPRESSED_VIDEO = "foxglove_msgs/msg/CompressedVideo"
IMAGE_TYPES = (IMAGE, COMPRESSED_IMAGE, FFMPEG_PACKET, COMPRESSED_VIDEO)
DETECTIONS = "vision_msgs/msg/Detection2DArray"
MAX_OTHER_BYTES = 8 << 20
"""Of a message that is not an image."""
VEHICLE_CONTROL = "carla_msgs/msg/CarlaEgoVehicleControl"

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
_OTHER_MSGS = {
    VEHICLE_CONTROL: "std_msgs/Header header\nfloat32 throttle\nfloat32 steer\nfloat32 brake\nbool hand_brake\n"
    "bool reverse\nint32 gear\nbool manual_gear_shift",
    FFMPEG_PACKET: "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\nuint8 flags\n"
    "bool is_bigendian\nuint8[] data",
    COMPRESSED_VIDEO: "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format",
}
_MOST_PADDING = 64  # bytes that a writer may leave after a message's last field


@cache
def typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    types: dict[str, Any] = {}
    for name, fields in _VISION_MSGS.items():
        types |= get_types_from_msg(fields, f"vision_msgs/msg/{name}")
    for kind, fields in _OTHER_MSGS.items():
        types |= get_types_from_msg(fields, kind)
    store.register(types)
    return store


@cache
def _ros1_typestore() -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg(_OTHER_MSGS[COMPRESSED_VIDEO], COMPRESSED_VIDEO))
    return store


def decode_image(data: bytes, kind: str, *, ros1: bool = False) -> Frame:
    """Of a raw, JPEG or PNG image. `ImageDecoder` reads video too."""
    if kind not in (IMAGE, COMPRESSED_IMAGE):
        raise FrameError("Video packets cannot be used here. Record raw or compressed images.")
    return frame_of(decode(data, kind, ros1=ros1), kind)


def frame_of(message: Any, kind: str) -> Frame:
    colour_lost = False
    if kind == COMPRESSED_IMAGE:
        image, order = pixels.from_compressed(message.data, message.format)
        colour_lost = image.ndim == 2 and pixels.is_yuv(message.format.partition(";")[0])
    else:
        layout = (message.encoding, message.width, message.height, message.step, bool(message.is_bigendian))
        image, order = pixels.from_raw(message.data, *layout)
    return Frame(image, stamp_of(message.header), message.header.frame_id, order=order, colour_lost=colour_lost)


def decode_depth(data: bytes, kind: str) -> tuple[str, Image]:
    """A depth image's frame id, and its metres."""
    message = decode(data, kind)
    if kind != IMAGE:
        raise FrameError("Compressed depth is not read. Record the raw topic.")
    layout = (message.encoding, message.width, message.height, message.step, bool(message.is_bigendian))
    return message.header.frame_id, pixels.depth_from_raw(message.data, *layout)


def peek_stamp(data: bytes) -> int:
    """The stamp of a message that starts with a header, without decoding the rest."""
    with _valid("message"):
        seconds, nanoseconds = struct.unpack_from("<iI" if data[1] else ">iI", data, 4)
    return seconds * 10**9 + nanoseconds


def encode_image(frame: Frame) -> bytes:
    return encode_pixels(frame.image, pixels.encoding_of(frame.image, frame.order), frame.stamp, frame.frame_id)


def encode_pixels(image: Image, encoding: str, stamp: int, frame_id: str) -> bytes:
    data = np.ascontiguousarray(image).view(np.uint8).reshape(-1)
    height, width = image.shape[:2]
    # The pixels are the last field. Appended to an empty image, they are copied once and not three times.
    empty = serialize(IMAGE, header(stamp, frame_id), height, width, encoding, 0, len(data) // height, data[:0])
    return b"".join((empty[:-4], len(data).to_bytes(4, "little"), data.data))


def encode_jpeg(frame: Frame) -> bytes:
    return serialize(
        COMPRESSED_IMAGE,
        header(frame.stamp, frame.frame_id),
        "jpeg",
        np.frombuffer(pixels.to_jpeg(frame.bgr()), np.uint8),
    )


def encode_detections(found: Detections, frame: Frame) -> bytes:
    types: dict[str, Any] = typestore().types
    point, pose, box, hypothesis, result, detection, _ = (types[f"vision_msgs/msg/{name}"] for name in _VISION_MSGS)
    own, zeros = header(frame.stamp, frame.frame_id), np.zeros(len(found))
    places = [None] * len(found) if found.positions is None else found.positions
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
            header(frame.stamp, place.frame_id) if isinstance(place, Position) else own,  # the frame of its pose
            [result(hypothesis(label, score), _placed(place) if isinstance(place, Position) else _nowhere())],
            box(pose(point(*centre), angle), *size),
            str(track) if track else "",
        )
        for centre, size, angle, label, score, track, place in zip(*(c.tolist() for c in columns), places, strict=True)
    ]
    return serialize(DETECTIONS, own, detections)


def decode_detections(data: bytes) -> tuple[int, str, Detections]:
    """The stamp, frame id and content of a Detection2DArray."""
    message = decode(data, DETECTIONS)
    if len(message.detections) > MAX_BOXES:
        raise FrameError(f"The message has over {MAX_BOXES:,} boxes. Publish fewer for each frame.")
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
    places = [_read_place(item.results[0].pose) for item in items]
    positions = np.array(places, object) if any(places) else None
    found = replace(found, angles=angles[:, 0] if angles.any() else None, positions=positions)
    return stamp_of(message.header), message.header.frame_id, found


def new(kind: str, *fields: Any) -> Any:
    message_class: Any = typestore().types[kind]
    return message_class(*fields)


def serialize(kind: str, *fields: Any) -> bytes:
    return bytes(typestore().serialize_cdr(new(kind, *fields), kind))


def decode(data: bytes, kind: str, *, ros1: bool = False) -> Any:
    if len(data) > (limit := MAX_RECORD_BYTES if kind in IMAGE_TYPES else MAX_OTHER_BYTES):
        raise FrameError(f"The {kind} message is over the limit of {limit >> 20} MiB. Publish smaller ones.")
    with _valid(kind):
        if ros1:
            return _ros1_typestore().deserialize_ros1(data, kind)
        # rosbags' own call refuses more than three bytes of padding, and Fast DDS and micro-ROS leave more.
        definition = typestore().get_msgdef(kind)
        read: Any = definition.deserialize_cdr_le if data[1] & 1 else definition.deserialize_cdr_be
        message, end = read(memoryview(data)[4:], 0, definition.cls, typestore())
        rest = data[4 + end :]
        if 4 + end > len(data) or (len(rest) > _MOST_PADDING and any(rest)):
            raise ValueError("its length does not fit its fields")
        return message


def from_ros1(data: bytes, kind: str) -> bytes:
    with _valid(kind):
        return bytes(typestore().ros1_to_cdr(data, kind))


@contextmanager
def _valid(kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # generated deserialisers let struct, index and assertion errors through
        raise FrameError(f"The message is not a valid {kind}. Check the publisher or recording.") from error


def header(stamp: int, frame_id: str) -> Any:
    return new("std_msgs/msg/Header", new("builtin_interfaces/msg/Time", *divmod(stamp, 10**9)), frame_id)


def stamp_of(header: Any) -> int:
    return header.stamp.sec * 10**9 + header.stamp.nanosec


def _placed(place: Position) -> Any:
    covariance = np.zeros((6, 6))
    covariance[:2, :2] = place.covariance
    pose = new("geometry_msgs/msg/Point", *place.point.tolist()), new("geometry_msgs/msg/Quaternion", 0, 0, 0, 1)
    return new("geometry_msgs/msg/PoseWithCovariance", new("geometry_msgs/msg/Pose", *pose), covariance.ravel())


@cache
def _nowhere() -> Any:
    return _placed(Position(np.zeros(3)))


def _read_place(pose: Any) -> Position | str:
    point = np.array([pose.pose.position.x, pose.pose.position.y, pose.pose.position.z])
    return Position(point, pose.covariance.reshape(6, 6)[:2, :2]) if point.any() else ""
