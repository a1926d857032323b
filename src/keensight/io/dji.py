"""What DJI aircraft write into photos and subtitle files."""

import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.ExifTags
import PIL.Image
import srt

from keensight.core.camera import Intrinsics
from keensight.core.errors import SourceError
from keensight.core.pose import Pose
from keensight.core.samples import Fix, GimbalAttitude, Height, Home, Lens, Sample

MAX_SRT_BYTES = 256 << 20
_NUMBER = r"[-+]?\d+(?:\.\d+)?"
_FULL_FRAME_DIAGONAL = math.hypot(36, 24)
_GPS = PIL.ExifTags.GPS
_EXIF = PIL.ExifTags.Base


@dataclass(frozen=True)
class Record:
    """NaN marks what the aircraft did not write."""

    latitude: float = math.nan
    longitude: float = math.nan
    above_take_off: float = math.nan
    above_sea: float = math.nan
    above_ellipsoid: float = math.nan
    home: tuple[float, ...] = ()
    gimbal: tuple[float, ...] = ()
    """Roll, pitch and yaw in degrees: pitch -90 looks down, and yaw runs clockwise from north."""
    focal_35mm: float = math.nan

    def samples(self, stamp: int, size: tuple[int, int]) -> Iterator[Sample]:
        yield Lens(stamp, self._lens(size))
        if self.latitude or self.longitude:  # both are 0 before the first fix
            yield Fix(stamp, self.latitude, self.longitude, self.above_ellipsoid)
            if math.isfinite(self.above_take_off):
                yield Height(stamp, "take-off", self.above_take_off)
            if math.isfinite(self.above_sea):
                yield Height(stamp, "sea-level", self.above_sea)
        if len(self.home) == 2 and any(self.home):
            yield Home(stamp, *self.home)
        if self.gimbal and not math.isnan(sum(self.gimbal)):
            roll, pitch, yaw = self.gimbal
            yield GimbalAttitude(stamp, Pose.of(0, 0, 0, roll, -pitch, 90 - yaw))

    def _lens(self, size: tuple[int, int]) -> Intrinsics | None:
        if not self.focal_35mm > 0:
            return None
        width, height = size
        sensor_height = height if width < 1.6 * height else width * 3 / 4  # 16:9 is cut from a 4:3 sensor
        focal = self.focal_35mm * math.hypot(width, sensor_height) / _FULL_FRAME_DIAGONAL
        return Intrinsics(np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]]), size)


def from_photo(data: bytes) -> Record | None:
    """None if the photo does not say where it was taken."""
    try:
        photo = PIL.Image.open(io.BytesIO(data))
        exif = photo.getexif() if photo.format != "PNG" else PIL.Image.Exif()
        gps = exif.get_ifd(PIL.ExifTags.IFD.GPSInfo)
        latitude, longitude = (
            float(np.array(gps[value], float) @ (1, 1 / 60, 1 / 3600)) * (-1 if gps[side] in ("S", "W") else 1)
            for value, side in ((_GPS.GPSLatitude, _GPS.GPSLatitudeRef), (_GPS.GPSLongitude, _GPS.GPSLongitudeRef))
        )
        lens = exif.get_ifd(PIL.ExifTags.IFD.Exif)
        zoom = float(np.fmax(float(lens.get(_EXIF.DigitalZoomRatio, 1)), 1))
        focal = float(lens.get(_EXIF.FocalLengthIn35mmFilm, math.nan)) * zoom
    except Exception:  # EXIF is often damaged, in any way, and the picture is still good
        return None
    xmp = bytes(photo.info.get("xmp", b"")).decode(errors="replace")

    def tag(name: str) -> float:
        return _number(rf"drone-dji:{name}(?:=\"|>)", xmp)

    altitude = tag("AbsoluteAltitude")
    rtk = "RtkAlt" in xmp
    gimbal = tuple(tag(f"Gimbal{axis}Degree") for axis in ("Roll", "Pitch", "Yaw"))
    if exif.get(_EXIF.Orientation, 1) != 1 or tag("CamReverse") == 1:  # the pixels are turned against the gimbal
        gimbal = ()
    heights = (math.nan, altitude) if rtk else (altitude, math.nan)
    return Record(latitude, longitude, tag("RelativeAltitude"), *heights, gimbal=gimbal, focal_35mm=focal)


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


def from_cue(text: str) -> Record | None:
    def field(name: str) -> float:
        return _number(rf"\b{name}\s*:\s*", text)

    def group(name: str) -> tuple[float, ...]:
        match = re.search(rf"{name}\s*\(([^)]*)\)", text)
        return tuple(map(float, re.findall(_NUMBER, match[1]))) if match else ()

    latitude, longitude = field("latitude"), field("longt?itude")
    if len(place := group("(?:GPS|RTK)")) >= 2:
        # The Matrice 200 and 300 write latitude first, and an M after the third number. The others, longitude first.
        latitude, longitude = place[:2] if re.search(r"GPS\([^)]*M\)", text) else place[1::-1]
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        return None
    # A bare 'altitude' is above the sea on some aircraft and above take-off on others, so it is not used.
    height = next((h for h in (field("rel_alt"), _number(r"\bH\s+", text), field("BAROMETER")) if h == h), math.nan)
    gimbal = field("gb_roll"), field("gb_pitch"), field("gb_yaw")
    if len(angles := group(r"G\.PRY")) == 3:
        gimbal = angles[1], angles[0], angles[2]
    focal = field("focal_len")
    zoom = field("dzoom_ratio")
    if not re.search(r"focal_len\s*:\s*\d+\.", text):  # whole numbers are in tenths of a millimetre
        focal /= 10
    focal *= float(np.fmax(zoom / 10_000 if zoom >= 1000 else zoom, 1))
    return Record(latitude, longitude, height, field("abs_alt"), math.nan, group("HOME")[:2][::-1], gimbal, focal)


def _number(prefix: str, text: str) -> float:
    match = re.search(f"{prefix}({_NUMBER})", text)
    return float(match[1]) if match else math.nan
