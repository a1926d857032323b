"""PX4's own topics as samples."""

from collections.abc import Iterator
from typing import Any

from keensight.core.pose import Pose
from keensight.core.samples import BodyAttitude, Fix, Height, Home, Sample
from keensight.io.aircraft.gimbal import gimbal_samples
from keensight.io.aircraft.record import is_a_fix
from keensight.io.ros import cdr, msg_types
from keensight.io.ros.msg_types import RosMessage

MSG_TYPES = (msg_types.PX4_ATTITUDE, msg_types.PX4_GIMBAL, msg_types.PX4_HOME, msg_types.PX4_POSITION)
_A_DATE_NS = 10**18  # in 2001


def read(message: RosMessage) -> Iterator[Sample]:
    fields = cdr.decode(message.data, message.msg_type)
    # With its time synchronisation off, PX4 counts from its own start.
    stamp = fields.timestamp * 1000 if fields.timestamp * 1000 > _A_DATE_NS else message.sent
    return samples_of(message.msg_type, fields, stamp, message.topic)


def samples_of(msg_type: str, fields: Any, stamp: int, origin: str) -> Iterator[Sample]:
    """A ULog has the same messages."""
    if msg_type == msg_types.PX4_GIMBAL:
        yield from gimbal_samples(stamp, fields.q, fields.flags, origin)
    elif msg_type == msg_types.PX4_ATTITUDE:
        if pose := Pose.from_ned_quaternion(fields.q):
            yield BodyAttitude(stamp, pose, origin=origin)
    elif is_a_fix(fields.lat, fields.lon):
        if msg_type == msg_types.PX4_HOME:
            yield Home(stamp, fields.lat, fields.lon, fields.alt, origin=origin)
        else:
            yield Fix(stamp, fields.lat, fields.lon, fields.alt_ellipsoid, origin=origin)
            yield Height(stamp, "sea-level", fields.alt, origin=origin)
