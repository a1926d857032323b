"""A frame's calibration, checked."""

import math

from keensight.core.camera import Intrinsics
from keensight.core.frame import Frame
from keensight.core.position import NoPositionError
from keensight.core.telemetry import Telemetry
from keensight.geo.settings import GeoSettings
from keensight.io.ros.camera_topics import words_of

_REMEDY = "Calibrate the camera and publish camera_info beside its images, or set fov."


def lens_of(frame: Frame, telemetry: Telemetry, settings: GeoSettings, stamp: int) -> Intrinsics:
    if settings.fov:
        return Intrinsics.from_fov(frame.size, settings.fov)
    lens = frame.intrinsics
    if not lens:
        timeout = math.inf if frame.sequential else 10 * frame.clock_error  # another photo may be from another camera
        sample = telemetry.lenses.find(stamp, timeout)
        if not sample:
            raise NoPositionError("The camera's field of view is unknown.", _REMEDY)
        is_rectified = frame.source.startswith("/") and "rect" in words_of(frame.source.replace("_", "/"), "/")
        lens = (is_rectified and sample.rectified) or sample.intrinsics
    if not lens:
        raise NoPositionError("The camera's field of view is unknown: it states no believable focal length.", _REMEDY)
    if not lens.fits(frame.size):
        sizes = "it is {}×{} and the images {}×{}".format(*lens.size, *frame.size)
        raise NoPositionError(f"The calibration is for an image of another shape: {sizes}.", "Calibrate in this mode.")
    return lens.resized(frame.size)
