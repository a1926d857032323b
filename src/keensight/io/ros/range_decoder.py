"""Lidar and depth beside one camera: which topics may hold them, and their messages as samples."""

import re
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

from keensight.core.arrays import Array
from keensight.core.camera import Intrinsics
from keensight.core.samples import Cloud, Depth, Sample
from keensight.io.clouds import Field, from_cloud
from keensight.io.ros import cdr, msg_types
from keensight.io.ros.camera_topics import content_by_name, is_same_topic, namespace_of
from keensight.io.ros.images import decode_depth
from keensight.io.ros.msg_types import RosMessage
from keensight.io.ros.samples import read_lens
from keensight.io.settings import NONE, RangeSettings

_OUR_OUTPUTS = re.compile(r"(^|/)(obstacles|detections/image)$")
_COMPRESSED = "/compressedDepth"
_NOT_MEASURED = re.compile(r"costmap|octomap|voxel|clearing|_map$|/map$")
_THERMAL = re.compile(r"thermal|infra|flir|boson|lepton|confidence|amplitude|intensity|(\b|_)ir(\b|_)", re.IGNORECASE)


class RangeDecoder:
    """It gives the samples of every topic that fits. Their frames tell later which is the camera's."""

    def __init__(self, settings: RangeSettings) -> None:
        self._settings = settings
        self._not_depth: set[str] = set()
        self._lenses: dict[str, Intrinsics | None] = {}

    def worth_hearing(self, topics: Mapping[str, str], image_topic: str) -> dict[str, str]:
        """Of `topics`, given as name and type. An image topic drops out once `decode` has seen that it is no depth."""
        clouds = [name for name in topics if topics[name] == msg_types.CLOUD and not _NOT_MEASURED.search(name)]
        if named := self._settings.points_topic:
            clouds = [name for name in topics if topics[name] == msg_types.CLOUD and _is_named(name, named)]
        depths = [name for name in topics if name != image_topic and self._may_be_depth(name, topics)]
        wanted = [name for name in (*clouds, *depths) if not _OUR_OUTPUTS.search(name)]
        # In the camera's own namespace, the calibration is the camera's.
        lenses = {_lens_topic(name) for name in wanted if name in depths} - {_lens_topic(image_topic)}
        wanted += [name for name in lenses if topics.get(name) == msg_types.CAMERA_INFO]
        return {name: topics[name] for name in wanted}

    def decode(self, message: RosMessage) -> list[Sample]:
        topic = message.topic
        if message.msg_type == msg_types.CAMERA_INFO:
            self._lenses[topic] = next(read_lens(message)).intrinsics
            return []
        content = cdr.decode(message.data, message.msg_type)
        header = cdr.stamp_of(content.header), content.header.frame_id.lstrip("/")
        if message.msg_type == msg_types.CLOUD:
            return [Cloud(*header, partial(_points, content), origin=topic)]
        if not (self._settings.depth_topic or _holds_depth(content, message)):
            self._not_depth.add(topic)
            return []
        metres = cache(lambda: decode_depth(message.data, message.msg_type)[1])
        return [Depth(*header, metres, partial(self._lenses.get, _lens_topic(topic)), origin=topic)]

    def _may_be_depth(self, name: str, topics: Mapping[str, str]) -> bool:
        if topics[name] not in (msg_types.IMAGE, msg_types.COMPRESSED_IMAGE):
            return False
        if named := self._settings.depth_topic:
            return _is_named(name, named)
        if topics[name] == msg_types.COMPRESSED_IMAGE:
            # image_transport offers this for every camera, so the raw topic goes first.
            return name.endswith(_COMPRESSED) and name.removesuffix(_COMPRESSED) not in topics
        return name not in self._not_depth and content_by_name(name) != "labels"


def _is_named(topic: str, named: str) -> bool:
    return named != NONE and is_same_topic(topic, named)


def _lens_topic(image_topic: str) -> str:
    return f"{namespace_of(image_topic.removesuffix(_COMPRESSED))}/camera_info"


def _holds_depth(content: Any, message: RosMessage) -> bool:
    if message.msg_type == msg_types.COMPRESSED_IMAGE:
        return True
    encoding = content.encoding.lower()
    is_called_depth = content_by_name(message.topic) == "depth" and "disparity" not in message.topic
    if encoding in ("mono16", "bgra8"):  # CARLA's own topics pack depth into colours
        return is_called_depth
    return encoding in ("32fc1", "16uc1") and "disparity" not in message.topic and not _THERMAL.search(message.topic)


def _points(cloud: Any) -> Array:
    fields = {each.name: Field(each.offset, each.datatype) for each in cloud.fields}
    steps = cloud.row_step, cloud.point_step
    return from_cloud(cloud.data, fields, (cloud.height, cloud.width), steps, bool(cloud.is_bigendian))
