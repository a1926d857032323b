"""Hits merged into one sighting for each person."""

import base64
import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain, product
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.detections import Detections
from keensight.core.frame import Frame
from keensight.core.position import NoPosition, Position, position_fields
from keensight.geo.enu import EnuOrigin
from keensight.geo.geolocator import Footprint
from keensight.io.pixels import to_jpeg
from keensight.sar.journal import Journal
from keensight.sar.journal_reader import JournalContents, read_journal

_SAME_SPOT = 1.5  # metres
_WALK = 1.5  # metres a second
_LONGEST_WALK = 4.0  # metres
_CELL = 16.0  # metres
_FURTHEST = 300.0  # metres
_DRIFT_S = 20.0  # after which two positions' errors are independent
_REWRITE_S = 1.0
_BEST_HITS = 3
_NO_TELEMETRY = NoPosition("Nothing tells of the camera's pose.")
_CROP_SIDE = 160
_CROP_WIDTHS = 12


@dataclass(eq=False)
class Sighting:
    id: int
    first_stamp: int
    stamp: int = 0
    source: str = ""
    hits: int = 0
    scores: list[float] = field(default_factory=list)
    """The best few."""
    position: Position | NoPosition = _NO_TELEMETRY
    spot: Array = field(default_factory=lambda: np.full(2, np.nan))
    """Where it was last seen: on the ground in metres, or else in its camera's pixels."""
    time: int = 0
    camera: object = None
    written: tuple[int, int] = (0, 0)
    """Its hits and time at the journal's last line."""

    @property
    def score(self) -> float:
        """A person is seen again and again, and a fluke is not. One hit alone counts four fifths."""
        return sum([*self.scores, *[0.7 * self.scores[0]] * _BEST_HITS][:_BEST_HITS]) / _BEST_HITS

    def as_json(self) -> dict[str, Any]:
        where = position_fields(self.position)
        when = {"first_stamp": self.first_stamp, "stamp": self.stamp, "source": self.source}
        return {"id": self.id, "score": round(self.score, 4), "hits": self.hits, **when, **where}


