"""What every layout is read into."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from keensight.core.detections import Detections
from keensight.core.errors import FrameError, SourceError
from keensight.core.frame import Frame, Image
from keensight.io import pixels

log = logging.getLogger(__name__)

ANY_CLASS = ""
"""The label of a region in which no detection of any class counts."""


@dataclass(frozen=True, eq=False)
class Sample:
    path: Path
    size: tuple[int, int]
    """Width and height."""
    objects: Detections
    ignored: Detections
    """Crowds, difficult objects and unlabelled regions: finding them earns nothing, and missing them costs nothing."""
    origin: tuple[int, int] | None = None
    """Left and top in the file, where the sample is a tile of it."""

    @property
    def name(self) -> str:
        return self.path.name + (f"@{self.origin[0]},{self.origin[1]}" if self.origin else "")

    def read(self) -> Image:
        """8-bit BGR."""
        left, top = self.origin or (0, 0)
        image = _read_scene(self.path) if self.origin else _read(self.path)
        return image[top : top + self.size[1], left : left + self.size[0]]


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    layout: str
    names: tuple[str, ...]
    samples: Sequence[Sample]
    topic: str = ""
    """Its camera's, if it is a bag."""

    @property
    def oriented(self) -> bool:
        return self.samples[0].objects.angles is not None


@dataclass(frozen=True)
class Part:
    """One split, found but not yet read."""

    name: str
    read: Callable[[], Dataset]


class Labels:
    """Collects one image's labels."""

    def __init__(self, *, oriented: bool = False) -> None:
        self._oriented = oriented
        self._rows: dict[bool, list[tuple[list[float], str]]] = {False: [], True: []}

    def add(self, box: Sequence[float], label: str, place: str, *, ignored: bool = False, angle: float = 0) -> None:
        if not all(map(math.isfinite, box)):
            raise ValueError("a coordinate is not a number")
        if box[2] < box[0] or box[3] < box[1]:
            raise ValueError("the box has a negative width or height")
        if box[2] == box[0] or box[3] == box[1]:  # the public sets have a few
            log.warning("%s: the box has no area and is left out.", place)
        else:
            self._rows[ignored].append(([*box, angle], label))

    def add_polygon(self, coordinates: Sequence[float], label: str, place: str, *, ignored: bool = False) -> None:
        points = np.array(coordinates, np.float32).reshape(-1, 2)
        if not self._oriented or not np.isfinite(points).all():
            self.add([*points.min(axis=0), *points.max(axis=0)], label, place, ignored=ignored)
            return
        (x, y), (width, height), degrees = cv2.minAreaRect(points)
        box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        self.add(box, label, place, ignored=ignored, angle=math.radians(degrees))

    def sample(self, image: Path, size: tuple[int, int] | None = None) -> Sample:
        objects, ignored = map(self._detections, self._rows.values())
        return Sample(image, size or image_size(image), objects, ignored)

    def _detections(self, rows: list[tuple[list[float], str]]) -> Detections:
        values = np.array([row for row, _ in rows], np.float32).reshape(-1, 5)
        labels = np.array([label for _, label in rows], object)
        return Detections(
            values[:, :4], np.ones(len(rows), np.float32), labels, values[:, 4] if self._oriented else None
        )


def lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, with its place as file:line."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SourceError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return ((f"{path}:{number}", line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def with_labels(images: Sequence[Path], label_files: Sequence[Path]) -> list[tuple[Path, Path]]:
    """Pair images with the label files of the same name."""
    by_stem = {file.stem: file for file in label_files}
    pairs = [(image, by_stem[image.stem]) for image in images if image.stem in by_stem]
    if pairs and len(pairs) < len(images):
        first = next(image for image in images if image.stem not in by_stem)
        log.warning("%d images have no label file and are left out, such as %s.", len(images) - len(pairs), first)
    return pairs


def files_in(folder: Path, suffix: str) -> list[Path]:
    return sorted(file for file in folder.iterdir() if file.suffix.lower() == suffix and not file.name.startswith("."))


def image_size(path: Path) -> tuple[int, int]:
    with _naming(path), path.open("rb") as file:
        return pixels.upright_size(file)


def _read(path: Path) -> Image:
    with _naming(path):
        return Frame(pixels.from_file(path.read_bytes())).bgr()


_read_scene = lru_cache(2)(_read)  # a scene's tiles are read one after another


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except FrameError as error:
        raise SourceError(f"{path}: {error} Replace or delete it.") from None
