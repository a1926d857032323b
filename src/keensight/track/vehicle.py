"""What carries a camera and its range sensors, as TF and odometry tell."""

from contextlib import suppress

from keensight.core.frame import Frame
from keensight.core.pose import OPTICAL, Pose
from keensight.core.position import NoPositionError
from keensight.core.telemetry import Telemetry
from keensight.geo.settings import GeoSettings

_BASE = "base_link"
_FOOTPRINT = "base_footprint"
_FIXED_FRAMES = ("odom", "map", "world", "earth")  # the first never jumps
_ROAD_CAMERA_HEIGHTS = (0.4, 5.0)
_STEEPEST = 0.7  # the sine of a road camera's pitch


class Vehicle:
    """At the moment of one frame."""

    def __init__(self, frame: Frame, telemetry: Telemetry, settings: GeoSettings, named: str) -> None:
        self.stamp = frame.exposed_at - settings.delay_ns
        self._telemetry = telemetry
        self._settings = settings
        self._camera_frame = frame.frame_id.lstrip("/")
        self.frame_id = named or self._own_frame()

    def mount(self, sensor_frame: str, stamp: int) -> Pose | None:
        """None if it is not known to be on this vehicle."""
        if sensor_frame == self._camera_frame and self._settings.mount:
            return Pose.of(*self._settings.mount) @ OPTICAL
        if not self.carries(sensor_frame):
            return None
        return self._lookup(sensor_frame, self.frame_id, stamp)

    def camera(self) -> Pose | None:
        return self.mount(self._camera_frame, self.stamp)

    def carries(self, sensor_frame: str) -> bool:
        """Another vehicle's sensors are linked too, but only through a fixed frame."""
        return not set(self._moving_frames(sensor_frame)).isdisjoint(self._moving_frames(self.frame_id))

    def in_fixed_frame(self, stamp: int) -> Pose | None:
        """None without odometry, or if that is stale."""
        with suppress(NoPositionError):
            above = self._telemetry.transforms.ancestors(self.frame_id)
            if fixed := next(filter(self._is_fixed, above[1:]), None):
                return self._lookup(self.frame_id, fixed, stamp)
            if self._telemetry.body_poses:
                body = self._telemetry.body_poses.at(stamp, self._settings.pose_timeout)
                link = self._lookup(self.frame_id, body.frame_id, stamp)
                return body.pose @ link if link else None
        return None

    def ground_z(self, camera: Pose) -> float | None:
        """Of the road that it stands on. None for an aircraft, and where TF puts the camera too low to tell."""
        telemetry = self._telemetry
        if telemetry.gimbal or telemetry.body_attitudes or any(telemetry.heights.values()):
            return None
        footprint = self._lookup(_FOOTPRINT, self.frame_id, self.stamp)
        z = float(footprint.position[2]) if footprint else 0.0
        low, high = _ROAD_CAMERA_HEIGHTS
        return z if low <= camera.position[2] - z <= high and abs(camera.rotation[2, 2]) < _STEEPEST else None

    def _own_frame(self) -> str:
        """base_link, or else the top of the camera's own branch of TF."""
        top = self._moving_frames(self._camera_frame)[-1:] or [self._camera_frame]
        if self._settings.mount or top[0] in self._moving_frames(_BASE):
            return _BASE
        if top[0] != self._camera_frame:
            return top[0]
        # An optical frame is the root, and its axes are no vehicle's. A lidar's are.
        frames = [history.latest.frame_id for history in self._telemetry.ranges.values()]
        return next((name for name in frames if top[0] in self._moving_frames(name)[1:]), _BASE)

    def _moving_frames(self, name: str) -> list[str]:
        frames = self._telemetry.transforms.ancestors(name)
        return frames[: next((number for number, each in enumerate(frames) if self._is_fixed(each)), None)]

    def _is_fixed(self, name: str) -> bool:
        return name == self._settings.world_frame or name.rpartition("/")[2] in _FIXED_FRAMES

    def _lookup(self, child: str, parent: str, stamp: int) -> Pose | None:
        return self._telemetry.transforms.lookup(child, parent, stamp, self._settings.pose_timeout)
