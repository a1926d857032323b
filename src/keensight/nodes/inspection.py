"""Short-lived nodes for `keensight doctor`."""

import os
import time
from dataclasses import dataclass, field, replace

import rclpy
from rclpy.node import Node

from keensight.errors import FrameError, KeensightError, SettingsError
from keensight.frame import Frame, Packet
from keensight.geo.settings import GeoSettings
from keensight.io import wire
from keensight.io.image_messages import ImageDecoder
from keensight.nodes.companion_input import CompanionInput
from keensight.nodes.health import Health, Link
from keensight.nodes.image_input import ImageInput, image_topics
from keensight.nodes.session import Session
from keensight.nodes.settings import is_ros_name
from keensight.nodes.type_support import message_class

_ROUND_TRIP_S = 5.0
_KEPT_BYTES = 200 << 20


@dataclass
class Heard:
    link: Link
    frames: list[Frame] = field(default_factory=list)
    """Each `play_time` is its arrival, by this machine's clock."""
    largest: int = 0
    problem: str = ""
    simulated: bool = False


def round_trip(*, network: bool) -> str:
    """Publishes detections on a private topic and waits to hear them. Gives the middleware's name."""
    heard: list[bytes] = []
    with Session([], network=network) as session:
        node, kind = session.add(Node(f"_keensight_doctor_{os.getpid()}")), message_class(wire.DETECTIONS)
        node.create_subscription(kind, "~/echo", heard.append, 1, raw=True)
        publisher, deadline = node.create_publisher(kind, "~/echo", 1), time.monotonic() + _ROUND_TRIP_S
        node.create_timer(0.05, lambda: publisher.publish(wire.serialize(wire.DETECTIONS, wire.header(0, ""), [])))
        session.spin(until=lambda: bool(heard) or time.monotonic() > deadline)
    if not heard:
        raise KeensightError("A node cannot hear itself. Bring the loopback interface up, and check ROS's variables.")
    return rclpy.get_rmw_implementation_identifier()


def listen(topic: str, settings: GeoSettings, seconds: float, most: int, *, network: bool) -> Heard:
    """Subscribes just as the detector would."""
    if not is_ros_name(topic):
        raise SettingsError(f"'{topic}' is not a ROS topic name. Give one such as /camera/image_raw.")
    health, heard, deadline = Health(seconds / 2), Heard(Link(topic)), time.monotonic() + seconds
    packets: list[Packet] = []
    decoder = ImageDecoder()

    def receive(kind: str, data: bytes) -> None:
        health.received(now := time.monotonic(), replaced_another=False)
        try:
            if not (pictures := decoder.decode(data, kind)):
                health.gave_no_picture()
                return
            frame = replace(pictures[-1].frame(), source=images.link.topic, play_time=time.time_ns())
        except FrameError as error:
            health.bad_frame(str(error))
            return
        health.answered(frame, now)
        heard.largest = max(heard.largest, len(data))
        if len(heard.frames) < most and len(heard.frames) * frame.image.nbytes < _KEPT_BYTES:
            heard.frames.append(replace(frame, companions=tuple(packets)))
            packets.clear()

    def follow() -> None:
        images.follow()
        others.follow(images.link.topic)

    with Session([], network=network) as session:
        node = session.add(Node(f"_keensight_doctor_{os.getpid()}"))
        images, others = ImageInput(node, topic, receive, health), CompanionInput(node, packets.append, settings)
        node.create_timer(0.2, follow)
        session.spin(until=lambda: time.monotonic() > deadline)
        level, text = health.status(images.link, image_topics(node))
        heard.link, heard.problem = images.link, text if level else ""
        heard.simulated = bool(node.count_publishers("/clock"))
    if heard.frames:  # those that were subscribed to late
        heard.frames[-1] = replace(heard.frames[-1], companions=(*heard.frames[-1].companions, *packets))
    return heard
