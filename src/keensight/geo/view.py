"""Where a camera was when it took a frame, and how well that is known."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pymap3d
from numpy.typing import ArrayLike

from keensight.detections import Array
from keensight.frame import Frame
from keensight.geo.history import NoPositionError
from keensight.geo.settings import GeoSettings
from keensight.geo.telemetry import Body, Fix, Telemetry
from keensight.spatial import OPTICAL, Datum, Intrinsics, Pose

_FIX_TIMEOUT_S = 1.5  # odometry carries the position between fixes
_ABSOLUTE_SIGMA = 10.0  # of an altitude from a barometer, or from a receiver that does not say
_COURSE_BASELINE, _COURSE_TOLERANCE = 30.0, 25.0  # metres and degrees


class Anchor(NamedTuple):
    """Ties the map frame to the Earth at one point."""

    latitude: float
    longitude: float
    point: Array = np.zeros(3)

    def geodetic(self, points: ArrayLike) -> Array:
        """Latitude and longitude of x, y."""
        east, north = (np.asarray(points, float)[..., :2] - self.point[:2]).T
        return np.array(pymap3d.enu2geodetic(east, north, 0 * east, self.latitude, self.longitude, 0)[:2]).T

    def local(self, latitude: ArrayLike, longitude: ArrayLike) -> Array:
        east, north, _ = pymap3d.geodetic2enu(latitude, longitude, 0, self.latitude, self.longitude, 0)
        return np.array([east, north]).T + self.point[:2]


class Level(NamedTuple):
    """The altitude of the map frame's z = 0 above a datum."""

    altitude: float
    sigma: float


@dataclass(frozen=True, eq=False)
class View:
    lens: Intrinsics
    pose: Pose
    """The optical frame in the map frame."""
    levels: dict[Datum, Level]
    anchor: Anchor | str
    """Or the reason why there is none."""
    take_off: Array | None
    """x, y in the map frame. Where it is None, the map's origin is where the recording began."""
    position_covariance: Array
    angle_variances: Array
    """About east, north and up, in square radians."""


