"""From the bytes of an image message or file to an array. Raw pixels are viewed in place where they can be."""

import io
import re
import warnings
from typing import BinaryIO

import cv2
import numpy as np
import PIL.Image

from keensight.core.errors import FrameError
from keensight.core.frame import MAX_PIXELS, Image, Order, channels, check_size, three_channels

_PLAIN: dict[str, tuple[int, int, Order]] = {
    # encoding: (bytes a channel, channels, order)
    **{f"bgr{8 * size}": (size, 3, "bgr") for size in (1, 2)},
    **{f"rgb{8 * size}": (size, 3, "rgb") for size in (1, 2)},
    **{f"bgra{8 * size}": (size, 4, "bgr") for size in (1, 2)},
    **{f"rgba{8 * size}": (size, 4, "rgb") for size in (1, 2)},
    **{f"mono{8 * size}": (size, 1, "bgr") for size in (1, 2)},
    **{f"{8 * size}uc{count}": (size, count, "bgr") for size in (1, 2) for count in (1, 3, 4)},
}
_BAYER = {
    "rggb": cv2.COLOR_BayerRGGB2BGR,
    "bggr": cv2.COLOR_BayerBGGR2BGR,
    "gbrg": cv2.COLOR_BayerGBRG2BGR,
    "grbg": cv2.COLOR_BayerGRBG2BGR,
}
_YUV422 = {
    "yuv422": cv2.COLOR_YUV2BGR_UYVY,
    "uyvy": cv2.COLOR_YUV2BGR_UYVY,
    "yuv422_yuy2": cv2.COLOR_YUV2BGR_YUY2,
    "yuyv": cv2.COLOR_YUV2BGR_YUY2,
}
_YUV420 = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
_UNREADABLE = "The image is damaged, or is not JPEG, PNG, TIFF, BMP or WebP."
_METRES_A_STEP = np.float32(1000 / (2**24 - 1))
_DEPTH_SETTINGS_BYTES = 12
_ORIENTATION = 0x0112
_BAYER_NAME = re.compile(rf"bayer_({'|'.join(_BAYER)})(8|16)")


