"""The search-and-rescue node."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_data_path
from rclpy.qos import DurabilityPolicy, QoSProfile

from keensight.detect.stream import Stream
from keensight.errors import KeensightError, explained
from keensight.frame import Frame
from keensight.geo.sightings import Sighting, Sightings
from keensight.io import markers, messages
from keensight.nodes.camera_node import CameraNode
from keensight.nodes.diagnostics import Status
from keensight.nodes.health import Level
from keensight.nodes.settings import SarNodeSettings
from keensight.nodes.type_support import message_class
from keensight.sar.search import Search
from keensight.spatial import Position

# A ground station that connects late still gets the latest news.
_KEPT = QoSProfile(depth=200, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class SarNode(CameraNode[SarNodeSettings]):
    output = "sar/detections"

    def __init__(self, **options: Any) -> None:
        self._sightings: Sightings | None = None
        self._searches: list[Search] = []
        self._outputs: list[Any] = []
        super().__init__("sar", SarNodeSettings, **options)

    def _load(self, cameras: int) -> tuple[list[Stream], str]:
        fresh = user_data_path("keensight") / time.strftime(f"sightings-%Y%m%d-%H%M%S-{os.getpid()}.jsonl")
        path = Path(self.settings.journal).expanduser() if self.settings.journal else fresh
        self._sightings = Sightings(path)
        self._searches = [Search(self.settings, self._sightings, self._announce) for _ in range(cameras)]
        self._outputs = self._outputs or [
            self.create_publisher(message_class(kind), topic, _KEPT)
            for kind, topic in ((messages.FIX, "sar/sightings"), (messages.MARKERS, "sar/markers"))
        ]
        self.get_logger().info(f"Sightings go to {path}. `keensight sightings` makes maps and a report of it.")
        return list(self._searches), self._searches[0].localiser.description

    def _unload(self) -> None:
        sightings, self._sightings, self._searches = self._sightings, None, []
        try:
            if sightings:
                sightings.close()
        except KeensightError as error:
            self.get_logger().error(str(error))

    def _statuses(self) -> Iterator[Status]:
        yield from super()._statuses()
        if self._sightings:
            error = self._sightings.journal.error
            text = f"Sightings are published, but not saved: {explained(error)}" if error else "Saving sightings."
            yield Status("journal", Level.ERROR if error else Level.OK, text)

    def _adjust(self, changes: dict[str, Any]) -> None:
        for search in self._searches:
            search.localiser.adjust(**changes)

    def _announce(self, news: list[Sighting], frame: Frame) -> None:
        fixes, pins = self._outputs
        located = {each.id: each.position for each in news if isinstance(each.position, Position)}
        for number, place in located.items():
            covariance = np.zeros((3, 3))
            covariance[:2, :2] = place.covariance
            altitude = place.altitude if place.datum == "ellipsoid" else np.nan  # the only datum that NavSatFix has
            fixes.publish(
                messages.encode_fix((place.latitude, place.longitude, altitude), frame.stamp, str(number), covariance)
            )
        if located:
            pins.publish(markers.encode_markers(located, frame.stamp, self.settings.world_frame))
