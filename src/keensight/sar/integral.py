"""Views warped onto the ground and averaged. What lies on the ground stays sharp, and foliage above it thins out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.frame import Frame, Image
from keensight.io.pixels import mask_of

_MOST_BYTE_VIEWS = 257  # that a 16-bit sum holds
_CELL = 4
_FROM_CELLS = np.array([[_CELL, 0, (_CELL - 1) / 2], [0, _CELL, (_CELL - 1) / 2], [0, 0, 1]])


@dataclass(frozen=True, eq=False)
class Picture:
    """What a localiser looks at."""

    image: Image
    """8-bit BGR, or one channel of float32."""
    valid: Image | None = None
    """255 where enough views saw the ground. None is everywhere."""


@dataclass(frozen=True, eq=False)
class IntegralFrame(Frame):
    """Its image is the middle moment's integral, to look at."""

    moments: list[Picture] = field(default_factory=list)
    complete: list[Image] = field(default_factory=list)
    """For each moment, where every view saw the ground."""


class Integrator:
    def __init__(self, size: tuple[int, int]) -> None:
        self.views = 0
        self._size = size
        self._sum: Image | None = None
        self._count: Image = np.zeros(size[::-1], np.uint16)
        self._cells: tuple[Image | None, Image | None] = None, None

    def add(self, image: Image, homography: Array | None, mask: Image | None = None) -> None:
        """`homography` takes the view's pixels to the integral's. A grey view counts from its own median."""
        if image.ndim == 2:  # thermal cameras drift, which would show as a step at each view's edge
            seen = image[::8, ::8] if mask is None or not mask[::8, ::8].any() else image[::8, ::8][mask[::8, ::8] > 0]
            image = np.subtract(image, np.median(seen), dtype=np.float32)
        if self._sum is None:
            self._sum = np.zeros((*self._size[::-1], *image.shape[2:]), np.uint16 if image.ndim == 3 else np.float32)
        if self.views == _MOST_BYTE_VIEWS:
            self._sum = self._sum.astype(np.float32)
        if homography is not None:
            mask = self._warped_mask(image.shape[:2], mask, homography)
            image = cv2.warpPerspective(image, homography, self._size)
        self._sum += image if mask is None else cv2.copyTo(image, mask)
        self._count += 1 if mask is None else mask & 1
        self.views += 1

    def covered(self, least_share: float) -> Image:
        return mask_of(self._count, max(1, math.ceil(least_share * self.views - 1e-6)))

    def picture(self, least_share: float) -> Picture:
        """Valid where at least that share of the views overlap. Elsewhere it has what little was seen, or zeros."""
        assert self._sum is not None
        counts = np.maximum(self._count, 1)
        if self._sum.ndim == 2:
            return Picture(self._sum / counts, self.covered(least_share))
        mean = cv2.divide(self._sum, cv2.cvtColor(counts, cv2.COLOR_GRAY2BGR), dtype=cv2.CV_8U)
        return Picture(mean, self.covered(least_share))

    def _warped_mask(self, shape: tuple[int, ...], mask: Image | None, homography: Array) -> Image:
        """In coarse cells, since it would cost as much as the image. A cell counts only if all of it was seen."""
        if mask is not None and self._cells[0] is not mask:  # an array's views share one
            shrunk = cv2.erode(mask, np.ones((_CELL + 2,) * 2, np.uint8))
            self._cells = mask, shrunk[_CELL // 2 :: _CELL, _CELL // 2 :: _CELL].copy()
        cells = np.full((shape[0] // _CELL, shape[1] // _CELL), 255, np.uint8) if mask is None else self._cells[1]
        if cells is None or not cells.size:
            return np.zeros(self._size[::-1], np.uint8)
        size = -(-self._size[0] // _CELL), -(-self._size[1] // _CELL)
        warped = mask_of(cv2.warpPerspective(cells, np.linalg.inv(_FROM_CELLS) @ homography @ _FROM_CELLS, size), 250)
        return cv2.resize(warped, None, fx=_CELL, fy=_CELL, interpolation=cv2.INTER_NEAREST)[
            : self._size[1], : self._size[0]
        ]


def mean_of(pictures: Sequence[Picture]) -> Picture:
    integrator = Integrator(pictures[0].image.shape[1::-1])
    for picture in pictures:
        integrator.add(picture.image, None, picture.valid)
    return integrator.picture(0.7)
