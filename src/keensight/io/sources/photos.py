"""Photos as frames."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from keensight.errors import FrameError
from keensight.frame import Frame
from keensight.io import dji, pixels
from keensight.io.files import readable
from keensight.io.sources.source import Source

PHOTO_INTERVAL_NS = 500_000_000


class PhotoSource(Source):
    stamped = False

    def __init__(self, path: Path, files: Sequence[Path], root: Path) -> None:
        """Frames are named by their path from `root`."""
        super().__init__(path)
        self._files, self._root = files, root
        self.length = len(files)
        self.companions = dji.TOPICS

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
    frame, record = Frame(pixels.from_file(data), source=name, play_time=play_time), dji.from_photo(data)
    return replace(frame, sequential=False, companions=tuple(record.packets(play_time, frame.size)) if record else ())
