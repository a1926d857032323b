"""Bad weather and a poor camera, for training images."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from keensight.core.frame import Image
from keensight.io.pixels import through_jpeg
from keensight.robust.corruptions.parts import to_bytes
from keensight.robust.perturbations import PERTURBATIONS

_WEAKEST = 0.7
_STRONGEST = 3.0
_SECOND_KIND = 0.15
_CAMERA_FAULT = 0.2


def corrupt(rgb: Image, kinds: Sequence[str], random: Generator) -> Image:
    """One of `kinds` at any strength. Real faults come together, so at times a mild second one or the camera's too."""
    rgb = PERTURBATIONS[random.choice(kinds)].load()(rgb, random.uniform(_WEAKEST, _STRONGEST), random)
    if random.random() < _SECOND_KIND:
        rgb = PERTURBATIONS[random.choice(kinds)].load()(rgb, random.uniform(0, 1.2), random)
    for fault in (_tone_curve, _sensor_noise, _jpeg):
        if random.random() < _CAMERA_FAULT:
            rgb = fault(rgb, random)
    return rgb


def _tone_curve(rgb: Image, random: Generator) -> Image:
    return cv2.LUT(rgb, to_bytes(255 * np.linspace(0, 1, 256) ** (2 ** random.uniform(-0.6, 0.6))))


def _sensor_noise(rgb: Image, random: Generator) -> Image:
    deviation = min(random.uniform(1, 10), 0.3 * float(rgb[::4, ::4].std()))  # more would drown a dim or hazy scene
    return to_bytes(rgb + deviation * random.standard_normal(rgb.shape, np.float32))


def _jpeg(rgb: Image, random: Generator) -> Image:
    return np.ascontiguousarray(through_jpeg(rgb, int(random.integers(20, 80))))
