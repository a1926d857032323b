"""A frame's camera pose and its errors, after checking the telemetry against the pictures."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from keensight.core.arrays import Array
from keensight.core.frame import Frame
from keensight.core.pose import Pose
from keensight.core.position import NoPositionError
from keensight.core.samples import BodyPose, Fix
from keensight.core.telemetry import Telemetry
from keensight.geo.camera_pose import CameraPose
from keensight.geo.delay import Delay, DelayEstimator
from keensight.geo.heading import HeadingCheck
from keensight.geo.lens import lens_of
from keensight.geo.placement import Placement, Placer
from keensight.geo.settings import GeoSettings


class PoseEstimator:
    """For the frames of one recording, in turn."""

    def __init__(self, settings: GeoSettings, telemetry: Telemetry) -> None:
        self.telemetry = telemetry
        self.delays: DelayEstimator | None = None
        self._settings = settings
        self._place = Placer(settings, telemetry)
        self._heading = HeadingCheck()

    def __call__(self, frame: Frame) -> CameraPose:
        delay = self._delay(frame)
        stamp = frame.exposed_at - round(delay.value * 1e9)
        placed = self._place(frame, stamp)
        camera = CameraPose(
            lens_of(frame, self.telemetry, self._settings, stamp),
            placed.pose,
            placed.levels,
            placed.origin,
            placed.take_off,
            self._position_covariance(placed.fix),
            self._angle_variances(placed.body),
            _ranged_point(placed),
            assumptions=placed.assumptions,
        )
        if frame.sequential or frame.clock_error:
            return replace(camera, mistimed=self._pose_at(frame, stamp - round(delay.sigma * 1e9)))
        return camera if frame.pose else self._heading_checked(frame, camera)

    def _delay(self, frame: Frame) -> Delay:
        settings = self._settings
        if settings.video_delay is not None or not frame.clock_error:
            return Delay(settings.video_delay or 0, settings.clock_sigma)
        if not frame.sequential:
            return Delay(0, frame.clock_error)
        self.delays = self.delays or DelayEstimator(frame.clock_error)
        with suppress(NoPositionError):  # the reason is given once the pose is asked for
            lens = lens_of(frame, self.telemetry, settings, frame.exposed_at)
            self.delays.add(frame, lens, lambda stamp: self._pose_at(frame, stamp), self.telemetry.latest_attitude)
        return self.delays.delay

    def _pose_at(self, frame: Frame, stamp: int) -> Pose | None:
        try:
            return self._place(frame, stamp).pose
        except NoPositionError:
            return None

    def _heading_checked(self, frame: Frame, camera: CameraPose) -> CameraPose:
        correction = self._heading.correction(frame, camera)
        variances = np.maximum(camera.angle_variances, (0, 0, math.radians(self._heading.doubt) ** 2))
        camera = replace(camera, angle_variances=variances)
        if not correction:
            return camera
        turn = Pose.of(yaw=correction)
        position = camera.pose.position
        return replace(
            camera,
            pose=Pose(position, turn.rotation @ camera.pose.rotation),
            ranged_point=None if camera.ranged_point is None else position + turn.apply(camera.ranged_point - position),
            assumptions=(
                *camera.assumptions,
                "The recorded heading is wrong, and was corrected from overlapping photos.",
            ),
        )

    def _position_covariance(self, fix: Fix | None) -> Array:
        if fix and fix.covariance is not None:
            return fix.covariance[:2, :2]
        return np.eye(2) * self._settings.position_sigma**2

    def _angle_variances(self, body: BodyPose | None) -> Array:
        settings = self._settings
        assumed = np.radians([settings.attitude_sigma, settings.attitude_sigma, settings.heading_sigma]) ** 2
        stated = np.where(body.variances[3:] > 0, body.variances[3:], assumed) if body else assumed
        return stated + math.radians(settings.mount_sigma) ** 2


def _ranged_point(placed: Placement) -> Array | None:
    axis = placed.pose.rotation[:, 2]
    if placed.above_target is None or axis[2] > -0.1:
        return None
    return placed.pose.position + axis * placed.above_target / -axis[2]
