"""Writing the file that keeps a search's sightings and views as they happen. `journal_reader.py` reads it."""

import ctypes
import errno
import fcntl
import logging
import os
import shutil
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from keensight.core.errors import KeensightError, explained
from keensight.io.atomic import LineFile

log = logging.getLogger(__name__)

Line = dict[str, Any]

FORMAT_VERSION = 1
JOURNAL = "sightings.jsonl"
_RETRY_S = 2.0
_RESERVE_BYTES = 4 << 20  # 10,000 sightings without their pictures
_MOST_WAITING_PICTURES = 10_000
_KEEP_SIZE = 1  # FALLOC_FL_KEEP_SIZE


class Journal:
    """Lines are only ever added, and each is on the disk before the next frame. A later line for an id replaces it.

    It holds disk space in reserve. When the disk fills, each new sighting goes there without its picture, and the
    rest waits in memory for room.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.error: OSError | None = None
        """Why lines are waiting."""
        self._file: LineFile | None = None
        self._reserve = 0
        self._sightings: dict[int, Line] = {}
        """The latest line of each sighting that is not wholly on the disk."""
        self._others: list[Line] = []
        self._saved_counts: dict[int, int] = {}
        """Of those sightings, at the line without a picture that is on the disk."""
        self._tried_at = -_RETRY_S
        self._flush()

    @property
    def unsaved(self) -> int:
        """How many sightings are in memory alone."""
        return len(self._sightings.keys() - self._saved_counts.keys())

    def write(self, lines: list[Line]) -> None:
        for line in lines:
            if "sighting" not in line:
                self._others.append(line)
                continue
            number = line["sighting"]["id"]
            if len(self._sightings) > _MOST_WAITING_PICTURES:
                line = _without_picture(line)
            self._sightings[number] = self._sightings.get(number, {}) | line
        if not self.error or time.monotonic() - self._tried_at >= _RETRY_S:
            self._flush()
        if self.error:
            self._save_without_pictures([number for number in self._sightings if number not in self._saved_counts])

    def close(self) -> None:
        self._flush()
        if self.error:
            behind = [
                n for n, line in self._sightings.items() if self._saved_counts.get(n) != count_of(line["sighting"])
            ]
            self._save_without_pictures(behind)
            with suppress(OSError):
                self._add(self._others)
                self._others.clear()
        if self._file:
            self._file.close()
        if self.error and (self._sightings or self._others):
            raise KeensightError(f"{self.path} is not whole: {explained(self.error)} {self._rescue()}")

    def _flush(self) -> None:
        self._tried_at = time.monotonic()
        # The mark tells a reader that the same hits come twice, and that this is not another search's sighting.
        lines = [line | {"again": True} if n in self._saved_counts else line for n, line in self._sightings.items()]
        try:
            self._file = self._file or self._open()
            if lines or self._others or self.error:
                pictures = sum(len(line.get("crop", "")) for line in self._sightings.values())
                _allocate(self._file, pictures + self._reserve)
                self._add([*lines, *self._others])
        except OSError as error:
            self.error = error
            return
        self.error = None
        self._sightings.clear()
        self._others.clear()
        self._saved_counts.clear()

    def _open(self) -> LineFile:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        file = LineFile(self.path, "ab")
        try:
            fcntl.flock(file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise KeensightError(f"Another search is writing {self.path}. Give this one its own journal.") from None
        self._reserve = min(_RESERVE_BYTES, shutil.disk_usage(self.path.parent).free // 8)
        with suppress(OSError):
            _allocate(file, self._reserve)
        return file

    def _save_without_pictures(self, numbers: list[int]) -> None:
        with suppress(OSError):
            self._add([_without_picture(self._sightings[number]) for number in numbers])
            self._saved_counts |= {number: count_of(self._sightings[number]["sighting"]) for number in numbers}

    def _add(self, lines: list[Line]) -> None:
        if self._file is None:
            raise OSError(errno.EBADF, "The journal is not open")
        if lines:
            self._file.add(map(_versioned, lines), durably=True)

    def _rescue(self) -> str:
        """Put what is still waiting on another disk, or else in the log."""
        lines = [*self._sightings.values(), *self._others]
        name = time.strftime(f"rescued-sightings-%Y%m%d-%H%M%S-{os.getpid()}.jsonl")
        for folder in (user_data_path("keensight"), Path(tempfile.gettempdir())):
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                with closing(LineFile(folder / name, "ab")) as file:
                    file.add(map(_versioned, lines), durably=True)
                return f"What it lacks is in {folder / name}."
        for number in self._sightings.keys() - self._saved_counts.keys():
            log.error("Not saved: %s", self._sightings[number]["sighting"])
        return f"{self.unsaved} sightings are only in the log above, and {len(self._saved_counts)} lack their pictures."


def count_of(sighting: dict[str, Any]) -> int:
    """It grows from each of a sighting's lines to the next."""
    return 2 * sighting["hits"] + sighting.get("misses", 0)


def _versioned(line: Line) -> Line:
    return {"format_version": FORMAT_VERSION} | line


def _without_picture(line: Line) -> Line:
    return {"sighting": line["sighting"]}


def _allocate(file: LineFile, size: int) -> None:
    """Take disk space beyond the file's end, which no other program can then fill. Python has no call for this."""
    fallocate = ctypes.CDLL(None, use_errno=True).fallocate
    failed = fallocate(file.fileno(), _KEEP_SIZE, ctypes.c_int64(file.size), ctypes.c_int64(max(size, 1)))
    if failed and (code := ctypes.get_errno()) in (errno.ENOSPC, errno.EDQUOT):
        raise OSError(code, os.strerror(code))
