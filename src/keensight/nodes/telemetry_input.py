"""Subscriptions to the topics that tell about a camera, as they appear."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription

from keensight.core.errors import FrameError
from keensight.core.samples import Sample
from keensight.io.ros import msg_types
from keensight.io.ros.msg_types import RosMessage
from keensight.io.ros.range_decoder import RangeDecoder
from keensight.io.ros.telemetry_decoder import TelemetryDecoder
from keensight.io.ros.telemetry_topics import ROLES
from keensight.io.settings import NO_RANGES, RangeSettings, TelemetrySettings
from keensight.nodes.image_input import is_remapped, matching_qos
from keensight.nodes.settings import camera_topic
from keensight.nodes.type_support import message_class

_DEPTH = 100
_LARGE_DEPTH = 3


class _Input(NamedTuple):
    qos: QoSProfile
    subscription: Any
    receive: Callable[[bytes, Mapping[str, Any]], None]


class TelemetryInput:
    def __init__(
        self,
        node: Node,
        deliver: Callable[[list[Sample]], None],
        settings: TelemetrySettings,
        namespace: str = "",
        ranges: RangeSettings = NO_RANGES,
    ) -> None:
        self._node = node
        self._deliver = deliver
        self._inputs: dict[str, _Input] = {}
        names = {role.name if role.name.startswith("/") else camera_topic(namespace, role.name): role for role in ROLES}
        self._remapped = {name: role for name, role in names.items() if is_remapped(node, name)}
        self._decoder = TelemetryDecoder(settings, self._remapped)
        for name in ("points", "depth"):
            if is_remapped(node, topic := camera_topic(namespace, name)):
                ranges = ranges.changed(**{f"{name}_topic": node.resolve_topic_name(topic)})
        self._ranges = RangeDecoder(ranges)
        self._range_topics: dict[str, str] = {}

    def follow(self, image_topic: str, frame_id: str) -> None:
        self._decoder.set_camera(image_topic, frame_id)
        graph = {topic: kinds[0] for topic, kinds in self._node.get_topic_names_and_types()}
        range_topics = self._ranges.worth_hearing(graph, image_topic)
        for topic in (self._range_topics.keys() - range_topics) & self._inputs.keys():
            self._node.destroy_subscription(self._inputs.pop(topic).subscription)
        self._range_topics = range_topics
        for topic, msg_type in range_topics.items():
            self._subscribe(topic, (msg_type,))
        for topic in self._decoder.worth_hearing(graph, image_topic):
            self._subscribe(topic, (graph[topic],))
        for name, role in self._remapped.items():
            self._subscribe(name, role.msg_types)

    def drain(self) -> None:
        """Deliver what has arrived. The executor takes topics in turn, so an image could overtake its own poses."""
        for _, subscription, receive in self._inputs.values():
            for _ in range(_DEPTH):
                with subscription.handle:
                    taken = subscription.handle.take_message(subscription.msg_type, True)
                if taken is None:
                    break
                receive(*taken)
        self._deliver(self._decoder.flush())

    def close(self) -> None:
        while self._inputs:
            self._node.destroy_subscription(self._inputs.popitem()[1].subscription)

    def _subscribe(self, name: str, kinds: tuple[str, ...]) -> None:
        publishers = [each for each in self._node.get_publishers_info_by_topic(name) if each.topic_type in kinds]
        if not publishers:
            return
        msg_type = publishers[0].topic_type
        qos = matching_qos(publishers, _LARGE_DEPTH if msg_type in msg_types.LARGE_TYPES else _DEPTH)
        if name in self._inputs:
            if self._inputs[name].qos == qos:
                return
            self._node.destroy_subscription(self._inputs[name].subscription)

        def receive(data: bytes, info: Mapping[str, Any]) -> None:
            decoder = self._ranges if name in self._range_topics else self._decoder
            with suppress(FrameError):  # a damaged message is a missing one
                self._deliver(decoder.decode(RosMessage(name, msg_type, data, info["source_timestamp"])))

        def receive_on_humble(data: bytes) -> None:
            receive(data, {"source_timestamp": time.time_ns()})

        callback = receive if hasattr(Subscription, "CallbackType") else receive_on_humble
        subscription = self._node.create_subscription(message_class(msg_type), name, callback, qos, raw=True)
        self._inputs[name] = _Input(qos, subscription, receive)
