"""The camera model."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from keensight.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Intrinsics:
    matrix: Array
    size: tuple[int, int]
    """Width and height."""
    distortion: Array = field(default_factory=lambda: np.zeros(5))
    fisheye: bool = False

    @staticmethod
    def from_fov(size: tuple[int, int], degrees: float) -> "Intrinsics":
        """From the horizontal field of view."""
        focal = size[0] / (2 * math.tan(math.radians(degrees) / 2))
        return Intrinsics(np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]]), size)

    @property
    def fov(self) -> float:
        return math.degrees(2 * math.atan2(self.size[0] / 2, self.matrix[0, 0]))

    @property
    def distorted(self) -> bool:
        return self.fisheye or bool(self.distortion.any())

    @property
    def is_plausible(self) -> bool:
        (focal_x, _, x), (_, focal_y, y), _ = self.matrix.tolist()
        if not (min(self.size) > 0 and focal_x > 0 and np.isfinite([*self.matrix.ravel(), *self.distortion]).all()):
            return False
        is_centred = 0.1 < x / self.size[0] < 0.9 and 0.1 < y / self.size[1] < 0.9
        return is_centred and 0.5 < focal_y / focal_x < 2 and 0.5 < self.fov < 175

    def cropped(self, left: float, top: float, size: tuple[int, int]) -> "Intrinsics":
        return replace(self, matrix=self.matrix - [[0, 0, left], [0, 0, top], [0, 0, 0]], size=size)

    def turned(self) -> "Intrinsics":
        """Of its images when they are turned a quarter anticlockwise."""
        (focal_x, _, x), (_, focal_y, y), _ = self.matrix.tolist()
        distortion = self.distortion.astype(float)
        if not self.fisheye:
            distortion[2:4] = -self.distortion[3], self.distortion[2]
        matrix = np.array([[focal_y, 0, y], [0, focal_x, self.size[0] - x], [0, 0, 1]])
        return replace(self, matrix=matrix, size=self.size[::-1], distortion=distortion)

    def fits(self, size: tuple[int, int]) -> bool:
        """Whether an image of this size can be the calibrated one, scaled."""
        return abs(self.size[0] * size[1] / (self.size[1] * size[0]) - 1) <= 0.01

    def resized(self, size: tuple[int, int]) -> "Intrinsics":
        return replace(self, matrix=np.diag([*np.divide(size, self.size), 1]) @ self.matrix, size=size)

    def rays(self, pixels: ArrayLike) -> Array:
        """For each x, y, a direction in the optical frame whose z is 1."""
        points = np.asarray(pixels, float).reshape(-1, 1, 2)
        undistort: Any = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        flat = undistort(points, self.matrix, self.distortion).reshape(-1, 2) if len(points) else np.empty((0, 2))
        return np.column_stack([flat, np.ones(len(flat))])

    def project(self, points: ArrayLike) -> Array:
        """The pixels of points in the optical frame."""
        project: Any = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
        points = np.asarray(points, float).reshape(-1, 1, 3)
        still = np.zeros(3)
        return (
            project(points, still, still, self.matrix, self.distortion)[0].reshape(-1, 2)
            if len(points)
            else np.empty((0, 2))
        )

    def straightened(self) -> "Intrinsics":
        """A lens without distortion that sees all that this one does, up to 70° from its axis."""
        outline = np.array([(x, y) for x in (0, 0.5, 1) for y in (0, 0.5, 1)]) * self.size
        rays = self.rays(outline)[:, :2].clip(-2.75, 2.75)
        focal = self.size / np.maximum(np.ptp(rays, axis=0), 1e-6)
        (x, y) = -rays.min(axis=0) * focal
        (fx, fy) = focal
        return Intrinsics(np.array([[fx, 0, x], [0, fy, y], [0, 0, 1]]), self.size)

    def undistorted(self, image: Array, mask: Array | None, to: "Intrinsics") -> tuple[Array, Array | None]:
        """The image as a lens without distortion would have seen it, and where it has pixels."""
        if not self.distorted:
            return image, mask
        numbers = (tuple(part.ravel().tolist()) for part in (self.matrix, self.distortion, to.matrix))
        maps = _undistortion(*numbers, self.size, self.fisheye)
        seen = np.full(image.shape[:2], 255, np.uint8) if mask is None else mask
        straight = cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return straight, cv2.threshold(cv2.remap(seen, *maps, cv2.INTER_LINEAR), 254, 255, cv2.THRESH_BINARY)[1]


@lru_cache(4)
def _undistortion(matrix: Any, distortion: Any, to: Any, size: tuple[int, int], fisheye: bool) -> tuple[Array, Array]:
    make: Any = cv2.fisheye.initUndistortRectifyMap if fisheye else cv2.initUndistortRectifyMap
    return make(np.reshape(matrix, (3, 3)), np.array(distortion), np.eye(3), np.reshape(to, (3, 3)), size, cv2.CV_32F)
