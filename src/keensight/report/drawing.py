"""Detections drawn on their frame."""

import colorsys
import zlib

import cv2
import numpy as np

from keensight.core.detections import Detections
from keensight.core.frame import Frame, Image
from keensight.io.pixels import shrink

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_CROWD = 40  # with more boxes than this, captions would hide what they name


def colour_of(label: str) -> tuple[int, int, int]:
    """Red, green and blue: the same for a label in every picture and report."""
    hue = zlib.crc32(label.encode()) * 0.618034 % 1
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.7, 1))
    return red, green, blue


def annotate(frame: Frame, found: Detections, long_side: int | None = None) -> Image:
    """A new BGR picture, no longer than `long_side`."""
    picture = shrink(frame.bgr(), long_side or max(frame.size))
    if np.may_share_memory(picture, frame.image):
        picture = picture.copy()
    weight = max(1, round(max(picture.shape) / 800))
    text_size = max(0.4, max(picture.shape) / 2600)
    outlines = (found.corners() * (picture.shape[1] / frame.size[0])).round().astype(np.int32)
    for row in reversed(range(len(found))):  # the best is drawn last, on top
        colour = colour_of(found.labels[row])[::-1]
        cv2.polylines(
            picture, [outlines[row]], True, colour, weight, cv2.LINE_8 if found.angles is None else cv2.LINE_AA
        )
        if len(found) > _CROWD:
            continue
        track = f" #{found.tracks[row]}" if found.tracks is not None and found.tracks[row] else ""
        caption = f"{found.labels[row]}{track} {found.scores[row]:.2f}"
        (width, height), base = cv2.getTextSize(caption, _FONT, text_size, 1)
        left, top = outlines[row].min(axis=0).tolist()
        left, top = max(0, min(left, picture.shape[1] - width)), max(top, height + base)
        cv2.rectangle(picture, (left, top - height - base), (left + width, top), colour, cv2.FILLED)
        cv2.putText(picture, caption, (left, top - base), _FONT, text_size, (0, 0, 0), 1, cv2.LINE_AA)
    return picture
