"""The building blocks of corruptions."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from keensight.core.arrays import Array
from keensight.core.frame import Image


def at_strength(strength: float, values: tuple[float, float, float, float]) -> float:
    """`values` holds a quantity at strengths 0, 1, 2 and 3."""
    return float(np.interp(strength, range(4), values))


def smooth_field(image: Image, spacing: float, random: Generator) -> Array:
    """Values from 0 to 1 that drift over about `spacing` pixels, as (row, column, 1)."""
    height, width = image.shape[:2]
    knots = random.random((math.ceil(height / spacing) + 1, math.ceil(width / spacing) + 1), np.float32)
    return cv2.resize(knots, (width, height), interpolation=cv2.INTER_CUBIC).clip(0, 1)[..., None]


def scattered_points(image: Image, per_megapixel: float, random: Generator) -> Array:
    """x and y of points anywhere in the image."""
    height, width = image.shape[:2]
    count = random.poisson(per_megapixel * height * width / 1e6)
    return random.random((count, 2)) * (width, height)


def line_kernel(length: float, angle: float) -> Array:
    """The blur of a point that moves `length` pixels. It is centred, so that boxes stay where they are."""
    side = 2 * math.ceil(length / 2) + 1
    steps = np.linspace(-length / 2, length / 2, 8 * side)
    columns = np.round(side // 2 + steps * math.cos(angle)).astype(int)
    rows = np.round(side // 2 + steps * math.sin(angle)).astype(int)
    kernel = np.zeros((side, side), np.float32)
    np.add.at(kernel, (rows, columns), 1 / len(steps))
    return kernel


def blend(image: Array, colour: Array | float, opacity: Array | float) -> Array:
    pixels = image.astype(np.float32, copy=False)
    if isinstance(opacity, np.ndarray):
        opacity = cv2.merge([opacity] * 3)  # NumPy is slow to spread one channel over three
    return pixels + (np.float32(colour) - pixels) * opacity


def to_bytes(pixels: Array) -> Image:
    return (pixels + 0.5).clip(0, 255).astype(np.uint8)
