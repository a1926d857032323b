"""KML, with each sighting's ellipse."""

import html
import io
from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring
from zipfile import ZIP_DEFLATED, ZipFile

from keensight.geo.maps.content import FORMAT_VERSION, MapContent, ellipse_outline, summary, title
from keensight.geo.maps.xml_text import add_element


def encode_with_pictures(content: MapContent) -> bytes:
    """KMZ."""
    names = {
        row["id"]: f"files/{number}.jpg" for number, row in enumerate(content.located) if row["id"] in content.crops
    }
    with ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("doc.kml", encode(content, names), ZIP_DEFLATED)
        for sighting, name in names.items():
            archive.writestr(name, content.crops[sighting])
    return file.getvalue()


def encode(content: MapContent, pictures: Mapping[object, str] = {}) -> bytes:
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = add_element(root, "Document", name="Sightings", description=f"Keensight format {FORMAT_VERSION}")
    add_element(SubElement(document, "Style", id="area"), "PolyStyle", color="40d47f2b")
    for row in content.located:
        # Viewers read a description as HTML.
        picture = f'<img src="{pictures[row["id"]]}"><br>' if row["id"] in pictures else ""
        placemark = add_element(document, "Placemark", name=title(row), description=picture + html.escape(summary(row)))
        _add_shape(placemark, "Point", [(row["latitude"], row["longitude"])])
    for row in content.located:
        placemark = add_element(document, "Placemark", name=f"95% ellipse of {row['id']}")
        _add_shape(placemark, "LineString", ellipse_outline(row))
    if len(content.track) > 1:
        _add_shape(add_element(document, "Placemark", name="Track"), "LineString", content.track)
    for outer, *holes in content.area:
        polygon = SubElement(add_element(document, "Placemark", name="Searched area", styleUrl="#area"), "Polygon")
        _add_shape(SubElement(polygon, "outerBoundaryIs"), "LinearRing", outer)
        for hole in holes:
            _add_shape(SubElement(polygon, "innerBoundaryIs"), "LinearRing", hole)
    return tostring(root, "utf-8", xml_declaration=True)


def _add_shape(parent: Element, tag: str, places: Any) -> None:
    add_element(parent, tag, coordinates=" ".join(f"{longitude:.8f},{latitude:.8f}" for latitude, longitude in places))
