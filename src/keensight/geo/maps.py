"""A search's sightings, track and searched area as GeoJSON, GPX, KML and CSV."""

import csv
import html
import io
import json
import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from keensight.detections import Array
from keensight.geo.journal import FORMAT_VERSION
from keensight.geo.record import Record
from keensight.geo.view import Anchor
from keensight.io.files import write_atomically

FILES = tuple(f"sightings.{suffix}" for suffix in ("geojson", "gpx", "kml", "csv"))
_COLUMNS = ("id", "score", "hits", "latitude", "longitude", "altitude", "datum", "major", "minor", "bearing")
_COLUMNS_AFTER = ("first_stamp", "stamp", "source", "no_position", "format_version")
_NOT_IN_XML = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def write_maps(record: Record, folder: Path) -> list[list[Array]]:
    """Gives the searched area."""
    rows = [flat(sighting) for sighting in record.sightings]
    located, track = [row for row in rows if "latitude" in row], [view["camera"] for view in record.views]
    area = searched_area(record)
    contents = _geojson(located, track, area), _gpx(located, track), _kml(located, track, area), _csv(rows)
    for name, content in zip(FILES, contents, strict=True):
        write_atomically(folder / name, content)
    return area


def flat(sighting: dict[str, Any]) -> dict[str, Any]:
    position = sighting.get("position", {})
    row = sighting | position | position.get("ellipse", {}) | {"format_version": FORMAT_VERSION}
    return {name: row[name] for name in (*_COLUMNS, *_COLUMNS_AFTER) if name in row}


def searched_area(record: Record) -> list[list[Array]]:
    """Polygons, each as rings of latitude and longitude, the outer one first."""
    import shapely  # only a search pays for loading it

    if not record.views:
        return []
    origin = Anchor(*record.views[0]["camera"])
    seen = [shapely.Polygon(origin.local(*np.transpose(view["outline"]))).buffer(0) for view in record.views]
    parts = [
        shapely.geometry.polygon.orient(p) for p in shapely.get_parts(shapely.union_all(seen).simplify(0.3)) if p.area
    ]
    return [[origin.geodetic(np.array(ring.coords)).round(7) for ring in (p.exterior, *p.interiors)] for p in parts]


def ellipse_outline(row: dict[str, Any]) -> Array:
    """Latitude and longitude, counterclockwise and closed."""
    around = np.linspace(0, 2 * np.pi, 37)
    points = (row["major"] * np.cos(around) + 1j * row["minor"] * np.sin(around)) * np.exp(
        1j * np.radians(90 - row["bearing"])
    )
    return Anchor(row["latitude"], row["longitude"]).geodetic(np.c_[points.real, points.imag]).round(7)


def _geojson(rows: list[dict[str, Any]], track: list[list[float]], area: list[list[Array]]) -> bytes:
    def feature(shape: str, coordinates: Any, **properties: Any) -> dict[str, Any]:
        return {"type": "Feature", "geometry": {"type": shape, "coordinates": coordinates}, "properties": properties}

    # A third coordinate would claim the ellipsoid as its datum, so altitudes are properties.
    features = [feature("Point", [r["longitude"], r["latitude"]], kind="sighting", title=_name(r), **r) for r in rows]
    if len(track) > 1:
        features.append(feature("LineString", [place[::-1] for place in track], kind="track", title="Track"))
    for rings in area:
        features.append(
            feature("Polygon", [r[:, ::-1].tolist() for r in rings], kind="searched", title="Searched area")
        )
    return json.dumps({"type": "FeatureCollection", "format_version": FORMAT_VERSION, "features": features}).encode()


def _gpx(rows: list[dict[str, Any]], track: list[list[float]]) -> bytes:
    root = Element(
        "gpx", version="1.1", creator=f"Keensight format {FORMAT_VERSION}", xmlns="http://www.topografix.com/GPX/1/1"
    )
    for row in rows:
        point = SubElement(root, "wpt", lat=f"{row['latitude']:.8f}", lon=f"{row['longitude']:.8f}")
        above_sea = {"ele": str(row["altitude"])} if row["datum"] == "sea-level" else {}
        _texts(point, **above_sea, name=_name(row), desc=_summary(row))
    if track:
        segment = SubElement(_texts(SubElement(root, "trk"), name="Track"), "trkseg")
        for latitude, longitude in track:
            SubElement(segment, "trkpt", lat=f"{latitude:.7f}", lon=f"{longitude:.7f}")
    return tostring(root, "utf-8", xml_declaration=True)


def _kml(rows: list[dict[str, Any]], track: list[list[float]], area: list[list[Array]]) -> bytes:
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = _texts(SubElement(root, "Document"), name="Sightings", description=f"Keensight format {FORMAT_VERSION}")
    _texts(SubElement(SubElement(document, "Style", id="area"), "PolyStyle"), color="40d47f2b")

    def shape(parent: Element, kind: str, places: Any) -> None:
        _texts(SubElement(parent, kind), coordinates=" ".join(f"{lon:.8f},{lat:.8f}" for lat, lon in places))

    for row in rows:
        # Viewers read a description as HTML.
        mark = _texts(SubElement(document, "Placemark"), name=_name(row), description=html.escape(_summary(row)))
        shape(mark, "Point", [(row["latitude"], row["longitude"])])
    for row in rows:
        mark = _texts(SubElement(document, "Placemark"), name=f"95% ellipse of {row['id']}")
        shape(mark, "LineString", ellipse_outline(row))
    if len(track) > 1:
        shape(_texts(SubElement(document, "Placemark"), name="Track"), "LineString", track)
    for rings in area:
        polygon = SubElement(
            _texts(SubElement(document, "Placemark"), name="Searched area", styleUrl="#area"), "Polygon"
        )
        for number, ring in enumerate(rings):
            shape(SubElement(polygon, "innerBoundaryIs" if number else "outerBoundaryIs"), "LinearRing", ring)
    return tostring(root, "utf-8", xml_declaration=True)


def _csv(rows: list[dict[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, (*_COLUMNS, *_COLUMNS_AFTER))
    writer.writeheader()
    # A spreadsheet would run a file name that starts like a formula.
    writer.writerows(row | {"source": re.sub(r"^(?=[\s=+\-@])", "'", row["source"])} for row in rows)
    return text.getvalue().encode(errors="replace")


def _texts(parent: Element, **texts: str) -> Element:
    for name, text in texts.items():
        SubElement(parent, name).text = _NOT_IN_XML.sub(" ", text)
    return parent


def _name(row: dict[str, Any]) -> str:
    return f"Sighting {row['id']}"


def _summary(row: dict[str, Any]) -> str:
    return (
        f"Score {row['score']:.2f}, {row['hits']} hits, within {row['major']:.0f} m (95%). "
        f"Altitude {row['altitude']:.0f} m ({row['datum']}). Best seen in {row['source']}"
    )
