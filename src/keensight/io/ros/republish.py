"""A source's telemetry as ROS messages, for a replay to publish."""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from keensight.core.camera import Intrinsics
from keensight.core.samples import Attitude, BodyAttitude, Fix, GimbalAttitude, Height, Home, Lens, Sample
from keensight.io.ros import messages, msg_types
from keensight.io.ros.camera_topics import namespace_of
from keensight.io.ros.msg_types import RosMessage
from keensight.io.ros.telemetry_topics import role_of

_TOPICS: dict[Hashable, tuple[str, str]] = {
    Lens: ("/camera_info", msg_types.CAMERA_INFO),
    Fix: ("/telemetry/fix", msg_types.FIX),
    Home: ("/telemetry/home_point", msg_types.FIX),
    GimbalAttitude: ("/telemetry/gimbal_attitude", msg_types.QUATERNION),
    BodyAttitude: ("/telemetry/body_attitude", msg_types.QUATERNION),
    (Height, "ground"): ("/telemetry/height_above_target", msg_types.FLOAT64),
    (Height, "take-off"): ("/telemetry/rel_alt", msg_types.FLOAT64),
    (Height, "sea-level"): ("/telemetry/altitude_sea_level", msg_types.FLOAT64),
}
SAMPLE_TOPICS = dict(_TOPICS.values())
"""The name and type of each topic for telemetry that was not recorded by ROS."""
_UNCALIBRATED = Intrinsics(np.zeros((3, 3)), (0, 0))


@dataclass(frozen=True, eq=False)
class Recorded(Sample):
    """A bag's message, to be published as it is."""

    message: RosMessage

    @property
    def series(self) -> Hashable:
        return Recorded, self.message.topic

    @property
    def is_timeless(self) -> bool:
        return True


def recorded_messages(samples: Iterable[Sample]) -> Iterator[RosMessage]:
    return (sample.message for sample in samples if isinstance(sample, Recorded))


def encode_samples(samples: Iterable[Sample]) -> Iterator[RosMessage]:
    for sample in samples:
        if sample.series in _TOPICS:
            topic, msg_type = _TOPICS[sample.series]
            yield RosMessage(topic, msg_type, _encoded(sample))


def published_name(topic: str, msg_type: str, recorded_camera: str, image_topic: str) -> str:
    """What lay beside the recorded camera goes beside the replayed one."""
    role = role_of(topic, msg_type)
    if role and role.beside_camera and namespace_of(topic) == namespace_of(recorded_camera):
        return f"{namespace_of(image_topic)}/{role.name}"
    return f"/{topic.lstrip('/')}"


def _encoded(sample: Sample) -> bytes:
    if isinstance(sample, Lens):
        return messages.encode_camera_info(sample.intrinsics or _UNCALIBRATED, sample.stamp, "")
    if isinstance(sample, Fix):
        place = sample.latitude, sample.longitude, sample.altitude
        return messages.encode_fix(place, sample.stamp, sample.frame_id, sample.covariance)
    if isinstance(sample, Home):
        return messages.encode_fix((sample.latitude, sample.longitude, math.nan), sample.stamp, "")
    if isinstance(sample, Attitude):
        follows = isinstance(sample, GimbalAttitude) and sample.follows_heading
        return messages.encode_attitude(sample.pose, sample.stamp, messages.HEADING if follows else messages.MAP)
    assert isinstance(sample, Height)
    return messages.encode_number(sample.metres, msg_types.FLOAT64)
