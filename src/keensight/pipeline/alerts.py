"""The sink that tells the pilot and the ground teams of each strong sighting, once."""

import logging
import threading
import uuid
from collections.abc import Callable
from functools import partial

from keensight.core.position import Position
from keensight.io.sources import Source
from keensight.io.tak import TakServer
from keensight.pipeline.result import FrameResult
from keensight.pipeline.settings import AlertSettings
from keensight.sar.sighting import Sighting

log = logging.getLogger(__name__)

_PILOT_PAUSE_S = 2.0  # a ground station reads each one aloud
_RETRY_S = 0.5


class Alerts:
    def __init__(self, settings: AlertSettings, source: Source | None, notes: list[str]) -> None:
        """`source` is given if it has a link to the pilot. What could not be sent is named in `notes`."""
        self._least_score = settings.alert_score
        self._notes = notes
        self._channels = []
        if settings.tak:
            mark = partial(_mark, TakServer(settings.tak), uuid.uuid4().hex[:8])
            self._channels.append(_Channel("the TAK server", mark, 0, needs_position=True))
        if source:
            tell = partial(_tell_pilot, source)
            self._channels.append(_Channel("the pilot", tell, _PILOT_PAUSE_S, needs_position=False))

    def __call__(self, result: FrameResult) -> None:
        for sighting in result.sightings:
            if sighting.score >= self._least_score:
                for channel in self._channels:
                    channel.add(sighting)

    def close(self) -> None:
        for channel in self._channels:
            if unsent := channel.close():
                self._notes.append(f"These sightings did not reach {channel.name}: {', '.join(map(str, unsent))}.")


class _Channel:
    """It sends the strongest first, on a thread of its own, and keeps what it could not send."""

    def __init__(self, name: str, send: Callable[[Sighting], bool], pause: float, *, needs_position: bool) -> None:
        self.name = name
        self._send = send
        self._pause = pause
        self._needs_position = needs_position
        self._known: set[int] = set()
        self._waiting: list[Sighting] = []
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="keensight-alerts", daemon=True)
        self._thread.start()

    def add(self, sighting: Sighting) -> None:
        if sighting.id not in self._known and (isinstance(sighting.position, Position) or not self._needs_position):
            self._known.add(sighting.id)
            with self._changed:
                self._waiting.append(sighting)
                self._changed.notify()

    def close(self) -> list[int]:
        """Gives the ids that were never sent."""
        with self._changed:
            self._closing.set()
            self._changed.notify()
        self._thread.join()
        return [each.id for each in self._waiting]

    def _run(self) -> None:
        is_failing = False
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closing.is_set())
                if not self._waiting:
                    return
                best = max(self._waiting, key=lambda each: each.score)
            if self._send(best):
                is_failing = False
                with self._changed:
                    self._waiting.remove(best)
                if self._pause and self._closing.wait(self._pause):
                    return
                continue
            if not is_failing:
                log.warning("Alerts do not reach %s. Still trying.", self.name)
            is_failing = True
            if self._closing.wait(_RETRY_S):
                return


def _tell_pilot(source: Source, sighting: Sighting) -> bool:
    place = sighting.position
    where = f"{place.latitude:.5f} {place.longitude:.5f}" if isinstance(place, Position) else "in view, no position"
    return source.tell_pilot(f"Person? #{sighting.id} {where}")


def _mark(server: TakServer, search: str, sighting: Sighting) -> bool:
    assert isinstance(sighting.position, Position)
    return server.mark(f"keensight-{search}-{sighting.id}", f"Person? {sighting.id}", sighting.position)
