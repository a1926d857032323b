"""Motion in the colour channels, after the method of the JKU computer vision course."""

from collections.abc import Sequence

import cv2
import numpy as np

from keensight.detections import Array, Detections
from keensight.sar.candidates import at_least, mean_nearby, people
from keensight.sar.integral import Picture
from keensight.sar.pictures import shrunk

_LEAST_CHANGE, _OVER_SURROUNDINGS = 3.0, 3.5  # 8-bit levels, and multiples of the change nearby
_COURSE_THRESHOLD = 6.8e-4
_COURSE_CROP = np.s_[370:685, 140:840]


def change_map(moments: Sequence[Picture], usual: Picture, width: float) -> Array:
    """Where any hue differs from the usual by far more than it does nearby, as swaying and parallax make it."""
    small = shrunk(usual, 0.5)  # enough for a blob of a person's size
    total: Array = np.zeros(small.image.shape[:2], np.float32)
    for moment in (shrunk(each, 0.5) for each in moments):
        blue, green, red = cv2.split(cv2.subtract(moment.image, small.image, dtype=cv2.CV_32F))
        for opponents in (red - green, blue - (red + green) / 2):
            cv2.accumulateSquare(cv2.blur(opponents, (round(0.4 * width) | 1,) * 2), total, moment.valid)
    change: Array = cv2.sqrt(total / len(moments))
    change /= _LEAST_CHANGE + _OVER_SURROUNDINGS * mean_nearby(change, small.valid, 5 * width)
    return cv2.resize(change, usual.image.shape[1::-1])


def course_steps(moments: Sequence[Picture]) -> Detections:
    """The course's documented steps, faults and all, for 1024² samples. It always answers, with at most two boxes."""
    stack = np.array([moment.image[_COURSE_CROP] for moment in moments], np.float32) / 255
    seen = np.array([np.full(m.image.shape[:2], 255) if m.valid is None else m.valid for m in moments]) > 0
    seen = seen[(slice(None), *_COURSE_CROP)][..., None]
    count = np.maximum(seen.sum(axis=0), 1)
    variance = (((stack - (stack * seen).sum(axis=0) / count) * seen) ** 2).sum(axis=0) / count
    maps = []
    for channel in (0, 2):
        score: Array = (variance[..., channel] - variance[..., 1]).clip(0).astype(np.float32)
        for operation, side in ((cv2.dilate, 5), (cv2.erode, 7), (cv2.dilate, 5)):
            score = operation(score, np.ones((side, side), np.uint8))
        maps.append(score)
    for threshold in (*(_COURSE_THRESHOLD / 2 ** np.arange(8)), 0):
        if boxes := [box for score in maps if (box := _largest_box(score >= threshold))]:
            break
    merged = _merged(boxes, 0, score.shape) + np.array([_COURSE_CROP[1].start, _COURSE_CROP[0].start] * 2)
    return people(at_least(merged, (38, 30)), np.ones(len(merged)))


def _largest_box(mask: Array) -> list[int] | None:
    outlines = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    boxes = _merged([[x, y, x + w, y + h] for x, y, w, h in map(cv2.boundingRect, outlines)], 2, mask.shape)
    boxes += (-7, -4, 7, 4)
    sizes = boxes[:, 2:] - boxes[:, :2]
    largest = sizes.prod(axis=1).argmax() if len(boxes) else None
    return boxes[largest].tolist() if largest is not None and (sizes[largest] >= (24, 18)).all() else None


def _merged(boxes: list[list[int]], pad: int, shape: tuple[int, ...]) -> Array:
    canvas = np.zeros(shape, np.uint8)
    for left, top, right, bottom in boxes:
        canvas[max(0, top - pad) : bottom + pad, max(0, left - pad) : right + pad] = 1
    stats: Array = cv2.connectedComponentsWithStats(canvas)[2][1:, :4]
    return stats.reshape(-1, 2, 2).cumsum(axis=1).reshape(-1, 4)
