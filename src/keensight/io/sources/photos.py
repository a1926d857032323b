"""Photos as frames."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from keensight.core.errors import FrameError
from keensight.core.frame import Frame
from keensight.io import dji, pixels
from keensight.io.files import IMAGE_SUFFIXES, readable, user_path
from keensight.io.settings import SourceSettings
from keensight.io.sources.source import Source

PHOTO_INTERVAL_NS = 500_000_000


class PhotoSource(Source):
    stamped = False

    def __init__(self, path: Path, files: Sequence[Path], root: Path) -> None:
        """Frames are named by their path from `root`."""
        super().__init__(path)
        self._files = files
        self._root = root
        self.length = len(files)

    @classmethod
    def open(cls, address: str, settings: SourceSettings) -> Source | None:
        path = user_path(address)
        return cls(path, [path], path.parent) if path.is_file() and path.suffix.lower() in IMAGE_SUFFIXES else None

    def _frames(self) -> Iterator[Frame]:
        for number, file in enumerate(self._files, 1):
            name = readable(file.relative_to(self._root))
            try:
                frame = read_photo(file, name, number * PHOTO_INTERVAL_NS)
            except (FrameError, OSError) as error:
                self._skip(name, error)
            else:
                yield frame


def read_photo(file: Path, name: str, play_time: int) -> Frame:
    data = file.read_bytes()
    frame = Frame(pixels.from_file(data), source=name, play_time=play_time, sequential=False)
    record = dji.from_photo(data)
    return replace(frame, samples=tuple(record.samples(play_time, frame.size))) if record else frame
