"""What a map of a search shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from keensight.core.arrays import Array
from keensight.geo.enu import EnuOrigin

Row = dict[str, Any]
"""A sighting, with the keys in COLUMNS that it has."""

FORMAT_VERSION = 1
_COLOURS = {"": "D7301F", "confirmed": "1A9850", "unsure": "E09000", "dismissed": "888888"}
COLUMNS = (
    *("id", "score", "hits", "latitude", "longitude", "altitude", "datum", "major", "minor", "bearing"),
    *("first_stamp", "stamp", "source", "no_position", "format_version"),
)
REVIEW_COLUMNS = ("mark", "note")


@dataclass(frozen=True)
class MapContent:
    rows: list[Row]
    """Best first."""
    track: list[list[float]]
    """Latitude and longitude of the camera."""
    area: list[list[Array]]
    """The searched ground as polygons. Each is rings of latitude and longitude, the outer one first."""
    crops: dict[object, bytes] = field(default_factory=dict)
    """As JPEG, by id."""

    @staticmethod
    def of(sightings: Sequence[dict[str, Any]], views: Sequence[dict[str, Any]]) -> "MapContent":
        """From a journal's lines."""
        crops = {each["id"]: each["crop"] for each in sightings if each.get("crop")}
        return MapContent([*map(row_of, sightings)], [view["camera"] for view in views], searched_area(views), crops)

    @property
    def located(self) -> list[Row]:
        return [row for row in self.rows if "latitude" in row]


def title(row: Row) -> str:
    return f"Sighting {row['id']}" + (f" ({row['mark']})" if row.get("mark") else "")


def colour(row: Row) -> str:
    """As RRGGBB."""
    return _COLOURS[row.get("mark", "")]


def summary(row: Row) -> str:
    return (
        f"Score {row['score']:.2f}, {row['hits']} hits, within {row['major']:.0f} m (95%). "
        f"Altitude {row['altitude']:.0f} m ({row['datum']}). Best seen in {row['source']}"
    ) + (f". Note: {row['note']}" if row.get("note") else "")


def ellipse_outline(row: Row) -> Array:
    """Latitude and longitude, counterclockwise and closed."""
    angles = np.linspace(0, 2 * np.pi, 37)
    points = row["major"] * np.cos(angles) + 1j * row["minor"] * np.sin(angles)
    points *= np.exp(1j * np.radians(90 - row["bearing"]))
    return EnuOrigin(row["latitude"], row["longitude"]).to_geodetic(np.c_[points.real, points.imag]).round(7)


def row_of(sighting: dict[str, Any]) -> Row:
    position = sighting.get("position", {})
    values = sighting | position | position.get("ellipse", {}) | {"format_version": FORMAT_VERSION}
    return {name: values[name] for name in (*COLUMNS, *REVIEW_COLUMNS) if name in values}


def searched_area(views: Sequence[dict[str, Any]]) -> list[list[Array]]:
    import shapely  # only a search pays for loading it

    if not views:
        return []
    origin = EnuOrigin(*views[0]["camera"])
    seen = [
        shapely.Polygon(origin.to_enu(*np.transpose(view["outline"]))).buffer(0) for view in views if view["outline"]
    ]
    parts = shapely.get_parts(shapely.union_all(seen).simplify(0.3))
    polygons = [shapely.geometry.polygon.orient(part) for part in parts if part.area]
    return [
        [origin.to_geodetic(np.array(ring.coords)).round(7) for ring in (polygon.exterior, *polygon.interiors)]
        for polygon in polygons
    ]
