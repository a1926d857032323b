"""Reading journals: whole, damaged, cut short or joined together."""

import base64
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from keensight.core.errors import SourceError
from keensight.core.position import Datum
from keensight.io.files import readable
from keensight.io.outputs import PRIVATE
from keensight.sar.journal import FORMAT_VERSION, JOURNAL, Line, count_of

_Latitude = Annotated[float, Field(ge=-90, le=90)]
_Longitude = Annotated[float, Field(ge=-180, le=180)]
_NAMED_LINES = 10


@dataclass
class JournalContents:
    """The content of one or more journals."""

    sightings: list[dict[str, Any]] = field(default_factory=list)
    """Best first, each with its `crop` as JPEG, or None."""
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
    if journals := [place for place in places if place.exists()]:
        return journals
    raise SourceError(f"There is no journal at {path}. Give the {JOURNAL} that a search wrote, or its folder.")


def read_journal(*paths: Path) -> JournalContents:
    record = JournalContents()
    sightings = [sighting for path in paths for sighting in _read(path, record)]
    # The same journal may have been given, or joined, twice.
    record.sightings = list({repr(sighting): sighting for sighting in sightings}.values())
    _renumber(record)
    record.sightings.sort(key=lambda each: (-each["score"], each["id"]))
    record.warnings = list(dict.fromkeys(record.warnings))
    return record


def _read(path: Path, record: JournalContents) -> list[dict[str, Any]]:
    """Gives the sightings, and adds the rest to `record`."""
    sightings: list[dict[str, Any]] = []
    latest: dict[tuple[int, int], dict[str, Any]] = {}
    for line in _lines(path, record.warnings):
        if "camera" in line:
            record.views.append(line)
        elif "left_out" in line:
            record.warnings.append(str(line["left_out"]))
        else:
            news = line["sighting"]
            key = news["id"], news["first_stamp"]
            # A sighting's counts only grow. Where they start again, another search's journal has begun.
            if key not in latest or (count_of(news) <= count_of(latest[key]) and not line.get("again")):
                latest[key] = {}
                sightings.append(latest[key])
            crop = line.get("crop") or latest[key].get("crop")
            latest[key].clear()
            latest[key].update(news, crop=crop)
    return sightings


def _lines(path: Path, warnings: list[str]) -> Iterator[Line]:
    damaged = []
    whole = 0
    foreign = False
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, text in enumerate(lines, 1):
            if not text.strip():
                continue
            foreign = foreign or not text.startswith(('{"f', "\0"))
            # A journal that was cut short and then joined to another has both in one line.
            start = max(text.rfind('{"format_version"'), 0)
            line = _parsed(text[start:].strip("\0\r\n"), path)
            if line is None or text[:start].strip("\ufeff"):
                damaged.append(str(number))
            if line is not None:
                whole += 1
                yield line
    if foreign and not whole:
        raise SourceError(f"{path} is not a journal of sightings. Give the {JOURNAL} that a search wrote.")
    if damaged:
        listing = ", ".join(damaged[:_NAMED_LINES]) + (" and more" if len(damaged) > _NAMED_LINES else "")
        warnings.append(
            f"{readable(path)} has {len(damaged)} damaged or cut lines (line {listing}). "
            "Sightings in them may be missing or out of date."
        )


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