def from_raw(data: Image, encoding: str, width: int, height: int, step: int, big_endian: bool) -> tuple[Image, Order]:
    """The pixels of a sensor_msgs/Image."""
    check_size(width, height)
    name = encoding.lower()

    def view(size: int, count: int, rows: int = height) -> Image:
        pixels = _rows(data, f"{'>' if big_endian else '<'}u{size}", (rows, width, count), step, encoding)
        return pixels.astype(np.uint16) if size > 1 else pixels  # OpenCV needs this machine's byte order, aligned

    if name in _PLAIN:
        size, count, order = _PLAIN[name]
        return view(size, count), order
    try:
        if bayer := _BAYER_NAME.fullmatch(name):
            return cv2.cvtColor(view(int(bayer[2]) // 8, 1), _BAYER[bayer[1]]), "bgr"
        if name in _YUV422:
            return cv2.cvtColor(view(1, 2), _YUV422[name]), "bgr"
        if name in _YUV420:
            return cv2.cvtColor(view(1, 1, height * 3 // 2), _YUV420[name]), "bgr"
    except cv2.error:
        raise FrameError(f"A {encoding} image cannot be {width}×{height}. Give it even sides.") from None
    raise FrameError(
        f"The encoding {encoding!r} is not a picture that Keensight reads. Publish rgb, bgr, mono, Bayer or YUV."
    )


def depth_from_raw(data: Image, encoding: str, width: int, height: int, step: int, big_endian: bool) -> Image:
    """Metres: as they are, from millimetres, or from the colours into which CARLA packs them."""
    check_size(width, height)
    if encoding.lower() == "32fc1":
        return _rows(data, f"{'>' if big_endian else '<'}f4", (height, width, 1), step, encoding).astype(np.float32)
    image, order = from_raw(data, encoding, width, height, step, big_endian)
    if image.ndim == 2:
        return image.astype(np.float32) / 1000
    return unpacked_depth(cv2.cvtColor(three_channels(image, swap=order == "rgb"), cv2.COLOR_BGR2BGRA))


def depth_from_compressed(data: Image, description: str) -> Image:
    """Metres from compressedDepth: twelve bytes of settings, then a PNG of millimetres or of inverse depth."""
    if "rvl" in description or len(data) <= _DEPTH_SETTINGS_BYTES:
        raise FrameError("This compressedDepth is not a PNG. Set its format to png, or use the raw topic.")
    steps = _decode(data[_DEPTH_SETTINGS_BYTES:], cv2.IMREAD_ANYDEPTH).astype(np.float32)
    if not description.lower().startswith("32fc1"):
        return steps / 1000
    gain, offset = np.frombuffer(data[4:_DEPTH_SETTINGS_BYTES].tobytes(), "<f4")
    return np.divide(gain, steps - offset, out=np.zeros_like(steps), where=steps > 0)


def unpacked_depth(bgra: Image) -> Image:
    """CARLA's depth in metres. Read as one big-endian number, a pixel is B, G, R, A from the top byte down."""
    steps = (bgra.view(">u4")[..., 0] >> 8).view(np.int32)
    return np.multiply(steps, _METRES_A_STEP, dtype=np.float32)


def _rows(data: Image, kind: str, shape: tuple[int, int, int], step: int, encoding: str) -> Image:
    (height, width, count) = shape
    size = np.dtype(kind).itemsize
    row = width * size * count
    if step < row or len(data) < step * (height - 1) + row:
        raise FrameError(
            f"A {width}×{height} {encoding} image needs rows of {row} bytes, but the message has "
            f"step {step} and {len(data)} bytes in all. Mend the camera driver's width, height, step or encoding."
        )
    pixels = np.ndarray(shape, kind, data, strides=(step, size * count, size))
    return pixels[..., 0] if count == 1 else pixels


def from_compressed(data: Image, description: str) -> tuple[Image, Order]:
    """The pixels of a sensor_msgs/CompressedImage, whose format reads like 'rgb8; jpeg compressed bgr8'."""
    if "compressedDepth" in description:
        raise FrameError("The topic carries depth, not pictures. Choose the camera's colour or thermal topic.")
    pixels = _decode(data, cv2.IMREAD_UNCHANGED)
    if (bayer := _BAYER_NAME.match(description)) and pixels.ndim == 2:
        return cv2.cvtColor(pixels, _BAYER[bayer[1]]), "bgr"
    return pixels, "rgb" if "compressed rgb" in description else "bgr"


def is_yuv(encoding: str) -> bool:
    return encoding.strip().lower() in (*_YUV422, *_YUV420, "nv24")


def from_file(data: bytes) -> Image:
    """A photo, turned upright as its EXIF says."""
    return _decode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)


def encoding_of(image: Image, order: Order) -> str:
    return {1: "mono", 3: order, 4: f"{order}a"}[channels(image)] + str(8 * image.itemsize)


def to_jpeg(bgr: Image, quality: int = 90) -> bytes:
    return cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()


def through_jpeg(rgb: Image, quality: int) -> Image:
    """The image as it is after compression."""
    return from_file(to_jpeg(three_channels(rgb, swap=True), quality))[..., ::-1]


def to_png(bgr: Image) -> bytes:
    return cv2.imencode(".png", bgr)[1].tobytes()


def mask_of(image: Image, least: float) -> Image:
    """255 where one channel reaches `least`, and 0 elsewhere."""
    return (image >= least).view(np.uint8) * np.uint8(255)


def shrink(image: Image, long_side: int) -> Image:
    """The image, made no longer than `long_side`."""
    return scaled(image, min(1, long_side / max(image.shape[:2])))


def scaled(image: Image, scale: float) -> Image:
    size = max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))
    while min(image.shape[1] / size[0], image.shape[0] / size[1]) >= 2:  # halving has a fast path
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return image if image.shape[1::-1] == size else cv2.resize(image, size)


def upright_size(file: BinaryIO) -> tuple[int, int]:
    """A photo's width and height, from its header alone."""
    header = _read_header(file)
    return header.size[::-1] if _orientation(header) > 4 else header.size


def is_turned(file: BinaryIO) -> bool:
    """Whether its EXIF turns or mirrors the stored pixels."""
    return _orientation(_read_header(file)) in range(2, 9)


def _orientation(header: PIL.Image.Image) -> int:
    # Asking a PNG for its EXIF would decode all of it.
    return header.getexif().get(_ORIENTATION, 1) if "exif" in header.info else 1


def _read_header(file: BinaryIO) -> PIL.Image.Image:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            header = PIL.Image.open(file)
    except PIL.Image.DecompressionBombError:
        raise FrameError(f"The image is over the limit of {MAX_PIXELS // 10**6} megapixels. Split it.") from None
    except Exception:  # once Ultralytics has patched Pillow, a damaged file can raise anything
        raise FrameError(_UNREADABLE) from None
    check_size(*header.size)
    return header


def _decode(data: Image, flags: int) -> Image:
    _read_header(io.BytesIO(data.data))  # so that a small file cannot ask for gigabytes
    pixels = cv2.imdecode(data, flags)
    if pixels is None:
        raise FrameError(_UNREADABLE)
    return pixels
