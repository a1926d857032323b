"""Where a camera was when it took a frame, and how well that is known."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from keensight.core.arrays import Array
from keensight.core.camera import Intrinsics
from keensight.core.pose import Pose
from keensight.core.position import Datum, NoPosition, NoPositionError
from keensight.geo.enu import EnuOrigin


class Level(NamedTuple):
    """The altitude of the map frame's z = 0 above a datum."""

    altitude: float
    sigma: float


@dataclass(frozen=True, eq=False)
class CameraPose:
    lens: Intrinsics
    pose: Pose
    """The optical frame in the map frame."""
    levels: dict[Datum, Level]
    origin: EnuOrigin | NoPosition
    take_off: Array | None
    """x, y in the map frame. Where it is None, the map's origin is where the recording began."""
    position_covariance: Array
    angle_variances: Array
    """About east, north and up, in square radians."""
    ranged_point: Array | None = None
    """Where a laser has met the ground."""
    mistimed: Pose | None = None
    """The pose if the clock were wrong by its standard deviation."""
    assumptions: tuple[str, ...] = ()

    def known_origin(self) -> EnuOrigin:
        if isinstance(self.origin, NoPosition):
            raise NoPositionError(self.origin.reason, self.origin.remedy)
        return self.origin

    def rays(self, pixels: Array) -> Array:
        """Unit vectors in the map frame."""
        rays = self.lens.rays(pixels) @ self.pose.rotation.T
        return rays / np.linalg.norm(rays, axis=1, keepdims=True)
