"""Short-lived nodes for `keensight doctor`."""

import os
import time
from dataclasses import dataclass, field, replace

import rclpy
from rclpy.node import Node

from keensight.core.detections import Detections
from keensight.core.errors import FrameError, KeensightError, SettingsError
from keensight.core.frame import Frame
from keensight.core.synchroniser import Synchroniser
from keensight.geo.settings import GeoSettings
from keensight.io.ros import msg_types
from keensight.io.ros.detections import encode_detections
from keensight.io.ros.image_decoder import ImageDecoder
from keensight.nodes.image_input import ImageInput, Link
from keensight.nodes.session import Session
from keensight.nodes.settings import is_ros_name
from keensight.nodes.telemetry_input import TelemetryInput
from keensight.nodes.type_support import message_class
from keensight.pipeline.health import Health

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
        node = session.add(Node(f"_keensight_doctor_{os.getpid()}"))
        kind = message_class(msg_types.DETECTIONS)
        node.create_subscription(kind, "~/echo", heard.append, 1, raw=True)
        publisher = node.create_publisher(kind, "~/echo", 1)
        deadline = time.monotonic() + _ROUND_TRIP_S
        node.create_timer(0.05, lambda: publisher.publish(encode_detections(Detections(), 0, "")))
        session.spin(until=lambda: bool(heard) or time.monotonic() > deadline)
    if not heard:
        raise KeensightError("A node cannot hear itself. Bring the loopback interface up, and check ROS's variables.")
    return rclpy.get_rmw_implementation_identifier()


def listen(topic: str, settings: GeoSettings, seconds: float, most: int, *, network: bool) -> Heard:
    """Subscribes just as the detector would."""
    if not is_ros_name(topic):
        raise SettingsError(f"'{topic}' is not a ROS topic name. Give one such as /camera/image_raw.")
    health = Health(seconds / 2)
    heard = Heard(Link(topic))
    deadline = time.monotonic() + seconds
    synchroniser = Synchroniser()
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
            telemetry.drain()
            heard.frames.append(replace(frame, samples=synchroniser.take()))

    def follow() -> None:
        images.follow()
        telemetry.follow(images.link.topic, heard.frames[-1].frame_id if heard.frames else "")

    with Session([], network=network) as session:
        node = session.add(Node(f"_keensight_doctor_{os.getpid()}"))
        images = ImageInput(node, topic, receive, health)
        telemetry = TelemetryInput(node, synchroniser.add, settings)
        node.create_timer(0.2, follow)
        session.spin(until=lambda: time.monotonic() > deadline)
        level, text = health.status(images.advice())
        telemetry.drain()
        heard.link = images.link
        heard.problem = text if level else ""
        heard.simulated = bool(node.count_publishers("/clock"))
    if heard.frames:  # those that were subscribed to late
        heard.frames[-1] = replace(heard.frames[-1], samples=(*heard.frames[-1].samples, *synchroniser.take()))
    return heard
