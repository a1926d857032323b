"""A closer look at each proposal: at full resolution, and enlarged or shrunk to the size that suits the network."""

from dataclasses import replace

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.detections import Detections
from keensight.core.frame import Image
from keensight.sar.network import CROP_SIDE, PERSON_LOGIT, STRIDE, Network, decode_boxes

_FIRST_SIZE = 28.0  # of the proposal's longer side, in the crop's pixels
_SECOND_SIZE = 36.0
_MOST_ZOOM = 3.0
_WORTH_A_SECOND_LOOK = -1.8
_CELLS = (np.arange(CROP_SIDE // STRIDE) + 0.5) * STRIDE - CROP_SIDE / 2
_FROM_MIDDLE = np.hypot(_CELLS[:, None], _CELLS)


def verify(network: Network, bgr: Image, proposals: Detections) -> Detections:
    """The same proposals with the network's logits as scores, its features, and its boxes where it sees somebody."""
    logits, boxes, features = _look(network, bgr, proposals.boxes, _FIRST_SIZE, reach=15)
    likely = logits > _WORTH_A_SECOND_LOOK
    again, closer, _ = _look(network, bgr, boxes[likely], _SECOND_SIZE, reach=9, mirrored=True)
    logits[likely] = (logits[likely] + again) / 2
    boxes[likely] = (boxes[likely] + closer) / 2
    boxes[~likely] = proposals.boxes[~likely]
    return replace(proposals, boxes=boxes, scores=logits, features=features)


def _look(
    network: Network, bgr: Image, boxes: Array, size: float, reach: float, *, mirrored: bool = False
) -> tuple[Array, Array, Array]:
    """Of the likeliest person within `reach` of each crop's middle: the logit, the box and the features."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    zooms = np.minimum(size / (boxes[:, 2:] - boxes[:, :2]).max(axis=1).clip(1), _MOST_ZOOM)
    crops = np.empty((len(boxes), CROP_SIDE, CROP_SIDE, 3), np.uint8)
    for crop, centre, zoom in zip(crops, centres.tolist(), zooms.tolist(), strict=True):
        side = round(CROP_SIDE / zoom)
        patch = cv2.getRectSubPix(bgr, (side, side), (centre[0] - 0.5, centre[1] - 0.5))
        patch = cv2.resize(patch, (CROP_SIDE,) * 2, interpolation=cv2.INTER_AREA if zoom < 0.7 else cv2.INTER_LINEAR)
        crop[:] = patch[:, ::-1] if mirrored else patch
    answers, embeddings = network.examine(crops)
    near = np.where(reach >= _FROM_MIDDLE, answers[:, PERSON_LOGIT], -np.inf).reshape(len(crops), _FROM_MIDDLE.size)
    rows, columns = np.unravel_index(near.argmax(axis=1), _FROM_MIDDLE.shape)
    each = np.arange(len(crops))
    best = answers[each, :, rows, columns]
    offsets = (decode_boxes(best, rows, columns) - CROP_SIDE / 2) / zooms[:, None]
    if mirrored:
        offsets[:, [0, 2]] = -offsets[:, [2, 0]]
    return best[:, PERSON_LOGIT], (offsets + np.tile(centres, 2)).astype(np.float32), embeddings[each, :, rows, columns]
