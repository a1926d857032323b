"""The ROS messages that travel beside images: poses, fixes, calibration and range data."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from transforms3d import quaternions

from keensight.detections import Array
from keensight.io.wire import header, new, serialize
from keensight.spatial import Intrinsics, Pose

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
CLOCK = "rosgraph_msgs/msg/Clock"
CLOUD = "sensor_msgs/msg/PointCloud2"
COLOUR = "std_msgs/msg/ColorRGBA"
FIX = "sensor_msgs/msg/NavSatFix"
FLOAT32, FLOAT64, BOOL = "std_msgs/msg/Float32", "std_msgs/msg/Float64", "std_msgs/msg/Bool"
IMU = "sensor_msgs/msg/Imu"
MARKERS = "visualization_msgs/msg/MarkerArray"
ODOMETRY = "nav_msgs/msg/Odometry"
POSE = "geometry_msgs/msg/PoseStamped"
QUATERNION = "geometry_msgs/msg/QuaternionStamped"
TF = "tf2_msgs/msg/TFMessage"

MAP = "map"
_FIELD_TYPES = {"float32": 7}
_COVARIANCE_KNOWN = 3


def encode_clock(stamp: int) -> bytes:
    return serialize(CLOCK, header(stamp, "").stamp)


def encode_camera_info(lens: Intrinsics, stamp: int, frame_id: str) -> bytes:
    model, projection = "equidistant" if lens.fisheye else "plumb_bob", np.column_stack([lens.matrix, np.zeros(3)])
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


def encode_attitude(pose: Pose, stamp: int) -> bytes:
    return serialize(QUATERNION, header(stamp, MAP), _quaternion(pose))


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


def read_pose(position: Any, orientation: Any) -> Pose | None:
    """None for the zeros and NaNs that drivers send before they know."""
    place = np.array([position.x, position.y, position.z] if position else [0.0] * 3)
    turn = np.array([orientation.w, orientation.x, orientation.y, orientation.z])
    if not (np.isfinite(place).all() and 0.9 < turn @ turn < 1.1):
        return None
    return Pose(place, quaternions.quat2mat(turn))


def read_camera_info(message: Any) -> Intrinsics | None:
    """None if the camera is not calibrated. One CARLA release publishes an absurd focal length."""
    fisheye, distortion = message.distortion_model == "equidistant", np.array(message.d, float)
    length = 4 if fisheye else next((count for count in (5, 8, 12) if count >= len(distortion)), 14)
    distortion = np.concatenate([distortion, np.zeros(length)])[:length]
    lens = Intrinsics(np.array(message.k, float).reshape(3, 3), (message.width, message.height), distortion, fisheye)
    usable = min(lens.size) > 0 and np.isfinite([*message.k, *distortion]).all() and lens.matrix[1, 1] > 0
    return lens if usable and 0.5 < lens.fov < 175 else None


def _quaternion(pose: Pose) -> Any:
    return new("geometry_msgs/msg/Quaternion", *pose.quaternion.tolist())
