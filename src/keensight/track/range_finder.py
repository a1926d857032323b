"""Gives detections their 3D boxes: from lidar, else from a depth image, else from the ground plane."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from keensight.core.arrays import Array
from keensight.core.box3d import Box3D, RangeSource
from keensight.core.camera import Intrinsics
from keensight.core.detections import Detections
from keensight.core.errors import FrameError
from keensight.core.frame import Frame
from keensight.core.pose import OPTICAL, Pose
from keensight.core.position import NoPosition, NoPositionError
from keensight.core.samples import Cloud, Depth, Ranges
from keensight.core.telemetry import Telemetry
from keensight.geo.lens import lens_of
from keensight.geo.settings import GeoSettings
from keensight.io.settings import NONE
from keensight.track.box_fit import fit_to_points, set_on_ground
from keensight.track.settings import Box3DSettings
from keensight.track.vehicle import Vehicle
from keensight.track.velocities import Velocities
from keensight.track.views import Points, Views

_DEPTH_POINTS = 60_000
_AT_ONCE = 64  # detections: the work on them grows with their square
_SAME_PLACE = 0.01  # metres
_NO_RANGE = NoPosition("No range was measured on it, and the ground plane does not tell.")


@dataclass
class RangeState:
    """What one frame's 3D boxes rest on."""

    frame_id: str
    sources: list[RangeSource] = field(default_factory=list)
    """Those that work. With none, nothing is known about obstacles."""
    faults: list[NoPosition] = field(default_factory=list)


class RangeFinder:
    """For one camera's frames in turn."""

    def __init__(self, settings: Box3DSettings, geo: GeoSettings) -> None:
        self._settings = settings
        self._geo = geo
        self._velocities = Velocities()

    def restart(self) -> None:
        self._velocities = Velocities()

    def __call__(self, found: Detections, frame: Frame, telemetry: Telemetry) -> tuple[Detections, RangeState | None]:
        """There is no state where nobody expects 3D boxes: with no range sensor, on no road vehicle."""
        named = {self._settings.points_topic, self._settings.depth_topic} - {"", NONE}
        if not (named or telemetry.ranges or telemetry.transforms.frames or self._geo.mount):
            return found, None
        vehicle = Vehicle(frame, telemetry, self._geo, self._settings.vehicle_frame)
        state = RangeState(vehicle.frame_id)
        boxes: list[Box3D | None] = [None] * len(found)
        try:
            boxes = self._boxes(found, frame, telemetry, vehicle, state)
        except NoPositionError as error:
            state.faults.append(error.failure)
        if not (named or telemetry.ranges or state.sources):
            return found, None
        fixed = vehicle.in_fixed_frame(vehicle.stamp)
        if fixed and found.tracks is not None:
            tracks = found.tracks.tolist()
            tracked = {track: box for track, box in zip(tracks, boxes, strict=True) if track and box}
            moving = self._velocities.add(tracked, fixed, vehicle.stamp)
            boxes = [moving.get(track, box) for track, box in zip(tracks, boxes, strict=True)]
        failure = state.faults[0] if state.faults else _NO_RANGE
        return replace(found, boxes3d=np.array([box or failure for box in boxes], object)), state

    def _boxes(
        self, found: Detections, frame: Frame, telemetry: Telemetry, vehicle: Vehicle, state: RangeState
    ) -> list[Box3D | None]:
        camera = vehicle.camera()
        if not camera:
            state.faults.append(
                NoPosition(
                    f"No TF links '{frame.frame_id}' to '{vehicle.frame_id}', so the camera is taken as level there.",
                    "Publish one, or set mount.",
                )
            )
            camera = OPTICAL
        lens = lens_of(frame, telemetry, self._geo, vehicle.stamp)
        views = Views.of(found, lens, camera)
        boxes: list[Box3D | None] = [None] * len(found)
        sensors: dict[RangeSource, type[Ranges]] = {"lidar": Cloud, "depth": Depth}
        for source, kind in sensors.items():
            try:
                if sample := self._sample(kind, frame, telemetry, vehicle):
                    sensor = _in_camera(sample, frame, vehicle, camera)
                    if not all(boxes):
                        _fill(boxes, Points.of(_points(sample, lens), sensor, views), views, vehicle.frame_id, source)
                    state.sources.append(source)
            except NoPositionError as error:
                state.faults.append(error.failure)
            except FrameError as error:
                state.faults.append(NoPosition(str(error)))
        if (ground_z := vehicle.ground_z(camera)) is not None:
            state.sources.append("ground")
            if not all(boxes):
                guesses = set_on_ground(views, ground_z, vehicle.frame_id)
                boxes = [box or guess for box, guess in zip(boxes, guesses, strict=True)]
        return boxes

    def _sample(self, kind: type[Ranges], frame: Frame, telemetry: Telemetry, vehicle: Vehicle) -> Ranges | None:
        """That of the one sensor of this kind that fits the camera. None if there is no such sensor."""
        setting = "points_topic" if kind is Cloud else "depth_topic"
        heard = [history.latest for history in telemetry.ranges.values() if isinstance(history.latest, kind)]
        if not heard:
            if (named := getattr(self._settings, setting)) not in ("", NONE):
                raise NoPositionError(f"No {kind.name} has come on {named}.", f"Check its driver, and {setting}.")
            return None
        ranks = [_rank(sample, frame, vehicle) for sample in heard]
        best = [sample for sample, rank in zip(heard, ranks, strict=True) if rank == min(ranks)]
        if min(ranks) == math.inf:
            reason = f"No TF puts the {kind.name} on {best[0].origin} ('{best[0].frame_id}') on '{vehicle.frame_id}'."
            raise NoPositionError(reason, f"Publish one, or set {setting} to none.")
        if len(best) > 1:
            topics = ", ".join(sorted(sample.origin for sample in best))
            raise NoPositionError(f"Several topics could be the {kind.name}: {topics}.", f"Choose one with {setting}.")
        return telemetry.ranges[best[0].origin].nearest(vehicle.stamp, self._settings.range_timeout)


