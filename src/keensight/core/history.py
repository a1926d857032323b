"""One sensor's recent samples, by stamp."""

from bisect import bisect_left
from typing import Generic, TypeVar

from keensight.core.position import NoPosition, NoPositionError
from keensight.core.samples import Sample

T = TypeVar("T", bound=Sample)

LONGEST_GAP_NS = 1_100_000_000
"""Between two samples of one flight. Many receivers, and DJI's subtitles, report once a second."""


class History(Generic[T]):
    def __init__(self, name: str, kept: int = 2000) -> None:
        self.missing: NoPosition | None = None
        """Why its sensor has stopped, if that has said so."""
        self._name = name
        self._kept = kept
        self._stamps: list[int] = []
        self._samples: list[T] = []

    def __len__(self) -> int:
        return len(self._samples)

    @property
    def latest(self) -> T:
        return self._samples[-1]

    def add(self, sample: T) -> None:
        self.missing = None
        if self._samples and not self._continues(sample):
            self._stamps.clear()
            self._samples.clear()
        start = bisect_left(self._stamps, sample.stamp)
        end = bisect_left(self._stamps, sample.stamp + 1)
        self._stamps[start:end] = [sample.stamp]
        self._samples[start:end] = [sample]
        if len(self._stamps) > 2 * self._kept:
            del self._stamps[: self._kept]
            del self._samples[: self._kept]

    def find(self, stamp: int, timeout: float) -> T | None:
        """The nearest sample within `timeout` seconds."""
        index = bisect_left(self._stamps, stamp)
        neighbours = self._samples[max(0, index - 1) : index + 1]
        best = min(neighbours, key=lambda sample: abs(sample.stamp - stamp), default=None)
        return best if best and abs(best.stamp - stamp) <= timeout * 1e9 else None

    def nearest(self, stamp: int, timeout: float) -> T:
        """As `find`, but it raises the reason where there is none."""
        if sample := self.find(stamp, timeout):
            return sample
        if self.missing:
            raise NoPositionError(self.missing.reason, self.missing.remedy)
        origin = f" on {self._samples[-1].origin}" if self._samples and self._samples[-1].origin else ""
        raise NoPositionError(f"The {self._name}{origin} is stale: none is within {timeout:g} s of the image's stamp.")

    def at(self, stamp: int, timeout: float) -> T:
        """Interpolated between two samples, or extrapolated from the last ones for at most `timeout` seconds."""
        after = min(max(bisect_left(self._stamps, stamp), 1), len(self._stamps) - 1)
        if after > 0:
            start, end = self._stamps[after - 1 : after + 1]
            if end - start <= LONGEST_GAP_NS and start <= stamp <= end + timeout * 1e9:
                # Far beyond two close samples, their noise would outweigh their trend.
                before = min(after - 1, bisect_left(self._stamps, 2 * end - stamp))
                share = (stamp - self._stamps[before]) / (end - self._stamps[before])
                return self._samples[before].toward(self._samples[after], share)
        return self.nearest(stamp, timeout)

    def _continues(self, sample: T) -> bool:
        """Not so when a better sensor has appeared, a bag has looped or a simulator has restarted."""
        last = self._samples[-1]
        return sample.origin == last.origin and sample.stamp >= last.stamp - LONGEST_GAP_NS
