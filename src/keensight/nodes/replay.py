"""The replay node: publishes a source's frames with /clock."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from keensight.detections import Detections
from keensight.errors import KeensightError
from keensight.frame import Frame
from keensight.io import wire
from keensight.io.sources import Source, open_source
from keensight.nodes.parameters import Parameters
from keensight.nodes.settings import ReplaySettings
from keensight.nodes.type_support import message_class

OnAnswer = Callable[[Frame, Detections, float], None]

_MAX_PAUSE_NS = 5 * 10**9
_ANSWER_TIMEOUT_S = 120.0
_LAST_ANSWER_S = 2.0
_POLL_S = 0.02


class ReplayNode(Node):
    """With `on_answer`, each frame waits for the detections of the one before, so that none is dropped."""

    def __init__(self, source: Source | None = None, on_answer: OnAnswer | None = None, **options: Any) -> None:
        super().__init__("replay", **options)
        self._settings = Parameters(self, ReplaySettings).settings
        if not source and not self._settings.source:
            raise KeensightError("The replay node needs a bag, a video or images. Set its 'source' parameter.")
        self._source = source or open_source(self._settings.source, self._settings.topic)
        self._on_answer = on_answer
        self._images = self.create_publisher(message_class(wire.IMAGE), "image", 1)
        self._ticks = self.create_publisher(Clock, "/clock", 10)
        self._answers: queue.Queue[tuple[float, bytes]] = queue.Queue()
        self._listener = self.create_subscription(
            message_class(wire.DETECTIONS), "detections", self._hear, 10, raw=True
        )
        self._stopping = threading.Event()
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="keensight-replay", daemon=True)
        self._thread.start()

    def finished(self) -> bool:
        """Whether the source has been played to its end. Raises what stopped it otherwise."""
        done = not self._thread.is_alive()
        if self._error:
            raise self._error
        return done

    def destroy_node(self) -> None:
        self._stopping.set()
        self._thread.join()
        super().destroy_node()

    def _hear(self, data: bytes) -> None:
        self._answers.put((time.perf_counter(), data))

    def _run(self) -> None:
        try:
            self._play()
        except Exception as error:  # handed to the main thread
            self._error = error

    def _play(self) -> None:
        while not self._images.get_subscription_count():  # the model may take a while to load
            if self._stopping.wait(_POLL_S):
                return
        self._stopping.wait(0.3)  # until the subscriber has seen us too
        due, previous, stamp = time.monotonic(), None, 0
        for frame in self._frames():
            # A photo has no stamp, and zero stamps stall synchronisers.
            stamp = frame.stamp if self._source.stamped else frame.play_time
            data = wire.encode_image(replace(frame, stamp=stamp))
            pause = 0 if previous is None else min(max(frame.play_time - previous, 0), _MAX_PAUSE_NS)
            due, previous = max(due + pause / 1e9 / self._settings.rate, time.monotonic()), frame.play_time
            if self._stopping.wait(due - time.monotonic()):
                return
            while not self._answers.empty():
                self._answers.get()
            self._ticks.publish(Clock(clock=Time(nanoseconds=frame.play_time).to_msg()))
            sent_at = time.perf_counter()
            self._images.publish(data)
            if self._on_answer:
                if answer := self._await_answer(stamp, _ANSWER_TIMEOUT_S):
                    self._on_answer(frame, answer[1], answer[0] - sent_at)
                elif not self._stopping.is_set():
                    raise KeensightError(f"The detector did not answer {frame.source}. Its log above says why.")
        if not self._on_answer:
            self._await_answer(stamp, _LAST_ANSWER_S)
            self._stopping.wait(0.2)  # for that answer to reach other subscribers

    def _frames(self) -> Iterator[Frame]:
        yield from self._source
        while self._settings.loop and not self._stopping.wait(0.1):
            yield from self._source

    def _await_answer(self, stamp: int, timeout: float) -> tuple[float, Detections] | None:
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline and not self._stopping.is_set():
            try:
                heard_at, data = self._answers.get(timeout=_POLL_S)
            except queue.Empty:
                continue
            answered, _, found = wire.decode_detections(data)
            if answered == stamp:
                return heard_at, found
        return None