def _rank(sample: Ranges, frame: Frame, vehicle: Vehicle) -> float:
    """How well a sensor suits the camera. The least is best."""
    is_own = sample.frame_id == frame.frame_id.lstrip("/")
    if not (is_own or vehicle.carries(sample.frame_id)):
        return math.inf
    if isinstance(sample, Cloud):  # a depth camera's cloud is in an optical frame
        return is_own or "optical" in sample.frame_id
    if is_own:
        return 0
    camera = vehicle.camera()
    mount = vehicle.mount(sample.frame_id, vehicle.stamp)
    if not (camera and mount) or camera.rotation[:, 2] @ mount.rotation[:, 2] < 0.7:
        return 3
    return 1 if math.dist(camera.position, mount.position) < _SAME_PLACE else 2


def _in_camera(sample: Ranges, frame: Frame, vehicle: Vehicle, camera: Pose) -> Pose:
    """The sensor as it stood at its own stamp, in the camera as it stands now."""
    is_own = sample.frame_id == frame.frame_id.lstrip("/")
    mount = camera if is_own else vehicle.mount(sample.frame_id, sample.stamp)
    if not (mount and (is_own or vehicle.camera())):
        raise NoPositionError(f"No TF links '{sample.frame_id}' to '{frame.frame_id}'.", "Publish one.")
    if sample.stamp != vehicle.stamp:
        then, now = (vehicle.in_fixed_frame(stamp) for stamp in (sample.stamp, vehicle.stamp))
        if then and now:
            mount = now.inverse() @ then @ mount
    return camera.inverse() @ mount


def _points(sample: Ranges, camera_lens: Intrinsics) -> Array:
    if isinstance(sample, Cloud):
        return sample.decode()
    assert isinstance(sample, Depth)
    metres = sample.decode()
    size = metres.shape[1], metres.shape[0]
    lens = sample.lens() or camera_lens
    if not lens.fits(size):
        raise NoPositionError(f"The depth image on {sample.origin} has no calibration.", "Publish its camera_info.")
    lens = lens.resized(size)
    step = math.ceil(math.sqrt(metres.size / _DEPTH_POINTS))
    rays = _grid_rays(size, step, tuple(lens.matrix.ravel().tolist()), tuple(lens.distortion.tolist()), lens.fisheye)
    with np.errstate(invalid="ignore"):  # the sky may be infinitely far
        return (rays * metres[::step, ::step].ravel()).T


@lru_cache(8)
def _grid_rays(
    size: tuple[int, int], step: int, matrix: tuple[float, ...], distortion: tuple[float, ...], fisheye: bool
) -> Array:
    lens = Intrinsics(np.reshape(matrix, (3, 3)), size, np.array(distortion), fisheye)
    pixels = np.stack(np.meshgrid(*(np.arange(0, side, step) + 0.5 for side in size)), axis=-1)
    return np.ascontiguousarray(lens.rays(pixels).T, np.float32)


def _fill(boxes: list[Box3D | None], points: Points, views: Views, frame_id: str, source: RangeSource) -> None:
    """Gives a box to those that have none. The others take part, since they may hide these."""
    from_left = np.argsort(views.edges[:, 0])
    for rows in np.array_split(from_left, math.ceil(len(views) / _AT_ONCE)):
        for row, box in zip(rows, fit_to_points(points, views[rows], frame_id, source), strict=True):
            boxes[row] = boxes[row] or box
