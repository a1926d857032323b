"""Runs live frames on a thread of its own, and always the newest, so that a slow model builds no lag."""

import threading
import time
from collections.abc import Callable, Hashable


class NewestFirstWorker:
    """Each camera has one waiting place, where a newer frame replaces the older. Cameras take turns."""

    def __init__(self, max_rate: float) -> None:
        """A job says whether it did the work. With a `max_rate`, no more than that many a second do."""
        self._interval = 1 / max_rate if max_rate else 0
        self._waiting: dict[Hashable, Callable[[], bool]] = {}
        self._changed = threading.Condition()
        self._open = True
        self._thread = threading.Thread(target=self._work, name="keensight-worker", daemon=True)
        self._thread.start()

    def offer(self, camera: Hashable, job: Callable[[], bool]) -> bool:
        """Returns whether the job replaced one that was waiting."""
        with self._changed:
            replaced = camera in self._waiting
            self._waiting[camera] = job
            self._changed.notify()
        return replaced

    def close(self) -> None:
        with self._changed:
            self._open = False
            self._changed.notify()
        self._thread.join(timeout=10)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or not self._open)
                if not self._open:
                    return
                job = self._waiting.pop(next(iter(self._waiting)))
            due = time.monotonic() + self._interval
            if job() and self._interval:
                with self._changed:
                    self._changed.wait_for(lambda: not self._open, due - time.monotonic())
