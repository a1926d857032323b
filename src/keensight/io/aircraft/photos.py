"""What each maker writes into a photo's EXIF and XMP."""

import io
import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import PIL.ExifTags
import PIL.Image

from keensight.core.camera import Intrinsics
from keensight.core.pose import Pose
from keensight.io.aircraft.record import Record
from keensight.io.aircraft.xmp import NUMBER, Xmp

_GPS = PIL.ExifTags.GPS
_EXIF = PIL.ExifTags.Base
_RTK_FIXED = 50
_MILLIMETRES = {2: 25.4, 3: 10, 4: 1}  # in each FocalPlaneResolutionUnit


def read_record(data: bytes) -> Record | None:
    """None if the photo does not say where it was taken."""
    try:
        photo = PIL.Image.open(io.BytesIO(data))
        exif = photo.getexif() if photo.format != "PNG" else PIL.Image.Exif()
        record = _from_exif(exif, photo.size)
    except Exception:  # EXIF is often damaged, in any way, and the picture is still good
        return None
    xmp = Xmp(bytes(photo.info.get("xmp", b"")).decode(errors="replace"))
    record = next((read(record, xmp) for mark, read in MAKERS.items() if mark in xmp), record)
    if exif.get(_EXIF.Orientation, 1) != 1:  # makers differ on whether their angles hold that turn
        record = replace(record, gimbal=(), heading=math.nan, calibration=None)
    return None if math.isnan(record.latitude) else record


def _from_exif(exif: PIL.Image.Exif, size: tuple[int, int]) -> Record:
    gps = exif.get_ifd(PIL.ExifTags.IFD.GPSInfo)
    lens = exif.get_ifd(PIL.ExifTags.IFD.Exif)
    zoom = float(np.fmax(float(lens.get(_EXIF.DigitalZoomRatio, 1)), 1))
    focal = float(lens.get(_EXIF.FocalLengthIn35mmFilm, math.nan))
    return Record(
        _degrees(gps.get(_GPS.GPSLatitude), gps.get(_GPS.GPSLatitudeRef)),
        _degrees(gps.get(_GPS.GPSLongitude), gps.get(_GPS.GPSLongitudeRef)),
        above_sea=float(gps.get(_GPS.GPSAltitude, math.nan)) * (-1 if gps.get(_GPS.GPSAltitudeRef) == b"\1" else 1),
        focal_35mm=zoom * (focal if focal > 0 else _focal_by_sensor(lens, size)),
    )


def _degrees(parts: Any, side: Any) -> float:
    if parts is None:
        return math.nan
    return float(np.array(parts, float) @ (1, 1 / 60, 1 / 3600)) * (-1 if side in ("S", "W") else 1)


def _focal_by_sensor(lens: dict[int, Any], size: tuple[int, int]) -> float:
    """The 35 mm equivalent, from the true focal length and the pixels' size."""
    unit = _MILLIMETRES.get(lens.get(_EXIF.FocalPlaneResolutionUnit, 2), math.nan)
    pixels = float(lens.get(_EXIF.FocalLength, math.nan)) * float(lens.get(_EXIF.FocalPlaneXResolution, 0)) / unit
    width = lens.get(_EXIF.ExifImageWidth) or size[0]
    aspect = size[1] / size[0] if size[0] < 1.6 * size[1] else 3 / 4
    return pixels * math.hypot(36, 24) / (width * math.hypot(1, aspect))


def _dji(record: Record, xmp: Xmp, prefix: str = "drone-dji:") -> Record:
    def tag(name: str) -> float:
        return xmp.number(prefix + name)

    if math.isnan(record.latitude):
        record = replace(record, latitude=tag("GpsLatitude"), longitude=tag("GpsLongt?itude"))
    is_reversed = tag("CamReverse") == 1  # the pixels are turned against the gimbal
    is_rtk = tag("RtkFlag") == _RTK_FIXED or "RtkAlt" in xmp
    sigmas = np.array([tag("RtkStdLon"), tag("RtkStdLat"), tag("RtkStdHgt")])
    return replace(
        record,
        above_take_off=tag("RelativeAltitude"),
        above_sea=math.nan,  # without RTK it is a pressure altitude, and may be 200 m off
        above_ellipsoid=tag("AbsoluteAltitude") if is_rtk else math.nan,
        covariance=np.diag(sigmas**2 + 0.1**2) if is_rtk and (sigmas > 0).all() else None,
        gimbal=() if is_reversed else (tag("GimbalRollDegree"), tag("GimbalPitchDegree"), tag("GimbalYawDegree")),
        heading=math.nan if is_reversed else tag("FlightYawDegree"),
        calibration=_dji_calibration(xmp),
        laser_range=tag("LRFTargetDistance") if xmp.text(f"{prefix}LRFStatus") == "Normal" else math.nan,
    )