class Sightings:
    """Several cameras may share one. An existing journal is continued."""

    def __init__(self, path: Path) -> None:
        record = read_journal(path) if path.exists() else JournalContents()
        self.journal = Journal(path)
        self._floating: list[Sighting] = []
        """Those with no position, which are followed in pixels."""
        self._cells: dict[tuple[int, ...], list[Sighting]] = defaultdict(list)
        """The others by their place, so that a frame costs no more late in a flight."""
        self._origin: EnuOrigin | None = None
        self._viewed: dict[object, Array] = {}
        self._last_id = max((each["id"] for each in record.sightings), default=0)
        earlier = [] if record.renumbered else record.sightings  # joined journals' numbers are not those on the disk
        for each in earlier:
            if "position" in each:
                position = Position.from_json(each["position"])
                scores = [each["score"]] * _BEST_HITS
                stamps = each["first_stamp"], each["stamp"]
                known = Sighting(
                    each["id"], *stamps, each["source"], each["hits"], scores, position, self._local(position)
                )
                known.written = known.hits, 0
                self._home(known).append(known)

    def add(self, found: Detections, frame: Frame, camera: object, step: Array | None, width: float) -> list[Sighting]:
        """The sightings that are new or have news. `step` and `width` merge hits that have no position, in pixels."""
        now = frame.exposed_at
        places = [_NO_TELEMETRY] * len(found) if found.positions is None else list(found.positions)
        lines = self._carry(camera, step, now)
        spots = [self._local(p) if isinstance(p, Position) else c for p, c in zip(places, found.centres, strict=True)]
        news = []
        for row, sighting in enumerate(self._partners(spots, places, frame, camera, width)):
            if sighting is None:
                self._last_id += 1
                sighting = Sighting(self._last_id, frame.stamp)
            else:
                self._home(sighting).remove(sighting)
            score = float(found.scores[row])
            clearer = score > 1.02 * max(sighting.scores, default=0)
            if self._is_better(sighting, places[row], spots[row]):
                sighting.position = places[row]
            sighting.scores = sorted([*sighting.scores, score], reverse=True)[:_BEST_HITS]
            sighting.hits = sighting.hits + 1
            sighting.spot = spots[row]
            sighting.camera = camera
            sighting.stamp = frame.stamp
            sighting.time = now
            self._home(sighting).append(sighting)
            if clearer or abs(now - sighting.written[1]) >= _REWRITE_S * 1e9:
                sighting.source = frame.source if clearer else sighting.source
                crop = {"crop": _crop(frame, found.boxes[row], width)} if clearer else {}
                lines.append(_line(sighting) | crop)
                news.append(sighting)
        self.journal.write(lines)
        return news

    def add_view(self, camera: object, footprint: Footprint) -> None:
        """Where the camera was and what it saw, whenever that has moved on by a tenth."""
        place, outline = footprint
        corners = EnuOrigin(outline[0, 0], outline[0, 1])
        before = self._viewed.get(camera)
        now = corners.to_enu(*outline.T)
        if before is None or np.abs(corners.to_enu(*before.T) - now).max() > 0.1 * np.ptp(now, axis=0).min():
            self._viewed[camera] = outline
            self.journal.write([{"camera": place.round(7).tolist(), "outline": outline.round(7).tolist()}])

    def close(self) -> None:
        known = chain(self._floating, *self._cells.values())
        if lines := [_line(each) for each in known if each.written[0] != each.hits]:
            self.journal.write(lines)
        self.journal.close()

    def _home(self, sighting: Sighting) -> list[Sighting]:
        x, y = sighting.spot // _CELL
        return self._cells[int(x), int(y)] if isinstance(sighting.position, Position) else self._floating

    def _around(self, spots: list[Array], places: list[Any]) -> list[Sighting]:
        """All that those hits could belong to."""
        cells: set[tuple[int, ...]] = set()
        for spot, place in zip(spots, places, strict=True):
            if isinstance(place, Position):
                reach = min(_SAME_SPOT + _LONGEST_WALK + place.ellipse[1], _FURTHEST)
                low, high = ((spot + side * reach) // _CELL for side in (-1, 1))
                cells.update(product(*(range(int(a), int(b) + 1) for a, b in zip(low, high, strict=True))))
        return [*self._floating, *(each for cell in sorted(cells) for each in self._cells.get(cell, ()))]

    def _local(self, position: Position) -> Array:
        self._origin = self._origin or EnuOrigin(position.latitude, position.longitude)
        return self._origin.to_enu(position.latitude, position.longitude)

    def _carry(self, camera: object, step: Array | None, now: int) -> list[dict[str, Any]]:
        """Move the sightings in pixels with their picture. Those that cannot be followed get their last line."""
        lost = set()
        for each in self._floating:
            if each.camera is camera:
                if step is None or abs(now - each.time) > _DRIFT_S * 1e9:
                    lost.add(each)
                else:
                    each.spot = cv2.perspectiveTransform(each.spot.reshape(1, 1, 2).astype(float), step).ravel()
        self._floating = [each for each in self._floating if each not in lost]
        return [_line(each) for each in sorted(lost, key=lambda each: each.id) if each.written[0] != each.hits]

    def _partners(
        self, spots: list[Array], places: list[Any], frame: Frame, camera: object, width: float
    ) -> list[Sighting | None]:
        """Nearest pairs first. Two hits in one frame are two people."""
        partners: list[Sighting | None] = [None] * len(spots)
        if not spots or not (near := self._around(spots, places)):
            return partners
        known = np.array([each.spot for each in near])
        seconds = np.array([abs(frame.exposed_at - each.time) / 1e9 for each in near])
        grounded = np.array([isinstance(each.position, Position) for each in near])
        own = np.array([each.camera is camera for each in near])
        gates = _SAME_SPOT + np.minimum(_WALK * seconds, _LONGEST_WALK)
        drift = np.where(own & frame.sequential, np.minimum(seconds / _DRIFT_S, 1), 1)
        pairs = []
        for row, (spot, place) in enumerate(zip(spots, places, strict=True)):
            gaps = np.linalg.norm(known - spot, axis=1)
            located = isinstance(place, Position)
            reach = gates + drift * place.ellipse[1] if located else gates * 2 * width
            fitting = (gaps < reach) & (grounded if located else ~grounded & own)
            pairs += [(gaps[column] / gates[column], row, column) for column in np.flatnonzero(fitting)]
        for _, row, column in sorted(pairs):
            if partners[row] is None and near[column] not in partners:
                partners[row] = near[column]
        return partners

    def _is_better(self, sighting: Sighting, place: Position | NoPosition, spot: Array) -> bool:
        """A person who keeps still has their surest position, and one who walks, their latest."""
        held = sighting.position
        if not isinstance(held, Position) or not isinstance(place, Position):
            return True
        surer = place.ellipse[0] <= held.ellipse[0]
        height_error = place.ellipse[0] - place.ellipse[1]
        return surer or math.dist(self._local(held), spot) > _SAME_SPOT + height_error


def _line(sighting: Sighting) -> dict[str, Any]:
    sighting.written = sighting.hits, sighting.time
    return {"sighting": sighting.as_json()}


def _crop(frame: Frame, box: Array, width: float) -> str:
    side = max(_CROP_WIDTHS * width, 2 * float((box[2:] - box[:2]).max()))
    low = ((box[:2] + box[2:] - side) / 2).clip(0, np.maximum(np.subtract(frame.size, side), 0)).astype(int)
    patch = Frame(frame.image[low[1] : low[1] + int(side), low[0] : low[0] + int(side)], order=frame.order).bgr()
    scale = _CROP_SIDE / max(patch.shape[:2])
    picture = cv2.resize(
        patch, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA
    )
    corners = ((box.reshape(2, 2) - low) * scale + [[-4], [4]]).astype(int).tolist()
    return base64.b64encode(to_jpeg(cv2.rectangle(picture, corners[0], corners[1], (0, 255, 255)), 85)).decode()
