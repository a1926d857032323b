"""The replay node: publishes a source's frames, with /clock and their telemetry."""

import queue
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile

from keensight.core.errors import KeensightError
from keensight.core.frame import Frame
from keensight.io.ros import messages, msg_types
from keensight.io.ros.detections import stamp_of_detections
from keensight.io.ros.images import encode_image, header_of
from keensight.io.ros.republish import published_name
from keensight.io.settings import AutopilotSettings
from keensight.io.sources import Source, open_source
from keensight.nodes.context import ReplayedFrames
from keensight.nodes.job_node import JobNode
from keensight.nodes.parameters import Parameters
from keensight.nodes.settings import OUTPUTS, ReplayNodeSettings, is_ros_name
from keensight.nodes.type_support import message_class

_MAX_PAUSE_NS = 5 * 10**9
_ANSWER_TIMEOUT_S = 120.0
_LAST_ANSWER_S = 2.0
_POLL_S = 0.02
_DISCOVERY_S = 0.3
_TELEMETRY_DISCOVERY_S = 1.0
_WAITING_NOTE_S = 3.0
_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # for nodes that subscribe on seeing it
_LATCHED_FEW = QoSProfile(depth=5, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class ReplayNode(JobNode):
    def __init__(
        self,
        source: Source | None = None,
        replayed: ReplayedFrames | None = None,
        *,
        every_frame: bool = False,
        **options: Any,
    ) -> None:
        """With `every_frame`, each frame waits for the detections of the one before, so that none is dropped."""
        super().__init__("replay", **options)
        self._settings = Parameters(self, ReplayNodeSettings).settings
        if not source and not self._settings.source:
            raise KeensightError("The replay node needs a bag, a video or images. Set its 'source' parameter.")
        self._source = source or open_source(
            self._settings.source, self._settings.topic, **self._settings.given(AutopilotSettings)
        )
        self._replayed = replayed
        self._every_frame = every_frame
        self._images = self.create_publisher(message_class(msg_types.IMAGE), "image", 1)
        self._ticks = self.create_publisher(message_class(msg_types.CLOCK), "/clock", 10)
        self._telemetry_types = self._source.prepare_replay()
        self._telemetry: dict[str, Any] = {}
        self._answers: queue.Queue[tuple[str, int]] = queue.Queue()
        for topic in self._settings.outputs or OUTPUTS.values():
            msg_class = message_class(msg_types.DETECTIONS)
            self.create_subscription(msg_class, topic, partial(self._hear, topic), 10, raw=True)
        self.start()

    def run(self) -> None:
        self._wait_for_nodes()
        due = time.monotonic()
        previous: Frame | None = None
        for frame in self._frames():
            stamp, frame_id = header_of(frame)
            image = encode_image(replace(frame, stamp=stamp, frame_id=frame_id))
            pause = min(max(frame.play_time - previous.play_time, 0), _MAX_PAUSE_NS) if previous else 0
            self._publish_telemetry(frame)
            due = max(due + pause / 1e9 / self._settings.rate, time.monotonic())
            if self.stopping.wait(0 if self._source.is_live else due - time.monotonic()):
                return
            while not self._answers.empty():
                self._answers.get()
            if self._replayed:
                self._replayed.add(frame)
            self._ticks.publish(messages.encode_clock(frame.play_time))
            self._images.publish(image)
            previous = frame
            if self._every_frame and not self._is_answered(frame, _ANSWER_TIMEOUT_S) and not self.stopping.is_set():
                raise KeensightError(f"A node did not answer {frame.source}. Its log above says why.")
        if previous and not self._every_frame:
            self._is_answered(previous, _LAST_ANSWER_S)
            self.stopping.wait(0.2)  # for that answer to reach other subscribers

    def stop(self) -> None:
        self._source.stop()
        super().stop()

    def _hear(self, topic: str, data: bytes) -> None:
        self._answers.put((topic, stamp_of_detections(data)))

    def _wait_for_nodes(self) -> None:
        noted_at = time.monotonic()
        while (awaited := self._awaited()) and not self.stopping.wait(_POLL_S):  # a model may take a while to load
            if time.monotonic() - noted_at > _WAITING_NOTE_S:
                noted_at = time.monotonic()
                self.get_logger().info(f"Waiting for {awaited}.")
        self.stopping.wait(_DISCOVERY_S)  # until the subscribers have seen us too

    def _awaited(self) -> str:
        """What must come before the first frame, in words."""
        topics = [self.resolve_topic_name(topic) for topic in self._settings.outputs]
        if missing := [topic for topic in topics if not self.count_publishers(topic)]:
            return f"a node that publishes {' and '.join(missing)}"
        if self._images.get_subscription_count() < max(1, len(topics)):
            return f"a node to subscribe to {self._images.topic_name}"
        return ""

    def _frames(self) -> Iterator[Frame]:
        yield from self._source
        while self._settings.loop and not self.stopping.wait(0.1):
            yield from self._source

    def _publish_telemetry(self, frame: Frame) -> None:
        telemetry = list(self._source.messages_of(frame))
        is_first = bool(telemetry) and not self._telemetry
        for topic, msg_type in self._telemetry_types.items() if is_first else ():
            if is_ros_name(topic):
                name = published_name(topic, msg_type, self._source.topic, self._images.topic_name)
                qos = _LATCHED_FEW if msg_type in msg_types.LARGE_TYPES else _LATCHED
                self._telemetry[topic] = self.create_publisher(message_class(msg_type), name, qos)
        for message in telemetry:
            if message.topic in self._telemetry:
                self._telemetry[message.topic].publish(message.data)
        if is_first and self._telemetry and not self._replayed:
            self.stopping.wait(_TELEMETRY_DISCOVERY_S)  # nodes in other processes must find those topics

    def _is_answered(self, frame: Frame, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        awaited = set(self._settings.outputs or filter(self.count_publishers, OUTPUTS.values()))
        while awaited and time.monotonic() < deadline and not self.stopping.is_set():
            try:
                topic, stamp = self._answers.get(timeout=_POLL_S)
            except queue.Empty:
                continue
            if stamp == frame.exposed_at:
                awaited.discard(topic)
        return not awaited