def _dji_calibration(xmp: Xmp) -> Intrinsics | None:
    """It is for the whole sensor. With DewarpFlag 1, the aircraft has taken the distortion out."""
    focal = xmp.number("drone-dji:CalibratedFocalLength")
    x, y = xmp.numbers("drone-dji:CalibratedOpticalCenterX", "drone-dji:CalibratedOpticalCenterY")
    if not math.isfinite(x + y):
        return None
    size = round(2 * x), round(2 * y)
    numbers = [float(each) for each in re.findall(NUMBER, xmp.text("drone-dji:DewarpData").partition(";")[2])]
    if len(numbers) != 9 or xmp.number("drone-dji:DewarpFlag") != 0:
        return Intrinsics(np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]]), size)
    focal_x, focal_y, right, down, *distortion = numbers
    return Intrinsics(
        np.array([[focal_x, 0, x + right], [0, focal_y, y + down], [0, 0, 1]]), size, np.array(distortion)
    )


def _skydio(record: Record, xmp: Xmp) -> Record:
    angles = xmp.part("drone-skydio:CameraOrientationNED").numbers(":Roll", ":Pitch", ":Yaw")
    # Its FLU frame starts at take-off. A thermal photo has the colour camera's calibration, so EXIF's counts.
    return replace(record, gimbal=angles, above_take_off=xmp.part("drone-skydio:CameraPositionFLU").number(":Z"))


def _parrot(record: Record, xmp: Xmp) -> Record:
    angles = xmp.numbers(*(f"drone-parrot:Camera{axis}Degree" for axis in ("Roll", "Pitch", "Yaw")))
    return replace(record, gimbal=angles, above_take_off=xmp.number("Camera:AboveGroundAltitude"))


def _sensefly(record: Record, xmp: Xmp) -> Record:
    return replace(
        record,
        gimbal=_looking_down(*xmp.numbers("sensefly:RollAngle", "sensefly:PitchAngle", "sensefly:Heading")),
        above_take_off=xmp.number("sensefly:Height"),
        above_sea=xmp.number("sensefly:AltitudeAMSL"),
        above_ellipsoid=xmp.number("sensefly:AltitudeWGS84"),
    )


def _pix4d(record: Record, xmp: Xmp) -> Record:
    """Pix4D's tags, which Autel's earlier firmware and senseFly's later cameras write."""
    angles = _looking_down(*xmp.numbers("Camera:Roll", "Camera:Pitch", "Camera:Yaw"))
    return replace(record, gimbal=angles, above_take_off=xmp.number("Camera:AboveGroundAltitude"))


def _parrot_disco(record: Record, _: Xmp) -> Record:
    """It writes its body's angles under Pix4D's names, and cuts its picture from a fisheye's at will."""
    return record


def _looking_down(roll: float, pitch: float, yaw: float) -> tuple[float, ...]:
    """A camera's angles, from those of a body in which it looks down with the picture's top ahead."""
    if math.isnan(roll + pitch + yaw):
        return ()
    about_east, about_north, about_up = (Pose.from_ned(roll, pitch, yaw) @ Pose.of(pitch=90)).degrees
    return about_east, -about_north, 90 - about_up


MAKERS: dict[str, Callable[[Record, Xmp], Record]] = {
    # By a mark in the XMP. The first that fits counts.
    "drone-dji:": _dji,
    "drone:GimbalPitchDegree": lambda record, xmp: _dji(record, xmp, "drone:"),  # Autel's later firmware
    "drone-skydio:": _skydio,
    "drone-parrot:CameraPitchDegree": _parrot,
    "sensefly:PitchAngle": _sensefly,
    "Camera:IntegratedGyroX": _parrot_disco,
    "Camera:Pitch": _pix4d,
}
