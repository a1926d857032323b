"""What every source of frames offers."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from keensight.errors import SourceError
from keensight.frame import Frame

log = logging.getLogger("keensight.io.sources")

_MOST_LOGGED, _MOST_NAMED = 20, 10_000


class Source(ABC):
    """Iterating gives each readable frame in order. What was left out is logged and kept in `warnings`."""

    length: int | None = None
    stamped = True
    """Whether frames carry stamps of their own. Photos do not."""
    colour_lost = False
    """Whether a colour camera's frames arrive grey."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.warnings: list[str] = []
        self.skipped = 0
        self.companions: dict[str, str] = {}
        """The name and type of each topic that its frames' companions may be on."""

    def __iter__(self) -> Iterator[Frame]:
        empty = True
        for frame in self._frames():
            empty = False
            yield frame
        if empty:
            raise SourceError(f"{self.path} gave no readable frame. {' '.join(self.warnings[:2])}")

    @abstractmethod
    def _frames(self) -> Iterator[Frame]: ...

    def warn(self, text: str) -> None:
        if text not in self.warnings:  # a looped replay meets it again
            log.warning("%s", text)
            self.warnings.append(text)

    def _skip(self, name: str, error: Exception) -> None:
        self.skipped += 1
        if self.skipped <= _MOST_LOGGED:
            log.warning("Skipped %s: %s", name, error)
        if self.skipped <= _MOST_NAMED:
            self.warnings.append(f"Skipped {name}: {error}")
