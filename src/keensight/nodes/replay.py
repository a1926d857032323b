"""The replay node: publishes a source's frames with /clock and their companions."""

import queue
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile

from keensight.detections import Detections
from keensight.errors import KeensightError
from keensight.frame import Frame
from keensight.io import companions, messages, wire
from keensight.io.sources import Source, open_source
from keensight.nodes.job_node import JobNode
from keensight.nodes.parameters import Parameters
from keensight.nodes.settings import OUTPUTS, ReplayNodeSettings, is_ros_name
from keensight.nodes.type_support import message_class

OnAnswer = Callable[[Frame, dict[str, Detections], float], None]

_MAX_PAUSE_NS = 5 * 10**9
_ANSWER_TIMEOUT_S = 120.0
_LAST_ANSWER_S = 2.0
_POLL_S = 0.02
_DISCOVERY_S, _COMPANION_DISCOVERY_S = 0.3, 1.0
_USUAL_OUTPUTS = tuple(OUTPUTS.values())
_WAITING_NOTE_S = 3.0
_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # for nodes that subscribe on seeing it


class ReplayNode(JobNode):
    """With `on_answer`, each frame waits for the detections of the one before, so that none is dropped."""

    def __init__(
        self,
        source: Source | None = None,
        on_answer: OnAnswer | None = None,
        **options: Any,
    ) -> None:
        super().__init__("replay", **options)
        self._settings = Parameters(self, ReplayNodeSettings).settings
        if not source and not self._settings.source:
            raise KeensightError("The replay node needs a bag, a video or images. Set its 'source' parameter.")
        self._source = source or open_source(self._settings.source, self._settings.topic)
        self._on_answer = on_answer
        self._images = self.create_publisher(message_class(wire.IMAGE), "image", 1)
        self._ticks = self.create_publisher(message_class(messages.CLOCK), "/clock", 10)
        camera = companions.camera_of(self._images.topic_name)
        self._companions = {
            topic: self.create_publisher(
                message_class(kind),
                f"{camera}/{topic.rpartition('/')[2]}" if companions.is_sibling(topic) else f"/{topic.lstrip('/')}",
                _LATCHED,
            )
            for topic, kind in self._source.companions.items()
            if is_ros_name(topic)
        }
        self._outputs = self._settings.outputs
        self._answers: queue.Queue[tuple[str, float, bytes]] = queue.Queue()
        for topic in self._outputs or _USUAL_OUTPUTS:
            self.create_subscription(message_class(wire.DETECTIONS), topic, partial(self._hear, topic), 10, raw=True)
        self.start()

    def _hear(self, topic: str, data: bytes) -> None:
        self._answers.put((topic, time.perf_counter(), data))

    def run(self) -> None:
        noted_at = time.monotonic()
        while awaited := self._awaited():  # a model may take a while to load
            if time.monotonic() - noted_at > _WAITING_NOTE_S:
                noted_at = time.monotonic()
                self.get_logger().info(f"Waiting for {awaited}.")
            if self.stopping.wait(_POLL_S):
                return
        self.stopping.wait(_DISCOVERY_S)  # until the subscribers have seen us too
        due, previous, stamp, heard_of = time.monotonic(), None, 0, False
        for number, frame in enumerate(self._frames(), 1):
            # A photo has no stamp, and zero stamps stall synchronisers.
            stamp = frame.exposed_at
            # A frame id of its own tells the nodes that a photo does not continue the one before.
            frame_id = frame.frame_id if frame.sequential else f"photo_{number}"
            data = wire.encode_image(replace(frame, stamp=stamp, frame_id=frame_id))
            pause = 0 if previous is None else min(max(frame.play_time - previous, 0), _MAX_PAUSE_NS)
            due, previous = max(due + pause / 1e9 / self._settings.rate, time.monotonic()), frame.play_time
            for packet in (packet for packet in frame.companions if packet.topic in self._companions):
                self._companions[packet.topic].publish(packet.data)
            lead = 0 if not frame.companions else _POLL_S if heard_of else _COMPANION_DISCOVERY_S
            due, heard_of = (
                max(due, time.monotonic() + lead * (bool(self._on_answer) or not heard_of)),
                heard_of or bool(lead),
            )
            if self.stopping.wait(due - time.monotonic()):
                return
            while not self._answers.empty():
                self._answers.get()
            self._ticks.publish(messages.encode_clock(frame.play_time))
            sent_at = time.perf_counter()
            self._images.publish(data)
            if self._on_answer:
                if answer := self._await_answer(stamp, _ANSWER_TIMEOUT_S):
                    self._on_answer(frame, answer[1], answer[0] - sent_at)
                elif not self.stopping.is_set():
                    raise KeensightError(f"A node did not answer {frame.source}. Its log above says why.")
        if not self._on_answer:
            self._await_answer(stamp, _LAST_ANSWER_S)
            self.stopping.wait(0.2)  # for that answer to reach other subscribers

    def _awaited(self) -> str:
        """What must come before the first frame, in words."""
        topics = [self.resolve_topic_name(topic) for topic in self._outputs]
        if missing := [topic for topic in topics if not self.count_publishers(topic)]:
            return f"a node that publishes {' and '.join(missing)}"
        if self._images.get_subscription_count() < max(1, len(topics)):
            return f"a node to subscribe to {self._images.topic_name}"
        return ""

    def _frames(self) -> Iterator[Frame]:
        yield from self._source
        while self._settings.loop and not self.stopping.wait(0.1):
            yield from self._source

    def _await_answer(self, stamp: int, timeout: float) -> tuple[float, dict[str, Detections]] | None:
        deadline, answers = time.monotonic() + timeout, {}
        wanted = self._outputs or [t for t in _USUAL_OUTPUTS if self.count_publishers(t)]
        while time.monotonic() < deadline and not self.stopping.is_set():
            try:
                topic, heard_at, data = self._answers.get(timeout=_POLL_S)
            except queue.Empty:
                continue
            answered, _, found = wire.decode_detections(data)
            if answered == stamp:
                answers[topic] = found
                if len(answers) >= len(wanted):
                    return heard_at, answers
        return None
