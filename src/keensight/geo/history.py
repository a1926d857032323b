"""Recent values by stamp, and frames linked by them."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Generic, TypeVar

from keensight.errors import KeensightError
from keensight.spatial import Pose

T = TypeVar("T")

_KEPT = 2000
_LONGEST_GAP_NS = 1_100_000_000  # many receivers, and DJI's subtitles, report once a second
_MAX_FRAMES = 1000


class NoPositionError(KeensightError):
    """Its message is the reason."""


class History(Generic[T]):
    def __init__(self, name: str, blend: Callable[[T, T, float], T]) -> None:
        self._name, self._blend = name, blend
        self._stamps: list[int] = []
        self._values: list[T] = []

    def add(self, stamp: int, value: T) -> None:
        if self._stamps and stamp < self._stamps[-1] - _LONGEST_GAP_NS:  # a bag has looped, or a simulator restarted
            del self._stamps[:], self._values[:]
        place = bisect_left(self._stamps, stamp)
        end = place + (self._stamps[place : place + 1] == [stamp])
        self._stamps[place:end], self._values[place:end] = [stamp], [value]
        if len(self._stamps) > 2 * _KEPT:
            del self._stamps[:_KEPT], self._values[:_KEPT]

    def nearest(self, stamp: int, timeout: float) -> tuple[int, T]:
        place = bisect_left(self._stamps, stamp)
        around = range(max(0, place - 1), min(place + 1, len(self._stamps)))
        best = min(around, key=lambda index: abs(self._stamps[index] - stamp), default=None)
        if best is None or abs(self._stamps[best] - stamp) > timeout * 1e9:
            raise NoPositionError(f"The {self._name} is stale: none is within {timeout:g} s of the image's stamp.")
        return self._stamps[best], self._values[best]

    def at(self, stamp: int, timeout: float) -> T:
        """Between two samples that are close enough, or carried on from the last two for at most `timeout`."""
        after = min(max(bisect_left(self._stamps, stamp), 1), len(self._stamps) - 1)
        if after > 0:
            start, end = self._stamps[after - 1 : after + 1]
            if end - start <= _LONGEST_GAP_NS and start <= stamp <= end + timeout * 1e9:
                # Far beyond two close samples, their noise would outweigh their trend.
                before = min(after - 1, bisect_left(self._stamps, 2 * end - stamp))
                share = (stamp - self._stamps[before]) / (end - self._stamps[before])
                return self._blend(self._values[before], self._values[after], share)
        return self.nearest(stamp, timeout)[1]


class FrameTree:
    """TF, as far as a camera needs it."""

    def __init__(self) -> None:
        self._links: dict[str, tuple[str, Pose | History[Pose]]] = {}

    @property
    def frames(self) -> list[str]:
        return list(self._links)

    def add(self, parent: str, child: str, pose: Pose, stamp: int | None) -> None:
        """A link without a stamp holds for ever."""
        parent, child = parent.lstrip("/"), child.lstrip("/")
        known, link = self._links.get(child, (None, None))
        if link is None and len(self._links) >= _MAX_FRAMES:
            return
        if stamp is None:
            self._links[child] = parent, pose
            return
        if known != parent or not isinstance(link, History):
            link = History(f"transform from {parent} to {child}", Pose.toward)
            self._links[child] = parent, link
        link.add(stamp, pose)

    def find(self, child: str, parent: str, stamp: int, timeout: float) -> Pose | None:
        """The pose of one frame in another, or None if nothing links them."""
        upward, downward = self._lineage(child), self._lineage(parent)
        shared = next((name for name in upward if name in downward), None)
        if shared is None:
            return None
        poses = [Pose(), Pose()]
        for side, lineage in enumerate((upward, downward)):
            for name in lineage[: lineage.index(shared)]:
                link = self._links[name][1]
                poses[side] = (link if isinstance(link, Pose) else link.at(stamp, timeout)) @ poses[side]
        return poses[1].inverse() @ poses[0]

    def _lineage(self, name: str) -> list[str]:
        names = [name.lstrip("/")]
        while names[-1] in self._links and self._links[names[-1]][0] not in names:
            names.append(self._links[names[-1]][0])
        return names
