"""Photos as frames."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from itertools import groupby
from pathlib import Path

import PIL.ExifTags
import PIL.Image

from keensight.core.errors import FrameError
from keensight.core.frame import Frame
from keensight.core.prefetch import prefetched
from keensight.io import pixels
from keensight.io.aircraft.photos import read_record
from keensight.io.files import IMAGE_SUFFIXES, readable, user_path
from keensight.io.radiometric import thermal_data
from keensight.io.settings import SourceSettings
from keensight.io.sources.source import Source

PHOTO_INTERVAL_NS = 500_000_000
_ONE_OF_SEVERAL_CAMERAS = re.compile(r"_(\d{4})_(T|W|V|Z|THRM|WIDE|ZOOM)$", re.IGNORECASE)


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
        play_times = _play_times(self._files)
        photos = prefetched(lambda file: read_photo(file, self._name_of(file), play_times[file]), self._files)
        for file, photo in zip(self._files, photos, strict=True):
            try:
                frame = photo.result()
            except (FrameError, OSError) as error:
                self._skip(self._name_of(file), error)
            else:
                yield frame

    def _name_of(self, file: Path) -> str:
        return readable(file.relative_to(self._root))


def _play_times(files: Sequence[Path]) -> dict[Path, int]:
    moments = enumerate(groupby(files, _moment_of), 1)
    return {file: number * PHOTO_INTERVAL_NS for number, (_, together) in moments for file in together}


def _moment_of(file: Path) -> object:
    """The same for the thermal, wide and zoom photos that a DJI payload takes together."""
    match = _ONE_OF_SEVERAL_CAMERAS.search(file.stem)
    return (file.parent, match[1]) if match else file


def read_photo(file: Path, name: str, play_time: int) -> Frame:
    data = file.read_bytes()
    frame = Frame(pixels.from_file(data), source=name, play_time=play_time, sequential=False)
    with suppress(Exception):  # metadata is often damaged, in any way, and the picture is still good
        header = PIL.Image.open(io.BytesIO(data), formats=["JPEG"])
        frame = replace(frame, thermal=thermal_data(header))
        time = header.getexif().get_ifd(PIL.ExifTags.IFD.Exif)[PIL.ExifTags.Base.DateTimeOriginal]
        taken = datetime.strptime(time, "%Y:%m:%d %H:%M:%S").replace(tzinfo=timezone.utc)
        frame = replace(frame, taken_at=int(taken.timestamp()) * 10**9)
    record = read_record(data)
    return replace(frame, samples=tuple(record.samples(play_time, frame.size))) if record else frame
