"""The last few views of one moving camera, integrated into the newest."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.frame import Frame
from keensight.core.pose import Pose
from keensight.sar.integral import Integrator, Picture
from keensight.track.image_motion import plane_homography, register

_UP = np.array([0.0, 0, 1])
_APART = 2.0  # person widths that the ground moves between kept views
_APART_NS = 400_000_000
_LONGEST_GAP_NS = 3 * 10**9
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
        step = self._align(last, view, frame) if last and continues and alike else None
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
    def _align(before: _View, now: _View, frame: Frame) -> Array | None:
        if before.matrix is None or now.matrix is None or not before.pose or not now.pose:
            if not frame.motion:
                return register(before.picture.image, now.picture.image)
            sizes = (each.picture.image.shape[1::-1] for each in (before, now))
            to_before, to_now = (np.diag([*np.divide(size, frame.size), 1]) for size in sizes)
            motion = frame.motion()
            return None if motion is None else to_now @ motion @ np.linalg.inv(to_before)
        ground_z = frame.ground_z
        if min(before.pose.position[2], now.pose.position[2]) < ground_z + 1:
            return None
        rescale = now.matrix @ np.linalg.inv(before.matrix)
        return plane_homography(now.matrix, before.pose, now.pose, _UP, ground_z) @ rescale
