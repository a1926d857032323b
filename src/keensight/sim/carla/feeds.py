"""Sensor data and world snapshots, which arrive on the client's threads, sorted into steps by frame number."""

import threading
import time
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import carla

from keensight.sim.rig import Sensor
from keensight.sim.world import ServerAwayError

_SNAPSHOTS_KEPT = 200
_READINGS_KEPT = 8
_FIRST_READING_S = 0.5
_LAST_CALL_S = 0.2


@dataclass(eq=False)
class Feed:
    sensor: Sensor
    actor: carla.Sensor
    truth: bool
    """Whether it is the instance camera behind a colour camera's ground truth."""
    every_step: bool
    waiting: deque[Any] = field(default_factory=lambda: deque(maxlen=_READINGS_KEPT))
    frame: int = 0
    """The last that it sent."""
    since: float = field(default_factory=time.monotonic)


class Feeds:
    def __init__(self, world: carla.World) -> None:
        self.feeds: list[Feed] = []
        self._world = world
        self._snapshots: deque[carla.WorldSnapshot] = deque(maxlen=_SNAPSHOTS_KEPT)
        self._changed = threading.Condition()
        self._callback = world.on_tick(self._on_snapshot)

    def listen(self, feed: Feed) -> None:
        def receive(data: Any) -> None:
            with self._changed:
                feed.waiting.append(data)
                feed.frame = data.frame
                self._changed.notify_all()

        self.feeds.append(feed)
        feed.actor.listen(receive)

    def snapshot_after(self, frame: int, timeout: float) -> carla.WorldSnapshot | None:
        """The newest, once it is later than `frame`."""
        with self._changed:
            came = self._changed.wait_for(lambda: self._snapshots and self._snapshots[-1].frame > frame, timeout)
            return self._snapshots[-1] if came else None

    def await_frame(self, frame: int, timeout: float) -> None:
        """A sensor with a long sensor_tick is not waited for. A new one may have missed its first step."""
        with self._changed:
            for feed in self.feeds:
                if feed.every_step:
                    patience = timeout if feed.frame else _FIRST_READING_S
                    came = self._changed.wait_for(lambda feed=feed: feed.frame >= frame, patience)  # type: ignore[misc]
                    if not came and (feed.frame or time.monotonic() - feed.since > timeout):
                        raise ServerAwayError(
                            f"{feed.sensor.name} has sent nothing for {timeout:g} s. Is rendering off?"
                        )

    def take(self, until: int) -> list[tuple[carla.WorldSnapshot, list[tuple[Feed, Any]]]]:
        """What has come up to a frame, each with the snapshot of its own frame. That frame is always the last."""
        frames: dict[int, list[tuple[Feed, Any]]] = defaultdict(list, {until: []})
        with self._changed:
            snapshots = {snapshot.frame: snapshot for snapshot in self._snapshots}
            for feed in self.feeds:
                while feed.waiting and feed.waiting[0].frame <= until:
                    frames[feed.waiting[0].frame].append((feed, feed.waiting.popleft()))
        return [(snapshots[frame], frames[frame]) for frame in sorted(frames) if frame in snapshots]

    def close(self) -> None:
        """Or the client's threads would call into an interpreter that is closing."""
        with suppress(RuntimeError):
            self._world.remove_on_tick(self._callback)
        for feed in self.feeds:
            with suppress(RuntimeError):
                feed.actor.stop()
        time.sleep(_LAST_CALL_S)
        self.feeds.clear()
        self._snapshots.clear()

    def _on_snapshot(self, snapshot: carla.WorldSnapshot) -> None:
        with self._changed:
            self._snapshots.append(snapshot)
            self._changed.notify_all()
