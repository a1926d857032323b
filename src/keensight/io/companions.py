"""Which topics tell about a camera: its calibration, its pose, and a simulator's ground truth."""

import re
from collections.abc import Mapping

from keensight.io import messages, wire

_SIBLINGS = {"camera_info": messages.CAMERA_INFO, "ground_truth": wire.DETECTIONS}
_BY_NAME = {
    # role: (types, the end of the topic's name); the first that fits counts
    "tf_static": ((messages.TF,), "tf_static"),
    "tf": ((messages.TF,), "tf"),
    "home": ((messages.FIX,), "home_point"),
    "fix": ((messages.FIX,), ".*"),
    "pose": ((messages.ODOMETRY, messages.POSE), ".*"),
    "gimbal": ((messages.QUATERNION,), "gimbal_attitude"),
    "take-off": ((messages.FLOAT64, messages.FLOAT32), "rel_alt"),
    "sea-level": ((messages.FLOAT64, messages.FLOAT32), "altitude_sea_level"),
}
_NOT_A_MEASUREMENT = re.compile(r"setpoint|target|goal|command|cmd|sightings|vision_pose|initialpose|/odometry/out$")
_PREFERRED = ("global_position/global", "local_position/odom", "local_position/pose")  # MAVROS's fused estimates
_NOT_A_PICTURE = re.compile(r"depth|semantic|instance|segmentation|dvs|optical_flow|detections/image|dta/preview")


def role_of(topic: str, kind: str) -> str:
    """What a topic of this name and type tells, or '' if nothing."""
    name = topic.rpartition("/")[2]
    if _SIBLINGS.get(name) == kind:
        return name
    return next((role for role, (kinds, end) in _BY_NAME.items() if kind in kinds and re.fullmatch(end, name)), "")


def is_sibling(topic: str) -> bool:
    return topic.rpartition("/")[2] in _SIBLINGS


def camera_of(image_topic: str) -> str:
    """The namespace that holds an image topic and its camera_info."""
    return image_topic.removesuffix("/compressed").rpartition("/")[0]


def companions(topics: Mapping[str, str], image_topic: str) -> dict[str, str]:
    """Those of `topics`, given as name and type, that may tell about this camera."""
    return {
        topic: kind
        for topic, kind in topics.items()
        if role_of(topic, kind) and (not is_sibling(topic) or camera_of(topic) == camera_of(image_topic))
    }


def shortlist(topics: Mapping[str, str], role: str, named: str = "") -> list[str]:
    """The topics that could fill a role. `named` is the user's choice."""
    fitting = [topic for topic, kind in topics.items() if role_of(topic, kind) == role]
    if named:
        return [topic for topic in fitting if topic.strip("/") == named.strip("/")]
    for ending in _PREFERRED:
        if preferred := [topic for topic in fitting if topic.endswith(ending)]:
            return preferred
    # A PoseStamped can be anything, so it counts only by name.
    return [topic for topic in fitting if not _NOT_A_MEASUREMENT.search(topic) and topics[topic] != messages.POSE]


def nearest(topics: list[str], hint: str) -> list[str]:
    """Those that share most of their path with `hint`: with several vehicles, the camera's own."""
    shared = {topic: tuple(len(_words(topic, gap) & _words(hint, gap)) for gap in ("/", "[/_]")) for topic in topics}
    return [topic for topic in topics if shared[topic] == max(shared.values())]


def _words(name: str, gap: str) -> set[str]:
    return set(re.split(gap, name))


def pictures(image_topics: list[str]) -> list[str]:
    """Without the depth, label and annotated images, which look like a camera's by their type."""
    return [topic for topic in image_topics if not _NOT_A_PICTURE.search(topic)] or image_topics
