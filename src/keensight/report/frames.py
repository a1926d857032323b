"""The frames of a run's result folder, with their hits and poses. The run may still be writing them."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keensight.core.arrays import Array
from keensight.geo.stored_camera import camera_from_json
from keensight.io.bags.result_pictures import ResultPictures
from keensight.io.growing import GrowingFile
from keensight.io.writers import JSONL

_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
_LEAST_DESCENT = 0.25
_NEW_GROUND = 0.2  # of a frame's width


class KeyFrame(NamedTuple):
    """One that shows new ground."""

    frames: "Frames"
    number: int
    corners: Array
    """As latitude and longitude."""


class Frames:
    def __init__(self, *folders: Path) -> None:
        """The files may move from the first folder to the last."""
        self._bag = GrowingFile(*(folder / "bag/bag.mcap" for folder in folders))
        self._lines = GrowingFile(*(folder / JSONL for folder in folders))
        self.pictures = ResultPictures(self._bag)
        self.views: dict[int, list[tuple[int, list[float]]]] = defaultdict(list)
        """For each sighting's id, the frame's number and the box of each of its hits."""
        self.key_frames: list[KeyFrame] = []
        self._last_stays = True
        self._places: list[tuple[int, int]] = []

    def __len__(self) -> int:
        return min(len(self.pictures), len(self._places))

    def update(self) -> None:
        self.pictures.update()
        for start, text in self._lines.new_lines():
            number = len(self._places)
            self._places.append((start, len(text)))
            with suppress(ValueError, LookupError, TypeError):  # a damaged line's picture can still be looked at
                line = json.loads(text)
                for hit in line["detections"]:
                    if "sighting" in hit:
                        self.views[hit["sighting"]].append((number, hit["box"]))
                if line.get("camera", {}).get("ground_z") is not None:
                    self._offer(number, line["camera"])

    def line(self, number: int) -> dict[str, Any]:
        """As detections.jsonl has it."""
        try:
            return json.loads(self._lines.read(*self._places[number]))
        except ValueError:
            return {"source": "", "stamp": 0, "detections": []}

    def close(self) -> None:
        self._bag.close()
        self._lines.close()

    def _offer(self, number: int, stored: dict[str, Any]) -> None:
        camera = camera_from_json(stored)
        rays = camera.rays(_CORNERS * camera.lens.size)
        lengths = (camera.pose.position[2] - stored["ground_z"]) / np.maximum(-rays[:, 2], _LEAST_DESCENT)
        corners = camera.known_origin().to_geodetic(camera.pose.position + rays * lengths[:, None])
        extent = np.ptp(corners, axis=0)

        def is_new() -> bool:
            before = self.key_frames[-1].corners if self.key_frames else np.inf
            return bool((np.abs(corners - before) > _NEW_GROUND * extent).any())

        # The last of them is always the newest frame. It stays if it shows new ground, or the next one leaves it.
        if len(self.key_frames) > 1 and not self._last_stays and not is_new():
            self.key_frames.pop()
        self._last_stays = is_new()
        self.key_frames.append(KeyFrame(self, number, corners))
