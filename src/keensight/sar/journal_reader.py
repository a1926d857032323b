"""Reading journals: whole, damaged, cut short or joined together."""

import base64
import hashlib
import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from keensight.core.errors import SourceError
from keensight.core.position import Datum
from keensight.io.files import readable
from keensight.io.growing import GrowingFile
from keensight.io.outputs import PRIVATE
from keensight.sar.journal import FORMAT_VERSION, JOURNAL, Line, count_of

_Latitude = Annotated[float, Field(ge=-90, le=90)]
_Longitude = Annotated[float, Field(ge=-180, le=180)]
_NAMED_LINES = 10


@dataclass
class JournalContents:
    """The content of one or more journals."""

    sightings: list[dict[str, Any]] = field(default_factory=list)
    """Best first. Each has its `key`, its `crop` as JPEG or None, and its `features` or None."""
    views: list[dict[str, Any]] = field(default_factory=list)
    """The `camera` and the `outline` of the ground in view, as latitude and longitude."""
    warnings: list[str] = field(default_factory=list)
    """What the search left out, and what could not be read of the journals."""
    renumbered: int = 0


class _Strict(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, strict=True)


class _Ellipse(_Strict):
    major: float
    minor: float
    bearing: float


class _Position(_Strict):
    latitude: _Latitude
    longitude: _Longitude
    altitude: float = Field(allow_inf_nan=True)
    datum: Datum
    ellipse: _Ellipse


class _Sighting(_Strict):
    id: int
    score: float
    hits: int
    first_stamp: int
    stamp: int
    source: str
    best: float = 0
    views: int = 0
    misses: int = 0
    position: _Position | None = None
    no_position: str = ""


class _View(BaseModel):
    camera: tuple[_Latitude, _Longitude]
    outline: Annotated[list[tuple[_Latitude, _Longitude]], Field(min_length=3)] | tuple[()]


def find_journals(path: Path) -> list[Path]:
    """The file itself; or a folder's journal, and that of a run that was cut off before it could replace it."""
    if not path.is_dir():
        places = [path]
    else:
        places = [path / JOURNAL, path / f"new-{JOURNAL}", *sorted(path.glob(f"{PRIVATE}/*/{JOURNAL}"))]
        places += sorted(path.glob(f"*/{JOURNAL}")) if (path / "index.json").exists() else []  # many recordings
    if journals := [place for place in places if place.exists()]:
        return journals
    raise SourceError(f"There is no journal at {path}. Give the {JOURNAL} that a search wrote, or its folder.")


def read_journal(*paths: Path) -> JournalContents:
    record = JournalContents()
    sightings = []
    for path in paths:
        with closing(JournalReader(path)) as reader:
            reader.update(to_the_end=True)
        sightings += reader.sightings
        record.views += reader.views
        record.warnings += reader.warnings
    # The same journal may have been given, or joined, twice.
    record.sightings = list({repr(sighting): sighting for sighting in sightings}.values())
    _renumber(record)
    record.sightings.sort(key=lambda each: (-each["score"], each["id"]))
    record.warnings = list(dict.fromkeys(record.warnings))
    return record


class JournalReader:
    """Follows one journal while it grows."""

    def __init__(self, *places: Path) -> None:
        """It may move from the first place to the last."""
        self.file = GrowingFile(*places)
        self.sightings: list[dict[str, Any]] = []
        self.views: list[dict[str, Any]] = []
        self._path = places[-1]
        self._left_out: list[str] = []
        self._latest: dict[tuple[int, int], dict[str, Any]] = {}
        self._damaged: list[str] = []
        self._count = self._whole = 0
        self._is_foreign = False

    @property
    def warnings(self) -> list[str]:
        if not self._damaged:
            return self._left_out
        listing = ", ".join(self._damaged[:_NAMED_LINES]) + (" and more" if len(self._damaged) > _NAMED_LINES else "")
        return [
            *self._left_out,
            f"{readable(self._path)} has {len(self._damaged)} damaged or cut lines (line {listing}). "
            "Sightings in them may be missing or out of date.",
        ]

    def update(self, *, to_the_end: bool = False) -> list[dict[str, Any]]:
        """Gives the sightings that have news."""
        changed = []
        for line in self._lines(to_the_end):
            if "camera" in line:
                self.views.append(line)
            elif "left_out" in line:
                self._left_out.append(str(line["left_out"]))
            else:
                changed.append(self._take(line))
        if self._is_foreign and not self._whole:
            raise SourceError(f"{self._path} is not a journal of sightings. Give the {JOURNAL} that a search wrote.")
        return changed

    def close(self) -> None:
        self.file.close()

    def _take(self, line: Line) -> dict[str, Any]:
        news = line["sighting"]
        place = news["id"], news["first_stamp"]
        known = self._latest.get(place)
        # A sighting's counts only grow. Where they start again, another search's journal has begun.
        if known is None or (count_of(news) <= count_of(known) and not line.get("again")):
            known = self._latest[place] = {"key": key_of(news)}
            self.sightings.append(known)
        kept = {name: line.get(name) or known.get(name) for name in ("crop", "features")} | {"key": known["key"]}
        known.clear()
        known.update(news | kept)
        return known

    def _lines(self, to_the_end: bool) -> Iterator[Line]:
        for _, data in self.file.new_lines(unfinished_too=to_the_end):
            self._count += 1
            text = data.decode("utf-8-sig", errors="replace")
            if not text.strip():
                continue
            self._is_foreign |= not text.startswith(('{"f', "\0"))
            # A journal that was cut short and then joined to another has both in one line.
            start = max(text.rfind('{"format_version"'), 0)
            line = _parsed(text[start:].strip("\0\r\n"), self._path)
            if line is None or text[:start].strip("\ufeff"):
                self._damaged.append(str(self._count))
            if line is not None:
                self._whole += 1
                yield line


def key_of(first_line: object) -> str:
    """What marks are kept under. Ids will not do, since another search in the same folder uses them again."""
    return hashlib.sha256(json.dumps(first_line, sort_keys=True).encode()).hexdigest()[:12]


def _parsed(text: str, path: Path) -> Line | None:
    try:
        line = json.loads(text)
        if line["format_version"] > FORMAT_VERSION:
            raise SourceError(
                f"{path} is from a later Keensight (format {line['format_version']}). Upgrade to read it."
            )
        if "camera" in line:
            _View.model_validate(line)
        elif "left_out" not in line:
            _Sighting.model_validate(line["sighting"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    try:
        return line | {"crop": base64.b64decode(line.get("crop", ""), validate=True)}
    except (ValueError, TypeError):  # the sighting matters more than its picture
        return line | {"crop": b""}


def _renumber(record: JournalContents) -> None:
    """Each search counts its sightings from 1, so those of later ones get the numbers after the first's."""
    unused = count(max((sighting["id"] for sighting in record.sightings), default=0) + 1)
    taken: set[int] = set()
    for sighting in record.sightings:
        if sighting["id"] in taken:
            sighting["id"] = next(unused)
            record.renumbered += 1
        taken.add(sighting["id"])
    if record.renumbered:
        record.warnings.append(f"These are several searches. {record.renumbered} sightings got new numbers.")
