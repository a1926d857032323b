"""Handing a search over: exports with their marks, and the files in its own folders."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from keensight.core.errors import KeensightError, explained
from keensight.geo import maps
from keensight.geo.enu import EnuOrigin
from keensight.geo.maps.content import MapContent, ellipse_outline, row_of
from keensight.io.outputs import OutputFolder
from keensight.io.pixels import to_jpeg
from keensight.report.frames import KeyFrame
from keensight.report.mosaic import mosaic
from keensight.report.page import REPORT
from keensight.report.search import Sighting, replace_page_data, write_search
from keensight.sar.journal_reader import read_journal
from keensight.station.flight import Flight

log = logging.getLogger(__name__)

CHOICES = {"all": None, "marked": ("confirmed", "unsure"), "confirmed": ("confirmed",)}
_SURROUNDINGS_SIDE = 640
_LEAST_SURROUNDINGS_M = 30.0


def export(sightings: Sequence[Sighting], ground: Sequence[MapContent], choice: str, suffix: str) -> bytes:
    marks = CHOICES[choice]
    content = MapContent.of([each for each in sightings if marks is None or each.get("mark") in marks], [])
    track = [place for part in ground for place in part.track]
    return maps.encode_map(replace(content, track=track, area=[each for part in ground for each in part.area]), suffix)


def surroundings(sighting: Sighting, key_frames: Sequence[KeyFrame]) -> bytes:
    """The ground around it, with its ellipse."""
    row = row_of(sighting)
    reach = max(1.5 * row["major"], _LEAST_SURROUNDINGS_M)
    bounds = EnuOrigin(row["latitude"], row["longitude"]).to_geodetic([(-reach, -reach), (reach, reach)])
    picture = mosaic(key_frames, bounds, (_SURROUNDINGS_SIDE,) * 2)
    picture[picture[..., 3] == 0] = 230
    shares = (ellipse_outline(row) - bounds[0]) / (bounds[1] - bounds[0])
    outline = np.column_stack([shares[:, 1], 1 - shares[:, 0]]) * _SURROUNDINGS_SIDE
    cv2.polylines(picture, [outline.astype(np.int32)], True, (0, 255, 255, 255), 3, cv2.LINE_AA)
    picture[:44, :230] = 255
    cv2.putText(picture, f"{2 * reach:.0f} m across", (10, 31), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (0, 0, 0, 255), 2)
    return to_jpeg(np.ascontiguousarray(picture[..., :3]))


def refresh_files(flight: Flight) -> bool:
    """Puts the marks into the folder's report and maps. Whether it could: a running search holds its folder."""
    folder = flight.folder
    if not (folder / REPORT).exists():
        return False
    try:
        with OutputFolder(folder, "station", (*maps.FILES, REPORT), overwrite=True) as output:
            output.check()
            output.begin()
            data = write_search(read_journal(flight.journals[-1]), output.work, [folder], [folder])
            replace_page_data(folder / REPORT, output.work / REPORT, data)
            output.commit()
    except (KeensightError, OSError) as error:
        log.debug("The files in %s lack the newest marks: %s", folder, explained(error))
        return False
    return True
