"""One line of the doctor's answer."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["ok", "note", "warn", "FAIL"]
    part: str
    text: str
    """Unless it is ok, it ends with the remedy."""
