"""Work that is kept on the disk."""

import logging
import os
import shutil
import sqlite3
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, TypeVar

import diskcache
from platformdirs import user_cache_path

from keensight.core.errors import KeensightError

log = logging.getLogger(__name__)

T = TypeVar("T")

MAX_BYTES = 2 << 30
_FAULTS = (OSError, sqlite3.Error, diskcache.Timeout)


def cache_dir() -> Path:
    return Path(os.environ.get("KEENSIGHT_CACHE") or user_cache_path("keensight"))


def cached(key: object, build: Callable[[], bytes]) -> bytes:
    """The bytes that `build` gives, built once. `key` must name all that they depend on."""
    folder = cache_dir() / "models"
    try:
        with _open(folder) as cache:
            data, checksum = cache.get(repr(key), b"", tag=True)
        if data and checksum == zlib.crc32(data):
            return data
    except _FAULTS as error:
        if type(error) is sqlite3.DatabaseError:  # its index is damaged, and all of it can be built again
            shutil.rmtree(folder, ignore_errors=True)
    data = build()
    try:
        with _open(folder) as cache:
            cache.set(repr(key), data, tag=zlib.crc32(data))
    except _FAULTS as error:
        log.warning("Cannot write the cache (%s), so starts will be slow. Point KEENSIGHT_CACHE elsewhere.", error)
    return data


def _open(folder: Path) -> diskcache.Cache:
    return diskcache.Cache(str(folder), size_limit=MAX_BYTES, eviction_policy="least-recently-used")


class DiskList(Generic[T]):
    """Items in a temporary folder, so that memory does not grow with their number."""

    def __init__(self, items: Iterable[T]) -> None:
        folder = tempfile.mkdtemp(prefix="keensight-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self._items = diskcache.Cache(folder, eviction_policy="none")
        for index, item in enumerate(items):
            try:
                self._items[index] = item
            except _FAULTS as error:
                raise KeensightError(
                    f"The views do not fit in {tempfile.gettempdir()} ({error}). Lower --views, or set TMPDIR."
                ) from None

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> T:
        return self._items[range(len(self))[index]]
