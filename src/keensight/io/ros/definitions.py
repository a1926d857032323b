"""What a middleware must know of a message type."""

from typing import Any

from keensight.io.ros.cdr import typestore


def hash_of(msg_type: str) -> bytes:
    return bytes.fromhex(typestore().hash_rihs01(msg_type).removeprefix("RIHS01_"))


def fields_of(msg_type: str) -> Any:
    """Each field's name and description, as rosbags has them."""
    return typestore().fielddefs[msg_type][1]
