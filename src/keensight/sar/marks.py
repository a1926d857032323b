"""What reviewers have said of the sightings, and the people whom they have added. It lies beside the journal."""

import base64
import csv
import io
import json
import math
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from keensight.core.errors import SourceError
from keensight.io.atomic import LineFile
from keensight.io.files import readable
from keensight.io.growing import GrowingFile

FORMAT_VERSION = 1
MARKS = "marks.jsonl"
MAX_NOTE_LENGTH = 4000


class Change(BaseModel):
    """What is None stays as it was, so that one reviewer's note does not undo another's mark."""

    key: str = Field(max_length=40)
    mark: Literal["", "confirmed", "dismissed", "unsure"] | None = None
    note: str | None = Field(None, max_length=MAX_NOTE_LENGTH)


CHANGES = TypeAdapter(list[Change])


class Marks:
    """Lines are only ever added, so several programs can share it."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / MARKS
        self.by_key: dict[str, dict[str, str]] = {}
        self.added: dict[str, dict[str, Any]] = {}
        """As a journal's sightings, with the `frame` and the `box`."""
        self.warnings: list[str] = []
        self.lines = 0
        self._file = GrowingFile(self.path)

    def update(self) -> set[str]:
        """Gives the keys that have news."""
        changed = set()
        for _, text in self._file.new_lines():
            self.lines += 1
            try:
                changed |= {self._take(json.loads(text.decode("utf-8-sig")))} if text.strip() else set()
            except (ValueError, LookupError, TypeError):
                self.warnings = [f"{readable(self.path)} has damaged lines. The marks in them are missing."]
        return changed

    def write(self, changes: Iterable[Change]) -> None:
        self._add(change.model_dump(exclude_none=True) for change in changes)

    def add_person(self, key: str, sighting: dict[str, Any], crop: bytes) -> None:
        self._add([{"key": key, "mark": "confirmed", "added": sighting, "crop": base64.b64encode(crop).decode()}])

    def close(self) -> None:
        self._file.close()

    def _add(self, lines: Iterable[dict[str, Any]]) -> None:
        with closing(LineFile(self.path, "ab")) as file:
            file.add(({"format_version": FORMAT_VERSION} | line for line in lines), durably=True)

    def _take(self, line: dict[str, Any]) -> str:
        if line["format_version"] > FORMAT_VERSION:
            raise SourceError(f"{self.path} is from a later Keensight. Upgrade to read it.")
        change = Change.model_validate(line)
        if "added" in line and change.key not in self.added:
            own = {"id": f"M{len(self.added) + 1}", "key": change.key, "crop": base64.b64decode(line["crop"])}
            self.added[change.key] = line["added"] | own
        self.by_key.setdefault(change.key, {}).update(change.model_dump(exclude_none=True, exclude={"key"}))
        return change.key


def read_exported(text: str, sightings: Sequence[dict[str, Any]]) -> tuple[list[Change], int]:
    """From a report's marks.csv or confirmed.geojson. Also gives how many marks fit none of these sightings."""
    try:
        text = text.lstrip("\ufeff")
        if text.lstrip().startswith("{"):
            rows = [feature["properties"] for feature in json.loads(text)["features"]]
        else:
            rows = list(csv.DictReader(io.StringIO(text)))
        marked = [row for row in rows if row["mark"] or row.get("note")]
        by_key = {each["key"]: each for each in sightings}
        by_id = {(str(each["id"]), str(each["stamp"])): each for each in sightings}
        changes = []
        for row in marked:
            found = by_key.get(row.get("key")) or by_id.get((str(row["id"]), str(row["stamp"])))
            if found and (row.get("key") or math.isclose(float(row["score"]), found["score"], abs_tol=1e-4)):
                note = row["note"].removeprefix("'") if row.get("note") else None
                changes.append(Change(key=found["key"], mark=row["mark"] or None, note=note))
    except (ValueError, LookupError, TypeError, csv.Error):
        raise SourceError(
            "That is not a report's marks.csv or confirmed.geojson. Export one from report.html."
        ) from None
    return changes, len(marked) - len(changes)
