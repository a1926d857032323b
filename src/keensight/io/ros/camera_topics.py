"""What the names of image topics tell."""

import re
from collections.abc import Sequence

TRANSPORTS = ("compressed", "ffmpeg", "foxglove")
"""What image_transport's plug-ins add to a camera's topic."""
_CONTENTS = {
    # the words in a topic's name that tell what its images hold; the first that fits counts
    "labels": {"semantic", "instance", "segmentation", "dvs", "flow", "detections", "dta"},
    "depth": {"depth", "compresseddepth", "disparity"},
    "pictures": {"color", "colour", "rgb", "thermal", "infra", "infra1", "infra2"},
}
_SIDE_CAMERAS = {"semantic": r"semantic|(?<!instance_)seg", "depth": "depth", "instance": "instance"}


def namespace_of(image_topic: str) -> str:
    """The namespace that holds an image topic and its camera_info."""
    namespace, _, name = image_topic.rpartition("/")
    return namespace.rpartition("/")[0] if name in TRANSPORTS else namespace


def content_by_name(image_topic: str) -> str:
    """pictures, depth or labels. The last part that tells counts: /depth_cam/color/image holds pictures."""
    for name in reversed(image_topic.lower().split("/")):
        for content, words in _CONTENTS.items():
            if words & words_of(name, "_"):
                return content
    return "pictures"


def side_cameras(image_topics: Sequence[str], camera: str, content: str) -> list[str]:
    """Those that seem to show the camera's view as semantic, depth or instance images."""
    named = [topic for topic in image_topics if topic != camera and re.search(_SIDE_CAMERAS[content], topic)]
    return nearest(named, camera)


def nearest(topics: Sequence[str], hint: str) -> list[str]:
    """Those that share most of their path with `hint`: with several vehicles, the camera's own."""

    def shared(topic: str) -> list[int]:
        return [len(words_of(topic, separator) & words_of(hint, separator)) for separator in ("/", "[/_]")]

    most = max(map(shared, topics), default=None)
    return [topic for topic in topics if shared(topic) == most]


def is_same_topic(first: str, second: str) -> bool:
    return first.strip("/") == second.strip("/")


def words_of(name: str, separator: str) -> set[str]:
    return set(re.split(separator, name))
