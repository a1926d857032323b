"""Detecting in a recording's next frames while the present one is tracked and written."""

import time
from collections import deque
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle
from typing import NamedTuple

from keensight.core.detections import Detections
from keensight.core.frame import Frame
from keensight.detect import backends
from keensight.detect.detector import Detector
from keensight.detect.settings import DetectorSettings
from keensight.io.sources import Source

_LANES = 2
_LEAST_FRAMES = 30


class Detected(NamedTuple):
    found: Detections
    seconds: float


def lanes_for(settings: DetectorSettings, source: Source) -> list[Detector]:
    """Two detectors on half of the cores each do more than one on all. Empty where that would not pay."""
    threads = backends.usable_cores() // _LANES
    is_long = source.stamped and not source.is_live and (source.length or _LEAST_FRAMES) >= _LEAST_FRAMES
    if settings.threads or not (threads and is_long):
        return []
    values = settings.changed(threads=threads).given(DetectorSettings)
    return [Detector(**values) for _ in range(_LANES)]


def detected_ahead(
    frames: Iterable[Frame], detectors: Sequence[Detector]
) -> Generator[tuple[Frame, Detected], None, None]:
    """In order. The detectors take turns, each on a thread of its own."""
    running: deque[tuple[Frame, Future[Detected]]] = deque()
    with ExitStack() as stack:
        lanes = [(stack.enter_context(ThreadPoolExecutor(1)), detector) for detector in detectors]
        for frame, (thread, detector) in zip(frames, cycle(lanes)):
            running.append((frame, thread.submit(_detect, detector, frame)))
            if len(running) > len(lanes):
                oldest, answer = running.popleft()
                yield oldest, answer.result()
        for frame, answer in running:
            yield frame, answer.result()


def _detect(detector: Detector, frame: Frame) -> Detected:
    start = time.monotonic()
    return Detected(detector(frame), time.monotonic() - start)
