"""What every source of frames offers."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

from keensight.core.errors import SourceError
from keensight.core.frame import Frame
from keensight.io.ros.msg_types import RosMessage
from keensight.io.ros.republish import SAMPLE_TOPICS, encode_samples
from keensight.io.settings import SourceSettings

log = logging.getLogger("keensight.io.sources")

_MOST_LOGGED = 20
_MOST_NAMED = 10_000


class Source(ABC):
    """Iterating gives each readable frame in order. What was left out is logged and kept in `warnings`."""

    length: int | None = None
    stamped = True
    """Whether frames carry stamps of their own. Photos do not."""
    topic = ""
    """The image topic that it reads, if it has topics."""
    is_live = False
    colour_lost = False
    """Whether a colour camera's frames arrive grey."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.warnings: list[str] = []
        self.skipped = 0

    @classmethod
    def open(cls, address: str, settings: SourceSettings) -> "Source | None":
        """None if the address, which is a path or a URL, is not for this class."""
        return None

    def stop(self) -> None:  # noqa: B027 (only a live source waits)
        """From another thread: stop waiting for frames."""

    def tell_pilot(self, text: str) -> bool:
        """Whether it could."""
        return False

    def prepare_replay(self) -> dict[str, str]:
        """Call it before reading. Gives the name and type of each topic that `messages_of` may use."""
        return SAMPLE_TOPICS

    def messages_of(self, frame: Frame) -> Iterable[RosMessage]:
        """A frame's telemetry, for a replay to publish."""
        return encode_samples(frame.samples)

    def __iter__(self) -> Generator[Frame, None, None]:
        empty = True
        for frame in self._frames():
            empty = False
            yield frame
        if empty and not self.is_live:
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
