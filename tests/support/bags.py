"""Bags for the tests, written by rosbags and the mcap library."""

import numpy as np
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from keensight.core.frame import Frame
from keensight.io.ros import cdr, msg_types
from keensight.io.ros.images import encode_image

START = 1_700_000_000_123_456_789


def noise_frames(count, size=(96, 64)):
    rng = np.random.default_rng(0)
    images = (rng.integers(1, 256, (size[1], size[0], 3), np.uint8) for _ in range(count))
    return [Frame(image, START + index * 10**8, "camera") for index, image in enumerate(images)]


def write_rosbag2(path, frames, storage="mcap", compression=None, topics=("/camera/image",)):
    writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = [writer.add_connection(topic, msg_types.IMAGE, typestore=cdr.typestore()) for topic in topics]
        for frame in frames:
            for connection in connections:
                writer.write(connection, frame.stamp, encode_image(frame))
    return path


def as_ros1(frame):
    return bytes(cdr.typestore().cdr_to_ros1(encode_image(frame), msg_types.IMAGE))


def write_ros1(path, frames, compression=None):
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = 50_000
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression.upper()])
    with writer:
        connection = writer.add_connection(
            "/camera/image", msg_types.IMAGE, typestore=get_typestore(Stores.ROS1_NOETIC)
        )
        for frame in frames:
            writer.write(connection, frame.stamp, as_ros1(frame))
    return path


def write_mcap(path, frames, *, ros1=False, compression="zstd", chunked=True):
    with path.open("wb") as file:
        writer = McapWriter(file, compression=CompressionType[compression.upper()], use_chunking=chunked)
        writer.start("ros1" if ros1 else "ros2")
        schema = writer.register_schema(
            *(("sensor_msgs/Image", "ros1msg") if ros1 else (msg_types.IMAGE, "ros2msg")), b""
        )
        channel = writer.register_channel("/camera/image", "ros1" if ros1 else "cdr", schema)
        for frame in frames:
            writer.add_message(channel, frame.stamp, as_ros1(frame) if ros1 else encode_image(frame), frame.stamp)
        writer.finish()
    return path
