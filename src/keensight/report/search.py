"""What a page shows of a search: its sightings, and a map."""

import json
import re
from base64 import b64encode
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.geo.maps import write_maps
from keensight.geo.maps.content import MapContent, row_of
from keensight.geo.notations import notations
from keensight.io.atomic import write_atomically
from keensight.report.frames import Frames, KeyFrame
from keensight.report.mosaic import mosaic
from keensight.sar.journal_reader import JournalContents
from keensight.sar.marks import Marks
from keensight.sar.ranking import ranks

MOST_CROPS = 3000
"""In one file, beside those of marked sightings."""
_OVERVIEW_SIDE = 1600
_DATA = re.compile(rb'(?<=<script type="application/json" id="search">)[^<]*')

Sighting = dict[str, Any]


def write_search(record: JournalContents, folder: Path, marked_in: Sequence[Path], flights: Sequence[Path]) -> str:
    """Writes the map files, and gives a page's data. The marks and the frames are in those folders."""
    sightings = record.sightings
    for each in marked_in:
        with closing(Marks(each)) as marks:
            marks.update()
        sightings = with_marks(sightings, marks)
        record.warnings += marks.warnings
    content = MapContent.of(sightings, record.views)
    write_maps(content, folder)
    with ExitStack() as stack:
        all_frames = [stack.enter_context(closing(Frames(each))) for each in flights]
        for frames in all_frames:
            frames.update()
        return page_data(sightings, [content], [key_frame for each in all_frames for key_frame in each.key_frames])


def with_marks(sightings: Sequence[Sighting], marks: Marks) -> list[Sighting]:
    """Also with the people whom reviewers have added."""
    return [each | marks.by_key.get(each["key"], {}) for each in (*marks.added.values(), *sightings)]


def page_row(sighting: Sighting) -> dict[str, Any]:
    # Stamps are text, since JavaScript would round them.
    row = row_of(sighting) | {"key": sighting["key"], "stamp": str(sighting["stamp"]), "first_stamp": None}
    return {name: value for name, value in row.items() if value is not None and value == value}  # JSON has no NaN


def page_map(contents: Sequence[MapContent]) -> dict[str, Any]:
    areas = [[ring.tolist() for ring in polygon] for content in contents for polygon in content.area]
    return {"tracks": [content.track for content in contents], "areas": areas}


def ranks_of(sightings: Sequence[Sighting]) -> list[float]:
    return ranks(sightings, {each["key"]: each.get("mark", "") for each in sightings}).round(3).tolist()


def page_data(sightings: Sequence[Sighting], contents: Sequence[MapContent], key_frames: Sequence[KeyFrame]) -> str:
    """For the report that is one file. It is JSON that can stand in a script element."""
    rows = [page_row(each) | {"rank": rank} for each, rank in zip(sightings, ranks_of(sightings), strict=True)]
    for number, (row, sighting) in enumerate(zip(rows, sightings, strict=True)):
        if "latitude" in row:
            row["notations"] = notations(row["latitude"], row["longitude"])
        if sighting["crop"] and (number < MOST_CROPS or row.get("mark") in ("confirmed", "unsure")):
            row["crop"] = f"data:image/jpeg;base64,{b64encode(sighting['crop']).decode()}"
    data = {"rows": rows, "map": page_map(contents), "overview": _overview(key_frames)}
    return json.dumps(data).replace("<", "\\u003c")


def replace_page_data(report: Path, copy: Path, data: str) -> None:
    """A report of release 0.4.0 has none, and is copied as it is."""
    write_atomically(copy, _DATA.sub(lambda _: data.encode(), report.read_bytes(), count=1))


def _overview(key_frames: Sequence[KeyFrame]) -> dict[str, Any] | None:
    key_frames = [each for each in key_frames if each.number < len(each.frames)]
    if not key_frames:
        return None
    corners = np.concatenate([each.corners for each in key_frames])
    bounds: Array = np.array([corners.min(axis=0), corners.max(axis=0)])
    extent = (bounds[1] - bounds[0]) * (1, np.cos(np.radians(bounds[0, 0])))
    height, width = np.ceil(extent * _OVERVIEW_SIDE / extent.max()).clip(1).astype(int).tolist()
    options = [cv2.IMWRITE_JPEG_QUALITY, 75]
    picture = mosaic(key_frames, bounds, (width, height))
    picture[picture[..., 3] == 0] = 128
    jpeg = cv2.imencode(".jpg", picture[..., :3], options)[1].tobytes()
    return {"bounds": bounds.tolist(), "picture": f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"}
