"""Gives frames their pose, and detections their place on the ground."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from keensight.core.arrays import Array
from keensight.core.detections import Detections
from keensight.core.frame import Frame
from keensight.core.position import NoPosition, NoPositionError, Position
from keensight.core.telemetry import Telemetry
from keensight.geo.camera_pose import CameraPose
from keensight.geo.delay import Delay
from keensight.geo.ground import open_ground
from keensight.geo.pose_estimator import PoseEstimator
from keensight.geo.settings import GeoSettings
from keensight.geo.stored_camera import camera_as_json
from keensight.io.files import user_path

_LEAST_DESCENT = math.sin(math.radians(10))
_STEEP = math.sin(math.radians(35))
_CENTRE_HEIGHT = 0.6  # metres above the ground of a box's centre, seen from above
_CENTRE_SIGMA = 0.3
_FINDABLE_METRES_A_PIXEL = 0.15  # a person is then about four pixels wide
_OUTLINE = np.array([(0, 0), (0.5, 0), (1, 0), (1, 0.5), (1, 1), (0.5, 1), (0, 1), (0, 0.5)])
_GROUND_SETTINGS = {"ground_altitude", "ground_datum", "ground_sigma", "slope_sigma", "lens_sigma"}
_NEAR_HORIZON = NoPosition("The ray is within 10° of the horizon, or above it.")
_NO_TERRAIN = NoPosition("The terrain model has no height where the ray comes down.")


class Footprint(NamedTuple):
    """As latitude and longitude."""

    camera: Array
    outline: Array
    """Of the ground in view on which a person would be large enough to find."""


class Geolocator:
    """For one camera."""

    def __init__(self, settings: GeoSettings) -> None:
        self._settings = settings
        self._ground = open_ground(settings)
        self._estimator = PoseEstimator(settings, Telemetry())

    def camera_pose(self, frame: Frame, telemetry: Telemetry) -> CameraPose | NoPosition | None:
        """None if nothing tells of a pose at all."""
        if not (frame.pose or telemetry.tells_of_pose):
            return None
        if telemetry is not self._estimator.telemetry:  # another recording has begun
            self._estimator = PoseEstimator(self._settings, telemetry)
        try:
            camera = self._estimator(frame)
        except NoPositionError as error:
            fix = telemetry.fixes.find(frame.exposed_at, 1 if frame.sequential else frame.clock_error)
            return replace(error.failure, seen_from=(fix.latitude, fix.longitude) if fix else None)
        return replace(camera, assumptions=(self._ground.assumption(camera), *camera.assumptions))

    @property
    def delay(self) -> Delay | None:
        """Of a video whose delay was not given."""
        return self._estimator.delays.delay if self._estimator.delays else None

    def with_pose(self, frame: Frame, camera: CameraPose | NoPosition | None) -> Frame:
        """The frame with its intrinsics, pose and ground, if they are known."""
        if not isinstance(camera, CameraPose):
            return frame
        middle = self._ground_points(camera, camera.rays(np.divide([frame.size], 2)))
        if middle is None:
            return frame
        ground_z = frame.ground_z if frame.pose else float(middle[0, 2])
        return replace(frame, intrinsics=camera.lens, pose=camera.pose, ground_z=ground_z)

    def stored(self, camera: CameraPose) -> dict[str, Any] | None:
        """With the ground's height in its middle, and the settings that make that ground."""
        if isinstance(camera.origin, NoPosition):
            return None
        middle = self._ground_points(camera, camera.rays(np.divide([camera.lens.size], 2)))
        settings = self._settings.model_dump(include=_GROUND_SETTINGS, exclude_defaults=True)
        if self._settings.terrain:
            settings["terrain"] = str(user_path(self._settings.terrain).absolute())
        ground_z = None if middle is None else round(float(middle[0, 2]), 2)
        return camera_as_json(camera, camera.origin) | {"ground_z": ground_z, "settings": settings}

    def locate(self, found: Detections, camera: CameraPose | NoPosition | None) -> Detections:
        if camera is None:
            return found
        if isinstance(camera, NoPosition) or not found:
            return replace(found, positions=np.full(len(found), camera))
        try:
            return replace(found, positions=np.array(self._positions(found, camera), object))
        except NoPositionError as error:
            return replace(found, positions=np.full(len(found), error.failure))

    def footprint(self, camera: CameraPose) -> Footprint | None:
        rays = camera.rays(_OUTLINE * camera.lens.size)
        if isinstance(camera.origin, NoPosition) or rays[:, 2].min() > -_LEAST_DESCENT:
            return None
        rays[:, 2] = np.minimum(rays[:, 2], -_LEAST_DESCENT)
        points = self._ground_points(camera, rays)
        if points is None:
            return None
        points = _near_enough_for_a_person(camera, points)
        if points is None:
            return None
        places = camera.origin.to_geodetic([camera.pose.position, *points])
        return Footprint(places[0], places[1:])

    def _ground_points(self, camera: CameraPose, rays: Array) -> Array | None:
        """None unless every ray meets the ground."""
        try:
            points = self._ground.intersect(camera, rays, np.zeros(len(rays))).points
        except NoPositionError:
            return None
        return points if np.isfinite(points).all() else None

    def _positions(self, found: Detections, camera: CameraPose) -> list[Position | NoPosition]:
        origin = camera.known_origin()
        # From above, a box's centre is on the object. From the side, its lower edge is on the ground.
        centres = camera.rays(found.centres)
        upright = found.upright()
        half_depths = upright.sizes.min(axis=1) / 2 * (-centres[:, 2]).clip(0)  # it is about as deep as it is wide
        feet = camera.rays(np.column_stack([found.centres[:, 0], upright.boxes[:, 3] - half_depths]))
        steep = centres[:, 2] < -_STEEP
        rays = np.where(steep[:, None], centres, feet)
        near_horizon = rays[:, 2] > -_LEAST_DESCENT
        rays[near_horizon] = 0, 0, -1
        hits = self._ground.intersect(camera, rays, steep * _CENTRE_HEIGHT)
        covariances = _covariances(camera, rays, hits.points, hits.sigmas, self._settings.lens_sigma)
        positions: list[Position | NoPosition] = []
        for row, (latitude, longitude) in enumerate(origin.to_geodetic(np.nan_to_num(hits.points)).tolist()):
            if near_horizon[row]:
                positions.append(_NEAR_HORIZON)
            elif not np.isfinite(hits.points[row]).all():
                positions.append(_NO_TERRAIN)
            else:
                place = latitude, longitude, float(hits.altitudes[row]), self._ground.datum
                positions.append(Position(hits.points[row], covariances[row], *place, self._settings.world_frame))
        return positions


