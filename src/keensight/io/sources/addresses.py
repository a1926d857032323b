"""The addresses of live video."""

import re

_LIVE = re.compile(r"(rtsps?|udp)://|/dev/(video\d+|v4l/.+)$", re.IGNORECASE)


def is_live(address: str) -> bool:
    return bool(_LIVE.match(address))


def without_secrets(address: str) -> str:
    """Cameras take passwords before the host, in the query and even in the path, so only the host is kept."""
    scheme, separator, rest = address.partition("://")
    return scheme + separator + re.split(r"[/?#]", rest.rpartition("@")[2])[0] if separator else address
