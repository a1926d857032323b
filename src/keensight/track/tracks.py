"""Boxes in the picture as they move: a Kalman filter for each, all in arrays."""

from dataclasses import dataclass, fields

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.detections import Detections

# All are standard deviations, in the object's own size.
_BOX_SIGMA = 0.06
_FIRST_SPEED_SIGMA = 2.5  # a second
_ACCELERATION_SIGMA = 1.5  # a second, after a second
_LEAST_SIZE = 16  # pixels: smaller boxes are no steadier, and their objects no slower
_SIZE_GAIN = 0.75


@dataclass
class Tracks:
    centres: Array
    speeds: Array
    """In pixels a second, beside the camera's own motion."""
    sizes: Array
    variances: Array
    """Along either axis: of the place, of place with speed, and of the speed."""

    @staticmethod
    def starting_at(found: Detections) -> "Tracks":
        sizes = found.sizes.astype(float)
        variances = _scale(sizes)[:, None] ** 2 * (_BOX_SIGMA**2, 0, _FIRST_SPEED_SIGMA**2)
        return Tracks(found.centres.astype(float), np.zeros_like(sizes), sizes, variances)

    def kept_with(self, rows: Array, more: "Tracks") -> "Tracks":
        names = [each.name for each in fields(self)]
        return Tracks(*(np.concatenate([getattr(self, name)[rows], getattr(more, name)]) for name in names))

    @property
    def boxes(self) -> Array:
        return np.concatenate([self.centres - self.sizes / 2, self.centres + self.sizes / 2], axis=1)

    @property
    def spreads(self) -> Array:
        """How far from each centre its next box is expected, as a standard deviation."""
        return np.sqrt(self.variances[:, 0] + (_BOX_SIGMA * _scale(self.sizes)) ** 2)

    def predict(self, seconds: float, homography: Array | None, camera_sigma: float) -> None:
        self.centres = self.centres + self.speeds * seconds
        if homography is not None:
            probes = cv2.perspectiveTransform(self.centres[:, None] + [(0, 0), (1, 0), (0, 1)], homography)
            local = probes[:, 1:] - probes[:, :1]  # where a step along x, and one along y, now lead
            self.centres = probes[:, 0]
            self.speeds = (self.speeds[:, None] @ local)[:, 0]
            self.sizes = self.sizes * np.linalg.norm(local, axis=2).clip(0.5, 2)
        place, both, speed = self.variances.T
        drift = (_ACCELERATION_SIGMA * _scale(self.sizes)) ** 2
        self.variances = np.column_stack(
            [
                place + 2 * both * seconds + speed * seconds**2 + drift * seconds**3 / 3 + camera_sigma**2,
                both + speed * seconds + drift * seconds**2 / 2,
                speed + drift * seconds,
            ]
        )

    def correct(self, rows: Array, found: Detections) -> None:
        place, both, speed = self.variances[rows].T
        total = self.spreads[rows] ** 2
        misses = found.centres - self.centres[rows]
        self.centres[rows] += (place / total)[:, None] * misses
        self.speeds[rows] += (both / total)[:, None] * misses
        self.sizes[rows] += _SIZE_GAIN * (found.sizes - self.sizes[rows])
        left = 1 - place / total
        self.variances[rows] = np.column_stack([place * left, both * left, speed - both**2 / total])


def _scale(sizes: Array) -> Array:
    return np.maximum(sizes.max(axis=1, initial=0), _LEAST_SIZE)
