"""A search's sightings, track and searched area in the formats that map programs read."""

import pkgutil
from pathlib import Path
from typing import Protocol

from keensight.geo.maps.content import MapContent
from keensight.io.atomic import write_atomically


class MapFormat(Protocol):
    def __call__(self, content: MapContent, /) -> bytes: ...


FORMATS = {
    # the file's suffix: its MapFormat
    "geojson": "geojson:encode",
    "gpx": "gpx:encode",
    "kml": "kml:encode",
    "csv": "table:encode",
}
_ON_REQUEST = {"kmz": "kml:encode_with_pictures"}
SUFFIXES = (*FORMATS, *_ON_REQUEST)
FILES = tuple(f"sightings.{suffix}" for suffix in FORMATS)


def encode_map(content: MapContent, suffix: str) -> bytes:
    encode: MapFormat = pkgutil.resolve_name(f"{__name__}.{(FORMATS | _ON_REQUEST)[suffix]}")
    return encode(content)


def write_maps(content: MapContent, folder: Path) -> None:
    for suffix, name in zip(FORMATS, FILES, strict=True):
        write_atomically(folder / name, encode_map(content, suffix))
