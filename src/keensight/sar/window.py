"""The last few views of one moving camera, integrated into the newest."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.frame import Frame, Image
from keensight.core.pose import Pose
from keensight.sar.integral import Integrator, Picture, plane_homography

_UP = np.array([0.0, 0, 1])
_APART = 2.0  # person widths that the ground moves between kept views
_APART_NS = 400_000_000
_LONGEST_GAP_NS = 3 * 10**9
_TRACKING_SIDE = 400
_LEAST_POINTS = 12
_LEAST_VIEWS = 3


@dataclass(eq=False)
class _View:
    picture: Picture
    stamp: int
    matrix: Array | None
    pose: Pose | None
    to_newest: Array


class Window:
    def __init__(self, length: int, *, by_poses: bool) -> None:
        self._by_poses = by_poses
        self._kept: deque[_View] = deque(maxlen=length)
        self._last: _View | None = None
        self.step: Array | None = None
        """From the pixels of the picture before to the newest's, if they could be aligned."""

    def clear(self) -> None:
        self._kept.clear()
        self._last = self.step = None

    def add(self, picture: Picture, frame: Frame, width: float) -> Picture | None:
        """The integral, once there are enough views. `picture` is the frame, scaled and without distortion."""
        size = picture.image.shape[1::-1]
        last = self._last
        posed = self._by_poses and frame.intrinsics and frame.pose
        matrix = frame.intrinsics.resized(size).matrix if posed and frame.intrinsics else None
        view = _View(picture, frame.exposed_at, matrix, frame.pose, np.eye(3))
        continues = last and frame.sequential and 0 <= frame.exposed_at - last.stamp <= _LONGEST_GAP_NS
        alike = last and last.picture.image.ndim == picture.image.ndim
        step = self._align(last, view, frame.ground_z) if last and continues and alike else None
        if step is None:
            self.clear()
        integrator = Integrator(size)
        for kept in self._kept:
            kept.to_newest = step @ kept.to_newest
            integrator.add(kept.picture.image, kept.to_newest, kept.picture.valid)
        integral = None
        if integrator.views + 1 >= _LEAST_VIEWS:
            integrator.add(picture.image, None, picture.valid)
            integral = integrator.picture(_LEAST_VIEWS / integrator.views)
        if not self._kept or self._is_new(view, width):
            self._kept.append(view)
        self._last = view
        self.step = step
        return integral

    def _is_new(self, view: _View, width: float) -> bool:
        before = self._kept[-1]
        middle = np.array([[view.picture.image.shape[1::-1]]]) / 2
        moved = np.linalg.norm(cv2.perspectiveTransform(middle, before.to_newest) - middle)
        return bool(moved >= _APART * width) or view.stamp - before.stamp >= _APART_NS

    @staticmethod
    def _align(before: _View, now: _View, ground_z: float) -> Array | None:
        if before.matrix is None or now.matrix is None or not before.pose or not now.pose:
            return register(before.picture.image, now.picture.image)
        if min(before.pose.position[2], now.pose.position[2]) < ground_z + 1:
            return None
        rescale = now.matrix @ np.linalg.inv(before.matrix)
        return plane_homography(now.matrix, before.pose, now.pose, _UP, ground_z) @ rescale


def register(before: Image, now: Image) -> Array | None:
    """The homography between two pictures, from tracked corners. Of two planes, the ground is the slower."""
    scale = min(1, _TRACKING_SIDE / max(now.shape))
    size = max(1, round(now.shape[1] * scale)), max(1, round(now.shape[0] * scale))
    first, second = (_small_grey(image, size) for image in (before, now))
    corners = cv2.goodFeaturesToTrack(first, 250, 0.002, 14)
    if corners is None or len(corners) < _LEAST_POINTS:
        return None
    moved, status, _ = cv2.calcOpticalFlowPyrLK(first, second, corners, corners.copy(), winSize=(15, 15), maxLevel=4)
    found = status.ravel() > 0
    if found.sum() < _LEAST_POINTS:
        return None
    starts = corners[found]
    ends = moved[found]
    planes = list[Array]()
    while len(planes) < 2 and len(starts) >= _LEAST_POINTS:
        plane, agreeing = cv2.findHomography(starts, ends, cv2.RANSAC, 0.4, maxIters=300)
        if plane is None or agreeing.sum() < max(_LEAST_POINTS, 0.15 * len(corners)):
            break
        planes.append(plane)
        starts = starts[agreeing.ravel() == 0]
        ends = ends[agreeing.ravel() == 0]
    if not planes:
        return None
    homography = min(planes, key=lambda plane: np.abs(cv2.perspectiveTransform(corners, plane) - corners).mean())
    to_first, to_second = (np.diag([size[0] / each.shape[1], size[1] / each.shape[0], 1]) for each in (before, now))
    return np.linalg.inv(to_second) @ homography @ to_first


def _small_grey(image: Image, size: tuple[int, int]) -> Image:
    small = cv2.resize(cv2.blur(image, (2, 2)), size)
    if small.ndim == 3:
        return cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
    return ((small - small.mean()) * (40 / max(float(small.std()), 1e-6)) + 128).clip(0, 255).astype(np.uint8)
