"""Too little light, and too much."""

import cv2
import numpy as np
from numpy.random import Generator

from keensight.core.frame import Image
from keensight.robust.corruptions.parts import at_strength, smooth_field, to_bytes

_GAMMA = 2.2
_LINEAR = (np.arange(256, dtype=np.float32) / 255) ** _GAMMA


def dusk(image: Image, strength: float, random: Generator) -> Image:
    """Less light, tinted blue or orange, with the sensor's shot noise and read noise."""
    stops = at_strength(strength, (0, 2, 3.5, 5)) * random.uniform(0.85, 1.15)
    tint = 2 ** (random.uniform(-0.4, 0.4) * np.array([1, 0, -1], np.float32))
    light = cv2.LUT(image, _LINEAR) * tint * 2**-stops
    electrons_at_white = 2500 * 2 ** random.uniform(-1, 1)
    deviation = np.sqrt(light * electrons_at_white + 2**2) / electrons_at_white
    noisy = light + deviation * random.standard_normal(image.shape, np.float32)
    return to_bytes(255 * noisy.clip(0) ** (1 / _GAMMA))


def glare(image: Image, strength: float, random: Generator) -> Image:
    """A low sun in or near the view: a burnt-out core, and stray light that veils the rest."""
    height, width = image.shape[:2]
    rows, columns = np.indices((height, width), np.float32)
    sun_x = random.uniform(0.1, 0.9) * width
    sun_y = random.uniform(-0.1, 0.5) * height
    distance = np.hypot(columns - sun_x, rows - sun_y)[..., None] / max(height, width)
    radius = at_strength(strength, (0.01, 0.1, 0.17, 0.25))
    stray = 1.5 / (1 + (distance / radius) ** 2) ** 1.5 * (0.85 + 0.3 * smooth_field(image, 120, random))
    exposure = at_strength(strength, (1, 1.2, 1.5, 1.9))
    light = cv2.LUT(image, _LINEAR) * exposure + stray * np.array([1, 0.92, 0.75], np.float32)
    return to_bytes(255 * light ** (1 / _GAMMA))
