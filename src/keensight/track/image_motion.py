"""How the picture moves from one frame to the next, as a homography."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.frame import Frame, Image
from keensight.core.pose import Pose

_SIDE = 400
_LEAST_POINTS = 12


class ImageMotion:
    """Give it one camera's frames in turn."""

    def __init__(self) -> None:
        self._last: tuple[Image, tuple[int, int]] | None = None

    def __call__(self, frame: Frame) -> Callable[[], Array | None]:
        """A function that measures the motion since the frame before: once, and only if it is called."""
        before = self._last
        now = self._last = (_small_grey(frame.image), frame.size) if frame.sequential else None
        return cache(lambda: _between(*before, *now) if before and now else None)


def register(before: Image, now: Image) -> Array | None:
    """The homography between two pictures, if they can be aligned."""
    return _between(_small_grey(before), before.shape[1::-1], _small_grey(now), now.shape[1::-1])


def plane_homography(matrix: Array, view: Pose, reference: Pose, normal: Array, offset: float) -> Array:
    """From one view's pixels to another's, for points p on the plane normal · p = offset."""
    relative = view.inverse() @ reference
    distance = offset - normal @ reference.position
    shift = np.outer(relative.position, normal @ reference.rotation) / distance
    return np.linalg.inv(matrix @ (relative.rotation + shift) @ np.linalg.inv(matrix))


def _between(first: Image, first_size: tuple[int, ...], second: Image, second_size: tuple[int, ...]) -> Array | None:
    """From tracked corners. Of two planes, such as treetops and ground, the ground is the slower."""
    if first.shape != second.shape:
        second = cv2.resize(second, first.shape[::-1])
    corners = cv2.goodFeaturesToTrack(cv2.pyrDown(first), 160, 0.002, 8)
    if corners is None or len(corners) < _LEAST_POINTS:
        return None
    corners = corners * np.float32(2)
    moved, status, _ = cv2.calcOpticalFlowPyrLK(first, second, corners, corners.copy(), winSize=(16, 16), maxLevel=4)
    found = status.ravel() > 0
    starts = corners[found]
    ends = moved[found]
    planes = list[Array]()
    least = max(_LEAST_POINTS, 0.15 * len(corners))
    while len(planes) < 2 and len(starts) >= least:
        plane, agreeing = cv2.findHomography(starts, ends, cv2.USAC_FAST, 0.4, maxIters=300)
        if plane is None or agreeing.sum() < least:
            break
        planes.append(plane)
        starts = starts[agreeing.ravel() == 0]
        ends = ends[agreeing.ravel() == 0]
    if not planes:
        return None
    homography = min(planes, key=lambda plane: np.abs(cv2.perspectiveTransform(corners, plane) - corners).mean())
    to_first, to_second = (np.diag([*np.divide(first.shape[::-1], size), 1]) for size in (first_size, second_size))
    return np.linalg.inv(to_second) @ homography @ to_first


def _small_grey(image: Image) -> Image:
    scale = min(1, _SIDE / max(image.shape))
    width = max(1, round(image.shape[1] * scale))
    height = max(1, round(image.shape[0] * scale))
    if scale <= 0.5:  # in two steps, which blur enough and read few pixels
        image = cv2.resize(image, (2 * width, 2 * height), interpolation=cv2.INTER_NEAREST_EXACT)
    small = cv2.resize(image, (width, height))
    if small.ndim == 3 and small.shape[2] > 1:
        small = cv2.extractChannel(small, 1)
    mean, spread = (float(each[0, 0]) for each in cv2.meanStdDev(small))
    gain = 40 / max(spread, 1e-6)
    return cv2.addWeighted(small, gain, small, 0, 128 - mean * gain, dtype=cv2.CV_8U)
