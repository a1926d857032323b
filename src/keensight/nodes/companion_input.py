"""Subscriptions to the topics that tell about a camera, as they appear."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile

from keensight.frame import Packet
from keensight.geo.settings import GeoSettings
from keensight.io import companions
from keensight.nodes.image_input import matching_qos
from keensight.nodes.type_support import message_class


class CompanionInput:
    def __init__(self, node: Node, deliver: Callable[[Packet], None], settings: GeoSettings) -> None:
        self._node, self._deliver = node, deliver
        self._named = {"fix": settings.fix_topic, "pose": settings.pose_topic}
        self._subscriptions: dict[str, tuple[QoSProfile, Any]] = {}

    def follow(self, image_topic: str) -> None:
        graph = {topic: kinds[0] for topic, kinds in self._node.get_topic_names_and_types()}
        offered = companions.companions(graph, image_topic)
        for role in {companions.role_of(topic, kind) for topic, kind in offered.items()}:
            for topic in companions.shortlist(offered, role, self._named.get(role, "")):
                if publishers := self._node.get_publishers_info_by_topic(topic):
                    self._subscribe(topic, offered[topic], matching_qos(publishers, 100))

    def close(self) -> None:
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.popitem()[1][1])

    def _subscribe(self, topic: str, kind: str, qos: QoSProfile) -> None:
        if topic in self._subscriptions:
            if self._subscriptions[topic][0] == qos:
                return
            self._node.destroy_subscription(self._subscriptions[topic][1])

        def receive(data: bytes) -> None:
            self._deliver(Packet(topic, kind, data))

        self._subscriptions[topic] = (
            qos,
            self._node.create_subscription(message_class(kind), topic, receive, qos, raw=True),
        )
