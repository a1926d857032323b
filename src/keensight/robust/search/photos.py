"""The pictures that the network learns from. They lie in a temporary file, so that memory does not grow with them."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.frame import Image
from keensight.io.pixels import shrink
from keensight.sar.labels import Labelled
from keensight.sar.pictures import is_grey

_LONGEST_SIDE = 2400
_SALIENT_POINTS = 150
_LEAST_COLOUR_SIZE = 15  # a smaller person is a blot, and would teach that any blot is one


@dataclass(frozen=True, eq=False)
class Photo:
    image: Image
    """BGR, or one channel for a thermal camera."""
    people: Array
    ignored: Array
    salient: Array
    """x, y of the spots that stand out."""

    @property
    def is_thermal(self) -> bool:
        return self.image.ndim == 2


class PhotoStore:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as its pictures)

    def read(self, frames: Iterable[Labelled]) -> list[Photo]:
        photos = []
        starts = []
        for frame, people, ignored in frames:
            image = shrink(frame.bgr(), _LONGEST_SIDE)
            scale = image.shape[1] / frame.size[0]
            salient = salient_points(image)
            boxes = people.boxes * scale
            is_clear = (boxes[:, 2:] - boxes[:, :2]).max(axis=1) >= _LEAST_COLOUR_SIZE
            if is_grey(frame):
                image = image[..., 0]
                is_clear[:] = True
            starts.append(self._file.tell())
            self._file.write(image.tobytes())
            shape_only = np.broadcast_to(np.uint8(0), image.shape)
            photos.append(
                Photo(shape_only, boxes[is_clear], np.vstack([ignored.boxes * scale, boxes[~is_clear]]), salient)
            )
        self._file.flush()
        stored = np.asarray(np.memmap(self._file, np.uint8, "r"))
        self._file.seek(0, os.SEEK_END)
        return [
            replace(photo, image=stored[start : start + photo.image.size].reshape(photo.image.shape))
            for photo, start in zip(photos, starts, strict=True)
        ]


def exposure(ground: Array) -> float:
    """How much brighter things look on this ground than on ground of the usual brightness."""
    return float((ground.mean() + 8) / 115) ** 0.6


def salient_points(bgr: Image) -> Array:
    small = cv2.resize(bgr, None, fx=1 / 6, fy=1 / 6, interpolation=cv2.INTER_AREA) if min(bgr.shape[:2]) >= 6 else bgr
    contrast = cv2.absdiff(cv2.blur(small, (2, 2)), cv2.blur(small, (9, 9))).max(axis=2)
    rows, columns = np.nonzero(contrast == cv2.dilate(contrast, np.ones((5, 5), np.uint8)))
    best = np.argsort(contrast[rows, columns])[-_SALIENT_POINTS:]
    return (np.column_stack([columns[best], rows[best]]) + 0.5) * len(bgr) / len(small)
