"""Joining the results of pipelines that watch one camera on threads of their own."""

import threading
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from keensight.pipeline.pipeline import Sink
from keensight.pipeline.result import FrameResult
from keensight.pipeline.settings import PEOPLE

_MOST_WAITING = 24


class Joiner:
    """A sink that hands on one result for each frame, once every output has answered it or has gone past it."""

    def __init__(self, outputs: Sequence[str], sink: Sink) -> None:
        self._outputs = outputs
        self._sink = sink
        self._waiting: dict[int, FrameResult] = {}
        """By stamp."""
        self._reached: dict[str, int] = {}
        self._lock = threading.Lock()

    def __call__(self, result: FrameResult) -> None:
        time = result.frame.exposed_at
        with self._lock:
            if any(time <= self._reached.get(output, -1) for output in result.outputs):  # time has gone back
                self._hand_on(list(self._waiting))
                self._reached.clear()
            self._reached |= dict.fromkeys(result.outputs, time)
            other = self._waiting.get(time)
            if other and not np.array_equal(other.frame.image[::64], result.frame.image[::64]):  # the stamp is stuck
                self._hand_on([time])
            elif other:
                outputs = other.outputs | result.outputs
                outputs = {name: outputs[name] for name in self._outputs if name in outputs}
                result = replace(
                    result if PEOPLE in result.outputs else other,
                    outputs=outputs,
                    ranges=result.ranges or other.ranges,
                    seconds=result.seconds,
                )
            self._waiting[time] = result
            passed = min(self._reached.get(output, -1) for output in self._outputs)
            times = sorted(self._waiting)
            overdue = len(times) - _MOST_WAITING
            self._hand_on([each for number, each in enumerate(times) if each <= passed or number < overdue])

    def close(self) -> None:
        with self._lock:
            self._hand_on(list(self._waiting))

    def _hand_on(self, times: list[int]) -> None:
        for time in sorted(times):
            self._sink(self._waiting.pop(time))
