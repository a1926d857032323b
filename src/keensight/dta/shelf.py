"""Prepared views on disk, so that memory does not grow with a recording."""

import pickle
import tempfile
import weakref
from collections.abc import Iterable
from typing import Generic, TypeVar

from keensight.errors import KeensightError

T = TypeVar("T")


class Shelf(Generic[T]):
    """Its file has no name, so nothing else can write to it, and it goes when the process does."""

    def __init__(self, items: Iterable[T]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts: list[int] = []
        for item in items:
            self._starts.append(self._file.tell())
            try:
                pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
                self._file.flush()
            except OSError as error:
                raise KeensightError(
                    f"The views do not fit in {tempfile.gettempdir()} ({error}). Lower --views, or set TMPDIR."
                ) from None

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: int) -> T:
        self._file.seek(self._starts[index])
        return pickle.load(self._file)
