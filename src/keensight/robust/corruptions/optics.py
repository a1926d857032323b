"""A camera that shakes, is out of focus or is dirty."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from keensight.core.frame import Image
from keensight.robust.corruptions.parts import at_strength, blend, line_kernel, smooth_field, to_bytes


def motion_blur(image: Image, strength: float, random: Generator) -> Image:
    length = at_strength(strength, (1, 4, 8, 13))
    return cv2.filter2D(image, -1, line_kernel(length, random.uniform(0, math.pi)))


def defocus(image: Image, strength: float, random: Generator) -> Image:
    """Each point becomes a disc."""
    radius = at_strength(strength, (0.5, 1.8, 3, 4.5)) * random.uniform(0.9, 1.1)
    offsets = np.arange(-math.ceil(radius), math.ceil(radius) + 1)
    disc = (radius + 0.5 - np.hypot(offsets[:, None], offsets)).clip(0, 1)
    return cv2.filter2D(image, -1, disc / disc.sum())


def dirty_lens(image: Image, strength: float, random: Generator) -> Image:
    """Smears that scatter the light, and spots of mud, both far out of focus."""

    def blotches(spacing: float, share: float) -> Image:
        field = smooth_field(image, spacing, random)
        return (0.5 + 6 * (field - float(np.quantile(field[::4, ::4], 1 - share)))).clip(0, 1)

    scattered = blend(cv2.GaussianBlur(image, (0, 0), 4), 190, 0.2)
    smeared = blend(image, scattered, 0.85 * blotches(160, at_strength(strength, (0, 0.2, 0.4, 0.6))))
    mud = np.array([85, 70, 50]) * random.uniform(0.6, 1.3)
    return to_bytes(blend(smeared, mud, 0.75 * blotches(45, at_strength(strength, (0, 0.04, 0.09, 0.16)))))