def _near_enough_for_a_person(camera: CameraPose, outline: Array) -> Array | None:
    """The outline, with its far points drawn in toward its nearest."""
    depths = (outline - camera.pose.position) @ camera.pose.rotation[:, 2]
    furthest = camera.lens.matrix[0, 0] * _FINDABLE_METRES_A_PIXEL
    nearest = depths.argmin()
    if depths[nearest] > furthest:
        return None
    shares = ((furthest - depths[nearest]) / (depths - depths[nearest]).clip(1e-6)).clip(max=1)
    return outline[nearest] + shares[:, None] * (outline - outline[nearest])


def _covariances(camera: CameraPose, rays: Array, points: Array, height_sigmas: Array, lens_sigma: float) -> Array:
    """First-order errors from the fix, the height, turns about east, north and up, the lens and the clock."""
    slant = rays[:, :2] / -rays[:, 2:]  # metres along the ground for each metre of height
    lengths = (camera.pose.position[2] - points[:, 2]) / -rays[:, 2]
    turned = np.cross(np.eye(3)[:, None], rays)  # axis, ray, xyz
    by_angle = lengths[:, None] * (turned[..., :2] + slant * turned[..., 2:])
    by_height = slant * np.hypot(height_sigmas, _CENTRE_SIGMA)[:, None]
    total = np.einsum("a,ani,anj->nij", camera.angle_variances, by_angle, by_angle)
    ends = camera.pose.position + lengths[:, None] * rays
    in_camera = rays @ camera.pose.rotation
    zoomed = (in_camera * (1 + lens_sigma, 1 + lens_sigma, 1)) @ camera.pose.rotation.T
    shifts = [by_height, _shifts(camera.pose.position, zoomed, ends)]
    if camera.mistimed:
        shifts.append(_shifts(camera.mistimed.position, in_camera @ camera.mistimed.rotation.T, ends))
    for shift in shifts:
        total += shift[:, :, None] * shift[:, None]
    return total + camera.position_covariance + np.eye(2) * _CENTRE_SIGMA**2


def _shifts(position: Array, rays: Array, points: Array) -> Array:
    """How far from the points other rays come down."""
    lengths = (position[2] - points[:, 2]) / np.maximum(-rays[:, 2], _LEAST_DESCENT / 2)
    return (position + lengths[:, None] * rays - points)[:, :2]
