"""One person, as far as the search can tell: where they are, and how strong the evidence is."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from keensight.core.arrays import Array
from keensight.core.position import NoPosition, Position, position_fields

NO_TELEMETRY = NoPosition("Nothing tells of the camera's pose.")
_NEW_VIEW_NS = 400_000_000  # frames that are closer than this show the same view
_AGREEING_GAIN = 0.6
_MISSING_GAIN = 0.8


@dataclass(eq=False)
class Sighting:
    id: int
    first_stamp: int
    stamp: int = 0
    source: str = ""
    hits: int = 0
    best: float = 0
    """The score of its best hit."""
    views: int = 0
    """Distinct views in which it was found."""
    misses: int = 0
    """Distinct views of its place in which it was not."""
    position: Position | NoPosition = NO_TELEMETRY
    spot: Array = field(default_factory=lambda: np.full(2, np.nan))
    """Where it was last seen: on the ground in metres, or else in its camera's pixels."""
    colour: Array | None = None
    """As CIELAB."""
    time: int = 0
    """Of its last hit."""
    camera: object = None
    is_gone: bool = False
    """Its place has been seen empty since its last hit."""
    counted_at: float = -math.inf
    written: tuple[int, int] = (0, 0)
    """Its hits and misses at the journal's last line."""
    written_at: int = 0

    @property
    def score(self) -> float:
        """Each view that agrees adds less than the one before. A miss takes little, since leaves hide people."""
        best = min(max(self.best, 1e-4), 1 - 1e-4)
        views = max(self.views, 1)
        logit = math.log(best / (1 - best)) + _AGREEING_GAIN * math.log(views)
        return 1 / (1 + math.exp(_MISSING_GAIN * math.log1p(self.misses / views) - logit))

    @property
    def has_news(self) -> bool:
        return self.written != (self.hits, self.misses)

    def count_hit(self, score: float, moment: int) -> None:
        self.hits += 1
        self.best = max(self.best, score)
        if self.is_gone and moment == self.counted_at:  # a dual camera's other photo did not show it
            self.misses -= 1
            self.views += 1
        elif self._is_new_view(moment):
            self.views += 1
        self.is_gone = False

    def count_miss(self, moment: int) -> None:
        if self._is_new_view(moment):
            self.misses += 1
            self.is_gone = True

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "score": round(self.score, 4),
            "hits": self.hits,
            "first_stamp": self.first_stamp,
            "stamp": self.stamp,
            "source": self.source,
            **position_fields(self.position),
            "best": round(self.best, 4),
            "views": self.views,
            "misses": self.misses,
        }

    @staticmethod
    def from_json(values: dict[str, Any]) -> "Sighting":
        """Of one that has a position."""
        sighting = Sighting(
            values["id"],
            values["first_stamp"],
            values["stamp"],
            values["source"],
            values["hits"],
            values.get("best", values["score"]),
            values.get("views", 1),
            values.get("misses", 0),
            Position.from_json(values["position"]),
        )
        sighting.written = sighting.hits, sighting.misses
        return sighting

    def _is_new_view(self, moment: int) -> bool:
        if abs(moment - self.counted_at) < _NEW_VIEW_NS:
            return False
        self.counted_at = moment
        return True
