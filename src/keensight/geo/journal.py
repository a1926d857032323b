"""The file that keeps a search's sightings and views as they happen."""

import base64
import json
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keensight.errors import KeensightError, SourceError, explained
from keensight.io.files import LineFile

FORMAT_VERSION = 1
JOURNAL = "sightings.jsonl"
_MOST_WAITING, _RETRY_S = 10_000, 2.0


@dataclass
class Record:
    """A journal's content."""

    sightings: list[dict[str, Any]] = field(default_factory=list)
    """Best first, each with its `crop` as JPEG."""
    views: list[dict[str, Any]] = field(default_factory=list)
    """The `camera` and the `outline` of the ground in view, as latitude and longitude."""


class Journal:
    """Lines are only ever added, and each is on the disk before the next frame. A later line for an id replaces it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.error: OSError | None = None
        """Why lines are waiting. A search goes on without its disk, and catches up when there is room."""
        self._file: LineFile | None = None
        self._waiting: deque[dict[str, Any]] = deque(maxlen=_MOST_WAITING)
        self._tried_at = -_RETRY_S

    def write(self, lines: list[dict[str, Any]]) -> None:
        self._waiting.extend({"format_version": FORMAT_VERSION} | line for line in lines)
        if not self.error or time.monotonic() - self._tried_at >= _RETRY_S:
            self._flush()

    def close(self) -> None:
        if self._waiting:
            self._flush()
        if self._file:
            self._file.close()
        if self.error:
            raise KeensightError(f"{len(self._waiting)} lines of sightings were not saved: {explained(self.error)}")

    def _flush(self) -> None:
        self._tried_at = time.monotonic()
        try:
            if self._file is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._file = LineFile(self.path, "ab")
            if self._waiting:
                self._file.add(self._waiting, durably=True)
        except OSError as error:
            self.error = error
        else:
            self.error = None
            self._waiting.clear()


def read_journal(path: Path) -> Record:
    record, latest, other = Record(), dict[int, dict[str, Any]](), 0
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for text in filter(str.strip, lines):
            try:
                line = json.loads(text.strip("\0\r\n"))
            except ValueError:  # cut short
                other += not text.startswith(("{", "\0"))
                continue
            if not isinstance(line, dict) or "format_version" not in line:
                other += 1
            elif "sighting" in line:
                crop = (
                    base64.b64decode(line["crop"])
                    if "crop" in line
                    else latest.get(line["sighting"]["id"], {}).get("crop")
                )
                latest[line["sighting"]["id"]] = line["sighting"] | {"crop": crop}
            elif "camera" in line:
                record.views.append(line)
            else:
                other += 1
    if other and not (latest or record.views):
        raise SourceError(f"{path} is not a journal of sightings. Give the {JOURNAL} that a search wrote.")
    record.sightings = sorted(latest.values(), key=lambda each: (-each["score"], each["id"]))
    return record
