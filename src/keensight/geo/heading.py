"""A photo's true heading, from how the ground has moved since the photo before. Some aircraft record it 180° wrong."""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.frame import Frame
from keensight.geo.camera_pose import CameraPose
from keensight.io.pixels import scaled

_SIDE = 800
_LEAST_BASELINE_M = 8.0
_LEAST_MATCHES = 20
_LEAST_DESCENT = 0.5
_TOLERANCE_DEGREES = 30.0
_MEASURED_SIGMA_DEGREES = 10.0
_SAME_LINE_DEGREES = 20.0


class _Photo(NamedTuple):
    place: Array
    bearing: float
    """Of the picture's right-hand side, as recorded."""
    points: Array
    """Its features on level ground, in metres from the point below the camera."""
    descriptors: Array


class HeadingCheck:
    def __init__(self) -> None:
        self._before: _Photo | None = None
        self._correction = 0.0
        self._residuals: deque[float] = deque(maxlen=10)
        self._features = cv2.ORB.create(1500)

    @property
    def doubt(self) -> float:
        """In degrees: by how much the pictures have lately disagreed with the heading in use."""
        return math.sqrt(np.mean(np.square(self._residuals))) if self._residuals else 0

    def correction(self, frame: Frame, camera: CameraPose) -> float:
        """Degrees to turn the camera by, anticlockwise. Without overlap, it lasts as long as the flight line."""
        photo = self._describe(frame, camera)
        if not photo:
            return 0
        before = self._before
        if before and (error := _heading_error(before, photo)) is not None:
            self._correction = _rounded(error)
            is_measured = self._correction == error
            self._residuals.append(_MEASURED_SIGMA_DEGREES if is_measured else _wrapped(error - self._correction))
        elif not before or abs(_wrapped(photo.bearing - before.bearing)) > _SAME_LINE_DEGREES:
            self._correction = 0
        if not before or math.dist(before.place, photo.place) >= _LEAST_BASELINE_M:
            self._before = photo
        return self._correction

    def _describe(self, frame: Frame, camera: CameraPose) -> _Photo | None:
        scale = min(1, _SIDE / max(frame.size))
        step = max(1, int(0.5 / scale))
        small = scaled(frame.bgr()[::step, ::step], scale * step)
        features, descriptors = self._features.detectAndCompute(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), None)
        if len(features) < _LEAST_MATCHES:
            return None
        rays = camera.rays(np.array([each.pt for each in features]) / scale)
        steep = rays[:, 2] < -_LEAST_DESCENT
        points = rays[steep, :2] / -rays[steep, 2:] * max(camera.pose.position[2], 10)
        right = camera.pose.rotation[:, 0]
        bearing = math.degrees(math.atan2(right[1], right[0]))
        return _Photo(camera.pose.position[:2], bearing, points, descriptors[steep])


def _heading_error(before: _Photo, photo: _Photo) -> float | None:
    """None where the two do not overlap, or are too close for GNSS to give a course."""
    course = complex(*(photo.place - before.place))
    if abs(course) < _LEAST_BASELINE_M or min(len(before.points), len(photo.points)) < _LEAST_MATCHES:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(photo.descriptors, before.descriptors)
    if len(matches) < _LEAST_MATCHES:
        return None
    here = photo.points[[each.queryIdx for each in matches]]
    there = before.points[[each.trainIdx for each in matches]]
    tolerance = 0.02 * np.ptp(photo.points, axis=0).max()
    fit, inliers = cv2.estimateAffinePartial2D(here, there, ransacReprojThreshold=tolerance)
    if fit is None or inliers.sum() < _LEAST_MATCHES:
        return None
    turn = complex(*fit[:, 0])
    seen_course = complex(*fit[:, 2])
    if not (0.7 < abs(turn) < 1.4 and 0.4 < abs(seen_course / course) < 2.5):
        return None
    return float(np.angle(course / seen_course * turn, deg=True))


def _rounded(error: float) -> float:
    """The measurement is rough, so a recorded heading or its reverse counts wherever that is near."""
    if abs(error) < _TOLERANCE_DEGREES:
        return 0
    return 180 if abs(error) > 180 - _TOLERANCE_DEGREES else error


def _wrapped(degrees: float) -> float:
    return (degrees + 180) % 360 - 180
