"""The telemetry in DJI's subtitles, beside a video or inside it."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import srt

from keensight.core.errors import SourceError
from keensight.io.aircraft.record import Record
from keensight.io.aircraft.xmp import NUMBER

MAX_SRT_BYTES = 256 << 20


def subtitles_of(video: Path) -> Path | None:
    return next((file for end in (".SRT", ".srt", ".Srt") if (file := video.with_suffix(end)).is_file()), None)


def from_subtitles(path: Path) -> Iterator[tuple[int, Record]]:
    """Each cue's time in nanoseconds, and its record."""
    if path.stat().st_size > MAX_SRT_BYTES:
        raise SourceError(f"{path} is over the limit of {MAX_SRT_BYTES >> 20} MiB.")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "-->" not in text:
        raise SourceError(f"{path} has no time codes, so it cannot be matched to the video's frames.")
    for cue in srt.parse(text, ignore_errors=True):
        if record := from_cue(cue.content):
            yield round(cue.start.total_seconds() * 1000) * 10**6, record


def from_track(container: Any) -> Iterator[tuple[int, Record]]:
    """As `from_subtitles`, from an open video's first track of them."""
    stream = container.streams.subtitles[0]
    for packet in container.demux(stream):
        text = bytes(packet)
        if stream.codec_context.name == "mov_text":  # its length comes first, and its styles last
            text = text[2 : 2 + int.from_bytes(text[:2], "big")]
        if packet.pts is not None and (record := from_cue(text.decode(errors="replace"))):
            yield round(packet.pts * packet.time_base * 10**9), record


def from_cue(text: str) -> Record | None:
    def field(name: str) -> float:
        return _number(rf"\b{name}\s*:\s*", text)

    def group(name: str) -> tuple[float, ...]:
        match = re.search(rf"{name}\s*\(([^)]*)\)", text)
        return tuple(map(float, re.findall(NUMBER, match[1]))) if match else ()

    latitude, longitude = field("latitude"), field("longt?itude")
    if len(place := group("(?:GPS|RTK)")) >= 2:
        # The Matrice 200 and 300 write latitude first, and an M after the third number. The others, longitude first.
        latitude, longitude = place[:2] if re.search(r"GPS\([^)]*M\)", text) else place[1::-1]
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        return None
    # abs_alt is a pressure altitude, and a bare 'altitude' means either, so neither is used.
    height = next((h for h in (field("rel_alt"), _number(r"\bH\s+", text), field("BAROMETER")) if h == h), math.nan)
    gimbal = field("gb_roll"), field("gb_pitch"), field("gb_yaw")
    if len(angles := group(r"G\.PRY")) == 3:
        gimbal = angles[1], angles[0], angles[2]
    focal = field("focal_len")
    zoom = field("dzoom_ratio")
    if not re.search(r"focal_len\s*:\s*\d+\.", text):  # whole numbers are in tenths of a millimetre
        focal /= 10
    focal *= float(np.fmax(zoom / 10_000 if zoom >= 1000 else zoom, 1))
    return Record(latitude, longitude, height, home=group("HOME")[:2][::-1], gimbal=gimbal, focal_35mm=focal)


def _number(prefix: str, text: str) -> float:
    match = re.search(f"{prefix}({NUMBER})", text)
    return float(match[1]) if match else math.nan
