"""The file that keeps a search's sightings and views as they happen."""

import base64
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from keensight.errors import SourceError

FORMAT_VERSION = 1
JOURNAL = "sightings.jsonl"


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
        self._file: TextIO | None = None

    def write(self, lines: list[dict[str, Any]]) -> None:
        if self._file is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("a", encoding="utf-8")
            self._file.write("\n" * bool(self._file.tell()))  # a power cut may have left half a line
        if lines:
            self._file.writelines(json.dumps({"format_version": FORMAT_VERSION} | line) + "\n" for line in lines)
            self._file.flush()
            os.fsync(self._file.fileno())

    def close(self) -> None:
        if self._file:
            self._file.close()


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
