"""Fitting an image into the network's input, and boxes back into the image."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from keensight.core.detections import Detections
from keensight.core.frame import Image, Order, three_channels
from keensight.detect.info import Shape

PADDING = 114  # the grey that Ultralytics models are trained with


@dataclass(frozen=True)
class Letterbox:
    source: Shape
    scaled: Shape
    shape: Shape

    @staticmethod
    def rectangular(source: Shape, long_side: int, stride: int) -> "Letterbox":
        """The smallest input that holds the image at `long_side`."""
        scaled = _scale(source, long_side / max(source))
        return Letterbox(source, scaled, (-(-scaled[0] // stride) * stride, -(-scaled[1] // stride) * stride))

    @staticmethod
    def within(source: Shape, shape: Shape) -> "Letterbox":
        return Letterbox(source, _scale(source, min(shape[0] / source[0], shape[1] / source[1])), shape)

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and columns of the input that show the image."""
        top, left = ((whole - part) // 2 for whole, part in zip(self.shape, self.scaled, strict=True))
        return slice(top, top + self.scaled[0]), slice(left, left + self.scaled[1])

    def fill(self, pixels: Image, image: Image, order: Order) -> None:
        """Write an 8-bit image into `pixels` as padded RGB. Colour is converted last, on the fewest pixels."""
        rows, columns = self.window
        pixels[: rows.start] = pixels[rows.stop :] = pixels[:, : columns.start] = pixels[:, columns.stop :] = PADDING
        window = pixels[rows, columns]
        if self.scaled != self.source:
            # Shrinking by an odd whole factor, as from 1080p to 640, bilinear lands on single pixels.
            factor = self.source[0] // self.scaled[0]
            exact = factor % 2 and self.source == (factor * self.scaled[0], factor * self.scaled[1])
            interpolation = cv2.INTER_NEAREST_EXACT if exact else cv2.INTER_LINEAR
            image = cv2.resize(image, self.scaled[::-1], interpolation=interpolation)
        three_channels(image, swap=order == "bgr", out=window)

    def to_input(self, found: Detections) -> Detections:
        rows, columns = self.window
        scaled = found.scaled(self.scaled[1] / self.source[1], self.scaled[0] / self.source[0])
        return scaled.moved(columns.start, rows.start)

    def to_source(self, found: Detections) -> Detections:
        rows, columns = self.window
        height, width = self.source
        boxes = found.moved(-columns.start, -rows.start).scaled(width / self.scaled[1], height / self.scaled[0]).boxes
        if found.angles is None:  # clipping an oriented box before it is turned would move it
            boxes = boxes.clip(0, np.array([width, height] * 2, np.float32))
        return replace(found, boxes=boxes)[np.flatnonzero((boxes[:, 2:] > boxes[:, :2]).all(axis=1))]


Fit = Callable[[Shape], Letterbox]
"""How a model takes an image of a given shape."""


def _scale(shape: Shape, factor: float) -> Shape:
    return max(1, round(shape[0] * factor)), max(1, round(shape[1] * factor))
