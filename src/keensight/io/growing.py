"""Reading a file that another program may still be writing."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO


class GrowingFile:
    """It may not be there yet, and it may be renamed. The first of `places` that exists counts."""

    def __init__(self, *places: Path) -> None:
        self._places: Sequence[Path] = places
        self._file: BinaryIO | None = None
        self._read_to = 0

    @property
    def size(self) -> int:
        file = self._opened()
        return os.fstat(file.fileno()).st_size if file else 0

    @property
    def has_unfinished_line(self) -> bool:
        return self._read_to < self.size

    @property
    def was_replaced(self) -> bool:
        return bool(self._file and not os.fstat(self._file.fileno()).st_nlink)

    def read(self, start: int, length: int) -> bytes:
        """From any thread."""
        file = self._opened()
        return os.pread(file.fileno(), length, start) if file else b""

    def new_lines(self, *, unfinished_too: bool = False) -> Iterator[tuple[int, bytes]]:
        """Each with its place in the file."""
        if file := self._opened():
            file.seek(self._read_to)
            for line in file:
                if line.endswith(b"\n") or unfinished_too:
                    self._read_to += len(line)
                    yield self._read_to - len(line), line

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _opened(self) -> BinaryIO | None:
        for place in self._places:
            try:
                self._file = self._file or place.open("rb")
            except FileNotFoundError:
                continue
        return self._file
