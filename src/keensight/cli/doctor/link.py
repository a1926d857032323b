"""A check of a MAVLink link: which of the messages that positions need come over it."""

import time
from collections.abc import Iterator
from contextlib import closing

from keensight.cli.doctor.finding import Finding
from keensight.core.errors import KeensightError
from keensight.geo.settings import GeoSettings
from keensight.io.mavlink.decoder import GIMBALS, LENSES, NEEDED
from keensight.io.mavlink.link import Link

_LISTENING_S = 3.0


def check_link(address: str, settings: GeoSettings) -> Iterator[Finding]:
    try:
        with closing(Link(address, lambda _: None)) as link:
            time.sleep(_LISTENING_S)
    except KeensightError as error:
        yield Finding("FAIL", "MAVLink", str(error))
        return
    heard = link.decoder.heard
    if not heard:
        yield Finding("FAIL", "MAVLink", f"No autopilot's HEARTBEAT came on {address}. Check its address or baud rate.")
        return
    if missing := [name for name in NEEDED if name not in heard]:
        yield Finding(
            "FAIL", "MAVLink", f"Missing: {', '.join(missing)}. Set the autopilot to send that at 10 Hz or more."
        )
    else:
        yield Finding("ok", "MAVLink", f"Heard {', '.join(sorted(heard))}.")
    if heard.isdisjoint(GIMBALS) and not settings.mount:
        yield Finding("warn", "MAVLink", f"Missing: {' or '.join(GIMBALS)}. For a fixed camera, pass --mount.")
    if heard.isdisjoint(LENSES) and not settings.fov:
        yield Finding("warn", "MAVLink", f"Missing: {' or '.join(LENSES)}. Pass --fov.")
