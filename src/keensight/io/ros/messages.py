"""Writing the ROS messages that travel beside images: poses, fixes, calibration and range data."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from keensight.core.arrays import Array
from keensight.core.camera import Intrinsics
from keensight.core.pose import Pose
from keensight.io.ros.cdr import header, new, serialize
from keensight.io.ros.msg_types import CAMERA_INFO, CLOCK, CLOUD, COLOUR, FIX, IMU, ODOMETRY, QUATERNION, TF

MAP = "map"
HEADING = "base_link_stabilized"
"""REP 105's frame that is level, and points where the nose does."""
_FIELD_TYPES = {"float32": 7}
_COVARIANCE_KNOWN = 3


def encode_clock(stamp: int) -> bytes:
    return serialize(CLOCK, header(stamp, "").stamp)


def encode_number(value: float, msg_type: str) -> bytes:
    return serialize(msg_type, value)


def encode_colour(rgb: Iterable[int]) -> bytes:
    return serialize(COLOUR, *(part / 255 for part in rgb), 1)


def encode_camera_info(lens: Intrinsics, stamp: int, frame_id: str) -> bytes:
    model = "equidistant" if lens.fisheye else "plumb_bob"
    projection = np.column_stack([lens.matrix, np.zeros(3)])
    matrices = (np.asarray(part, float).ravel() for part in (lens.distortion, lens.matrix, np.eye(3), projection))
    everything = new("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)
    return serialize(CAMERA_INFO, header(stamp, frame_id), *lens.size[::-1], model, *matrices, 0, 0, everything)


def encode_transforms(links: Iterable[tuple[str, str, Pose]], stamp: int) -> bytes:
    """Each link is a parent frame, a child frame and the child's pose."""
    return serialize(
        TF,
        [
            new(
                "geometry_msgs/msg/TransformStamped",
                header(stamp, parent),
                child,
                new("geometry_msgs/msg/Transform", vector(pose.position), _quaternion(pose)),
            )
            for parent, child, pose in links
        ],
    )


def encode_odometry(pose: Pose, velocity: ArrayLike, spin: ArrayLike, stamp: int, child: str) -> bytes:
    """`velocity` and `spin` are in the child's frame."""
    twist = new("geometry_msgs/msg/Twist", vector(velocity), vector(spin))
    return serialize(
        ODOMETRY,
        header(stamp, MAP),
        child,
        new("geometry_msgs/msg/PoseWithCovariance", pose_message(pose), np.zeros(36)),
        new("geometry_msgs/msg/TwistWithCovariance", twist, np.zeros(36)),
    )


def encode_fix(place: Iterable[float], stamp: int, frame_id: str, covariance: Array | None = None) -> bytes:
    """`place` is latitude, longitude and the height above the ellipsoid, which may be NaN."""
    status = new("sensor_msgs/msg/NavSatStatus", 0, 1)
    spread = (np.zeros(9), 0) if covariance is None else (covariance.astype(float).ravel(), _COVARIANCE_KNOWN)
    return serialize(FIX, header(stamp, frame_id), status, *place, *spread)


def encode_attitude(pose: Pose, stamp: int, frame_id: str = MAP) -> bytes:
    return serialize(QUATERNION, header(stamp, frame_id), _quaternion(pose))


def encode_imu(pose: Pose, spin: ArrayLike, acceleration: ArrayLike, stamp: int, frame_id: str) -> bytes:
    unknown = np.zeros(9)
    parts = _quaternion(pose), unknown, vector(spin), unknown, vector(acceleration), unknown
    return serialize(IMU, header(stamp, frame_id), *parts)


def encode_cloud(points: Array, stamp: int, frame_id: str) -> bytes:
    """`points` is a structured array, whose fields become the cloud's."""
    layout: Any = points.dtype.fields
    fields = [
        new("sensor_msgs/msg/PointField", name, offset, _FIELD_TYPES[kind.name], 1)
        for name, (kind, offset) in layout.items()
    ]
    data = np.ascontiguousarray(points).view(np.uint8)
    return serialize(CLOUD, header(stamp, frame_id), 1, len(points), fields, False, points.itemsize, len(data), data, 1)


def vector(values: ArrayLike, kind: str = "Vector3") -> Any:
    return new(f"geometry_msgs/msg/{kind}", *np.asarray(values, float).tolist())


def pose_message(pose: Pose) -> Any:
    return new("geometry_msgs/msg/Pose", vector(pose.position, "Point"), _quaternion(pose))


def _quaternion(pose: Pose) -> Any:
    return new("geometry_msgs/msg/Quaternion", *pose.quaternion.tolist())
