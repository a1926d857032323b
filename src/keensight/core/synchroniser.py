"""Pairing samples with frames. A frame waits, for a limited time, until the samples have caught up with it."""

import threading
import time
from collections import deque
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Generic, NamedTuple, TypeVar

from keensight.core.history import LONGEST_GAP_NS
from keensight.core.samples import Ranges, Sample

T = TypeVar("T")

_SLOWEST_AWAITED_NS = 200_000_000


class Patience(NamedTuple):
    """For how long a frame of a recording waits: until either limit is passed."""

    nanoseconds: float = 300_000_000
    frames: int = 10


class Arrival(NamedTuple):
    time: int
    """When it was recorded."""
    samples: Collection[Sample]


@dataclass(frozen=True)
class FrameArrival(Generic[T]):
    time: int
    stamp: int
    frame: T
    """In any form, so that it need not be decoded while it waits."""


class _Progress(NamedTuple):
    stamp: int
    period: int
    is_awaited: bool


class Synchroniser:
    """Samples may be added from another thread."""

    def __init__(self, delay: int = 0) -> None:
        self.delay = delay
        """Nanoseconds by which the frames' stamps are later than the samples' stamps of the same moment."""
        self._waiting: dict[Hashable, deque[tuple[int, Sample]]] = {}
        self._progress: dict[Hashable, _Progress] = {}
        self._unheard: set[str] = set()
        self._numbers = count()
        self._changed = threading.Condition()

    def add(self, samples: Iterable[Sample]) -> None:
        with self._changed:
            for sample in samples:
                series = sample.series
                self._waiting.setdefault(series, deque(maxlen=sample.most_kept)).append((next(self._numbers), sample))
                self._unheard.discard(sample.origin)
                if not sample.is_timeless:
                    before = self._progress[series].stamp if series in self._progress else sample.stamp
                    is_awaited = sample.has_attitude or isinstance(sample, Ranges)
                    self._progress[series] = _Progress(sample.stamp, sample.stamp - before, is_awaited)
            self._changed.notify_all()

    def take(self) -> tuple[Sample, ...]:
        """All that has come since the last call, in its order."""
        with self._changed:
            numbered = sorted(each for series in self._waiting.values() for each in series)
            self._waiting.clear()
        return tuple(sample for _, sample in numbered)

    def wait(self, stamp: int, deadline: float) -> None:
        """Live, wait only for an attitude or a range that is overdue, until `deadline` on the monotonic clock."""
        with self._changed:
            self._changed.wait_for(lambda: not self._is_overdue(stamp - self.delay), deadline - time.monotonic())

    def pair(
        self,
        recording: Iterable[Arrival | FrameArrival[T]],
        origins: Iterable[str] = (),
        patience: Patience = Patience(),  # noqa: B008 (it cannot change)
    ) -> Iterator[tuple[T, tuple[Sample, ...]]]:
        """Each frame with the samples up to those just after it. `origins` are known to have some."""
        self._unheard = set(origins)
        held: deque[FrameArrival[T]] = deque()
        for arrival in recording:
            while held and (arrival.time - held[0].time > patience.nanoseconds or len(held) > patience.frames):
                yield held.popleft().frame, self.take()
            if isinstance(arrival, FrameArrival):
                held.append(arrival)
            else:
                self.add(arrival.samples)
            while held and self._has_passed(held[0].stamp - self.delay):
                yield held.popleft().frame, self.take()
        for arrival in held:
            yield arrival.frame, self.take()

    def _has_passed(self, stamp: int) -> bool:
        return not self._unheard and all(each.stamp >= stamp for each in self._progress.values())

    def _is_overdue(self, stamp: int) -> bool:
        return any(
            each.is_awaited and 0 < each.period <= _SLOWEST_AWAITED_NS
            for each in self._progress.values()
            if each.stamp + each.period <= stamp < each.stamp + LONGEST_GAP_NS
        )
