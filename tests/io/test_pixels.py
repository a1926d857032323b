import io
import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keensight.core.errors import FrameError
from keensight.core.frame import Frame
from keensight.io import pixels

BLUE, GREEN, RED = 40, 120, 220


def pack(array, padding=0, big_endian=False):
    rows = array.astype(array.dtype.newbyteorder(">" if big_endian else "<")).reshape(len(array), -1).view(np.uint8)
    return np.pad(rows, ((0, 0), (0, padding)), constant_values=255)


def decode(array, encoding, padding=0, big_endian=False):
    rows = pack(array, padding, big_endian)
    image, order = pixels.from_raw(rows.reshape(-1), encoding, array.shape[1], len(array), rows.shape[1], big_endian)
    return Frame(image, order=order)


def flat(*values, dtype=np.uint8):
    return np.tile(np.array(values, dtype), (8, 12, 1))


def mosaic(pattern):
    cell = np.array([{"r": RED, "g": GREEN, "b": BLUE}[colour] for colour in pattern], np.uint8).reshape(2, 2)
    return np.tile(cell, (4, 6))


def yuv422(order):
    luma = 16 + 0.257 * RED + 0.504 * GREEN + 0.098 * BLUE
    u, v = 128 - 0.148 * RED - 0.291 * GREEN + 0.439 * BLUE, 128 + 0.439 * RED - 0.368 * GREEN - 0.071 * BLUE
    pair = np.array([{"y": luma, "u": u, "v": v}[part] for part in order]).round().astype(np.uint8)
    return np.tile(pair.reshape(2, 2), (8, 6, 1))


COLOUR_IMAGES = {
    "bgr8": flat(BLUE, GREEN, RED),
    "8UC3": flat(BLUE, GREEN, RED),
    "rgb8": flat(RED, GREEN, BLUE),
    "bgra8": flat(BLUE, GREEN, RED, 9),
    "rgba8": flat(RED, GREEN, BLUE, 9),
    **{f"bayer_{pattern}8": mosaic(pattern) for pattern in ("rggb", "bggr", "gbrg", "grbg")},
    **dict.fromkeys(("yuv422", "uyvy"), yuv422("uyvy")),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), yuv422("yuyv")),
}


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize("encoding", COLOUR_IMAGES)
def test_every_colour_encoding_gives_the_same_orange(encoding, padding):
    bgr = decode(COLOUR_IMAGES[encoding], encoding, padding).bgr()
    np.testing.assert_allclose(bgr, flat(BLUE, GREEN, RED), atol=2)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 7), st.booleans(), st.sampled_from(["mono16", "16UC1"]))
def test_sixteen_bits_survive_padding_and_byte_order(width, height, padding, big_endian, encoding):
    array = np.random.default_rng(width).integers(0, 65536, (height, width), np.uint16)
    np.testing.assert_array_equal(decode(array, encoding, padding, big_endian).image, array)


def test_a_narrow_thermal_range_fills_eight_bits_despite_dead_pixels():
    thermal = np.tile(np.linspace(29000, 29400, 320).astype(np.uint16), (240, 1))
    thermal[0, :2] = 0, 65535
    row = decode(thermal, "mono16").bgr()[100, :, 0].astype(int)
    assert row[0] < 3 and row[-1] > 252 and abs(row[160] - 128) < 3


@pytest.mark.parametrize("encoding", sorted(COLOUR_IMAGES.keys() - {"8UC3", "uyvy", "yuyv"} | {"mono8"}))
def test_agrees_with_cv_bridge(encoding):
    cv_bridge = pytest.importorskip("cv_bridge")
    from sensor_msgs.msg import Image

    try:
        cv_bridge.CvBridge().encoding_to_cvtype2(encoding)
    except cv_bridge.CvBridgeError:
        pytest.skip(f"this cv_bridge does not know {encoding}")
    shape = COLOUR_IMAGES[encoding].shape if encoding in COLOUR_IMAGES else (8, 12)
    array = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    message = Image(height=8, width=12, encoding=encoding, step=array[0].size, data=array.tobytes())
    np.testing.assert_array_equal(decode(array, encoding).bgr(), cv_bridge.CvBridge().imgmsg_to_cv2(message, "bgr8"))


@pytest.mark.parametrize(
    ("encoding", "width", "height", "step", "cause"),
    [
        ("bgr8", 10, 10, 30, "needs rows of 30 bytes"),
        ("bgr8", 4, 4, 3, "step 3"),
        ("32FC1", 2, 2, 8, "'32FC1' is not a picture"),
        ("bgr8", 0, 4, 0, "empty"),
        ("mono8", 60000, 60000, 60000, "limit is 128 megapixels"),
        ("yuyv", 3, 2, 6, "even sides"),
    ],
)
def test_a_malformed_image_names_its_fault(encoding, width, height, step, cause):
    with pytest.raises(FrameError, match=cause):
        pixels.from_raw(np.zeros(100, np.uint8), encoding, width, height, step, False)


@pytest.mark.parametrize(
    ("stored", "description"),
    [
        (flat(BLUE, GREEN, RED), "png"),
        (flat(BLUE, GREEN, RED), "rgb8; png compressed bgr8"),
        (flat(RED, GREEN, BLUE), "rgb8; png compressed rgb8"),
        (mosaic("grbg"), "bayer_grbg8; png compressed "),
    ],
)
def test_compressed_images_follow_their_format_string(stored, description):
    image, order = pixels.from_compressed(cv2.imencode(".png", stored)[1], description)
    np.testing.assert_array_equal(Frame(image, order=order).bgr(), flat(BLUE, GREEN, RED))


def test_a_photo_is_turned_upright():
    exif, file = PIL.Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    PIL.Image.new("RGB", (40, 20)).save(file, "JPEG", exif=exif)
    assert pixels.from_file(file.getvalue()).shape == (40, 20, 3)


def test_half_a_jpeg_is_refused():
    data = pixels.to_jpeg(np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8))
    with pytest.raises(FrameError, match="damaged"):
        pixels.from_file(data[: len(data) // 2])


@pytest.mark.parametrize("side", [12_000, 30_000])
def test_a_tiny_file_cannot_ask_for_a_huge_image(side):
    data = bytearray(cv2.imencode(".png", np.zeros((8, 8), np.uint8))[1])
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(FrameError, match="128 megapixels"):
        pixels.from_file(bytes(data))
