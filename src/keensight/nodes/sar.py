"""The search-and-rescue node."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile

from keensight.detect.stream import Stream
from keensight.errors import KeensightError, explained
from keensight.frame import Frame
from keensight.geo.sightings import Sighting, Sightings
from keensight.io import markers, messages
from keensight.io.files import user_path
from keensight.nodes.camera_node import CameraNode
from keensight.nodes.diagnostics import Status
from keensight.nodes.health import Level
from keensight.nodes.settings import OUTPUTS, SarNodeSettings, fresh_journal
from keensight.nodes.type_support import message_class
from keensight.sar.search import Search
from keensight.spatial import Position

# A ground station that connects late still gets the latest news.
_KEPT = QoSProfile(depth=200, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class SarNode(CameraNode[SarNodeSettings]):
    output = OUTPUTS["sar"]

    def __init__(self, **options: Any) -> None:
        self._sightings: Sightings | None = None
        self._searches: list[Search] = []
        self._outputs: list[Any] = []
        self._own_journal = fresh_journal()  # one for the life of the node, however often it is configured
        super().__init__("sar", SarNodeSettings, **options)

    def _load(self, cameras: int) -> tuple[list[Stream], str]:
        path = user_path(self.settings.journal) if self.settings.journal else self._own_journal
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
            journal = self._sightings.journal
            if not journal.error:
                yield Status("journal", Level.OK, "Saving sightings.")
            elif journal.unsaved:
                yield Status(
                    "journal", Level.ERROR, f"Sightings are published, but not saved: {explained(journal.error)}"
                )
            else:
                yield Status("journal", Level.ERROR, f"Sightings' pictures are not saved: {explained(journal.error)}")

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
