"""Telemetry messages as typed samples."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from transforms3d import quaternions

from keensight.core.arrays import Array
from keensight.core.camera import Intrinsics
from keensight.core.pose import Pose
from keensight.core.position import NoPosition
from keensight.core.samples import (
    BodyAttitude,
    BodyPose,
    Fix,
    GimbalAttitude,
    GroundTruth,
    Height,
    HeightDatum,
    Home,
    Lens,
    Missing,
    Sample,
    Transform,
    TrueObjects,
)
from keensight.io.aircraft.gimbal import gimbal_samples
from keensight.io.aircraft.record import is_a_fix
from keensight.io.ros import cdr, msg_types
from keensight.io.ros import telemetry_topics as roles
from keensight.io.ros.boxes3d import decode_boxes3d
from keensight.io.ros.detections import decode_detections
from keensight.io.ros.messages import HEADING
from keensight.io.ros.msg_types import RosMessage

_NARROWEST_FOV = 12  # one CARLA release publishes absurd focal lengths; a true long lens can be given as fov
_UNKNOWN_VARIANCE = 1e4  # MAVROS says 99999


class Reader(NamedTuple):
    read: Callable[[RosMessage], Iterable[Sample]]
    series: Hashable = None
    """For a role that only one topic may fill."""


def read_lens(message: RosMessage) -> Iterator[Lens]:
    info = _decoded(message)
    fisheye = info.distortion_model == "equidistant"
    length = 4 if fisheye else next((count for count in (5, 8, 12) if count >= len(info.d)), 14)
    distortion = np.concatenate([info.d, np.zeros(length)])[:length]
    size = info.width, info.height
    raw = Intrinsics(np.array(info.k, float).reshape(3, 3), size, distortion, fisheye)
    rectified = Intrinsics(np.array(info.p, float).reshape(3, 4)[:, :3], size)
    lenses = _in_region(raw, info.roi), _in_region(rectified, info.roi)
    yield Lens(cdr.stamp_of(info.header), *lenses, origin=message.topic)


def _in_region(lens: Intrinsics, region: Any) -> Intrinsics | None:
    """CameraInfo describes the whole sensor (REP 104). Binning only scales the picture, as any resizing does."""
    if not lens.is_plausible or lens.fov < _NARROWEST_FOV:
        return None
    if region.width and region.height:
        return lens.cropped(region.x_offset, region.y_offset, (region.width, region.height))
    return lens


def _ground_truth(message: RosMessage) -> Iterator[Sample]:
    stamp, _, objects = decode_detections(message.data)
    yield GroundTruth(stamp, objects, origin=message.topic)


def _true_objects(message: RosMessage) -> Iterator[Sample]:
    yield TrueObjects(*decode_boxes3d(message.data), origin=message.topic)


def _transforms(message: RosMessage, *, static: bool = False) -> Iterator[Sample]:
    for link in _decoded(message).transforms:
        if pose := _pose(link.transform.translation, link.transform.rotation):
            parent = link.header.frame_id.lstrip("/")
            child = link.child_frame_id.lstrip("/")
            yield Transform(cdr.stamp_of(link.header), parent, child, pose, static, origin=message.topic)


def _fix(message: RosMessage) -> Iterator[Sample]:
    fix = _decoded(message)
    stamp = cdr.stamp_of(fix.header)
    if fix.status.status < 0 or not is_a_fix(fix.latitude, fix.longitude):
        failure = NoPosition(f"The GNSS fix on {message.topic} is lost.", "Check the receiver and its antenna.")
        yield Missing(stamp, Fix, failure, origin=message.topic)
        return
    covariance = np.array(fix.position_covariance).reshape(3, 3)
    is_known = fix.position_covariance_type and np.isfinite(covariance).all() and covariance[0, 0] > 0
    place = fix.latitude, fix.longitude, fix.altitude
    yield Fix(stamp, *place, covariance if is_known else None, fix.header.frame_id, origin=message.topic)


def _home(message: RosMessage) -> Iterator[Sample]:
    for fix in _fix(message):
        if isinstance(fix, Fix):
            yield Home(fix.stamp, fix.latitude, fix.longitude, origin=message.topic)


def _body_pose(message: RosMessage) -> Iterator[Sample]:
    body = _decoded(message)
    stated = body.pose
    variances = np.zeros(6)
    frame_id = "base_link"
    if message.msg_type == msg_types.ODOMETRY:
        stated = body.pose.pose
        variances = np.nan_to_num(body.pose.covariance[::7]).clip(0)
        variances[variances > _UNKNOWN_VARIANCE] = 0
        frame_id = body.child_frame_id
    if pose := _pose(stated.position, stated.orientation):
        world = body.header.frame_id.lstrip("/")
        yield BodyPose(cdr.stamp_of(body.header), pose, variances, world, frame_id, origin=message.topic)


def _body_attitude(message: RosMessage) -> Iterator[Sample]:
    body = _decoded(message)
    if pose := _pose(None, body.quaternion):
        yield BodyAttitude(cdr.stamp_of(body.header), pose, origin=message.topic)


def _gimbal(message: RosMessage) -> Iterator[Sample]:
    gimbal = _decoded(message)
    if message.msg_type == msg_types.BARE_QUATERNION:  # MAVROS's mount_control, which has no stamp
        yield from gimbal_samples(message.sent, _parts(gimbal), 0, message.topic)
    elif message.msg_type == msg_types.GIMBAL_STATUS:
        yield from gimbal_samples(cdr.stamp_of(gimbal.header), _parts(gimbal.q), gimbal.flags, message.topic)
    elif pose := _pose(None, gimbal.quaternion):
        follows = gimbal.header.frame_id == HEADING
        yield GimbalAttitude(cdr.stamp_of(gimbal.header), pose, follows, origin=message.topic)


def _parts(quaternion: Any) -> Array:
    return np.array([quaternion.w, quaternion.x, quaternion.y, quaternion.z])


def _height_reader(datum: HeightDatum) -> Reader:
    def read(message: RosMessage) -> Iterator[Sample]:
        """The message has no stamp, so neither has the sample yet."""
        metres = _decoded(message).data
        if math.isfinite(metres):
            yield Height(0, datum, metres, origin=message.topic)

    return Reader(read, (Height, datum))


def _pose(position: Any, orientation: Any) -> Pose | None:
    """None for the zeros and NaNs that drivers send before they know."""
    place = np.array([position.x, position.y, position.z]) if position else np.zeros(3)
    quaternion = _parts(orientation)
    if not (np.isfinite(place).all() and 0.9 < quaternion @ quaternion < 1.1):
        return None
    return Pose(place, quaternions.quat2mat(quaternion))


def _decoded(message: RosMessage) -> Any:
    return cdr.decode(message.data, message.msg_type)


READERS = {
    roles.CAMERA_INFO: Reader(read_lens),
    roles.GROUND_TRUTH: Reader(_ground_truth),
    roles.OBJECTS: Reader(_true_objects),
    roles.TF: Reader(_transforms),
    roles.TF_STATIC: Reader(lambda message: _transforms(message, static=True)),
    roles.HOME: Reader(_home),
    roles.FIX: Reader(_fix, Fix),
    roles.POSE: Reader(_body_pose, BodyPose),
    roles.ATTITUDE: Reader(_body_attitude, BodyAttitude),
    roles.ABOVE_TARGET: _height_reader("ground"),
    roles.GIMBAL: Reader(_gimbal, GimbalAttitude),
    roles.ABOVE_TAKE_OFF: _height_reader("take-off"),
    roles.ABOVE_SEA: _height_reader("sea-level"),
}
