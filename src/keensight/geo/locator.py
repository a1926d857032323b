"""Gives frames their pose, and detections their place on the ground."""

import math
import threading
from contextlib import suppress
from dataclasses import replace

import numpy as np

from keensight.detections import Array, Detections
from keensight.frame import Frame, Packet
from keensight.geo.ground import open_ground
from keensight.geo.history import NoPositionError
from keensight.geo.settings import GeoSettings
from keensight.geo.telemetry import Telemetry
from keensight.geo.view import View, Viewfinder
from keensight.spatial import Position

_LEAST_DESCENT = math.sin(math.radians(10))
_STEEP = math.sin(math.radians(35))
_MIDDLE, _MIDDLE_SIGMA = 0.6, 0.3  # metres above the ground of a box's centre, seen from above, and how sure that is
_OUTLINE = np.array([(0, 0), (0.5, 0), (1, 0), (1, 0.5), (1, 1), (0.5, 1), (0, 1), (0, 0.5)])


class Locator:
    """One camera's. Messages may be fed from another thread."""

    def __init__(self, settings: GeoSettings) -> None:
        self._settings = settings
        self._ground = open_ground(settings)
        self._begin_recording(0)
        self._world_frame = settings.world_frame
        self._lock = threading.Lock()
        self.problem: str | None = None
        """Why the last frame had no positions: empty if it had, and None if nothing tells of a pose at all."""

    def _begin_recording(self, number: int) -> None:
        self._recording = number
        self._telemetry = Telemetry()
        self._viewfinder = Viewfinder(self._settings, self._telemetry)

    def feed(self, packet: Packet) -> None:
        with self._lock:
            self._telemetry.feed(packet)

    def view(self, frame: Frame) -> View | str:
        """The view, or the reason why there is none. The reason is empty if nothing tells of a pose at all."""
        if frame.recording != self._recording:
            self._begin_recording(frame.recording)
        for packet in frame.companions:
            self.feed(packet)
        with self._lock:
            told = frame.pose or any(not topic.endswith("camera_info") for topic in self._telemetry.topics)
            try:
                view: View | str = self._viewfinder(frame) if told else ""
            except NoPositionError as reason:
                view = str(reason)
        self.problem = view or None if isinstance(view, str) else view.anchor if isinstance(view.anchor, str) else ""
        return view

    def posed(self, frame: Frame, view: View | str) -> Frame:
        """The frame with its intrinsics, pose and ground, if they are known."""
        if isinstance(view, View):
            with suppress(NoPositionError):
                middle = self._ground.meet(view, self._rays(view, np.divide([frame.size], 2)), np.zeros(1)).points[0]
                if np.isfinite(middle).all():
                    ground_z = frame.ground_z if frame.pose else float(middle[2])
                    return replace(frame, intrinsics=view.lens, pose=view.pose, ground_z=ground_z)
        return frame

    def locate(self, found: Detections, view: View | str) -> Detections:
        if not view:
            return found
        places: list[Position | str]
        try:
            places = [view] * len(found) if isinstance(view, str) else self._places(found, view) if found else []
        except NoPositionError as reason:
            self.problem, places = str(reason), [str(reason)] * len(found)
        return replace(found, positions=np.array(places, object))

    def footprint(self, view: View) -> Array | None:
        """Latitude and longitude of the camera, then of the outline of the ground in view, short of the horizon."""
        rays = self._rays(view, _OUTLINE * view.lens.size)
        if isinstance(view.anchor, str) or rays[:, 2].min() > -_LEAST_DESCENT:
            return None
        rays[:, 2] = np.minimum(rays[:, 2], -_LEAST_DESCENT)
        with suppress(NoPositionError):
            points = self._ground.meet(view, rays, np.zeros(len(rays))).points
            return view.anchor.geodetic([view.pose.position, *points]) if np.isfinite(points).all() else None
        return None

    def _places(self, found: Detections, view: View) -> list[Position | str]:
        if isinstance(view.anchor, str):
            raise NoPositionError(view.anchor)
        # From above, a box's centre is on the object. From the side, its lower edge is on the ground.
        centres = self._rays(view, found.centres)
        feet = self._rays(view, np.column_stack([found.centres[:, 0], found.upright().boxes[:, 3]]))
        steep = centres[:, 2] < -_STEEP
        rays = np.where(steep[:, None], centres, feet)
        low = rays[:, 2] > -_LEAST_DESCENT
        rays[low] = 0, 0, -1
        hits = self._ground.meet(view, rays, steep * _MIDDLE)
        covariances = _covariances(view, rays, hits.points, hits.sigmas)
        places: list[Position | str] = []
        for row, (latitude, longitude) in enumerate(view.anchor.geodetic(np.nan_to_num(hits.points)).tolist()):
            if low[row]:
                places.append("The ray is within 10° of the horizon, or above it.")
            elif not np.isfinite(hits.points[row]).all():
                places.append("The terrain model has no height where the ray comes down.")
            else:
                place = latitude, longitude, float(hits.altitudes[row]), self._ground.datum
                places.append(Position(hits.points[row], covariances[row], *place, self._world_frame))
        return places

    @staticmethod
    def _rays(view: View, pixels: Array) -> Array:
        rays = view.lens.rays(pixels) @ view.pose.rotation.T
        return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def _covariances(view: View, rays: Array, points: Array, height_sigmas: Array) -> Array:
    """First-order errors from the fix, the height above the ground, and turns about east, north and up."""
    slant = rays[:, :2] / -rays[:, 2:]  # metres along the ground for each metre of height
    lengths = (view.pose.position[2] - points[:, 2]) / -rays[:, 2]
    turned = np.cross(np.eye(3)[:, None], rays)  # axis, ray, xyz
    by_angle = lengths[:, None] * (turned[..., :2] + slant * turned[..., 2:])
    by_height = slant * np.hypot(height_sigmas, _MIDDLE_SIGMA)[:, None]
    total = np.einsum("a,ani,anj->nij", view.angle_variances, by_angle, by_angle)
    return total + by_height[:, :, None] * by_height[:, None] + view.position_covariance + np.eye(2) * _MIDDLE_SIGMA**2
