"""Saying when a live input was lost, and when it came back."""

import logging
import time
from collections.abc import Callable

log = logging.getLogger("keensight.io.sources")


class Outages:
    def __init__(self, what: str, effect: str, note: Callable[[str], None], longest_pause: float) -> None:
        """`note` keeps a sentence for the results. A pause is in seconds."""
        self.is_lost = False
        self._what = what
        self._effect = effect
        self._note = note
        self._longest_pause = longest_pause
        self._heard_at = time.time()
        self._has_come = False

    def heard(self) -> None:
        if self._has_come:
            self.check()
        self.end()
        self._has_come = True
        self._heard_at = time.time()

    def check(self, cause: str = "") -> None:
        if not self.is_lost and time.time() - self._heard_at > self._longest_pause * (1 if self._has_come else 3):
            self.is_lost = True
            log.warning("There is no %s%s. Still trying.", self._what, f" ({cause})" if cause else "")

    def end(self) -> None:
        if self.is_lost:
            self.is_lost = False
            start = time.strftime("%H:%M:%S", time.localtime(self._heard_at))
            self._note(
                f"There was no {self._what} for {time.time() - self._heard_at:.1f} s from {start}, {self._effect}."
            )
