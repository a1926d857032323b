"""A frame as the localisers take it: in colour or as heat, and scaled to the size of the people in it."""

import cv2
import numpy as np

from keensight.core.frame import Frame, Image, channels
from keensight.io.pixels import mask_of, scaled
from keensight.sar.integral import Picture

PERSON_METRES = 0.55
WORKING_WIDTH = 8.0
"""Pixels across a person. More would cost time, and tell little."""
_WIDTHS_A_FRAME = 160  # on a usual search flight
_WIDEST_GUESS = 50


def is_grey(frame: Frame) -> bool:
    """Thermal cameras often send three equal channels."""
    if channels(frame.image) == 1:
        return True
    step = 1 + min(frame.size) // 256
    sample = frame.image[::step, ::step, :3]
    return int(cv2.absdiff(sample, np.roll(sample, 1, axis=2)).max()) <= 4


def as_picture(frame: Frame, scale: float = 1, *, grey: bool | None = None) -> Image:
    """8-bit BGR, or one channel of float32 in the camera's own units."""
    if not (is_grey(frame) if grey is None else grey):
        return Frame(scaled(frame.eight_bit(), scale), order=frame.order).bgr()
    image = scaled(frame.image, scale)
    if channels(image) > 1:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY if frame.order == "rgb" else cv2.COLOR_BGR2GRAY)
    return image.reshape(image.shape[:2]).astype(np.float32)


def converted(picture: Picture, *, grey: bool) -> Picture:
    image = picture.image
    if image.ndim == 2 and not grey:
        image = cv2.normalize(image, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return picture if image.dtype == np.float32 else Picture(as_picture(Frame(image), grey=grey), picture.valid)


def shrunk(picture: Picture, scale: float) -> Picture:
    valid = None if picture.valid is None else mask_of(scaled(picture.valid, scale), 255)
    return Picture(scaled(picture.image, scale), valid)


def known_width(frame: Frame) -> float:
    """A person's width in pixels in the middle of the frame, or 0 if the pose does not tell."""
    if not frame.intrinsics or not frame.pose:
        return 0
    height = frame.pose.position[2] - frame.ground_z
    descent = -frame.pose.rotation[2, 2]
    if height < 2 or descent < 0.3:
        return 0
    return max(2.0, float(PERSON_METRES * frame.intrinsics.resized(frame.size).matrix[0, 0] * descent / height))


def likely_widths(frame: Frame, *, grey: bool) -> list[float]:
    """Without a pose. The first is the likeliest."""
    usual = max(frame.size) / _WIDTHS_A_FRAME
    if grey:
        return [max(1.5 * usual, 6.0) * factor for factor in (1, 1.5, 2.2)]
    return [width for factor in (1, 3) if (width := max(usual, WORKING_WIDTH) * factor) < _WIDEST_GUESS or factor == 1]


def looks_down(frame: Frame) -> bool:
    return bool(frame.pose and frame.pose.rotation[2, 2] < -0.95)
