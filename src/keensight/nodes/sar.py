"""The search-and-rescue node."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile

from keensight.core.errors import KeensightError, explained
from keensight.core.position import Position
from keensight.io.files import user_path
from keensight.io.ros import markers, messages, msg_types
from keensight.nodes.camera_node import CameraNode
from keensight.nodes.diagnostics import Status
from keensight.nodes.settings import SarNodeSettings, fresh_journal
from keensight.nodes.type_support import message_class
from keensight.pipeline.health import Level
from keensight.pipeline.pipeline import Pipeline, Searching, Sink, load_localiser
from keensight.pipeline.result import FrameResult
from keensight.pipeline.settings import PEOPLE
from keensight.sar.localiser import Localiser
from keensight.sar.sightings import Sightings

# A ground station that connects late still gets the latest news.
_KEPT = QoSProfile(depth=200, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class SarNode(CameraNode[SarNodeSettings]):
    output = PEOPLE

    def __init__(self, **options: Any) -> None:
        self._sightings: Sightings | None = None
        self._localisers: list[Localiser] = []
        self._outputs: list[Any] = []
        self._own_journal = fresh_journal()  # one for the life of the node, however often it is configured
        super().__init__("sar", SarNodeSettings, **options)

    def _load(self, cameras: int) -> list[Pipeline]:
        path = user_path(self.settings.journal) if self.settings.journal else self._own_journal
        self._sightings = Sightings(path)
        self._localisers = [load_localiser(self.settings) for _ in range(cameras)]
        self._outputs = self._outputs or [
            self.create_publisher(message_class(kind), topic, _KEPT)
            for kind, topic in ((msg_types.FIX, "sar/sightings"), (msg_types.MARKERS, "sar/markers"))
        ]
        self.get_logger().info(f"Sightings go to {path}. `keensight sightings` makes maps and a report of it.")
        return [Pipeline(self.settings, searching=Searching(each, self._sightings)) for each in self._localisers]

    def _sinks(self) -> list[Sink]:
        return [self._publish_sightings]

    def _unload(self) -> None:
        sightings = self._sightings
        self._sightings = None
        self._localisers = []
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
        for localiser in self._localisers:
            localiser.adjust(**changes)

    def _publish_sightings(self, result: FrameResult) -> None:
        stamp = result.frame.exposed_at
        fixes, pins = self._outputs
        located = {each.id: each.position for each in result.sightings if isinstance(each.position, Position)}
        for number, place in located.items():
            covariance = np.zeros((3, 3))
            covariance[:2, :2] = place.covariance
            altitude = place.altitude if place.datum == "ellipsoid" else np.nan  # the only datum that NavSatFix has
            fixes.publish(
                messages.encode_fix((place.latitude, place.longitude, altitude), stamp, str(number), covariance)
            )
        if located:
            pins.publish(markers.encode_markers(located, stamp, self.settings.world_frame))
