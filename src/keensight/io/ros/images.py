"""Raw, JPEG and PNG image messages."""

from typing import Any

import numpy as np

from keensight.core.errors import FrameError
from keensight.core.frame import Frame, Image
from keensight.io import pixels
from keensight.io.ros.cdr import decode, header, serialize, stamp_of
from keensight.io.ros.msg_types import COMPRESSED_IMAGE, IMAGE

PHOTO_FRAME_ID = "keensight_photo"
"""An image with this frame id does not continue the one before it."""


def decode_image(data: bytes, msg_type: str, *, ros1: bool = False) -> Frame:
    """Of a raw, JPEG or PNG image. `ImageDecoder` reads video too."""
    if msg_type not in (IMAGE, COMPRESSED_IMAGE):
        raise FrameError("Video packets cannot be used here. Record raw or compressed images.")
    return frame_of(decode(data, msg_type, ros1=ros1), msg_type)


def frame_of(message: Any, msg_type: str) -> Frame:
    colour_lost = False
    if msg_type == COMPRESSED_IMAGE:
        image, order = pixels.from_compressed(message.data, message.format)
        colour_lost = image.ndim == 2 and pixels.is_yuv(message.format.partition(";")[0])
    else:
        layout = (message.encoding, message.width, message.height, message.step, bool(message.is_bigendian))
        image, order = pixels.from_raw(message.data, *layout)
    frame_id = message.header.frame_id
    sequential = frame_id != PHOTO_FRAME_ID
    return Frame(image, stamp_of(message.header), frame_id, order=order, sequential=sequential, colour_lost=colour_lost)


def header_of(frame: Frame) -> tuple[int, str]:
    """The stamp and frame id under which a frame is published. A photo has no stamp, and 0 stalls synchronisers."""
    return frame.exposed_at, frame.frame_id if frame.sequential else PHOTO_FRAME_ID


def decode_depth(data: bytes, msg_type: str) -> tuple[str, Image]:
    """A depth image's frame id, and its metres."""
    message = decode(data, msg_type)
    if msg_type != IMAGE:
        if "compressedDepth" not in getattr(message, "format", ""):
            raise FrameError("Depth is read from an Image or from compressedDepth. Record one of those.")
        return message.header.frame_id, pixels.depth_from_compressed(message.data, message.format)
    layout = (message.encoding, message.width, message.height, message.step, bool(message.is_bigendian))
    return message.header.frame_id, pixels.depth_from_raw(message.data, *layout)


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
