"""Finding the user's files, and writing ours so that a crash or a second run loses nothing."""

import json
import logging
import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import yaml

from keensight.errors import SettingsError, SourceError, suggestion

log = logging.getLogger(__name__)

MAX_YAML_BYTES, MAX_YAML_VALUES = 1 << 20, 200_000
SCRATCH_PREFIX = ".keensight-scratch-"
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a scratch path that replaces `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{SCRATCH_PREFIX}{uuid.uuid4().hex}{path.suffix.lower()}")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(data)


class LineFile:
    """JSON lines that are only ever added. A full disk leaves no half of one."""

    def __init__(self, path: Path, mode: Literal["xb", "ab"]) -> None:
        self._file = path.open(mode, buffering=0)
        self._gap = b"\n" * bool(self._file.tell())  # a power cut may have left half a line

    @property
    def size(self) -> int:
        return self._file.tell()

    def fileno(self) -> int:
        return self._file.fileno()

    def add(self, lines: Iterable[object], *, durably: bool = False) -> None:
        data, end = self._gap + "".join(json.dumps(line) + "\n" for line in lines).encode(), self._file.tell()
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            self._file.truncate(end)
            self._file.seek(end)
            raise OSError(error.errno, error.strerror, str(self._file.name)) from None
        self._gap = b""
        if durably:
            os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.truncate(os.fstat(self.fileno()).st_size)  # gives back any space that was taken in advance
        self._file.close()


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

    files, visited = [], {folder.resolve()}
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


def find_preset(name: str, folder: str, suffix: str = "yaml") -> Path:
    """A file shipped in the package's `folder`, by its name; or the user's own."""
    presets = {path.stem: path for path in sorted((Path(__file__).parents[1] / folder).glob(f"*.{suffix}"))}
    path = presets.get(name, user_path(name))
    if not path.is_file():
        raise SettingsError(f"'{name}' is neither a preset nor a file. {suggestion(name, presets)}")
    return path


def read_yaml(path: Path) -> Any:
    """Read a YAML file that a user wrote."""
    if path.stat().st_size > MAX_YAML_BYTES:
        raise SettingsError(f"{path} is larger than {MAX_YAML_BYTES >> 20} MiB, so it is not a settings file.")
    try:
        with path.open("rb") as file:
            loader = yaml.SafeLoader(file)
            root = loader.get_single_node()
        if next(islice(_values(root), MAX_YAML_VALUES, None), None):
            raise SettingsError(f"{path} expands to over {MAX_YAML_VALUES:,} values. Use fewer aliases.")
        return root and loader.construct_document(root)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:  # a date may not exist
        raise SettingsError(f"{path} is not valid YAML. Save it as UTF-8 and mend this: {error}") from None


def _values(root: yaml.Node | None) -> Iterator[yaml.Node]:
    """With every alias written out."""
    waiting: list[Iterator[yaml.Node | None]] = [iter([root])]
    while waiting:
        if (node := next(waiting[-1], None)) is None:
            waiting.pop()
            continue
        yield node
        if isinstance(node, yaml.CollectionNode):
            waiting.append(chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else iter(node.value))
