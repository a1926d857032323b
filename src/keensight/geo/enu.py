"""Between the map frame's metres, and latitude and longitude."""

from typing import NamedTuple

import numpy as np
import pymap3d
from numpy.typing import ArrayLike

from keensight.core.arrays import Array


class EnuOrigin(NamedTuple):
    """Ties a frame whose axes point east, north and up to the Earth, at one of its points."""

    latitude: float
    longitude: float
    point: Array = np.zeros(3)

    def to_geodetic(self, points: ArrayLike) -> Array:
        """Latitude and longitude of x, y."""
        east, north = (np.asarray(points, float)[..., :2] - self.point[:2]).T
        return np.array(pymap3d.enu2geodetic(east, north, 0 * east, self.latitude, self.longitude, 0)[:2]).T

    def to_enu(self, latitude: ArrayLike, longitude: ArrayLike) -> Array:
        east, north, _ = pymap3d.geodetic2enu(latitude, longitude, 0, self.latitude, self.longitude, 0)
        return np.array([east, north]).T + self.point[:2]
