"""Views warped onto the ground and averaged. What lies on the ground stays sharp, and foliage above it thins out."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from keensight.detections import Array
from keensight.frame import Image
from keensight.io.pixels import mask_of
from keensight.spatial import Pose

_MOST_BYTE_VIEWS = 257  # that a 16-bit sum holds


@dataclass(frozen=True, eq=False)
class Picture:
    """What a localiser looks at."""

    image: Image
    """8-bit BGR, or one channel of float32."""
    valid: Image | None = None
    """255 where enough views saw the ground. None is everywhere."""


class Integrator:
    def __init__(self, size: tuple[int, int]) -> None:
        self.views, self._size = 0, size
        self._sum: Image | None = None
        self._weight: Image = np.zeros(size[::-1], np.uint16)

    def add(self, image: Image, homography: Array, mask: Image | None = None) -> None:
        """`homography` takes the view's pixels to the integral's. A grey view counts from its own median."""
        if image.ndim == 2:  # thermal cameras drift, which would show as a step at each view's edge
            image = np.subtract(image, np.median(image[::8, ::8]), dtype=np.float32)
        if self._sum is None:
            self._sum = np.zeros((*self._size[::-1], *image.shape[2:]), np.uint16 if image.ndim == 3 else np.float32)
        if self.views == _MOST_BYTE_VIEWS:
            self._sum, self._weight = self._sum.astype(np.float32), self._weight.astype(np.float32)
        # Image and mask both fade to zero at an edge, so their ratio stays right up to it.
        layers = (
            image if mask is None else cv2.copyTo(image, mask),
            np.full(image.shape[:2], 255, np.uint8) if mask is None else mask,
        )
        for total, layer in zip((self._sum, self._weight), layers, strict=True):
            depth = cv2.CV_16U if total.dtype == np.uint16 else cv2.CV_32F
            cv2.add(total, cv2.warpPerspective(layer, homography, self._size), total, dtype=depth)
        self.views += 1

    def covered(self, least_share: float) -> Image:
        return mask_of(self._weight, round(max(1, least_share * self.views) * 254))

    def picture(self, least_share: float) -> Picture:
        """Valid where at least that share of the views overlap. Elsewhere it has what little was seen, or zeros."""
        assert self._sum is not None
        valid = self.covered(least_share)
        if self._sum.ndim == 2:
            return Picture(self._sum * 255 / np.maximum(self._weight, 1), valid)
        weights = cv2.cvtColor(np.maximum(self._weight, 1), cv2.COLOR_GRAY2BGR)
        return Picture(cv2.divide(self._sum, weights, scale=255, dtype=cv2.CV_8U), valid)


def mean_of(pictures: Sequence[Picture]) -> Picture:
    integrator = Integrator(pictures[0].image.shape[1::-1])
    for picture in pictures:
        integrator.add(picture.image, np.eye(3), picture.valid)
    return integrator.picture(0.7)


def plane_homography(matrix: Array, view: Pose, reference: Pose, normal: Array, offset: float) -> Array:
    """From one view's pixels to another's, for points p on the plane normal · p = offset."""
    relative = view.inverse() @ reference
    distance = offset - normal @ reference.position
    shift = np.outer(relative.position, normal @ reference.rotation) / distance
    return np.linalg.inv(matrix @ (relative.rotation + shift) @ np.linalg.inv(matrix))
