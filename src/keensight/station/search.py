"""Several flights as one search, with a count of its changes so that each browser can catch up."""

import secrets
import string
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from keensight.geo.maps.content import MapContent, searched_area
from keensight.report.frames import KeyFrame
from keensight.report.search import Sighting, page_map, page_row, ranks_of
from keensight.sar.marks import Change
from keensight.station.flight import Flight

_GROUND_SHARE = 0.05  # of the time, for working out the searched area again
_LEAST_GROUND_PAUSE_S = 1.0


class Search:
    """It is for one thread."""

    def __init__(self, journals: Sequence[Sequence[Path]]) -> None:
        """Each flight's journal, with the places that it may have."""
        names = [*string.ascii_uppercase, *map("".join, product(string.ascii_uppercase, repeat=2))]
        letters = [f"{name}-" for name in names] if len(journals) > 1 else [""]
        self.flights = [Flight(*places, letter=letter) for places, letter in zip(journals, letters, strict=False)]
        self._begin()

    def update(self, *, frames: bool = True) -> None:
        if any(flight.journal.file.was_replaced for flight in self.flights):
            self.close()
            self.flights = [Flight(*each.journals, letter=each.letter) for each in self.flights]
            self._begin()
        changed: dict[str, None] = {}
        for flight in self.flights:
            news = flight.journal.update()
            marked = flight.marks.update()
            for sighting in (*news, *(flight.marks.added[key] for key in marked & flight.marks.added.keys())):
                self._known[sighting["key"]] = flight, sighting
                changed[sighting["key"]] = None
            changed |= dict.fromkeys(marked & self._known.keys())
            if frames:
                flight.frames.update()
        if changed:
            self.version += 1
            self._changed_at |= dict.fromkeys(changed, self.version)
            self._rank()
        self._update_ground()

    def close(self) -> None:
        for flight in self.flights:
            flight.close()

    def changes(self, since: int) -> dict[str, Any]:
        rows = [page_row(self.sighting(key)) for key, version in self._changed_at.items() if version > since]
        ranks = {key: rank for key, (rank, version) in self._ranks.items() if version > since}
        ground = {"map": self._map} if self._ground_version > since else {}
        return {"epoch": self.epoch, "version": self.version, "rows": rows, "ranks": ranks, **ground}

    def sighting(self, key: str) -> Sighting:
        """With its marks."""
        flight, sighting = self._known[key]
        label = {"id": f"{flight.letter}{sighting['id']}"} if flight.letter else {}
        return sighting | flight.marks.by_key.get(key, {}) | label

    def sightings(self, flight: Flight | None = None) -> list[Sighting]:
        """The likeliest first."""
        keys = [key for key, (owner, _) in self._known.items() if flight in (None, owner)]
        return sorted(map(self.sighting, keys), key=lambda each: -each["score"])

    def source_of(self, key: str) -> tuple[Flight, Sighting]:
        return self._known[key]

    def mark(self, changes: Sequence[Change]) -> list[str]:
        """They are on the disk when it returns. Gives the keys that are not of this search."""
        by_flight = defaultdict(list)
        for change in changes:
            if change.key in self._known:
                by_flight[self._known[change.key][0]].append(change)
        for flight, own in by_flight.items():
            flight.marks.write(own)
        self.update(frames=False)
        return [change.key for change in changes if change.key not in self._known]

    @property
    def key_frames(self) -> list[KeyFrame]:
        return [key_frame for flight in self.flights for key_frame in flight.frames.key_frames]

    @property
    def warnings(self) -> list[str]:
        warnings = []
        for flight in self.flights:
            own = [*flight.journal.warnings, *flight.marks.warnings]
            if others := len(flight.marks.by_key.keys() - self._known.keys()):
                own.append(f"{others} marks are of another search that was in this folder. They stay in marks.jsonl.")
            warnings += [f"{flight.letter[:-1]}: {each}" if flight.letter else each for each in own]
        return list(dict.fromkeys(warnings))

    def _begin(self) -> None:
        self.epoch = secrets.token_hex(4)
        """A browser that knows another one must start afresh."""
        self.version = 1
        self.ground: list[MapContent] = []
        self._known: dict[str, tuple[Flight, Sighting]] = {}
        self._changed_at: dict[str, int] = {}
        self._ranks: dict[str, tuple[float, int]] = {}
        self._map: dict[str, Any] = page_map([])
        self._ground_version = 1
        self._views = -1
        self._ground_due = 0.0

    def _rank(self) -> None:
        for key, rank in zip(self._known, ranks_of([*map(self.sighting, self._known)]), strict=True):
            if key not in self._ranks or abs(rank - self._ranks[key][0]) > 0.002:
                self._ranks[key] = rank, self.version

    def _update_ground(self) -> None:
        views = sum(len(flight.journal.views) for flight in self.flights)
        start = time.monotonic()
        if views == self._views or start < self._ground_due:
            return
        self._views = views
        everything = [view for flight in self.flights for view in flight.journal.views]
        self.ground = [MapContent([], [view["camera"] for view in each.journal.views], []) for each in self.flights]
        self.ground.append(MapContent([], [], searched_area(everything)))
        self._map = page_map(self.ground)
        self.version += 1
        self._ground_version = self.version
        self._ground_due = start + max((time.monotonic() - start) / _GROUND_SHARE, _LEAST_GROUND_PAUSE_S)
