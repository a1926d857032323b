"""The index of a folder that holds many recordings' results."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from keensight.core.errors import KeensightError
from keensight.io.atomic import write_atomically
from keensight.io.files import readable, visible_files
from keensight.report.page import REPORT, write_page

FORMAT_VERSION = 1
INDEX = "index.json"
PAGE = "index.html"
_LONGEST_NAME = 60
_SAVING_SHARE = 0.02  # of the time, so that a long index does not slow its run


@dataclass
class Entry:
    name: str
    source: str
    state: Literal["waiting", "done", "failed"] = "waiting"
    error: str = ""
    frames: int = 0
    detections: int = 0
    sightings: int = 0
    left_out: int = 0
    """How many notes its own report has."""
    fingerprint: str = ""
    """Of the recording, so that one that has changed is run again."""
    may_replace: bool = False
    """Whether results in its folder are this job's own."""

    @property
    def link(self) -> str:
        return f"{quote(self.name)}/{REPORT}"


@dataclass
class Index:
    folder: Path
    job: str
    """The settings, as text."""
    recordings: list[Entry] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    _due = 0.0

    @staticmethod
    def read(folder: Path) -> "Index | None":
        path = folder / INDEX
        if not path.exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise KeensightError(f"{folder} holds results of a later Keensight. Upgrade, or choose another --out.")
            return Index(folder, stored["job"], [Entry(**each) for each in stored["recordings"]], stored["left_out"])
        except (ValueError, LookupError, TypeError):
            raise KeensightError(
                f"{path} is damaged. Delete it and pass --overwrite, or choose another --out."
            ) from None

    def enter(self, paths: Sequence[Path], *, overwrite: bool) -> list[Entry]:
        """The entries of these recordings. Those that it already has keep their names."""
        known = {entry.source: entry for entry in self.recordings}
        taken = {INDEX, PAGE, *(entry.name.casefold() for entry in self.recordings)}
        entries = []
        for path in paths:
            entry = known.get(str(path))
            if entry is None:
                entry = Entry(_free_name(path, taken), str(path))
                self.recordings.append(entry)
            entry.may_replace |= overwrite or not (self.folder / entry.name).exists()
            fingerprint = _fingerprint(path)
            if overwrite or fingerprint != entry.fingerprint or not (self.folder / entry.name / REPORT).exists():
                entry.state = "waiting"
            entry.fingerprint = fingerprint
            entries.append(entry)
        return entries

    def save(self, *, if_due: bool = False) -> None:
        start = time.monotonic()
        if if_due and start < self._due:
            return
        stored = {"format_version": FORMAT_VERSION, "job": self.job, "left_out": self.left_out}
        stored["recordings"] = [asdict(entry) for entry in self.recordings]
        write_atomically(self.folder / INDEX, json.dumps(stored, indent=1).encode())
        self._due = start + (time.monotonic() - start) / _SAVING_SHARE
        if not if_due:
            write_page(self.folder / PAGE, "index.html", index=self)


def _free_name(path: Path, taken: set[str]) -> str:
    """Its own name, else that after its folder's, else with a number."""
    own = readable(path.name if path.is_dir() else path.stem)[:_LONGEST_NAME].strip(". ") or "recording"
    name = own if own.casefold() not in taken else f"{readable(path.parent.name)[:_LONGEST_NAME]}-{own}".lstrip(".")
    number = len(taken)
    while name.casefold() in taken:
        number += 1
        name = f"{own}-{number}"
    taken.add(name.casefold())
    return name


def _fingerprint(path: Path) -> str:
    """From the sizes of its files, and of those of the same name, such as subtitles."""
    try:
        files = visible_files(path, lambda _: None) if path.is_dir() else [path]
        files += [path.with_suffix(suffix) for suffix in (".srt", ".SRT") if path.with_suffix(suffix).is_file()]
        return f"{len(files)}:{sum(file.stat().st_size for file in files)}"
    except (OSError, ValueError):  # running it says why
        return ""
