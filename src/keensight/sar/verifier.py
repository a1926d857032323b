"""A closer look at each proposal: at full resolution, and enlarged or shrunk to the size that suits the network."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.detections import Detections
from keensight.core.frame import Image
from keensight.sar.network import CLOSE_SIDE, CROP_SIDE, PERSON_LOGIT, STRIDE, Network, decode_boxes

_FIRST_SIZE = 28.0  # of the proposal's longer side, in the crop's pixels
_CLOSE_SIZE = 36.0
_OPINION_SIZE = 52.0
_MOST_ZOOM = 3.0
_WORTH_A_CLOSE_LOOK = -0.7  # the first logit, with its support
_CLOSE_WEIGHT = 0.7


def verify(network: Network, bgr: Image, proposals: Detections, support: Array) -> Detections:
    """The same proposals with the network's logits as scores, its features, and its boxes where it sees somebody.

    `support` is what the proposers' evidence will add to each logit.
    """
    first = _Crops(bgr, proposals.boxes, _FIRST_SIZE, CROP_SIDE)
    answers, embeddings = network.examine(first.pixels)
    logits, boxes, cells = first.likeliest(answers, reach=15)
    likely = logits + support > _WORTH_A_CLOSE_LOOK
    close = _Crops(bgr, boxes[likely], _CLOSE_SIZE, CLOSE_SIDE)
    again, closer, _ = close.likeliest(network.examine_closely(close.pixels), reach=9)
    logits[likely] += _CLOSE_WEIGHT * (again - logits[likely])
    boxes[likely] += _CLOSE_WEIGHT * (closer - boxes[likely])
    boxes[~likely] = proposals.boxes[~likely]
    return replace(proposals, boxes=boxes, scores=logits, features=embeddings[cells])


def opinion_crops(bgr: Image, boxes: Array) -> Array:
    return _Crops(bgr, boxes, _OPINION_SIZE, CLOSE_SIDE).pixels


class _Crops:
    """One around each box, scaled so that the box's longer side is `size`."""

    def __init__(self, bgr: Image, boxes: Array, size: float, side: int) -> None:
        self._side = side
        self._centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        self._zooms = np.minimum(size / (boxes[:, 2:] - boxes[:, :2]).max(axis=1).clip(1), _MOST_ZOOM)
        self.pixels = np.empty((len(boxes), side, side, 3), np.uint8)
        for crop, (x, y), zoom in zip(self.pixels, self._centres.tolist(), self._zooms.tolist(), strict=True):
            patch = cv2.getRectSubPix(bgr, (round(side / zoom),) * 2, (x - 0.5, y - 0.5))
            crop[:] = cv2.resize(patch, (side, side), interpolation=cv2.INTER_AREA if zoom < 0.7 else cv2.INTER_LINEAR)

    def likeliest(self, answers: Array, reach: float) -> tuple[Array, Array, Any]:
        """Of the likeliest person within `reach` of each middle: the logit, the box, and the index of that cell."""
        offsets = (np.arange(self._side // STRIDE) + 0.5) * STRIDE - self._side / 2
        is_near = np.hypot(offsets[:, None], offsets) <= reach
        near = np.where(is_near, answers[:, PERSON_LOGIT], -np.inf).reshape(len(answers), is_near.size)
        rows, columns = np.unravel_index(near.argmax(axis=1), is_near.shape)
        cells = np.s_[np.arange(len(answers)), :, rows, columns]
        best = answers[cells]
        boxes = (decode_boxes(best, rows, columns) - self._side / 2) / self._zooms[:, None] + np.tile(self._centres, 2)
        return best[:, PERSON_LOGIT], boxes.astype(np.float32), cells
