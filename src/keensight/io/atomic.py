"""Writing files so that a crash or a full disk leaves no half of anything."""

import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

SCRATCH_PREFIX = ".keensight-scratch-"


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
        self._gap = b"\n" if self._file.tell() else b""  # a power cut may have left half a line

    @property
    def size(self) -> int:
        return self._file.tell()

    def fileno(self) -> int:
        return self._file.fileno()

    def add(self, lines: Iterable[object], *, durably: bool = False) -> None:
        data = self._gap + "".join(json.dumps(line) + "\n" for line in lines).encode()
        end = self._file.tell()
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
