"""One result folder, as the station follows it."""

from pathlib import Path
from typing import Any

import numpy as np

from keensight.core.classes import PERSON
from keensight.core.detections import Detections
from keensight.core.frame import Frame
from keensight.core.position import NoPosition, Position, position_fields
from keensight.geo.geolocator import Geolocator
from keensight.geo.settings import GeoSettings
from keensight.geo.stored_camera import camera_from_json
from keensight.io import pixels
from keensight.report.frames import Frames
from keensight.sar.appearance import crop_of
from keensight.sar.journal_reader import JournalReader, key_of
from keensight.sar.marks import Marks

_ADDED_SHARE = 0.012  # of the frame's width, as the side of a box that a reviewer adds
_NO_POSE = NoPosition("The results have no pose for that frame.")


class Flight:
    def __init__(self, *journals: Path, letter: str = "") -> None:
        """The journal may move from the first place to the last. `letter` starts the ids of one of several."""
        self.journals = journals
        self.folder = journals[-1].parent
        self.letter = letter
        self.journal = JournalReader(*journals)
        self.marks = Marks(self.folder)
        self.frames = Frames(*(journal.parent for journal in journals))

    def close(self) -> None:
        for part in (self.journal, self.marks, self.frames):
            part.close()

    def views_of(self, sighting: dict[str, Any]) -> list[tuple[int, list[float]]]:
        """The frames that show it, and its box in each."""
        if "frame" in sighting:
            return [(sighting["frame"], sighting["box"])]
        return [view for view in self.frames.views.get(sighting["id"], ()) if view[0] < len(self.frames)]

    def crop(self, number: int, box: list[float]) -> bytes:
        frame = Frame(pixels.from_file(self.frames.pictures.jpeg(number)))
        return crop_of(frame, np.array(box).clip(0, frame.size * 2), max(4, (box[2] - box[0]) / 2))

    def add_person(self, number: int, x: float, y: float) -> str:
        """At those shares of the frame's width and height. Gives the key, which is the same if it is asked again."""
        line = self.frames.line(number)
        size = np.array(pixels.from_file(self.frames.pictures.jpeg(number)).shape[1::-1])
        half = max(4, _ADDED_SHARE * size[0] / 2)
        box = np.add(np.tile(size * (x, y), 2), (-half, -half, half, half)).round(1).tolist()
        sighting = {
            "score": 1.0,
            "hits": 0,
            "first_stamp": line["stamp"],
            "stamp": line["stamp"],
            "source": line["source"],
        }
        sighting |= {"frame": number, "box": box, **position_fields(_locate(box, line.get("camera")))}
        key = key_of(sighting)
        self.marks.add_person(key, sighting, self.crop(number, box))
        return key


def _locate(box: list[float], stored: dict[str, Any] | None) -> Position | NoPosition:
    if not stored:
        return _NO_POSE
    found = Detections(np.array([box]), np.ones(1), np.array([PERSON], object))
    positions = Geolocator(GeoSettings.parse(stored["settings"])).locate(found, camera_from_json(stored)).positions
    assert positions is not None
    return positions[0]
