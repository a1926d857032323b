"""The steps of the JKU computer vision course."""

from collections.abc import Sequence

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.detections import Detections
from keensight.core.errors import FrameError
from keensight.core.frame import Frame
from keensight.sar.candidates import at_least, hits
from keensight.sar.integral import IntegralFrame, Picture
from keensight.sar.scene import SceneBuilder
from keensight.sar.settings import LocaliserSettings

_COURSE_THRESHOLD = 6.8e-4
_COURSE_CROP = np.s_[370:685, 140:840]


class Course:
    def __init__(self, settings: LocaliserSettings) -> None:
        """No setting changes its steps."""

    def __call__(self, frame: Frame, scenes: SceneBuilder) -> Detections:
        if not isinstance(frame, IntegralFrame) or frame.size != (1024, 1024) or frame.moments[0].image.ndim != 3:
            raise FrameError("The course's steps take only its own 1024×1024 colour samples. Use --method colour.")
        moments = zip(frame.moments, frame.complete, strict=True)
        return course_steps([Picture(moment.image, complete) for moment, complete in moments])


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
    return hits(at_least(merged, (38, 30)), np.ones(len(merged)), "course")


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
