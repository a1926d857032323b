"""A simulator's step as messages, under carla_ros_bridge's names, encodings and frames. Bags and nodes share it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from keensight.core.arrays import Array
from keensight.core.detections import Detections
from keensight.core.pose import OPTICAL, Pose
from keensight.io.ros import messages, msg_types
from keensight.io.ros.boxes3d import encode_boxes3d
from keensight.io.ros.detections import encode_detections
from keensight.io.ros.images import encode_pixels
from keensight.io.ros.msg_types import RosMessage
from keensight.sim import labels
from keensight.sim.rig import Carrier, Sensor

CLOCK = "/clock"
POINT = np.dtype([(name, "<f4") for name in ("x", "y", "z", "intensity")])


@dataclass(frozen=True, eq=False)
class Motion:
    pose: Pose
    velocity: Array = field(default_factory=lambda: np.zeros(3))
    """In the map frame, as is `spin`."""
    spin: Array = field(default_factory=lambda: np.zeros(3))

    @staticmethod
    def between(before: Pose, now: Pose, seconds: float) -> "Motion":
        turn = now.rotation @ before.rotation.T
        spin = (turn - turn.T)[[2, 0, 1], [1, 2, 0]] / 2  # exact for small turns
        return Motion(now, (now.position - before.position) / seconds, spin / seconds)


@dataclass(frozen=True, eq=False)
class Reading:
    sensor: Sensor
    pose: Pose
    """The sensor's body frame in the map."""
    data: Any
    """colour: BGRA. depth: metres. semantic: tags. instance and truth: an instance image. lidar: `POINT`s.
    gnss: latitude, longitude and altitude. imu: spin and acceleration."""
    truth: bool = False
    """Whether this is a colour camera's ground truth, and not its picture."""


@dataclass(frozen=True, eq=False)
class Step:
    stamp: int
    motions: Mapping[str, Motion]
    readings: Sequence[Reading]
    legend: labels.Legend = labels.LEGEND
    places: Mapping[int, Array] = field(default_factory=dict)
    """Where each instance stands, if the simulator says."""
    objects: Detections = field(default_factory=lambda: Detections.in_space([]))
    """All people and vehicles, in the map."""
    numbers: Mapping[str, int] = field(default_factory=dict)
    """Each carrier's id among them."""


def packets(step: Step, carriers: Sequence[Carrier]) -> Iterator[RosMessage]:
    """Poses come before the images that they describe."""
    stamp = step.stamp
    motions = step.motions
    links = {name: (messages.MAP, name, motion.pose) for name, motion in motions.items()}
    for reading in step.readings:
        sensor = reading.sensor
        parent = sensor.carrier if sensor.carrier in motions else messages.MAP
        pose = motions[parent].pose.inverse() @ reading.pose if parent in motions else reading.pose
        links[sensor.name] = parent, sensor.name, pose @ OPTICAL if sensor.is_camera else pose
    yield RosMessage("/tf", msg_types.TF, messages.encode_transforms(links.values(), stamp))
    for carrier in carriers:
        for sensor in carrier.sensors:
            if sensor.kind == "objects":
                others = step.objects[np.flatnonzero(step.objects.tracks != step.numbers.get(carrier.name))]
                data = encode_boxes3d(others, stamp, messages.MAP)
                yield RosMessage(f"/carla/{sensor.name}", msg_types.DETECTIONS_3D, data)
        if motion := motions.get(carrier.name):
            velocity = motion.velocity @ motion.pose.rotation
            spin = motion.spin @ motion.pose.rotation
            for sensor in carrier.sensors:
                if sensor.kind == "odometry":
                    data = messages.encode_odometry(motion.pose, velocity, spin, stamp, carrier.name)
                    yield RosMessage(f"/carla/{sensor.name}", msg_types.ODOMETRY, data)
                elif sensor.kind == "speed":
                    yield RosMessage(
                        f"/carla/{sensor.name}",
                        msg_types.FLOAT32,
                        messages.encode_number(velocity[0], msg_types.FLOAT32),
                    )
    for reading in sorted(step.readings, key=lambda each: (each.sensor.is_camera, not each.truth)):
        yield from _sensor_packets(reading, step)


def clock(stamp: int) -> RosMessage:
    return RosMessage(CLOCK, msg_types.CLOCK, messages.encode_clock(stamp))


def _sensor_packets(reading: Reading, step: Step) -> Iterator[RosMessage]:
    sensor = reading.sensor
    data = reading.data
    stamp = step.stamp
    topic = f"/carla/{sensor.name}"
    name = sensor.name
    if reading.truth:
        found = labels.visible_boxes(data, step.legend, step.places)
        yield RosMessage(f"{topic}/ground_truth", msg_types.DETECTIONS, encode_detections(found, stamp, name))
    elif sensor.is_camera:
        image = step.legend.paint(data) if sensor.kind == "semantic" else data
        encoding = "32FC1" if sensor.kind == "depth" else "bgra8"
        yield RosMessage(
            f"{topic}/camera_info", msg_types.CAMERA_INFO, messages.encode_camera_info(sensor.lens, stamp, name)
        )
        yield RosMessage(f"{topic}/image", msg_types.IMAGE, encode_pixels(image, encoding, stamp, name))
    elif sensor.kind == "lidar":
        yield RosMessage(topic, msg_types.CLOUD, messages.encode_cloud(data, stamp, name))
    elif sensor.kind == "gnss":
        yield RosMessage(topic, msg_types.FIX, messages.encode_fix(data, stamp, name))
    else:
        yield RosMessage(topic, msg_types.IMU, messages.encode_imu(reading.pose, data[0], data[1], stamp, name))
