"""Haze, rain and snow."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from keensight.core.frame import Image
from keensight.robust.corruptions.parts import at_strength, blend, line_kernel, scattered_points, smooth_field, to_bytes


def haze(image: Image, strength: float, random: Generator) -> Image:
    """Koschmieder's law: the scene fades into the air's own light, more where the haze is thick or the ground far."""
    optical_depth = at_strength(strength, (0, 0.65, 1.3, 1.9))
    farther_up = np.linspace(1, -1, len(image), dtype=np.float32)[:, None, None] * random.uniform(0, 0.25)
    thickness = 0.8 + 0.4 * smooth_field(image, random.uniform(150, 600), random) + farther_up
    airlight = random.uniform(165, 245) + random.uniform(-1, 1) * np.array([-10, 0, 10])
    return to_bytes(blend(image, airlight, 1 - np.exp(-optical_depth * thickness)))


def rain(image: Image, strength: float, random: Generator) -> Image:
    """Bright streaks at two distances, before a scene that the far rain dulls and softens."""
    softened = cv2.GaussianBlur(image, (0, 0), at_strength(strength, (0.1, 0.4, 0.6, 0.8)) * random.uniform(0.6, 1.3))
    pixels = blend(softened, random.uniform(90, 190), at_strength(strength, (0, 0.1, 0.2, 0.3)))
    slant = math.pi / 2 + random.uniform(-0.5, 0.5)
    drops = at_strength(strength, (0, 1500, 3500, 6000)) * random.uniform(0.7, 1.3)
    for share, length, width in ((0.85, random.uniform(10, 28), 1), (0.15, random.uniform(25, 55), 2)):
        streaks = np.zeros(image.shape[:2], np.uint8)
        starts = scattered_points(image, share * drops, random)
        angles = random.normal(slant, 0.04, len(starts))
        lengths = length * random.uniform(0.6, 1.4, (len(starts), 1))
        ends = starts + lengths * np.column_stack([np.cos(angles), np.sin(angles)])
        opacities = random.integers(60, 200, len(starts))
        for start, end, opacity in zip(*(each.astype(int).tolist() for each in (starts, ends, opacities)), strict=True):
            cv2.line(streaks, start, end, opacity, width, cv2.LINE_AA)
        blurred = cv2.GaussianBlur(streaks, (0, 0), width * random.uniform(0.3, 0.8))
        pixels = blend(pixels, random.uniform(200, 255), blurred[..., None] / np.float32(255))
    return to_bytes(pixels)


def snow(image: Image, strength: float, random: Generator) -> Image:
    """Flakes at three distances, drawn out by the wind, before a whitened scene."""
    pixels = blend(image, random.uniform(190, 240), at_strength(strength, (0, 0.12, 0.25, 0.38)))
    wind = random.uniform(0, math.pi)
    flakes = at_strength(strength, (0, 2500, 5500, 9000)) * random.uniform(0.7, 1.3)
    for share, radius in ((0.75, 0.8), (0.22, 1.7), (0.03, 3.5)):
        layer = np.zeros(image.shape[:2], np.uint8)
        centres = 16 * scattered_points(image, share * flakes, random)  # OpenCV takes sixteenths of a pixel
        sizes = np.round(16 * radius * random.uniform(0.6, 1.4, len(centres)))
        opacities = random.integers(150, 256, len(centres))
        columns = (each.astype(int).tolist() for each in (centres, sizes, opacities))
        for centre, size, opacity in zip(*columns, strict=True):
            cv2.circle(layer, centre, size, opacity, cv2.FILLED, cv2.LINE_AA, shift=4)
        drawn_out = cv2.filter2D(layer, -1, line_kernel(random.uniform(1, 4 + 2 * radius), wind))
        pixels = blend(pixels, 250, drawn_out[..., None] / np.float32(255))
    return to_bytes(pixels)
