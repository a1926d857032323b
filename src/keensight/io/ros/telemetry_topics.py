"""Which topics tell about a camera: its calibration, its pose, and a simulator's ground truth."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from keensight.io.ros import msg_types
from keensight.io.ros.camera_topics import is_same_topic, namespace_of, words_of


class Role(NamedTuple):
    name: str
    """The topic's usual name, by which it is also remapped."""
    msg_types: tuple[str, ...]
    any_name: bool = False
    """Whether the type alone is enough."""
    beside_camera: bool = False
    other_names: tuple[str, ...] = ()
    """How the names end under which MAVROS and PX4 publish it."""


_NUMBERS = (msg_types.FLOAT64, msg_types.FLOAT32)
CAMERA_INFO = Role("camera_info", (msg_types.CAMERA_INFO,), beside_camera=True)
GROUND_TRUTH = Role("ground_truth", (msg_types.DETECTIONS,), beside_camera=True)
OBJECTS = Role("objects", (msg_types.DETECTIONS_3D,))
TF = Role("/tf", (msg_types.TF,))
TF_STATIC = Role("/tf_static", (msg_types.TF,))
HOME = Role("home_point", (msg_types.FIX, msg_types.PX4_HOME), other_names=("out/home_position",))
FIX = Role("fix", (msg_types.FIX, msg_types.PX4_POSITION), any_name=True)
POSE = Role("pose", (msg_types.ODOMETRY, msg_types.POSE), any_name=True)
ATTITUDE = Role("body_attitude", (msg_types.QUATERNION, msg_types.PX4_ATTITUDE), other_names=("out/vehicle_attitude",))
GIMBAL = Role(
    "gimbal_attitude",
    (msg_types.QUATERNION, msg_types.GIMBAL_STATUS, msg_types.BARE_QUATERNION, msg_types.PX4_GIMBAL),
    other_names=("device/attitude_status", "mount_control/orientation", "out/gimbal_device_attitude_status"),
)
ABOVE_TAKE_OFF = Role("rel_alt", _NUMBERS)
ABOVE_SEA = Role("altitude_sea_level", _NUMBERS)
ABOVE_TARGET = Role("height_above_target", _NUMBERS)
ROLES = (
    *(CAMERA_INFO, GROUND_TRUTH, OBJECTS, TF, TF_STATIC, HOME, FIX, POSE, ATTITUDE, GIMBAL),
    *(ABOVE_TAKE_OFF, ABOVE_SEA, ABOVE_TARGET),
)
"""The first that fits a topic counts."""

# MAVROS's fused estimates, and its newer gimbal message.
_PREFERRED = ("global_position/global", "local_position/odom", "local_position/pose", "device/attitude_status")
_NOT_OUR_POSE = re.compile(r"sightings|vision_pose|initialpose|/odometry/out$|/fmu/in/|groundtruth")
_COMMANDS = {"setpoint", "target", "goal", "command", "cmd"}
_QUANTITIES = {"position", "pose", "odom", "fix", "gps", "gnss", "global", "local", "raw", "landing", "location"}


def role_of(topic: str, msg_type: str) -> Role | None:
    name = topic.rpartition("/")[2]
    unversioned = re.sub(r"_v\d+$", "", topic)  # PX4 adds a message's version
    for role in ROLES:
        is_named = name == role.name.lstrip("/") or unversioned.endswith(role.other_names)
        if msg_type in role.msg_types and (role.any_name or is_named):
            return role
    return None


def telemetry_topics(topics: Mapping[str, str], image_topic: str) -> dict[str, str]:
    """Those of `topics`, given as name and type, that may tell about this camera."""
    found = {}
    for topic, msg_type in topics.items():
        role = role_of(topic, msg_type)
        if role and (not role.beside_camera or namespace_of(topic) == namespace_of(image_topic)):
            found[topic] = msg_type
    return found


def candidates(topics: Mapping[str, str], role: Role, named: str, hint: str) -> list[str]:
    """The topics that could fill a role. `named` is the user's choice, and `hint` holds the camera's topic."""
    fitting = [topic for topic, msg_type in topics.items() if role_of(topic, msg_type) == role]
    if named:
        return [topic for topic in fitting if is_same_topic(topic, named)]
    for ending in _PREFERRED:
        if preferred := [topic for topic in fitting if topic.endswith(ending)]:
            return preferred
    # A PoseStamped can be anything, so it counts only by name.
    return [topic for topic in fitting if _is_measurement(topic, hint) and topics[topic] != msg_types.POSE]


def _is_measurement(topic: str, hint: str) -> bool:
    """/mavros/setpoint_position/global says where to go. /target_uav/fix says where an aircraft of that name is."""
    for name in words_of(topic, "/") - words_of(hint, "/"):
        words = words_of(name, "_")
        if words & _COMMANDS and (words <= _COMMANDS | _QUANTITIES or topic.endswith(f"/{name}")):
            return False
    return not _NOT_OUR_POSE.search(topic)
