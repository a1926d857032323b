"""The one owner of output folders: it records what we wrote, replaces only that, and only when the new is safe.

Where DIR has none of a command's results, the new ones are written in DIR as they come. Otherwise they are written
in DIR/.keensight/COMMAND, and take the place of the old ones at the end.
"""

import errno
import fcntl
import json
import logging
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from keensight.core.errors import KeensightError
from keensight.io.atomic import SCRATCH_PREFIX, write_atomically
from keensight.io.files import user_path
from keensight.io.signatures import bears_our_mark

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
PRIVATE = ".keensight"
_RECORD = "record.json"
_FINGERPRINT_BYTES = 8 << 20
_GROWING = "growing"  # in place of the fingerprint of a file that is still being written


class OutputFolder:
    """Use it in a `with` block, which holds its lock. Then `begin` or `resume`, write in `work`, and `commit`."""

    def __init__(
        self, path: Path, command: str, names: Sequence[str], *, overwrite: bool, inputs: Iterable[Path] = ()
    ) -> None:
        """`names` are all the files and folders that the command can write."""
        self.path = self.work = path
        self.overwrite = overwrite
        self._command = command
        self._names = names
        self._inputs = [each.resolve() for each in inputs]
        self._staging = path / PRIVATE / command.replace(" ", "-")
        self._created: list[Path] = []
        self._record: dict[str, Any] = {}
        self._before: str | None = None
        """The record as it was, while a job that has begun may still come to nothing."""

    def __enter__(self) -> "OutputFolder":
        self._created = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        self._lock = _locked(self.path)
        try:
            self._read_record()
            for command, job in list(self._record["unfinished"].items()):
                if job.get("moves"):  # it was killed in the instant of its commit
                    self._move_into_place(command)
        except BaseException:
            os.close(self._lock)
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            if self._before is not None and not any(self._files_in(self.work)):
                self._record = json.loads(self._before)
                self._save_record()
        for folder in (self._staging, self.path / PRIVATE, *self._created):
            with suppress(OSError):
                folder.rmdir()
        os.close(self._lock)

    def unfinished(self) -> Path | None:
        """Where this command was writing when it was last cut off. Reading this needs no lock."""
        self._read_record()
        job = self._record["unfinished"].get(self._command)
        if job is None:
            return None
        return self._staging if job["staged"] else self.path

    def check(self, skipped: Sequence[str] = (), *, identity: object = None, resuming: bool = False) -> None:
        """Raise unless the results can be written, but for those `skipped`. A job may replace its own remains."""
        existing = [self.path / name for name in self._names if os.path.lexists(self.path / name)]
        for path in existing:
            if any(each.is_relative_to(path.resolve()) for each in self._inputs):
                raise KeensightError(f"{path} is both an input and a result of this job. Choose another --out.")
        for path in existing:
            if path.name not in skipped:
                self._refuse_foreign(path)
        job = self._record["unfinished"].get(self._command)
        carries_on = resuming or (job and identity is not None and job["identity"] == _digest(identity))
        taken = [path for path in existing if any(map(self._is_ours, _files_under(path)))]
        if taken and not (self.overwrite or carries_on):
            raise KeensightError(f"{taken[0]} already exists. Choose another --out, or pass --overwrite to replace it.")

    def begin(self, identity: object = None, *, growing: Sequence[str] = ()) -> None:
        """Start afresh. `growing` names the files that are written bit by bit, and so may be left cut short."""
        staged = any(os.path.lexists(self.path / name) for name in self._names)
        self._before = json.dumps(self._record)
        self._forget_missing_files()
        if self._staging.exists():
            shutil.rmtree(self._staging)
        if not staged:
            self._record["files"] |= {name: {"command": self._command, "fingerprint": _GROWING} for name in growing}
        self._record["unfinished"][self._command] = {"identity": _digest(identity), "staged": staged}
        self._save_record()
        self.work = self._staging if staged else self.path
        self.work.mkdir(exist_ok=True)

    def resume(self, work: Path) -> None:
        self.work = work
        self._record["unfinished"][self._command] = {"identity": None, "staged": work != self.path}
        self._save_record()

    def commit(self, discard: Sequence[str] = ()) -> None:
        """Make what is in `work` the folder's results, but for the names in `discard`."""
        written = [file.relative_to(self.work) for file in self._files_in(self.work)]
        if self.work == self.path:
            written = [name for name in written if self._is_new(self.path / name)]
        kept = [name.as_posix() for name in written if name.parts[0] not in discard]
        for name in kept if self.work != self.path else []:
            self._refuse_foreign(self.path / name)
        stale = [file.relative_to(self.path).as_posix() for file in self._files_in(self.path) if self._is_ours(file)]
        moves = {"new": {name: _fingerprint(self.work / name, sync=True) for name in kept}}
        self._record["unfinished"][self._command]["moves"] = moves | {"stale": sorted(set(stale) - set(kept))}
        self._save_record()
        self._before = None
        self._move_into_place(self._command)
        self.work = self.path

    def _move_into_place(self, command: str) -> None:
        """Only renames, which the next command finishes if this one is killed among them."""
        staging = self.path / PRIVATE / command.replace(" ", "-")
        moves = self._record["unfinished"][command]["moves"]
        for name, fingerprint in moves["new"].items():
            if (staging / name).exists():
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (staging / name).replace(self.path / name)
            self._record["files"][name] = {"command": command, "fingerprint": fingerprint}
        for folder in {self.path, *((self.path / name).parent for name in [*moves["new"], *moves["stale"]])}:
            for scratch in folder.glob(f"{SCRATCH_PREFIX}*"):  # what a kill has left
                scratch.unlink()
        for name in moves["stale"]:
            (self.path / name).unlink(missing_ok=True)
            if "/" in name:
                with suppress(OSError):
                    (self.path / name).parent.rmdir()
        shutil.rmtree(staging, ignore_errors=True)
        del self._record["unfinished"][command]
        self._forget_missing_files()
        self._save_record()

    def _forget_missing_files(self) -> None:
        self._record["files"] = {n: entry for n, entry in self._record["files"].items() if (self.path / n).exists()}

    def _refuse_foreign(self, path: Path) -> None:
        """A folder of ours may also hold the user's files, which stay."""
        files = list(_files_under(path))
        if files and not any(map(self._is_ours, files)):
            raise KeensightError(
                f"{path} was not written by Keensight, or has been changed since, so it is never replaced. "
                "Move it away, or choose another --out."
            )

    def _is_ours(self, file: Path) -> bool:
        entry = self._record["files"].get(file.relative_to(self.path).as_posix())
        if entry is None or file.is_symlink():
            return bears_our_mark(file)
        return entry["fingerprint"] in (_GROWING, _fingerprint(file))

    def _is_new(self, file: Path) -> bool:
        """Whether a job that wrote in place made it. In a folder of results, the user may have added files."""
        return self._before is not None or file.parent == self.path or self._is_ours(file)

    def _files_in(self, folder: Path) -> Iterator[Path]:
        for name in self._names:
            yield from _files_under(folder / name)

    def _read_record(self) -> None:
        path = self.path / PRIVATE / _RECORD
        self._record = {"format_version": FORMAT_VERSION, "files": {}, "unfinished": {}}
        if not path.exists():
            return
        try:
            self._record |= json.loads(path.read_bytes())
        except (ValueError, TypeError):
            raise KeensightError(f"{path} is damaged. Delete it, or choose another --out.") from None
        if self._record["format_version"] > FORMAT_VERSION:
            raise KeensightError(f"{self.path} holds results of a later Keensight. Upgrade, or choose another --out.")
        names = list(self._record["unfinished"])
        for job in self._record["unfinished"].values():
            names += [name for part in job.get("moves", {}).values() for name in part]
        if any(Path(name).is_absolute() or ".." in Path(name).parts for name in names):
            raise KeensightError(f"{path} names files outside its folder. Delete it, or choose another --out.")

    def _save_record(self) -> None:
        path = self.path / PRIVATE / _RECORD
        if self._record["files"] or self._record["unfinished"]:
            write_atomically(path, json.dumps(self._record, indent=1).encode())
        else:
            path.unlink(missing_ok=True)


