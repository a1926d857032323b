"""Between CARLA's left-handed world and raw buffers, and ROS's conventions."""

from typing import Any

import carla
import numpy as np

from keensight.core.arrays import Array
from keensight.core.frame import Image
from keensight.core.pose import Pose
from keensight.io.pixels import unpacked_depth
from keensight.sim import labels
from keensight.sim.topics import POINT, Motion

_MIRROR = np.array([1, -1, 1])


def to_pose(transform: carla.Transform) -> Pose:
    place = transform.location
    turn = transform.rotation
    return Pose.of(place.x, -place.y, place.z, turn.roll, -turn.pitch, -turn.yaw)


def to_transform(pose: Pose) -> carla.Transform:
    (x, y, z) = pose.position.tolist()
    (roll, pitch, yaw) = pose.degrees.tolist()
    return carla.Transform(carla.Location(x, -y, z), carla.Rotation(-pitch, -yaw, roll))


def to_motion(actor: carla.ActorSnapshot) -> Motion:
    spin = -np.radians(_mirrored(actor.get_angular_velocity()))  # a mirror also reverses the sense of a turn
    return Motion(to_pose(actor.get_transform()), _mirrored(actor.get_velocity()), spin)


def bgra(buffer: Any, width: int, height: int) -> Image:
    return np.frombuffer(buffer, np.uint8).reshape(height, width, 4)


def depth(buffer: Any, width: int, height: int) -> Array:
    return unpacked_depth(bgra(buffer, width, height))


def lidar(buffer: Any) -> Array:
    points = np.frombuffer(buffer, POINT).copy()
    points["y"] *= -1
    return points


def measured(kind: str, data: Any) -> Any:
    """A measurement as a `Reading` holds it. Images are views, valid only while `data` lives."""
    if kind == "gnss":
        return data.latitude, data.longitude, data.altitude
    if kind == "imu":
        return -_mirrored(data.gyroscope), _mirrored(data.accelerometer)
    if kind == "lidar":
        return lidar(data.raw_data)
    image = (depth if kind == "depth" else bgra)(data.raw_data, data.width, data.height)
    return labels.tags_of(image) if kind == "semantic" else image


def legend() -> labels.Legend:
    """Tags were renumbered when vehicles got classes of their own."""
    return labels.LEGEND if hasattr(carla.CityObjectLabel, "Car") else labels.LEGEND_BEFORE_0_9_14


def _mirrored(vector: carla.Vector3D) -> Array:
    return np.array([vector.x, vector.y, vector.z]) * _MIRROR
