"""The counts and sample pictures that a run's report shows."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass

from keensight.core.detections import Detections
from keensight.io.sampling import EvenSample
from keensight.report.top_view import TopView


@dataclass
class _Tally:
    boxes: int = 0
    frames: int = 0
    best: float = 0


class Summary:
    """Its size does not grow with the run."""

    def __init__(self) -> None:
        self.frames = self.boxes = self.highest_track = 0
        self.omitted = self.crowded_frames = 0
        self.classes: dict[str, _Tally] = defaultdict(_Tally)
        self.recognised = Counter[str]()
        self.assumptions = Counter[str]()
        self.counts = EvenSample[int](400)
        self.pictures = EvenSample[tuple[str, bytes, TopView | None]](24)
        self.range_faults = Counter[str]()
        self.range_sources = Counter[str]()
        self._seconds = EvenSample[float](2000)

    def add(self, found: Detections, seconds: float) -> None:
        self.frames += 1
        self.boxes += len(found)
        self.omitted += found.omitted
        self.crowded_frames += found.omitted > 0
        self.range_sources.update(box.range_from for _, box in found.with_box3d())
        if found.tracks is not None:
            self.highest_track = int(found.tracks.max(initial=self.highest_track))
        for label in set(found.labels):
            scores = found.scores[found.labels == label]
            tally = self.classes[label]
            tally.boxes += len(scores)
            tally.frames += 1
            tally.best = max(tally.best, float(scores.max()))
        if self.counts.wants_next():
            self.counts.items.append(len(found))
        if self._seconds.wants_next():
            self._seconds.items.append(seconds)

    @property
    def median_ms(self) -> float:
        return 1000 * statistics.median(self._seconds.items)
