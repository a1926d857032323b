"""A camera subscription that follows its publisher's type and QoS."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # its name on Humble
    from rclpy.qos_event import SubscriptionEventCallbacks

from keensight.io.ros import msg_types
from keensight.io.ros.camera_topics import TRANSPORTS
from keensight.nodes.dds import NETWORK_REMEDY
from keensight.nodes.dds_profile import LARGE_FRAME_REMEDY, RADIO_REMEDY
from keensight.nodes.type_support import message_class
from keensight.pipeline.health import Health, LinkAdvice

_VIDEO_DEPTH = 30  # one lost packet spoils the pictures up to the next key frame


class Link(NamedTuple):
    """What the ROS graph says about a camera's topic."""

    topic: str
    publishers: int = 0
    best_effort: bool = False
    wrong_type: str = ""


class _Choice(NamedTuple):
    topic: str
    msg_type: str = msg_types.IMAGE
    qos: Any = QoSProfile(depth=1)


def matching_qos(publishers: Sequence[Any], depth: int) -> QoSProfile:
    """The best that hears them all."""
    offers = [publisher.qos_profile for publisher in publishers]
    best_effort = any(offer.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers)
    latched = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
    return QoSProfile(
        depth=depth,
        reliability=ReliabilityPolicy.BEST_EFFORT if best_effort else ReliabilityPolicy.RELIABLE,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )


def is_remapped(node: Node, name: str) -> bool:
    return node.resolve_topic_name(name) != node.resolve_topic_name(name, only_expand=True)


def image_topics(node: Node) -> list[str]:
    """The image topics that other nodes publish."""
    return sorted(
        topic
        for topic, kinds in node.get_topic_names_and_types()
        if set(kinds).intersection(msg_types.IMAGE_TYPES)
        and not topic.endswith("detections/image")
        and any(publisher.node_name != node.get_name() for publisher in node.get_publishers_info_by_topic(topic))
    )


class ImageInput:
    """A reliable subscriber hears nothing from a best-effort camera, and a best-effort one loses large frames."""

    def __init__(self, node: Node, topic: str, deliver: Callable[[str, bytes], None], health: Health) -> None:
        self._node = node
        self._deliver = deliver
        self._health = health
        raw = node.resolve_topic_name(topic)
        # Each topic as it resolves, and the name to subscribe by, which must not be remapped a second time.
        self._names = {raw: topic} | {f"{raw}/{each}": f"{raw}/{each}" for each in TRANSPORTS}
        remapped = [f"{topic}/{each}" for each in TRANSPORTS if is_remapped(node, f"{topic}/{each}")]
        if remapped:
            self._names = {node.resolve_topic_name(name): name for name in remapped} | {raw: topic}
        self._subscription: Any = None
        first = next(iter(self._names))
        self._choice = _Choice(first, msg_types.COMPRESSED_IMAGE if remapped else msg_types.IMAGE)
        self.link = Link(first)
        self.follow()

    def follow(self) -> None:
        """Look at the graph, and subscribe afresh if the publishers have changed."""
        link = Link(next(iter(self._names)))
        choice = self._choice
        for topic in self._names:
            publishers = self._node.get_publishers_info_by_topic(self._names[topic])
            if cameras := [publisher for publisher in publishers if publisher.topic_type in msg_types.IMAGE_TYPES]:
                msg_type = cameras[0].topic_type
                choice = _Choice(
                    topic, msg_type, matching_qos(cameras, 1 if msg_type == msg_types.IMAGE else _VIDEO_DEPTH)
                )
                link = Link(topic, len(cameras), choice.qos.reliability == ReliabilityPolicy.BEST_EFFORT)
                break
            if publishers:
                link = Link(topic, wrong_type=publishers[0].topic_type)
        if link.publishers and not self.link.publishers:
            self._health.linked()
        self.link = link
        if choice != self._choice or not self._subscription:
            self._subscribe(choice)

    def advice(self) -> LinkAdvice:
        link = self.link
        if link.wrong_type:
            return LinkAdvice(f"{link.topic} carries {link.wrong_type}, not images. Remap 'image' to a camera.")
        if not link.publishers:
            topics = ", ".join(image_topics(self._node))
            others = f"Image topics that exist: {topics}." if topics else "No image topic exists."
            remedy = f"Start the camera, or remap 'image' (--topic). For one on another machine, {NETWORK_REMEDY}."
            return LinkAdvice(f"No publisher on {link.topic}. {others} {remedy}")
        radio = f" {RADIO_REMEDY}" if link.topic.endswith("compressed") else ""
        if not link.best_effort:
            return LinkAdvice(when_stale=f"Check its driver.{radio}")
        return LinkAdvice(
            when_stale=f"Its publisher is best effort, which loses large frames. {LARGE_FRAME_REMEDY}{radio}",
            when_losing=f"The best-effort publisher is losing frames on the way here. {LARGE_FRAME_REMEDY}",
        )

    def close(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None

    def _subscribe(self, choice: _Choice) -> None:
        self.close()
        events = SubscriptionEventCallbacks(
            message_lost=lambda event: self._health.lost(event.total_count_change),
            incompatible_qos=lambda _: None,  # the next look at the graph mends it
        )
        self._choice = choice
        self._subscription = self._node.create_subscription(
            message_class(choice.msg_type),
            self._names[choice.topic],
            partial(self._deliver, choice.msg_type),
            choice.qos,
            event_callbacks=events,
            raw=True,
        )
