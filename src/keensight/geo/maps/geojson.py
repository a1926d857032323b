"""GeoJSON. A third coordinate would claim the ellipsoid as its datum, so altitudes are properties."""

import json
from typing import Any

from keensight.geo.maps.content import FORMAT_VERSION, MapContent, Row, colour, summary, title


def encode(content: MapContent) -> bytes:
    features = [
        _feature("Point", [row["longitude"], row["latitude"]], kind="sighting", **_marker(row), **row)
        for row in content.located
    ]
    if len(content.track) > 1:
        features.append(_feature("LineString", [place[::-1] for place in content.track], kind="track", title="Track"))
    for rings in content.area:
        coordinates = [ring[:, ::-1].tolist() for ring in rings]
        features.append(_feature("Polygon", coordinates, kind="searched", title="Searched area"))
    return json.dumps({"type": "FeatureCollection", "format_version": FORMAT_VERSION, "features": features}).encode()


def _marker(row: Row) -> dict[str, str]:
    """What CalTopo needs to take a point for a marker."""
    style = {"marker-symbol": "point", "marker-color": colour(row)}
    return {"class": "Marker", "title": title(row), "description": summary(row), **style}


def _feature(shape: str, coordinates: Any, **properties: Any) -> dict[str, Any]:
    return {"type": "Feature", "geometry": {"type": shape, "coordinates": coordinates}, "properties": properties}
