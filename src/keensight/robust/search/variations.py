"""Other light, other ground and other cameras, for training crops."""

import cv2
import numpy as np
from numpy.random import Generator

from keensight.core.frame import Image
from keensight.io.pixels import through_jpeg


def vary_colour(bgr: Image, random: Generator, *, ground: bool = False) -> Image:
    """Ground alone may change far more, before anybody is drawn on it."""
    hue = random.normal(0, 14) if ground and random.random() < 0.6 else random.normal(0, 3)
    saturation = 0.0 if not ground and random.random() < 0.08 else 2 ** random.uniform(-0.7, 0.5)
    usual = float(bgr[::4, ::4].max(axis=2).mean()) + 10
    if ground:  # the sites that we have are few, and each has one exposure
        brightness = (np.arange(256) - usual) * min(120 / usual, 2) * 2 ** random.uniform(-0.3, 0.6) + random.uniform(
            75, 175
        )
    else:
        brightness = _tone_curve(usual, random)
    tables = [(np.arange(256) + round(hue)) % 180, np.arange(256) * saturation, brightness]
    table = np.stack(tables, axis=-1).clip(0, 255).astype(np.uint8)[None]
    bgr = cv2.cvtColor(cv2.LUT(cv2.cvtColor(bgr, cv2.COLOR_BGR2HSV), table), cv2.COLOR_HSV2BGR)
    if ground:
        return _with_glints(bgr, random) if random.random() < 0.05 else bgr
    if saturation and random.random() < 0.5:  # another white balance
        bgr = cv2.transform(bgr, np.diag(2 ** random.normal(0, 0.09, 3)))
    if random.random() < 0.12:  # haze
        bgr = cv2.convertScaleAbs(bgr, alpha=(clear := random.uniform(0.5, 0.9)), beta=(1 - clear) * 190)
    return _through_camera(bgr, random, grey=not saturation)


def in_shade_of_trees(bgr: Image, random: Generator) -> Image:
    """The ragged shadow of a crown, which is lit only by the blue sky."""

    def noise(cells: int) -> Image:
        return cv2.resize(
            random.standard_normal((cells, cells), np.float32), bgr.shape[1::-1], interpolation=cv2.INTER_CUBIC
        )

    cover = noise(int(random.integers(2, 5))) + random.uniform(0.2, 0.8) * noise(int(random.integers(7, 30)))
    shade = ((cover - random.uniform(-0.3, 0.8)) * random.uniform(2, 8)).clip(0, 1)[..., None]
    kept = random.uniform(0.25, 0.65) * np.array([random.uniform(1, 1.45), 1, random.uniform(0.8, 1)], np.float32)
    return (bgr * (1 - shade * (1 - kept))).astype(np.uint8)


def water(side: int, random: Generator) -> Image:
    """Ripples, with the sun's glints on them."""
    cells = random.integers(side // 40, side // 6, 2)
    ripples = cv2.resize(random.standard_normal(cells, np.float32), (side, side), interpolation=cv2.INTER_CUBIC)
    colour = random.uniform(25, 110) * random.uniform((0.8, 0.9, 0.5), (1.5, 1.2, 0.95))
    glints = np.zeros((side, side), np.float32)
    for x, y in random.integers(side, size=(random.integers(10, 300), 2)).tolist():
        axes = (2 ** random.uniform(0, 2.3, 2)).astype(int).tolist()
        cv2.ellipse(glints, (x, y), axes, random.uniform(0, 180), 0, 360, random.uniform(150, 600), cv2.FILLED)
    # A lens spreads blue and red further than green.
    fringed = np.dstack(
        [cv2.GaussianBlur(glints, (0, 0), sigma) for sigma in random.uniform((1, 0.7, 0.8), (2, 1, 1.3))]
    )
    return (colour * (1 + random.uniform(0.02, 0.2) * ripples[..., None]) + fringed).clip(0, 255).astype(np.uint8)


def vary_heat(bgr: Image, random: Generator) -> Image:
    return _through_camera(
        cv2.LUT(bgr, _tone_curve(float(bgr[::4, ::4].mean()), random).clip(0, 255).astype(np.uint8)), random, grey=True
    )


def _tone_curve(usual: float, random: Generator) -> Image:
    """Another contrast about the usual level, and another exposure."""
    curve = (usual + (np.arange(256) - usual) * 2 ** random.uniform(-0.45, 0.55)).clip(0) / 255
    return 255 * curve ** (2 ** random.uniform(-0.35, 0.4)) * 2 ** random.uniform(-0.5, 0.2)


def _with_glints(bgr: Image, random: Generator) -> Image:
    cells = random.integers(10, 50, 2)
    noise = cv2.resize(random.random(cells, np.float32), bgr.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    glints = ((noise - random.uniform(0.75, 1)) * 2000).clip(0, 255).astype(np.uint8)
    return np.maximum(bgr, glints[..., None])


def _through_camera(bgr: Image, random: Generator, *, grey: bool) -> Image:
    draw = random.random()
    if draw < 0.2:
        bgr = cv2.GaussianBlur(bgr, (0, 0), random.uniform(0.4, 1.1), sigmaY=random.uniform(0.4, 1.1))
    elif draw < 0.45:
        gain = random.uniform(0.3, 1.3)
        bgr = cv2.addWeighted(bgr, 1 + gain, cv2.GaussianBlur(bgr, (0, 0), 1.1), -gain, 0)
    if random.random() < 0.3:
        noise = random.standard_normal((*bgr.shape[:2], 1 if grey else 3), np.float32) * random.uniform(1, 6)
        bgr = (bgr + noise).clip(0, 255).astype(np.uint8)
    if random.random() < 0.35:
        bgr = np.ascontiguousarray(through_jpeg(bgr, int(random.integers(40, 95))))
    return bgr