def paths_among(values: Mapping[str, object]) -> list[Path]:
    """The files and folders that settings name. They are the job's inputs."""
    words = [word for value in values.values() for word in (value if isinstance(value, (tuple, list)) else [value])]
    return [user_path(word) for word in words if word and isinstance(word, str) and _exists(word)]


def is_result(path: Path) -> bool:
    """Whether a video or a bag's file is a run's copy of its frames, and not a recording."""
    if path.parts[-2:] == ("bag", "bag.mcap"):
        return bears_our_mark(path.parents[1] / "detections.jsonl")
    return path.name == "annotated.mp4" and bears_our_mark(path)


def _exists(word: str) -> bool:
    return os.path.exists(user_path(word))  # noqa: PTH110 (Path's own raise on long or odd text)


def _locked(folder: Path) -> int:
    """The folder, made and held open. The kernel frees the lock however this process ends."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise KeensightError(f"{folder} is a file, and results need a folder. Choose another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise KeensightError(f"{folder} is read-only. Choose another --out.")
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno == errno.EWOULDBLOCK:
            os.close(descriptor)
            raise KeensightError(f"Another run is writing in {folder}. Wait for it, or choose another --out.") from None
        log.warning("This file system cannot lock %s, so start no second run on it.", folder)
    return descriptor


def _files_under(path: Path) -> Iterator[Path]:
    if path.is_dir() and not path.is_symlink():
        for child in sorted(path.iterdir()):
            yield from _files_under(child)
    elif os.path.lexists(path) and not path.name.startswith(SCRATCH_PREFIX):
        yield path


def _fingerprint(file: Path, *, sync: bool = False) -> str:
    """From its size and both ends. Unlike a date, it survives a copy of the folder."""
    size = file.stat().st_size
    with file.open("rb") as stream:
        checksum = zlib.crc32(stream.read(_FINGERPRINT_BYTES))
        stream.seek(max(stream.tell(), size - _FINGERPRINT_BYTES))
        checksum = zlib.crc32(stream.read(), checksum)
        if sync:
            os.fsync(stream.fileno())
    return f"{size}:{checksum:08x}"


def _digest(identity: object) -> str:
    return f"{zlib.crc32(json.dumps(identity, sort_keys=True, default=str).encode()):08x}"
