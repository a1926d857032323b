"""Markers for a TAK server, as Cursor on Target."""

import math
import socket
from datetime import datetime, timedelta, timezone
from urllib.parse import urlsplit
from xml.etree import ElementTree

from keensight.core.errors import SettingsError
from keensight.core.position import Position

_SPOT_MARKER = "b-m-p-s-m"
_UNKNOWN = "9999999"
_SHOWN_FOR = timedelta(hours=24)


class TakServer:
    def __init__(self, address: str) -> None:
        try:
            parts = urlsplit(address)
            self._place = parts.hostname, parts.port
        except ValueError:
            self._place = None, None
        if not all(self._place) or parts.scheme not in ("tcp", "udp"):
            raise SettingsError("tak must be tcp://HOST:PORT or udp://HOST:PORT.")
        self._kind = socket.SOCK_STREAM if parts.scheme == "tcp" else socket.SOCK_DGRAM

    def mark(self, uid: str, name: str, position: Position) -> bool:
        """Whether it could be sent."""
        try:
            family, kind, _, _, place = socket.getaddrinfo(*self._place, type=self._kind)[0]
            with socket.socket(family, kind) as connection:
                connection.settimeout(2)
                connection.connect(place)
                connection.sendall(_event(uid, name, position))
        except OSError:
            return False
        return True


def _event(uid: str, name: str, position: Position) -> bytes:
    now = datetime.now(timezone.utc)
    times = {"time": now, "start": now, "stale": now + _SHOWN_FOR}
    event = ElementTree.Element("event", version="2.0", uid=uid, type=_SPOT_MARKER, how="m-g")
    event.attrib |= {key: time.strftime("%Y-%m-%dT%H:%M:%S.%fZ") for key, time in times.items()}
    has_height = position.datum == "ellipsoid" and math.isfinite(position.altitude)
    ElementTree.SubElement(
        event,
        "point",
        lat=f"{position.latitude:.7f}",
        lon=f"{position.longitude:.7f}",
        hae=f"{position.altitude:.1f}" if has_height else _UNKNOWN,
        ce=f"{position.ellipse[0]:.1f}",
        le=_UNKNOWN,
    )
    detail = ElementTree.SubElement(event, "detail")
    ElementTree.SubElement(detail, "contact", callsign=name)
    ElementTree.SubElement(detail, "remarks").text = "Found by Keensight. Nobody has confirmed it."
    return ElementTree.tostring(event, "utf-8", xml_declaration=True)
