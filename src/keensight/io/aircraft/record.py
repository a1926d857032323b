"""Where a camera was at one moment, as its aircraft wrote it down."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from keensight.core.arrays import Array
from keensight.core.camera import Intrinsics
from keensight.core.pose import Pose
from keensight.core.position import NoPosition
from keensight.core.samples import BodyAttitude, Fix, GimbalAttitude, Height, HeightDatum, Home, Lens, Missing, Sample

_FULL_FRAME_DIAGONAL = math.hypot(36, 24)
_FOCAL_TOLERANCE = 0.25
_NOT_RECORDED = NoPosition(
    "The gimbal's angles are all zero, so they were not recorded.",
    "If it kept one angle, give that as mount: 0,0,0,0,90,0 looks straight down.",
)


@dataclass(frozen=True, eq=False)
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
    heading: float = math.nan
    """Of the aircraft's nose."""
    calibration: Intrinsics | None = None
    laser_range: float = math.nan
    covariance: Array | None = None

    def samples(self, stamp: int, size: tuple[int, int]) -> Iterator[Sample]:
        """`size` is the picture's, as the sensor took it."""
        yield Lens(stamp, self._lens(size))
        if is_a_fix(self.latitude, self.longitude):
            yield Fix(stamp, self.latitude, self.longitude, self.above_ellipsoid, self.covariance)
            yield from self._heights(stamp)
        if len(self.home) == 2 and is_a_fix(*self.home):
            yield Home(stamp, *self.home)
        if math.isfinite(self.heading):
            yield BodyAttitude(stamp, Pose.from_ned(0, 0, self.heading))  # a gimbal keeps the camera level
        if self.gimbal and not any(self.gimbal):
            yield Missing(stamp, GimbalAttitude, _NOT_RECORDED)
        elif self.gimbal and math.isfinite(sum(self.gimbal)):
            yield GimbalAttitude(stamp, Pose.from_ned(*self.gimbal))

    def _heights(self, stamp: int) -> Iterator[Height]:
        heights: dict[HeightDatum, float] = {"take-off": self.above_take_off, "sea-level": self.above_sea}
        if self.gimbal and self.gimbal[1] < -10 and self.laser_range > 3:
            heights["ground"] = self.laser_range * math.sin(math.radians(-self.gimbal[1]))
        return (Height(stamp, datum, metres) for datum, metres in heights.items() if math.isfinite(metres))

    def _lens(self, size: tuple[int, int]) -> Intrinsics | None:
        width, height = size
        sensor_height = height if width < 1.6 * height else width * 3 / 4  # 16:9 is cut from a 4:3 sensor
        focal = self.focal_35mm * math.hypot(width, sensor_height) / _FULL_FRAME_DIAGONAL
        lens = Intrinsics(np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]]), size)
        if self.calibration and self.calibration.is_plausible:
            calibrated = _in_this_shape(self.calibration, size)
            is_for_another_zoom = abs(focal / calibrated.matrix[0, 0] - 1) > _FOCAL_TOLERANCE
            if not is_for_another_zoom:
                return calibrated
        return lens if lens.is_plausible else None


def is_a_fix(latitude: float, longitude: float) -> bool:
    """A receiver says 0, 0 until it has one."""
    return abs(latitude) <= 90 and abs(longitude) <= 180 and max(abs(latitude), abs(longitude)) > 1e-4


def turned(sample: Sample, quarters: int) -> Sample:
    """For a picture that has been turned upright, anticlockwise, since the sensor took it."""
    if isinstance(sample, GimbalAttitude):
        return replace(sample, pose=sample.pose @ Pose.of(roll=90 * quarters))
    if isinstance(sample, Lens) and (lens := sample.intrinsics):
        for _ in range(quarters):
            lens = lens.turned()
        return replace(sample, intrinsics=lens)
    return sample


def _in_this_shape(lens: Intrinsics, size: tuple[int, int]) -> Intrinsics:
    """A photo of another shape is cut from the middle of the sensor."""
    scale = min(lens.size[0] / size[0], lens.size[1] / size[1])
    width = round(size[0] * scale)
    height = round(size[1] * scale)
    return lens.cropped((lens.size[0] - width) / 2, (lens.size[1] - height) / 2, (width, height)).resized(size)
