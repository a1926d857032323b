import struct

import cv2
import numpy as np
import pytest

from keensight.core.errors import FrameError
from keensight.io.ros import cdr, msg_types
from keensight.io.ros.images import encode_pixels
from keensight.io.ros.msg_types import RosMessage
from keensight.io.ros.range_decoder import RangeDecoder
from keensight.io.settings import RangeSettings

POINTS = np.random.default_rng(0).normal(0, 20, (4, 6, 3)).astype(np.float32)
METRES = np.array([[0, 1.5], [4.25, 9]], np.float32)
LAYOUTS = {
    # the type of x, y and z, their offsets, a point's bytes, and the padding after a row
    "velodyne": ("<f4", (0, 4, 8), 22, 0),
    "ouster": ("<f4", (0, 4, 8), 48, 0),
    "livox": ("<f4", (0, 4, 8), 26, 0),
    "padded rows, big-endian": (">f4", (4, 8, 12), 16, 7),
    "doubles, out of order": ("<f8", (16, 0, 8), 28, 0),
}


def decoded(topic, msg_type, data):
    return RangeDecoder(RangeSettings()).decode(RosMessage(topic, msg_type, data))


def cloud(kind, offsets, step, padding, missing=0):
    rows = np.zeros((4, 6 * step + padding), np.uint8)
    fields = []
    for axis, offset in enumerate(offsets):
        np.ndarray((4, 6), kind, rows, offset, (rows.shape[1], step))[:] = POINTS[..., axis]
        fields.append(cdr.new("sensor_msgs/msg/PointField", "xyz"[axis], offset, 7 if "4" in kind else 8, 1))
    shape = 4, 6, fields, kind[0] == ">", step, rows.shape[1]
    return cdr.serialize(msg_types.CLOUD, cdr.header(5, "/lidar"), *shape, rows.ravel()[missing:], False)


def compressed(description, settings, steps):
    data = struct.pack("<iff", 0, *settings) + cv2.imencode(".png", steps.round().astype(np.uint16))[1].tobytes()
    return cdr.serialize(msg_types.COMPRESSED_IMAGE, cdr.header(5, "d"), description, np.frombuffer(data, np.uint8))


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_clouds_are_read_as_drivers_lay_them_out(layout):
    [sample] = decoded("/points", msg_types.CLOUD, cloud(*layout))
    assert (sample.stamp, sample.frame_id) == (5, "lidar")
    np.testing.assert_array_equal(sample.decode(), POINTS.reshape(-1, 3))


def test_a_short_cloud_is_named():
    [sample] = decoded("/points", msg_types.CLOUD, cloud(*LAYOUTS["ouster"], missing=100))
    with pytest.raises(FrameError, match="too few bytes"):
        sample.decode()


def test_depth_is_read_in_each_form():
    gain = 100 * 101  # as image_transport's defaults give it
    offset = 1 - gain / 10
    inverse = np.where(METRES > 0, gain / METRES.clip(0.1) + offset, 0)
    forms = [
        (msg_types.IMAGE, encode_pixels(METRES, "32FC1", 5, "d")),
        (msg_types.IMAGE, encode_pixels((1000 * METRES).astype(np.uint16), "16UC1", 5, "d")),
        (msg_types.COMPRESSED_IMAGE, compressed("16UC1; compressedDepth png", (0, 0), 1000 * METRES)),
        (msg_types.COMPRESSED_IMAGE, compressed("32FC1; compressedDepth", (gain, offset), inverse)),
    ]
    for msg_type, data in forms:
        [sample] = decoded("/range/image", msg_type, data)
        np.testing.assert_allclose(sample.decode(), METRES, atol=0.005)


def test_only_range_sensors_are_heard_and_never_our_own_outputs():
    images = ["/rgb/image", "/stereo/image", "/thermal/image", "/rear/image", "/detections/image"]
    topics = dict.fromkeys(images, msg_types.IMAGE) | dict.fromkeys(["/points", "/a/obstacles"], msg_types.CLOUD)
    topics |= {"/stereo/image/compressedDepth": msg_types.COMPRESSED_IMAGE}
    topics |= dict.fromkeys(["/rgb/camera_info", "/stereo/camera_info", "/rear/camera_info"], msg_types.CAMERA_INFO)
    decoder = RangeDecoder(RangeSettings())
    for topic, encoding in (("/stereo/image", "16UC1"), ("/thermal/image", "16UC1"), ("/rear/image", "mono16")):
        decoder.decode(RosMessage(topic, msg_types.IMAGE, encode_pixels(np.ones((2, 2), np.uint16), encoding, 1, "")))
    assert set(decoder.worth_hearing(topics, "/rgb/image")) == {"/points", "/stereo/image", "/stereo/camera_info"}
