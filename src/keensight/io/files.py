"""Finding and naming the user's files."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from keensight.core.errors import SourceError

log = logging.getLogger(__name__)

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}


@contextmanager
def reading(place: str, expected: str) -> Iterator[None]:
    """Report a bad row with its place."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise SourceError(f"{place}: {cause}. Expected {expected}. Mend or delete it.") from None


def natural_order(path: Path) -> list[int | str]:
    """A sort key that puts frame2 before frame10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(path).casefold()))]


def image_files(folder: Path) -> list[Path]:
    return [file for file in visible_files(folder, log.warning) if file.suffix.lower() in IMAGE_SUFFIXES]


def visible_files(folder: Path, warn: Callable[[str], None]) -> list[Path]:
    """The files in a folder and below it, through links too, but for the hidden ones that desktops leave."""

    def unreadable(error: OSError) -> None:
        warn(f"NOT read: {readable(error.filename)} ({error.strerror}).")

    files = []
    visited = {folder.resolve()}
    for home, subfolders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        fresh = []
        for name in sorted(subfolders, key=lambda name: Path(home, name).is_symlink()):
            real = Path(home, name).resolve()
            if not name.startswith(".") and real not in visited and not folder.resolve().is_relative_to(real):
                visited.add(real)
                fresh.append(name)
        subfolders[:] = fresh
        for file in (Path(home, name) for name in names if not name.startswith(".")):
            if os.path.isfile(file):  # noqa: PTH113 (Path's own raises where it may not look)
                files.append(file)
            else:
                warn(f"NOT read: {readable(file)} is a broken link, or may not be read.")
    return sorted(files, key=natural_order)


def user_path(path: str | PathLike[str]) -> Path:
    """With ~ written out. Path's own method raises on a user who does not exist."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def readable(name: object) -> str:
    """A file name as valid Unicode, whatever bytes it holds."""
    return str(name).encode(errors="surrogateescape").decode(errors="replace")
