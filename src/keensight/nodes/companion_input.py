"""Subscriptions to the topics that tell about a camera, as they appear."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription

from keensight.frame import Packet
from keensight.geo.settings import GeoSettings
from keensight.io import companions
from keensight.nodes.image_input import is_remapped, matching_qos
from keensight.nodes.settings import camera_topic
from keensight.nodes.type_support import message_class

_DEPTH = 100
# The names by which inputs are remapped, and the roles that they fill.
_SHARED_INPUTS = {"/tf": "tf", "/tf_static": "tf_static"}
_CAMERA_INPUTS = {"camera_info": "camera_info", "ground_truth": "ground_truth", "fix": "fix", "pose": "pose"}
_CAMERA_INPUTS |= {"gimbal_attitude": "gimbal", "home_point": "home", "rel_alt": "take-off"}
_CAMERA_INPUTS |= {"altitude_sea_level": "sea-level"}


class _Input(NamedTuple):
    qos: QoSProfile
    subscription: Any
    receive: Callable[[bytes, Mapping[str, Any]], None]


class CompanionInput:
    def __init__(
        self, node: Node, deliver: Callable[[Packet], None], settings: GeoSettings, namespace: str = ""
    ) -> None:
        self._node, self._deliver = node, deliver
        self._named = {"fix": settings.fix_topic, "pose": settings.pose_topic}
        self._inputs: dict[str, _Input] = {}
        names = _SHARED_INPUTS | {camera_topic(namespace, name): role for name, role in _CAMERA_INPUTS.items()}
        self._remapped = {role: name for name, role in names.items() if is_remapped(node, name)}

    def follow(self, image_topic: str) -> None:
        for role, name in self._remapped.items():
            # Under a name that tells its role, whatever the topic itself is called.
            self._subscribe(name, self._named.get(role) or companions.usual_topic(role, name))
        graph = {topic: kinds[0] for topic, kinds in self._node.get_topic_names_and_types()}
        offered = companions.companions(graph, image_topic)
        for role in {companions.role_of(topic, kind) for topic, kind in offered.items()} - self._remapped.keys():
            for topic in companions.shortlist(offered, role, self._named.get(role, ""), image_topic):
                self._subscribe(topic, topic)

    def drain(self) -> None:
        """Deliver what has arrived. The executor takes topics in turn, so an image could overtake its own poses."""
        for _, subscription, receive in self._inputs.values():
            for _ in range(_DEPTH):
                with subscription.handle:
                    taken = subscription.handle.take_message(subscription.msg_type, True)
                if taken is None:
                    break
                receive(*taken)

    def close(self) -> None:
        while self._inputs:
            self._node.destroy_subscription(self._inputs.popitem()[1].subscription)

    def _subscribe(self, name: str, delivered_as: str) -> None:
        publishers = self._node.get_publishers_info_by_topic(name)
        publishers = [each for each in publishers if companions.role_of(delivered_as, each.topic_type)]
        if not publishers:
            return
        kind, qos = publishers[0].topic_type, matching_qos(publishers, _DEPTH)
        if name in self._inputs:
            if self._inputs[name].qos == qos:
                return
            self._node.destroy_subscription(self._inputs[name].subscription)

        def receive(data: bytes, info: Mapping[str, Any]) -> None:
            self._deliver(Packet(delivered_as, kind, data, info["source_timestamp"]))

        def receive_on_humble(data: bytes) -> None:
            receive(data, {"source_timestamp": time.time_ns()})

        callback = receive if hasattr(Subscription, "CallbackType") else receive_on_humble
        subscription = self._node.create_subscription(message_class(kind), name, callback, qos, raw=True)
        self._inputs[name] = _Input(qos, subscription, receive)
