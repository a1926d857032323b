"""GPX waypoints and track. Its elevations are above sea level."""

from xml.etree.ElementTree import Element, SubElement, tostring

from keensight.geo.maps.content import FORMAT_VERSION, MapContent, summary, title
from keensight.geo.maps.xml_text import add_element

_NAMESPACE = "http://www.topografix.com/GPX/1/1"


def encode(content: MapContent) -> bytes:
    root = Element("gpx", version="1.1", creator=f"Keensight format {FORMAT_VERSION}", xmlns=_NAMESPACE)
    for row in content.located:
        elevation = {"ele": str(row["altitude"])} if row["datum"] == "sea-level" else {}
        point = add_element(root, "wpt", **elevation, name=title(row), desc=summary(row))
        point.attrib = {"lat": f"{row['latitude']:.8f}", "lon": f"{row['longitude']:.8f}"}
    if content.track:
        segment = SubElement(add_element(root, "trk", name="Track"), "trkseg")
        for latitude, longitude in content.track:
            SubElement(segment, "trkpt", lat=f"{latitude:.7f}", lon=f"{longitude:.7f}")
    return tostring(root, "utf-8", xml_declaration=True)
