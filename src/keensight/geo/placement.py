"""Where the telemetry puts a camera at one moment."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from keensight.core.arrays import Array
from keensight.core.frame import Frame
from keensight.core.pose import OPTICAL, Pose
from keensight.core.position import Datum, NoPosition, NoPositionError
from keensight.core.samples import BodyPose, Fix, HeightDatum
from keensight.core.telemetry import Telemetry
from keensight.geo.camera_pose import Level
from keensight.geo.enu import EnuOrigin
from keensight.geo.settings import GeoSettings

_FIX_TIMEOUT_S = 1.5  # odometry carries the position between fixes
_ABSOLUTE_SIGMA = 10.0  # of an altitude from a barometer, or from a receiver that does not say
_COURSE_BASELINE_M = 30.0
_COURSE_TOLERANCE_DEGREES = 25.0


@dataclass
class Placement:
    """What the two ways to a camera's pose both give."""

    pose: Pose
    origin: EnuOrigin | NoPosition
    levels: dict[Datum, Level]
    vehicle_z: float
    take_off: Array | None
    fix: Fix | None = None
    body: BodyPose | None = None
    above_target: float | None = None
    assumptions: tuple[str, ...] = ()


class Placer:
    """For the frames of one recording, in turn."""

    def __init__(self, settings: GeoSettings, telemetry: Telemetry) -> None:
        self.telemetry = telemetry
        self._settings = settings
        self._first_fix: EnuOrigin | None = None
        self._leg_start: EnuOrigin | None = None
        self._course_error = 0.0

    def __call__(self, frame: Frame, stamp: int) -> Placement:
        is_exact = not frame.sequential and not frame.clock_error  # a photo's own tags
        heights = self._heights(stamp, 0 if is_exact else self._settings.pose_timeout)
        placed = self._in_map_frame(frame, stamp) or self._from_fix_and_attitude(frame, stamp, heights)
        for datum, height in heights.items():
            if datum == "ground":
                placed.above_target = height
            else:
                sigma = self._height_sigma(placed.body) if datum == "take-off" else _ABSOLUTE_SIGMA
                placed.levels[datum] = Level(height - placed.vehicle_z, sigma)
        if placed.body and "take-off" not in heights:
            placed.assumptions += (f"The origin of '{self._settings.world_frame}' is the take-off point.",)
        if self._settings.take_off and isinstance(placed.origin, EnuOrigin):
            placed.take_off = placed.origin.to_enu(*self._settings.take_off)
        return placed

    def _in_map_frame(self, frame: Frame, stamp: int) -> Placement | None:
        """By TF or odometry. None if there is neither."""
        pose = frame.pose
        if not pose and not self._settings.mount:
            pose = self._lookup(frame.frame_id, self._settings.world_frame, stamp)
        body = self._body(stamp, needed=pose is None)
        if body and not frame.pose and (not pose or self._is_on_gimbal(frame, body)):
            pose = self._mounted(frame, body, stamp)
        if not pose:
            return None
        placed = Placement(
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

    def _from_fix_and_attitude(self, frame: Frame, stamp: int, heights: dict[HeightDatum, float]) -> Placement:
        """As photos, videos and autopilots have it. The map frame starts at the first fix."""
        telemetry = self.telemetry
        if not (telemetry.fixes and (self._has_gimbal() or telemetry.body_attitudes)):
            raise self._why_no_pose(frame)
        fix = telemetry.fixes.at(stamp, self._settings.pose_timeout)
        self._first_fix = self._first_fix or EnuOrigin(fix.latitude, fix.longitude)
        place = self._first_fix.to_enu(fix.latitude, fix.longitude)
        z = heights.get("take-off", heights.get("sea-level", fix.altitude))
        if math.isnan(z):
            raise NoPositionError("The camera's height is unknown.")
        attitude = self._attitude(frame, stamp).rotation
        home = telemetry.home
        return Placement(
            Pose(np.array([*place, z]), attitude) @ OPTICAL,
            EnuOrigin(fix.latitude, fix.longitude, place),
            _ellipsoid_level(fix, z),
            z,
            self._first_fix.to_enu(home.latitude, home.longitude) if home else None,
            fix,
        )

    def _attitude(self, frame: Frame, stamp: int) -> Pose:
        """By the gimbal, or else by how the camera is fixed to the aircraft."""
        mount = self._settings.mount

        def body() -> Pose:
            return self.telemetry.body_attitudes.at(stamp, self._settings.pose_timeout).pose

        was_not_recorded = mount and self.telemetry.gimbal.missing and self.telemetry.body_attitudes
        if self._has_gimbal() and not was_not_recorded:
            return self._gimbal(stamp, body)
        link = Pose.of(*mount) @ OPTICAL if mount else self._lookup(frame.frame_id, "base_link", stamp)
        if not link:
            raise NoPositionError(
                "The camera's angles are unknown: the aircraft reports no gimbal.",
                "Set mount: 0,0,0,0,90,0 looks straight down.",
            )
        return body() @ link @ OPTICAL.inverse()

    def _has_gimbal(self) -> bool:
        return self._settings.gimbal and bool(self.telemetry.gimbal or self.telemetry.gimbal.missing)

    def _is_on_gimbal(self, frame: Frame, body: BodyPose) -> bool:
        """MAVROS leaves its gimbal out of TF, so a static transform says only where the camera hangs."""
        return self._has_gimbal() and self.telemetry.transforms.is_rigid(frame.frame_id, body.frame_id)

    def _gimbal(self, stamp: int, body: Callable[[], Pose]) -> Pose:
        gimbal = self.telemetry.gimbal.at(stamp, self._settings.pose_timeout)
        return Pose.of(yaw=body().degrees[2]) @ gimbal.pose if gimbal.follows_heading else gimbal.pose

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
        link = None if mount else self._lookup(frame.frame_id, body.frame_id, stamp)
        pose = body.pose @ (link or Pose.of(*mount) @ OPTICAL)
        if self._has_gimbal() and (not link or self._is_on_gimbal(frame, body)):
            return Pose(pose.position, self._gimbal(stamp, lambda: body.pose).rotation) @ OPTICAL
        if not (mount or link):
            raise NoPositionError(f"No TF links '{frame.frame_id}' to '{body.frame_id}'.", "Publish one, or set mount.")
        return pose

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

    def _heights(self, stamp: int, timeout: float) -> dict[HeightDatum, float]:
        heights: dict[HeightDatum, float] = {}
        for datum, history in self.telemetry.heights.items():
            with suppress(NoPositionError):
                heights[datum] = (history.at(stamp, timeout) if timeout else history.nearest(stamp, 0)).metres
        home = self.telemetry.home
        if home and "sea-level" in heights and math.isfinite(home.above_sea):
            heights.setdefault("take-off", heights["sea-level"] - home.above_sea)
        return heights

    def _height_sigma(self, body: BodyPose | None) -> float:
        return math.sqrt(body.variances[2]) if body and body.variances[2] else self._settings.height_sigma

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
