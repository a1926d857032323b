"""Numbers in XMP. Cameras write it too carelessly for an XML parser, and as attributes or elements alike."""

import math
import re

NUMBER = r"[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"


class Xmp:
    def __init__(self, text: str) -> None:
        self._text = text

    def __contains__(self, name: str) -> bool:
        return name in self._text

    def text(self, name: str) -> str:
        match = re.search(rf"{name}(?:=[\"']|>)([^\"'<]*)", self._text)
        return match[1].strip() if match else ""

    def number(self, name: str) -> float:
        """NaN if there is none. It may be written as a fraction."""
        match = re.match(rf"({NUMBER})(?:/(\d+))?", self.text(name))
        return float(match[1]) / (float(match[2] or 1) or math.nan) if match else math.nan

    def numbers(self, *names: str) -> tuple[float, ...]:
        return tuple(map(self.number, names))

    def part(self, name: str) -> "Xmp":
        """What is in that element."""
        match = re.search(rf"<{name}\b(.*?)(?:/>|</{name}>)", self._text, re.DOTALL)
        return Xmp(match[1] if match else "")
