"""A live camera's figures, and the reason when it is silent."""

import threading
import time
import zlib
from collections import deque
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from keensight.core.frame import COLOUR_LOST, Frame

_WINDOW_S = 5.0
_PICTURE_CHECK_S = 0.25
_STUCK_S = 30.0


class Level(IntEnum):
    OK = 0
    WARN = 1
    ERROR = 2


@dataclass(frozen=True)
class LinkAdvice:
    """What the way to the camera can say about its silence."""

    broken: str = ""
    """Why no frame can come."""
    when_stale: str = "Check its driver."
    when_losing: str = ""
    waits_for_answers: bool = False
    """Whether the next frame comes only once this one is answered, so that a silence is no fault of the camera."""


class Health:
    def __init__(self, stale_after: float) -> None:
        self._stale_after = stale_after
        self._lock = threading.Lock()
        self._counts = dict.fromkeys(("received", "processed", "dropped", "lost", "bad", "omitted_boxes"), 0)
        self._answers: deque[tuple[float, float]] = deque(maxlen=2000)  # when, and how long it took
        self._linked_at = self._picture_at = self._stamp_at = time.monotonic()
        self._received_at = self._lost_at = self._bad_at = self._checked_at = -np.inf
        self._waiting_since: float | None = None
        self._picture = self._stamp = 0
        self._bad_reason = self._model_fault = ""
        self._omitted_at = self._pictureless_at = -np.inf
        self._colour_lost = False

    def linked(self) -> None:
        self._linked_at = time.monotonic()

    def received(self, now: float, *, replaced_another: bool) -> None:
        with self._lock:
            if now - self._received_at > self._stale_after:  # a pause is not a freeze
                self._picture_at = self._stamp_at = now
            self._received_at = now
            self._waiting_since = self._waiting_since or now
            self._counts["received"] += 1
            self._counts["dropped"] += replaced_another

    def lost(self, count: int) -> None:
        self._counts["lost"] += count
        self._lost_at = time.monotonic()

    def bad_frame(self, reason: str) -> None:
        with self._lock:
            self._counts["bad"] += 1
            self._bad_at = time.monotonic()
            self._bad_reason = reason
            self._waiting_since = None

    def gave_no_picture(self) -> None:
        self._pictureless_at = time.monotonic()
        self._waiting_since = None

    def model_failed(self, reason: str) -> None:
        self._model_fault = reason
        self._waiting_since = None

    def answered(self, frame: Frame, received_at: float, omitted: int = 0) -> None:
        now = time.monotonic()
        self._colour_lost = frame.colour_lost
        if omitted:
            self._omitted_at = now
        with self._lock:
            self._counts["omitted_boxes"] += omitted
            self._counts["processed"] += 1
            self._answers.append((now, now - received_at))
            self._model_fault = ""
            self._waiting_since = None
        if frame.stamp != self._stamp or not frame.stamp:
            self._stamp = frame.stamp
            self._stamp_at = now
        if now - self._checked_at > _PICTURE_CHECK_S:
            picture = zlib.crc32(frame.image[:: 1 + len(frame.image) // 64].tobytes())
            if picture != self._picture:
                self._picture = picture
                self._picture_at = now
            self._checked_at = now

    def figures(self) -> dict[str, str]:
        now = time.monotonic()
        with self._lock:
            recent = [answer for answer in self._answers if now - answer[0] < _WINDOW_S]
            figures = {name: str(count) for name, count in self._counts.items()}
        rate = (len(recent) - 1) / (now - recent[0][0]) if len(recent) > 1 else 0
        figures["rate_hz"] = f"{rate:.1f}"
        if recent:
            median, worst = np.percentile([1000 * seconds for _, seconds in recent], (50, 99))
            figures |= {"latency_p50_ms": f"{median:.1f}", "latency_p99_ms": f"{worst:.1f}"}
        return figures

    def left_out(self, name: str) -> list[str]:
        """For a run's results."""
        reasons = {
            "dropped": "as newer ones had come",
            "lost": "as they were lost on the way",
            "bad": "as they were damaged",
        }
        return [
            f"{name} did not see {self._counts[count]} frames, {reason}."
            for count, reason in reasons.items()
            if self._counts[count]
        ]

    def status(self, link: LinkAdvice) -> tuple[Level, str]:
        now = time.monotonic()
        if self._model_fault:
            return Level.ERROR, f"The model failed: {self._model_fault}"
        if (since := self._waiting_since) and now - since > _STUCK_S:
            return Level.ERROR, f"The model has not answered for {now - since:.0f} s. Restart the node."
        if link.broken:
            return Level.ERROR, link.broken
        silence = now - max(self._received_at, self._linked_at)
        if silence > self._stale_after and not link.waits_for_answers:
            return Level.ERROR, f"Stale camera: no frame for {silence:.0f} s. {link.when_stale}"
        if now - self._bad_at < _WINDOW_S:
            some_good = self._answers and now - self._answers[-1][0] < _WINDOW_S
            return Level.WARN if some_good else Level.ERROR, f"Bad frames: {self._bad_reason}"
        if link.when_losing and now - self._lost_at < _WINDOW_S:
            return Level.WARN, link.when_losing
        answered_at = self._answers[-1][0] if self._answers else self._linked_at
        if self._pictureless_at - answered_at > self._stale_after:
            return Level.ERROR, "The video gives no picture without a key frame. Have the camera send one each second."
        if not self._answers:
            return Level.WARN, "Waiting for the first frame."
        for part, changed_at in (("stamp", self._stamp_at), ("picture", self._picture_at)):
            if (frozen := self._answers[-1][0] - changed_at) > self._stale_after:
                return Level.WARN, f"Frozen camera: its {part} has not changed for {frozen:.0f} s. Check its driver."
        if self._colour_lost:
            return Level.WARN, COLOUR_LOST
        if now - self._omitted_at < _WINDOW_S:
            return Level.WARN, "The weakest boxes of crowded frames are cut off. Raise max_detections or max_hits."
        return Level.OK, "Detecting."