class Viewfinder:
    def __init__(self, settings: GeoSettings, telemetry: Telemetry) -> None:
        self._settings, self._telemetry = settings, telemetry
        self._origin: Anchor | None = None
        self._leg_start: Anchor | None = None
        self._course_error = 0.0

    def __call__(self, frame: Frame) -> View:
        settings, telemetry, stamp = self._settings, self._telemetry, frame.exposed_at
        hint, timeout = f"{frame.source}/{frame.frame_id}", settings.pose_timeout
        fixes = telemetry.history("fix", hint, settings.fix_topic)
        by_tf = None if settings.mount else telemetry.tree.find(frame.frame_id, settings.world_frame, stamp, timeout)
        pose, body = frame.pose or by_tf, None
        with suppress(*[NoPositionError] * bool(pose)):  # beside TF, odometry only adds its covariance
            body = self._body(stamp, hint)
        pose = pose or (self._mounted(frame, body, hint) if body else None)
        heights = self._heights(stamp, hint, timeout if frame.sequential else 0)
        fix: Fix | None = None
        anchor: Anchor | str
        take_off: Array | None = np.zeros(2)
        if pose:
            reference, anchor = (body.pose if body else pose).position[2], self._why_no_fix()
            levels: dict[Datum, Level] = {"take-off": Level(0, self._height_sigma(body))}
            try:
                if fixes:
                    fixed_at, fix = fixes.nearest(stamp, _FIX_TIMEOUT_S)
                    assert fix
                    antenna = self._antenna(frame, fix, fixed_at, hint)
                    anchor = self._checked(Anchor(fix.place[0], fix.place[1], antenna))
                    levels |= _ellipsoid(fix, antenna[2])
            except NoPositionError as reason:
                anchor = str(reason)
        else:  # a photo or a video: only a fix, heights and a gimbal
            gimbal = telemetry.history("gimbal", hint)
            if not fixes or not gimbal:
                raise NoPositionError(self._explain(frame, bool(fixes)))
            fix = fixes.at(stamp, timeout)
            assert fix
            anchor, take_off, place = self._place(fix)
            reference = heights.get("take-off", heights.get("sea-level", float(fix.place[2])))
            if math.isnan(reference):
                raise NoPositionError("The camera's height is unknown.")
            pose = Pose(np.array([*place, reference]), gimbal.at(stamp, timeout).rotation) @ OPTICAL
            levels = _ellipsoid(fix, reference)
        for datum, height in heights.items():
            sigma = self._height_sigma(body) if datum == "take-off" else _ABSOLUTE_SIGMA
            levels[datum] = Level(height - reference, sigma)
        spread = np.eye(2) * settings.position_sigma**2
        assumed = np.radians([settings.attitude_sigma, settings.attitude_sigma, settings.heading_sigma]) ** 2
        angles = np.where(body.variances[3:] > 0, body.variances[3:], assumed) if body else assumed
        spread = fix.covariance[:2, :2] if fix and fix.covariance is not None else spread
        return View(self.lens(frame), pose, levels, anchor, take_off, spread, angles)

    def lens(self, frame: Frame) -> Intrinsics:
        lens = frame.intrinsics
        if self._settings.fov:
            return Intrinsics.from_fov(frame.size, self._settings.fov)
        with suppress(NoPositionError):
            lens = lens or self._telemetry.lenses.nearest(frame.exposed_at, math.inf if frame.sequential else 0)[1]
        if not lens:
            raise NoPositionError(
                "The camera's field of view is unknown. Publish a calibrated camera_info, or set fov."
            )
        if abs(lens.size[0] * frame.size[1] / (lens.size[1] * frame.size[0]) - 1) > 0.01:
            raise NoPositionError("The calibration is for an image of another shape. Calibrate at this size.")
        return lens.resized(frame.size)

    def _mounted(self, frame: Frame, body: Body, hint: str) -> Pose:
        settings, tree, stamp, carrier = self._settings, self._telemetry.tree, frame.exposed_at, body.pose
        if not settings.mount and (mount := tree.find(frame.frame_id, body.frame_id, stamp, settings.pose_timeout)):
            return carrier @ mount
        pose = carrier @ Pose.of(*settings.mount)
        if gimbal := self._telemetry.history("gimbal", hint):
            return Pose(pose.position, gimbal.at(stamp, settings.pose_timeout).rotation) @ OPTICAL
        if not settings.mount:
            raise NoPositionError(f"No TF links '{frame.frame_id}' to '{body.frame_id}'. Publish one, or set mount.")
        return pose @ OPTICAL

    def _body(self, stamp: int, hint: str) -> Body | None:
        """By odometry, in the world frame."""
        if not (bodies := self._telemetry.history("pose", hint, self._settings.pose_topic)):
            return None
        body, world = bodies.at(stamp, self._settings.pose_timeout), self._settings.world_frame
        if not (link := self._telemetry.tree.find(body.world, world, stamp, _FIX_TIMEOUT_S)):
            raise NoPositionError(
                f"The heading is unknown: poses are in '{body.world}', which no TF links to '{world}'. "
                "If its axes point east, north and up, name it as world_frame."
            )
        return replace(body, pose=link @ body.pose)

    def _antenna(self, frame: Frame, fix: Fix, stamp: int, hint: str) -> Array:
        """Where in the map frame the fix was taken."""
        settings, tree = self._settings, self._telemetry.tree
        if pose := tree.find(fix.frame_id, settings.world_frame, stamp, settings.pose_timeout):
            return pose.position
        camera = frame.pose or tree.find(frame.frame_id, settings.world_frame, stamp, settings.pose_timeout)
        with suppress(*[NoPositionError] * bool(camera)):
            if body := self._body(stamp, hint):
                offset = tree.find(fix.frame_id, body.frame_id, stamp, settings.pose_timeout) or Pose()
                return (body.pose @ offset).position
        assert camera
        return camera.position

    def _checked(self, anchor: Anchor) -> Anchor:
        """A map frame that does not point east shows in the first straight leg, and would put hits far off."""
        start = self._leg_start = self._leg_start or anchor
        by_pose = complex(*(anchor.point - start.point)[:2])
        if abs(by_pose) > _COURSE_BASELINE:
            by_fix = complex(*(start.local(anchor.latitude, anchor.longitude) - start.point[:2]))
            if 0.5 < abs(by_fix / by_pose) < 2:  # else one of them has jumped
                self._course_error = abs(float(np.angle(by_fix / by_pose, deg=True)))
            self._leg_start = anchor
        if self._course_error > _COURSE_TOLERANCE:
            raise NoPositionError(
                f"The heading is wrong: the courses by pose and by GNSS are {self._course_error:.0f}° apart. "
                f"Make '{self._settings.world_frame}' point east, north and up."
            )
        return anchor

    def _place(self, fix: Fix) -> tuple[Anchor, Array | None, Array]:
        """An anchor at the fix, the take-off point and the fix's own x, y, in a map that starts at the first fix."""
        origin = self._origin = self._origin or Anchor(fix.place[0], fix.place[1])
        home, place = self._telemetry.home, origin.local(*fix.place[:2])
        return Anchor(fix.place[0], fix.place[1], place), origin.local(*home.place[:2]) if home else None, place

    def _heights(self, stamp: int, hint: str, timeout: float) -> dict[Datum, float]:
        heights: dict[Datum, float] = {}
        datums: tuple[Datum, ...] = ("take-off", "sea-level")
        for datum in datums:
            with suppress(NoPositionError):
                if history := self._telemetry.history(datum, hint):
                    heights[datum] = history.at(stamp, timeout) if timeout else history.nearest(stamp, 0)[1]
        return heights

    def _height_sigma(self, body: Body | None) -> float:
        return math.sqrt(body.variances[2]) if body and body.variances[2] else self._settings.height_sigma

    def _why_no_fix(self) -> str:
        if others := self._telemetry.passed_over("fix"):
            return f"There is no GNSS fix of this camera. If {' or '.join(others)} is one, name it as fix_topic."
        return "There is no GNSS fix (NavSatFix)."

    def _explain(self, frame: Frame, has_fix: bool) -> str:
        if has_fix:
            return "The camera's heading is unknown: there is a GNSS fix, but no TF, odometry or gimbal angles."
        if self._settings.mount:
            return "There is no odometry for the mount to ride on. Publish some, or leave mount unset to use TF."
        return f"There is no pose: no odometry, and no TF from '{self._settings.world_frame}' to '{frame.frame_id}'."


def _ellipsoid(fix: Fix, z: float) -> dict[Datum, Level]:
    sigma = _ABSOLUTE_SIGMA if fix.covariance is None else math.sqrt(abs(fix.covariance[2, 2]))
    return {"ellipsoid": Level(fix.place[2] - z, sigma)} if math.isfinite(fix.place[2]) else {}
