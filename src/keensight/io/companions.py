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
_PREFERRED = ("global_position/global", "local_position/odom", "local_position/pose")  # MAVROS's fused estimates
_NOT_OUR_POSE = re.compile(r"sightings|vision_pose|initialpose|/odometry/out$")
_WISHES = {"setpoint", "target", "goal", "command", "cmd"}
_QUANTITIES = {"position", "pose", "odom", "fix", "gps", "gnss", "global", "local", "raw", "landing", "location"}
_CONTENTS = {
    # the words in a topic's name that tell what its images hold; the first that fits counts
    "labels": {"semantic", "instance", "segmentation", "dvs", "flow", "detections", "dta"},
    "depth": {"depth", "compresseddepth", "disparity"},
    "pictures": {"color", "colour", "rgb", "thermal", "infra", "infra1", "infra2"},
}
TRANSPORTS = ("compressed", "ffmpeg", "foxglove")
"""What image_transport's plug-ins add to a camera's topic."""


def role_of(topic: str, kind: str) -> str:
    """What a topic of this name and type tells, or '' if nothing."""
    name = topic.rpartition("/")[2]
    if _SIBLINGS.get(name) == kind:
        return name
    return next((role for role, (kinds, end) in _BY_NAME.items() if kind in kinds and re.fullmatch(end, name)), "")


def usual_topic(role: str, name: str) -> str:
    """The name under which a remapped input is believed, whatever its topic is called."""
    return "/local_position/pose" if role == "pose" else "/" + name.rpartition("/")[2]


def is_sibling(topic: str) -> bool:
    return topic.rpartition("/")[2] in _SIBLINGS


def camera_of(image_topic: str) -> str:
    """The namespace that holds an image topic and its camera_info."""
    namespace, _, name = image_topic.rpartition("/")
    return namespace.rpartition("/")[0] if name in TRANSPORTS else namespace


def companions(topics: Mapping[str, str], image_topic: str) -> dict[str, str]:
    """Those of `topics`, given as name and type, that may tell about this camera."""
    return {
        topic: kind
        for topic, kind in topics.items()
        if role_of(topic, kind) and (not is_sibling(topic) or camera_of(topic) == camera_of(image_topic))
    }


def shortlist(topics: Mapping[str, str], role: str, named: str = "", hint: str = "") -> list[str]:
    """The topics that could fill a role. `named` is the user's choice, and `hint` holds the camera's topic."""
    fitting = [topic for topic, kind in topics.items() if role_of(topic, kind) == role]
    if named:
        return [topic for topic in fitting if topic.strip("/") == named.strip("/")]
    for ending in _PREFERRED:
        if preferred := [topic for topic in fitting if topic.endswith(ending)]:
            return preferred
    # A PoseStamped can be anything, so it counts only by name.
    return [topic for topic in fitting if _is_measurement(topic, hint) and topics[topic] != messages.POSE]


def _is_measurement(topic: str, hint: str) -> bool:
    """/mavros/setpoint_position/global says where to go. /target_uav/fix says where an aircraft of that name is."""
    for name in _words(topic, "/") - _words(hint, "/"):
        words = _words(name, "_")
        if words & _WISHES and (words <= _WISHES | _QUANTITIES or topic.endswith(f"/{name}")):
            return False
    return not _NOT_OUR_POSE.search(topic)


def nearest(topics: list[str], hint: str) -> list[str]:
    """Those that share most of their path with `hint`: with several vehicles, the camera's own."""
    shared = {topic: tuple(len(_words(topic, gap) & _words(hint, gap)) for gap in ("/", "[/_]")) for topic in topics}
    return [topic for topic in topics if shared[topic] == max(shared.values())]


def _words(name: str, gap: str) -> set[str]:
    return set(re.split(gap, name))


def content_by_name(image_topic: str) -> str:
    """pictures, depth or labels. The last part that tells counts: /depth_cam/color/image holds pictures."""
    for name in reversed(image_topic.lower().split("/")):
        for content, words in _CONTENTS.items():
            if words & _words(name, "_"):
                return content
    return "pictures"
