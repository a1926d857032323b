"""How late a video is, from comparing the picture's motion with the motion that the telemetry predicts."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.camera import Intrinsics
from keensight.core.frame import Frame, Image
from keensight.core.pose import Pose
from keensight.io.pixels import scaled

_SIDE = 320
_STEP_NS = 40_000_000
_LONGEST_PAIR_NS = 700_000_000
_KEPT_NS = 15 * 10**9
_NOISE = 0.002  # of a pair's motion, in radians
_MEMORY = 0.998
_LEAST_PAIRS = 12
_CLEARLY_WORSE = 6.0  # in cost


class Delay(NamedTuple):
    """In seconds."""

    value: float
    sigma: float
    is_measured: bool = False


class _Pair(NamedTuple):
    start: int
    end: int
    motion: Array
    """Of the picture's middle: right, down and clockwise, in radians."""


class DelayEstimator:
    def __init__(self, clock_error: float) -> None:
        """A stream's is under a second, and it can only be late. A file's clock may be wrong either way."""
        is_stream = clock_error < 1
        self.delay = Delay(clock_error if is_stream else 0, clock_error)
        self._delays = np.arange(-0.1, 2, 0.01) if is_stream else np.arange(-4, 4, 0.01) * clock_error
        self._costs = np.zeros(len(self._delays))
        self._counted = 0
        self._pairs: deque[_Pair] = deque(maxlen=300)
        self._before: tuple[int, Image] | None = None
        self._stamps: list[int] = []
        self._travel: list[Array] = []
        """The predicted motion, summed up to each of those stamps."""
        self._pose: Pose | None = None
        self._followed_to = 0

    def add(self, frame: Frame, lens: Intrinsics, pose_at: Callable[[int], Pose | None], known_until: int) -> None:
        self._measure(frame, lens)
        self._predict(frame.exposed_at, pose_at, known_until)
        lead = round(self._delays[0] * 1e9)
        while self._pairs and self._stamps and self._pairs[0].end - lead <= self._stamps[-1]:
            self._count(self._pairs.popleft())

    def _measure(self, frame: Frame, lens: Intrinsics) -> None:
        scale = min(1, _SIDE / max(frame.size))
        step = max(1, int(0.5 / scale))
        grey = cv2.cvtColor(scaled(frame.bgr()[::step, ::step], scale * step), cv2.COLOR_BGR2GRAY)
        before = self._before
        self._before = frame.exposed_at, grey
        if not before or before[1].shape != grey.shape or not 0 < frame.exposed_at - before[0] < _LONGEST_PAIR_NS:
            return
        corners = cv2.goodFeaturesToTrack(before[1], 60, 0.01, 12)
        if corners is None or len(corners) < 10:
            return
        moved, found, _ = cv2.calcOpticalFlowPyrLK(before[1], grey, corners, corners.copy(), maxLevel=4)
        kept = found.ravel() > 0
        if kept.sum() < 10:
            return
        first, second = (lens.rays(points[kept] / scale)[:, :2].copy() for points in (corners, moved))
        fit, inliers = cv2.estimateAffinePartial2D(first, second, ransacReprojThreshold=0.01)
        if fit is not None and inliers.sum() >= 8:
            motion = np.array([*fit[:, 2], math.atan2(fit[1, 0], fit[0, 0])])
            self._pairs.append(_Pair(before[0], frame.exposed_at, motion))

    def _predict(self, now: int, pose_at: Callable[[int], Pose | None], known_until: int) -> None:
        earliest = now - round(self._delays[-1] * 1e9) - _LONGEST_PAIR_NS
        last = min(known_until, now + _KEPT_NS // 3)
        for stamp in range(max(self._followed_to + _STEP_NS, earliest), last + 1, _STEP_NS):
            pose = pose_at(stamp)
            if pose and self._pose and stamp - self._followed_to == _STEP_NS:
                self._stamps.append(stamp)
                self._travel.append(self._travel[-1] + _picture_motion(self._pose, pose))
            else:
                self._stamps = [stamp] if pose else []
                self._travel = [np.zeros(3)] if pose else []
            self._pose = pose
            self._followed_to = stamp
        del self._stamps[: -_KEPT_NS // _STEP_NS]
        del self._travel[: -_KEPT_NS // _STEP_NS]

    def _count(self, pair: _Pair) -> None:
        seconds = (np.array(self._stamps) - pair.end) / 1e9
        starts = (pair.start - pair.end) / 1e9 - self._delays
        if starts[-1] < seconds[0]:
            return
        predicted = np.column_stack(
            [
                np.interp(-self._delays, seconds, each) - np.interp(starts, seconds, each)
                for each in np.array(self._travel).T
            ]
        )
        # The ground's true distance scales the motion, so a share of it is noise.
        noise = _NOISE + 0.1 * np.abs(pair.motion)
        self._costs = _MEMORY * self._costs + np.log1p((((predicted - pair.motion) / noise) ** 2).sum(axis=1))
        self._counted += 1
        best = int(self._costs.argmin())
        possible = self._delays[self._costs < self._costs[best] + _CLEARLY_WORSE]
        sigma = float(np.ptp(possible)) / 3
        if (
            self._counted >= _LEAST_PAIRS
            and 0 < best < len(self._delays) - 1
            and sigma < max(self.delay.sigma / 2, 0.06)
        ):
            self.delay = Delay(float(self._delays[best]), max(sigma, 0.03), is_measured=True)


def _picture_motion(before: Pose, after: Pose) -> Array:
    axis = before.rotation[:, 2]
    distance = max(before.position[2], 5) / max(-axis[2], 0.1)
    x, y, z = after.inverse().apply(before.position + distance * axis)
    turn = after.rotation.T @ before.rotation
    return np.array([x / z, y / z, math.atan2(turn[1, 0], turn[0, 0])])
