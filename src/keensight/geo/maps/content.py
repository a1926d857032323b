"""What a map of a search shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from keensight.core.arrays import Array
from keensight.geo.enu import EnuOrigin

Row = dict[str, Any]
"""A sighting, with the keys in COLUMNS that it has."""

FORMAT_VERSION = 1
COLUMNS = (
    *("id", "score", "hits", "latitude", "longitude", "altitude", "datum", "major", "minor", "bearing"),
    *("first_stamp", "stamp", "source", "no_position", "format_version"),
)


@dataclass(frozen=True)
class MapContent:
    rows: list[Row]
    """Best first."""
    track: list[list[float]]
    """Latitude and longitude of the camera."""
    area: list[list[Array]]
    """The searched ground as polygons. Each is rings of latitude and longitude, the outer one first."""

    @staticmethod
    def of(sightings: Sequence[dict[str, Any]], views: Sequence[dict[str, Any]]) -> "MapContent":
        """From a journal's lines."""
        return MapContent(list(map(_row, sightings)), [view["camera"] for view in views], _searched_area(views))

    @property
    def located(self) -> list[Row]:
        return [row for row in self.rows if "latitude" in row]


def title(row: Row) -> str:
    return f"Sighting {row['id']}"


def summary(row: Row) -> str:
    return (
        f"Score {row['score']:.2f}, {row['hits']} hits, within {row['major']:.0f} m (95%). "
        f"Altitude {row['altitude']:.0f} m ({row['datum']}). Best seen in {row['source']}"
    )


def ellipse_outline(row: Row) -> Array:
    """Latitude and longitude, counterclockwise and closed."""
    angles = np.linspace(0, 2 * np.pi, 37)
    points = row["major"] * np.cos(angles) + 1j * row["minor"] * np.sin(angles)
    points *= np.exp(1j * np.radians(90 - row["bearing"]))
    return EnuOrigin(row["latitude"], row["longitude"]).to_geodetic(np.c_[points.real, points.imag]).round(7)


def _row(sighting: dict[str, Any]) -> Row:
    position = sighting.get("position", {})
    values = sighting | position | position.get("ellipse", {}) | {"format_version": FORMAT_VERSION}
    return {name: values[name] for name in COLUMNS if name in values}


def _searched_area(views: Sequence[dict[str, Any]]) -> list[list[Array]]:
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
