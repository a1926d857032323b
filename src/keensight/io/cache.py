"""Work that is done once and kept. A damaged entry is built again."""

import contextlib
import hashlib
import logging
import os
import zlib
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from keensight.io.files import write_atomically

log = logging.getLogger(__name__)

MAX_BYTES = 2 << 30


def cache_dir() -> Path:
    return Path(os.environ.get("KEENSIGHT_CACHE") or user_cache_path("keensight"))


def cached(key: object, build: Callable[[], bytes]) -> bytes:
    """The bytes that `build` gives. `key` must name all that they depend on."""
    path = cache_dir() / "built" / hashlib.sha256(repr(key).encode()).hexdigest()
    with contextlib.suppress(OSError), path.open("rb") as file:
        checksum, data = file.read(4), file.read()
        if checksum == _checksum(data) and data:
            with contextlib.suppress(OSError):
                path.touch()
            return data
    data = build()
    try:
        write_atomically(path, _checksum(data) + data)
        _drop_least_used(path.parent)
    except OSError as error:
        log.warning("Cannot write the cache (%s), so starts will be slow. Point KEENSIGHT_CACHE elsewhere.", error)
    return data


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")


def _drop_least_used(folder: Path) -> None:
    total = 0
    with contextlib.suppress(FileNotFoundError):  # another process is tidying too
        for path in sorted(folder.iterdir(), key=lambda entry: -entry.stat().st_mtime):
            total += path.stat().st_size
            if total > MAX_BYTES:
                path.unlink()
