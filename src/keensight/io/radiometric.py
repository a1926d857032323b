"""The raw values that DJI's and FLIR's thermal cameras keep inside a JPEG."""

import struct
from collections.abc import Sequence

import cv2
import numpy as np
import PIL.ExifTags
import PIL.Image

from keensight.core.errors import FrameError
from keensight.core.frame import Image, ThermalData
from keensight.io import pixels

_DJI_SHAPES = ((512, 640), (1024, 1280))
_DJI_PALETTES = ("whitehot", "blackhot", "ironred", "arctic", "rainbow", "fulgurite", "hotiron", "medical", "tint")
_FLIR_RAW_RECORD = 1

Segments = Sequence[tuple[str, bytes]]


def thermal_data(photo: PIL.Image.Image) -> ThermalData | None:
    """None unless the file shows that it is from a thermal camera."""
    segments: Segments = getattr(photo, "applist", ())
    if not segments:
        return None
    exif = photo.getexif()
    description = str(exif.get(PIL.ExifTags.Base.ImageDescription, "")).strip("\0 ")
    palette = description if description.lower().startswith(_DJI_PALETTES) else ""
    raw = None
    if exif.get(PIL.ExifTags.Base.Orientation, 1) == 1:  # else the picture is turned against the raw values
        raw = _from_dji(segments) if str(exif.get(PIL.ExifTags.Base.Make, "")).startswith("DJI") else None
        raw = _from_flir(segments) if raw is None else raw
    zoom = float(exif.get_ifd(PIL.ExifTags.IFD.Exif).get(PIL.ExifTags.Base.DigitalZoomRatio, 1))
    if raw is not None and (zoom > 1.01 or abs(raw.shape[1] * photo.height / (len(raw) * photo.width) - 1) > 0.02):
        return ThermalData(None, palette)  # the picture is only a part of them
    return ThermalData(raw, palette) if raw is not None or palette else None


def _from_dji(segments: Segments) -> Image | None:
    for marker in ("APP3", "APP4"):  # the XT S has them in the second
        data = b"".join(content for name, content in segments if name == marker)
        for shape in _DJI_SHAPES:
            if len(data) == 2 * shape[0] * shape[1]:
                return np.frombuffer(data, "<u2").reshape(shape)
    return None


def _from_flir(segments: Segments) -> Image | None:
    """An FFF file, cut into segments. It has an index of records, and any part may be in either byte order."""
    data = b"".join(content[8:] for name, content in segments if name == "APP1" and content.startswith(b"FLIR\0"))
    if not data.startswith(b"FFF\0"):
        return None
    try:
        order = ">" if 100 <= struct.unpack_from(">I", data, 20)[0] < 200 else "<"
        index, count = struct.unpack_from(f"{order}II", data, 24)
        for entry in range(index, index + 32 * count, 32):
            record_type, start, length = struct.unpack_from(f"{order}H10xII", data, entry)
            if record_type == _FLIR_RAW_RECORD:
                return _flir_image(data[start : start + length])
    except (struct.error, ValueError, FrameError):  # the picture is still good
        pass
    return None


def _flir_image(record: bytes) -> Image:
    order = "<" if record[0] else ">"
    width, height = struct.unpack_from(f"{order}HH", record, 2)
    body = record[32:]
    if not body.startswith(b"\x89PNG"):
        return np.frombuffer(body, f"{order}u2", width * height).reshape(height, width).astype(np.uint16)
    image = pixels.from_file(body)
    # Most cameras write their PNG in the wrong byte order. The right one is the smoother.
    return min((image, image.byteswap()), key=lambda each: cv2.absdiff(each[1:], each[:-1]).mean())
