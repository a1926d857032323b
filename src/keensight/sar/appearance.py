"""What a hit looks like: a crop for people to judge, and its colour for telling it from others."""

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.frame import Frame, Image
from keensight.io.pixels import to_jpeg

_CROP_SIDE = 160
_CROP_WIDTHS = 12
_SAMPLED_SIDE = 16


def crop_of(frame: Frame, box: Array, person_width: float) -> bytes:
    """As JPEG, with the box drawn."""
    patch, corner = _patch(frame, box, max(_CROP_WIDTHS * person_width, 2 * float((box[2:] - box[:2]).max())))
    scale = _CROP_SIDE / max(patch.shape[:2])
    picture = cv2.resize(
        patch, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA
    )
    top_left, bottom_right = ((box.reshape(2, 2) - corner) * scale + [[-4], [4]]).astype(int).tolist()
    return to_jpeg(cv2.rectangle(picture, top_left, bottom_right, (0, 255, 255)), 85)


def colour_of(frame: Frame, box: Array) -> Array | None:
    """The CIELAB colour of what stands out from the ground around it. None for a picture without colour."""
    if frame.image.ndim == 2 or frame.thermal:
        return None
    patch, _ = _patch(frame, box, 1.3 * float((box[2:] - box[:2]).max()) + 2)
    lab = cv2.cvtColor(cv2.resize(patch, (_SAMPLED_SIDE,) * 2, interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2Lab)
    colours = lab * np.array([0.15, 1, 1])  # lightness counts for little, since shade changes it
    if np.abs(colours[..., 1:] - 128).max() < 3:
        return None
    ground = np.median(np.concatenate([colours[0], colours[-1], colours[:, 0], colours[:, -1]]), axis=0)
    weights = np.linalg.norm(colours - ground, axis=2) ** 4 + 1e-6
    return np.average(colours.reshape(-1, 3), axis=0, weights=weights.ravel())


def _patch(frame: Frame, box: Array, side: float) -> tuple[Image, Array]:
    """A square around the box that lies within the frame, and its top left corner."""
    corner = ((box[:2] + box[2:] - side) / 2).clip(0, np.maximum(np.subtract(frame.size, side), 0)).astype(int)
    left, top = corner
    return Frame(frame.image[top : top + int(side), left : left + int(side)], order=frame.order).bgr(), corner
