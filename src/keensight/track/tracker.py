"""Track ids for one camera's detections, from ByteTrack."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from trackforge import BYTETRACK

from keensight.core.detections import Detections
from keensight.core.frame import Frame

_HITS_TO_CONFIRM = 3
_FRAMES_REMEMBERED = 30
_LONGEST_GAP_NS = 5 * 10**9


@dataclass
class _Track:
    hits: int = 0
    last_seen: int = 0
    id: int = 0


class Tracker:
    """Call it with each frame in turn. Boxes are left as detected, and no id is ever used twice."""

    def __init__(self) -> None:
        self._ids = itertools.count(1)
        self._previous: tuple[int, tuple[int, int]] | None = None
        self.reset()

    def reset(self) -> None:
        # The detector's threshold has already chosen the boxes, so each of them may start a track.
        self._tracker = BYTETRACK(track_thresh=0.0, track_buffer=_FRAMES_REMEMBERED, det_thresh=0.0)
        self._tracks: dict[int, _Track] = {}
        self._count = 0

    def __call__(self, found: Detections, frame: Frame) -> Detections:
        if not frame.sequential:  # boxes that overlap in two photos are not one object
            self.reset()
        elif self._previous:
            stamp, size = self._previous
            if not 0 <= frame.exposed_at - stamp <= _LONGEST_GAP_NS or frame.size != size:
                self.reset()
        self._previous = frame.exposed_at, frame.size
        self._count += 1

        rectangles = found.upright().rectangles()
        ids = np.zeros(len(found), np.int64)
        for key, _, _, _, row in self._tracker.update(
            list(zip(rectangles, found.scores.tolist(), itertools.repeat(0)))
        ):
            if row is not None:
                track = self._tracks.setdefault(key, _Track())
                track.hits += 1
                track.last_seen = self._count
                if track.hits == _HITS_TO_CONFIRM:
                    track.id = next(self._ids)
                ids[row] = track.id
        if self._count % _FRAMES_REMEMBERED == 0:
            oldest = self._count - 2 * _FRAMES_REMEMBERED
            self._tracks = {key: track for key, track in self._tracks.items() if track.last_seen > oldest}
        return replace(found, tracks=ids)
