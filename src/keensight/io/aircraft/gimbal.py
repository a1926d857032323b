"""MAVLink's gimbal attitude, which MAVROS and PX4 pass on unconverted."""

from collections.abc import Iterator

from numpy.typing import ArrayLike

from keensight.core.pose import Pose
from keensight.core.samples import GimbalAttitude

_YAW_LOCK = 16
_YAW_IN_VEHICLE_FRAME = 32
_YAW_IN_EARTH_FRAME = 64


def gimbal_samples(stamp: int, quaternion: ArrayLike, flags: int, origin: str = "") -> Iterator[GimbalAttitude]:
    """YAW_LOCK means north only where neither frame is named."""
    from_north = flags & _YAW_IN_EARTH_FRAME or (flags & _YAW_LOCK and not flags & _YAW_IN_VEHICLE_FRAME)
    if pose := Pose.from_ned_quaternion(quaternion, from_nose=not from_north):
        yield GimbalAttitude(stamp, pose, follows_heading=not from_north, origin=origin)
