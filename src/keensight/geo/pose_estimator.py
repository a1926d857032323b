"""A frame's camera pose, from its telemetry."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from keensight.core.arrays import Array
from keensight.core.frame import Frame
from keensight.core.pose import OPTICAL, Pose
from keensight.core.position import Datum, NoPosition, NoPositionError
from keensight.core.samples import BodyPose, Fix
from keensight.core.telemetry import Telemetry
from keensight.geo.camera_pose import CameraPose, Level
from keensight.geo.enu import EnuOrigin
from keensight.geo.lens import lens_of
from keensight.geo.settings import GeoSettings

_FIX_TIMEOUT_S = 1.5  # odometry carries the position between fixes
_ABSOLUTE_SIGMA = 10.0  # of an altitude from a barometer, or from a receiver that does not say
_COURSE_BASELINE_M = 30.0
_COURSE_TOLERANCE_DEGREES = 25.0


@dataclass
class _Placement:
    """What the two ways to a camera's pose both give."""

    pose: Pose
    origin: EnuOrigin | NoPosition
    levels: dict[Datum, Level]
    vehicle_z: float
    take_off: Array | None
    fix: Fix | None = None
    body: BodyPose | None = None


class PoseEstimator:
    """For the frames of one recording, in turn."""

    def __init__(self, settings: GeoSettings, telemetry: Telemetry) -> None:
        self.telemetry = telemetry
        self._settings = settings
        self._first_fix: EnuOrigin | None = None
        self._leg_start: EnuOrigin | None = None
        self._course_error = 0.0

    def __call__(self, frame: Frame) -> CameraPose:
        stamp = frame.exposed_at - self._settings.delay_ns
        heights = self._heights(stamp, self._settings.pose_timeout if frame.sequential else 0)
        placed = self._in_map_frame(frame, stamp) or self._from_fix_and_gimbal(frame, stamp, heights)
        levels = dict(placed.levels)
        for datum, height in heights.items():
            sigma = self._height_sigma(placed.body) if datum == "take-off" else _ABSOLUTE_SIGMA
            levels[datum] = Level(height - placed.vehicle_z, sigma)
        return CameraPose(
            lens_of(frame, self.telemetry, self._settings),
            placed.pose,
            levels,
            placed.origin,
            placed.take_off,
            self._position_covariance(placed.fix),
            self._angle_variances(placed.body),
        )

    def _in_map_frame(self, frame: Frame, stamp: int) -> _Placement | None:
        """By TF or odometry. None if there is neither."""
        pose = frame.pose
        if not pose and not self._settings.mount:
            pose = self._lookup(frame.frame_id, self._settings.world_frame, stamp)
        body = self._body(stamp, needed=pose is None)
        if not pose and body:
            pose = self._mounted(frame, body, stamp)
        if not pose:
            return None
        placed = _Placement(
            pose,
            NoPosition("There is no GNSS fix (NavSatFix)."),
            {"take-off": Level(0, self._height_sigma(body))},
            (body.pose if body else pose).position[2],
            np.zeros(2),
            body=body,
        )
        fixes = self.telemetry.fixes
        if fixes or fixes.missing:
            try:
                placed.fix = fixes.nearest(stamp, _FIX_TIMEOUT_S)
                antenna = self._antenna(frame, placed.fix)
                placed.origin = self._course_checked(EnuOrigin(placed.fix.latitude, placed.fix.longitude, antenna))
                placed.levels |= _ellipsoid_level(placed.fix, antenna[2])
            except NoPositionError as error:
                placed.origin = error.failure
        return placed

    def _from_fix_and_gimbal(self, frame: Frame, stamp: int, heights: dict[Datum, float]) -> _Placement:
        """As photos and videos have it. The map frame starts at the first fix."""
        telemetry = self.telemetry
        if not (telemetry.fixes and (telemetry.gimbal or telemetry.gimbal.missing)):
            raise self._why_no_pose(frame)
        fix = telemetry.fixes.at(stamp, self._settings.pose_timeout)
        self._first_fix = self._first_fix or EnuOrigin(fix.latitude, fix.longitude)
        place = self._first_fix.to_enu(fix.latitude, fix.longitude)
        z = heights.get("take-off", heights.get("sea-level", fix.altitude))
        if math.isnan(z):
            raise NoPositionError("The camera's height is unknown.")
        attitude = telemetry.gimbal.at(stamp, self._settings.pose_timeout).pose.rotation
        home = telemetry.home
        return _Placement(
            Pose(np.array([*place, z]), attitude) @ OPTICAL,
            EnuOrigin(fix.latitude, fix.longitude, place),
            _ellipsoid_level(fix, z),
            z,
            self._first_fix.to_enu(home.latitude, home.longitude) if home else None,
            fix,
        )

    def _lookup(self, child: str, parent: str, stamp: int) -> Pose | None:
        return self.telemetry.transforms.lookup(child, parent, stamp, self._settings.pose_timeout)

    def _body(self, stamp: int, *, needed: bool) -> BodyPose | None:
        """By odometry, in the world frame. Beside TF it only adds its covariance, and its faults do not count."""
        bodies = self.telemetry.body_poses
        world = self._settings.world_frame
        if not (bodies or bodies.missing):
            return None
        try:
            body = bodies.at(stamp, self._settings.pose_timeout)
            link = self.telemetry.transforms.lookup(body.world, world, stamp, _FIX_TIMEOUT_S)
            if not link:
                raise NoPositionError(
                    f"The heading is unknown: poses are in '{body.world}', which no TF links to '{world}'.",
                    "If its axes point east, north and up, name it as world_frame.",
                )
        except NoPositionError:
            if needed:
                raise
            return None
        return replace(body, pose=link @ body.pose)

    def _mounted(self, frame: Frame, body: BodyPose, stamp: int) -> Pose:
        mount = self._settings.mount
        if not mount and (link := self._lookup(frame.frame_id, body.frame_id, stamp)):
            return body.pose @ link
        pose = body.pose @ Pose.of(*mount)
        gimbal = self.telemetry.gimbal
        if gimbal or gimbal.missing:
            return Pose(pose.position, gimbal.at(stamp, self._settings.pose_timeout).pose.rotation) @ OPTICAL
        if not mount:
            raise NoPositionError(f"No TF links '{frame.frame_id}' to '{body.frame_id}'.", "Publish one, or set mount.")
        return pose @ OPTICAL

    def _antenna(self, frame: Frame, fix: Fix) -> Array:
        """Where in the map frame the fix was taken."""
        world = self._settings.world_frame
        if antenna := self._lookup(fix.frame_id, world, fix.stamp):
            return antenna.position
        camera = frame.pose or self._lookup(frame.frame_id, world, fix.stamp)
        if body := self._body(fix.stamp, needed=camera is None):
            offset = self._lookup(fix.frame_id, body.frame_id, fix.stamp) or Pose()
            return (body.pose @ offset).position
        assert camera
        return camera.position

    def _course_checked(self, origin: EnuOrigin) -> EnuOrigin:
        """A map frame that does not point east shows in the first straight leg, and would put hits far off."""
        start = self._leg_start or origin
        self._leg_start = start
        by_pose = complex(*(origin.point - start.point)[:2])
        if abs(by_pose) > _COURSE_BASELINE_M:
            by_fix = complex(*(start.to_enu(origin.latitude, origin.longitude) - start.point[:2]))
            if 0.5 < abs(by_fix / by_pose) < 2:  # else one of them has jumped
                self._course_error = abs(float(np.angle(by_fix / by_pose, deg=True)))
            self._leg_start = origin
        if self._course_error > _COURSE_TOLERANCE_DEGREES:
            raise NoPositionError(
                f"The heading is wrong: the courses by pose and by GNSS are {self._course_error:.0f}° apart.",
                f"Make '{self._settings.world_frame}' point east, north and up.",
            )
        return origin

    def _heights(self, stamp: int, timeout: float) -> dict[Datum, float]:
        heights = {}
        for datum, history in self.telemetry.heights.items():
            with suppress(NoPositionError):
                heights[datum] = (history.at(stamp, timeout) if timeout else history.nearest(stamp, 0)).metres
        return heights

    def _height_sigma(self, body: BodyPose | None) -> float:
        return math.sqrt(body.variances[2]) if body and body.variances[2] else self._settings.height_sigma

    def _position_covariance(self, fix: Fix | None) -> Array:
        if fix and fix.covariance is not None:
            return fix.covariance[:2, :2]
        return np.eye(2) * self._settings.position_sigma**2

    def _angle_variances(self, body: BodyPose | None) -> Array:
        settings = self._settings
        assumed = np.radians([settings.attitude_sigma, settings.attitude_sigma, settings.heading_sigma]) ** 2
        return np.where(body.variances[3:] > 0, body.variances[3:], assumed) if body else assumed

    def _why_no_pose(self, frame: Frame) -> NoPositionError:
        if self.telemetry.fixes:
            return NoPositionError(
                "The camera's heading is unknown: there is a GNSS fix, but no TF, odometry or gimbal angles."
            )
        if missing := self.telemetry.fixes.missing:
            return NoPositionError(missing.reason, missing.remedy)
        if self._settings.mount:
            return NoPositionError(
                "There is no odometry for the mount to ride on.", "Publish some, or leave mount unset to use TF."
            )
        world = self._settings.world_frame
        return NoPositionError(f"There is no pose: no odometry, and no TF from '{world}' to '{frame.frame_id}'.")


def _ellipsoid_level(fix: Fix, z: float) -> dict[Datum, Level]:
    if not math.isfinite(fix.altitude):
        return {}
    sigma = _ABSOLUTE_SIGMA if fix.covariance is None else math.sqrt(abs(fix.covariance[2, 2]))
    return {"ellipsoid": Level(fix.altitude - z, sigma)}
