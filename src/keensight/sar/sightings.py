"""Hits merged into one sighting for each person, and kept in the journal."""

import base64
from collections import defaultdict
from itertools import chain, product
from pathlib import Path

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.detections import Detections
from keensight.core.frame import Frame
from keensight.core.position import Position
from keensight.geo.enu import EnuOrigin
from keensight.geo.geolocator import Footprint
from keensight.sar.appearance import colour_of, crop_of
from keensight.sar.association import DRIFT_S, FURTHEST_REACH, Hit, Observation, associate, has_moved
from keensight.sar.journal import Journal, Line
from keensight.sar.journal_reader import JournalContents, read_journal
from keensight.sar.sighting import NO_TELEMETRY, Sighting

_CELL = 32.0  # metres
_WELL_INSIDE = 5.0  # metres from the edge of the view, at most, for a miss to count
_TRACK_STEP = 5.0
_REWRITE_NS = 10**9


class Sightings:
    """Several cameras may share one. An existing journal is continued."""

    def __init__(self, path: Path) -> None:
        earlier = read_journal(path) if path.exists() else JournalContents()
        self.journal = Journal(path)
        self._floating: list[Sighting] = []
        """Those with no position, which are followed in pixels."""
        self._cells: dict[tuple[int, ...], list[Sighting]] = defaultdict(list)
        """The others by their place, so that a frame costs no more late in a flight."""
        self._origin: EnuOrigin | None = None
        self._outlines: dict[object, Array] = {}
        self._tracked_at = np.full(2, np.nan)
        self._last_id = max((each["id"] for each in earlier.sightings), default=0)
        for values in earlier.sightings:
            if "position" in values and not earlier.renumbered:  # joined journals' numbers are not those on the disk
                sighting = Sighting.from_json(values)
                sighting.spot = self._to_enu(values["position"]["latitude"], values["position"]["longitude"])
                self._home(sighting).append(sighting)

    def add(
        self,
        found: Detections,
        frame: Frame,
        camera: object,
        motion: Array | None,
        person_width: float,
        footprint: Footprint | None = None,
    ) -> tuple[list[int], list[Sighting]]:
        """Gives each hit's id, and the sightings with news. `motion` carries those with no position, in pixels."""
        observation = Observation(camera, frame.taken_at or frame.exposed_at, frame.sequential, person_width)
        lines = self._carry(observation, motion)
        hits = self._hits(found, frame)
        partners = associate(hits, self._near(hits), observation)
        ids = []
        news = []
        for row, (hit, partner) in enumerate(zip(hits, partners, strict=True)):
            sighting = partner or self._new(frame)
            ids.append(sighting.id)
            if partner:
                self._home(partner).remove(partner)
            is_clearer = found.scores[row] > min(1.02 * sighting.best, 0.7 * sighting.best + 0.3)
            self._take(sighting, hit, observation, frame, float(found.scores[row]))
            if is_clearer:
                sighting.source = frame.source
                sighting.colour = hit.colour
                lines.append(_line(sighting, frame) | picture_of(found[[row]], frame, person_width))
            elif abs(frame.exposed_at - sighting.written_at) >= _REWRITE_NS:
                lines.append(_line(sighting, frame))
            else:
                continue
            news.append(sighting)
        if footprint:
            lines += self._count_misses(footprint, frame) + self._view_lines(camera, footprint)
        self.journal.write(lines)
        return ids, news

    def add_to_track(self, place: tuple[float, float]) -> None:
        """For a frame of which only the camera's place is known. No ground counts as searched."""
        spot = self._to_enu(*place)
        if not np.linalg.norm(spot - self._tracked_at) < _TRACK_STEP:
            self._tracked_at = spot
            self.journal.write([{"camera": np.round(place, 7).tolist(), "outline": []}])

    def close(self) -> None:
        known = chain(self._floating, *self._cells.values())
        self.journal.write([_line(each) for each in known if each.has_news])
        self.journal.close()

    def _hits(self, found: Detections, frame: Frame) -> list[Hit]:
        positions = [NO_TELEMETRY] * len(found) if found.positions is None else found.positions
        hits = []
        for box, centre, position in zip(found.boxes, found.centres, positions, strict=True):
            spot = self._to_enu(position.latitude, position.longitude) if isinstance(position, Position) else centre
            hits.append(Hit(spot, position, colour_of(frame, box)))
        return hits

    def _new(self, frame: Frame) -> Sighting:
        self._last_id += 1
        return Sighting(self._last_id, frame.stamp)

    def _take(self, sighting: Sighting, hit: Hit, observation: Observation, frame: Frame, score: float) -> None:
        """A person who keeps still has their surest position, and one who walks, their latest."""
        held = sighting.position
        if (
            not (isinstance(held, Position) and isinstance(hit.position, Position))
            or hit.position.ellipse[0] <= held.ellipse[0]
            or has_moved(self._to_enu(held.latitude, held.longitude), hit)
        ):
            sighting.position = hit.position
        sighting.count_hit(score, frame.exposed_at)
        sighting.spot = hit.spot
        sighting.camera = observation.camera
        sighting.time = observation.time
        sighting.stamp = frame.stamp
        self._home(sighting).append(sighting)

    def _count_misses(self, footprint: Footprint, frame: Frame) -> list[Line]:
        outline = self._to_enu(*footprint.outline.T)
        lines = []
        for sighting in self._within(outline.min(axis=0), outline.max(axis=0)):
            assert isinstance(sighting.position, Position)
            depth = cv2.pointPolygonTest(outline.astype(np.float32), sighting.spot.tolist(), measureDist=True)
            if depth > _WELL_INSIDE or depth > sighting.position.ellipse[0]:
                sighting.count_miss(frame.exposed_at)
                if sighting.misses > 2 * sighting.written[1]:  # ever more seldom, or hovering would fill the disk
                    lines.append(_line(sighting, frame))
        return lines

    def _view_lines(self, camera: object, footprint: Footprint) -> list[Line]:
        """Where the camera was and what it saw, whenever that has moved on by a tenth."""
        outline = self._to_enu(*footprint.outline.T)
        before = self._outlines.get(camera)
        if before is not None and np.abs(before - outline).max() <= 0.1 * np.ptp(outline, axis=0).min():
            return []
        self._outlines[camera] = outline
        return [{"camera": footprint.camera.round(7).tolist(), "outline": footprint.outline.round(7).tolist()}]

    def _home(self, sighting: Sighting) -> list[Sighting]:
        x, y = sighting.spot // _CELL
        return self._cells[int(x), int(y)] if isinstance(sighting.position, Position) else self._floating

    def _near(self, hits: list[Hit]) -> list[Sighting]:
        """All that those hits could belong to."""
        near = dict.fromkeys(self._floating)
        for hit in hits:
            if isinstance(hit.position, Position):
                near |= dict.fromkeys(self._within(hit.spot - FURTHEST_REACH, hit.spot + FURTHEST_REACH))
        return list(near)

    def _within(self, low: Array, high: Array) -> list[Sighting]:
        columns, rows = (
            range(int(first // _CELL), int(last // _CELL) + 1) for first, last in zip(low, high, strict=True)
        )
        if len(columns) * len(rows) > len(self._cells):
            return [each for (x, y), cell in self._cells.items() if x in columns and y in rows for each in cell]
        return [each for cell in product(columns, rows) for each in self._cells.get(cell, ())]

    def _to_enu(self, latitude: float | Array, longitude: float | Array) -> Array:
        self._origin = self._origin or EnuOrigin(float(np.ravel(latitude)[0]), float(np.ravel(longitude)[0]))
        return self._origin.to_enu(latitude, longitude)

    def _carry(self, observation: Observation, motion: Array | None) -> list[Line]:
        """Move the sightings in pixels with their picture. Those that cannot be followed get their last line."""
        followed = []
        lines = []
        for each in self._floating:
            if each.camera is not observation.camera:
                followed.append(each)
            elif motion is not None and abs(observation.time - each.time) <= DRIFT_S * 1e9:
                each.spot = cv2.perspectiveTransform(each.spot.reshape(1, 1, 2).astype(float), motion).ravel()
                followed.append(each)
            elif each.has_news:
                lines.append(_line(each))
        self._floating = followed
        return lines


def _line(sighting: Sighting, frame: Frame | None = None) -> Line:
    sighting.written = sighting.hits, sighting.misses
    if frame:
        sighting.written_at = frame.exposed_at
    return {"sighting": sighting.as_json()}


def picture_of(hit: Detections, frame: Frame, person_width: float) -> Line:
    line: Line = {"crop": base64.b64encode(crop_of(frame, hit.boxes[0], person_width)).decode()}
    if hit.features is not None:
        line["features"] = hit.features[0].astype(float).round(2).tolist()
    return line
