"""Where this process listens, as the kernel sees it."""

import os
import sys
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

_TCP_LISTENING = "0A"


def listening_beyond_loopback() -> list[str]:
    own = set()
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):  # it has been closed meanwhile
            own.add(os.readlink(descriptor))  # noqa: PTH115 (a socket's name is not a path)
    found = []
    for protocol in ("udp", "udp6", "tcp", "tcp6"):
        table = Path("/proc/self/net", protocol)
        for row in table.read_text().splitlines()[1:] if table.exists() else []:
            _, local, _, state, *_, inode = row.split()[:10]
            if f"socket:[{inode}]" not in own or (protocol.startswith("tcp") and state != _TCP_LISTENING):
                continue
            host, port = local.split(":")
            words = (int(host[start : start + 8], 16) for start in range(0, len(host), 8))
            address = ip_address(b"".join(word.to_bytes(4, sys.byteorder) for word in words))
            if not address.is_loopback:
                found.append(f"{address}:{int(port, 16)}")
    return found
