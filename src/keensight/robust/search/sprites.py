"""People, and things that are not people, drawn from a random view under a random sun. They get their colours later."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from keensight.core.arrays import Array
from keensight.core.pose import Pose
from keensight.robust.search.bodies import Limb, Solid, random_body, solid_of

SIDE = 56
"""Pixels across the thing itself."""
MARGIN = 36
"""Around it, for its shadow."""


@dataclass(frozen=True)
class Sprite:
    parts: Array
    """Each pixel's part, or 0."""
    shading: Array
    """What each pixel's colour is multiplied by: one number, or one for each channel."""
    shadow: Array
    """From 0 to 1, with the margin."""
    from_above: bool
    """It may then be turned any way in the picture."""


def person(random: Generator) -> Sprite:
    return _rendered(random_body(random), random)


def log_or_bush(random: Generator) -> Sprite:
    limbs: list[Limb] = []
    if random.random() < 0.5:
        start = np.zeros(3)
        for number in range(random.integers(1, 5)):  # a stump, or a log with its branches
            direction = random.normal(0, (1, 1, 2 if random.random() < 0.3 else 0.2)) / (1 + number)
            radius = random.uniform(0.08, 0.3) / (1 + number)
            limbs.append((start, start + direction, radius, 0.8 * radius, 1 + number % 2))
            start = start + random.random() * direction
    else:
        for centre in random.normal(0, random.uniform(0.1, 0.4, 3), (45, 3)):
            radius = random.uniform(0.04, 0.13)
            limbs.append((centre, centre + random.normal(0, 0.05, 3), radius, radius, int(random.integers(1, 3))))
    return _rendered(solid_of(limbs, Pose()), random)


def stone(random: Generator) -> Sprite:
    """The lowest of some sloping planes, which gives it facets. A flat one serves as litter."""
    rows, columns = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
    count = random.integers(5, 11)
    angles = (np.arange(count) + random.uniform(-0.45, 0.45, count)) * 2 * np.pi / count
    slopes = random.uniform(0.6, 3, count)
    gradients = slopes * np.array([np.cos(angles), np.sin(angles) * random.uniform(1, 2.6)])
    planes = slopes * random.uniform(0.5, 0.8, count) - np.dstack([columns, rows]) @ gradients
    top = random.uniform(0.2, 0.8) + random.normal(0, 0.2) * columns
    rough = cv2.resize(
        random.normal(0, random.uniform(0.01, 0.07), (9, 9)), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC
    )
    height = np.minimum(planes.min(axis=2), top.clip(0.1)) + rough
    down, across = np.gradient(height, 2 / SIDE)
    normals = np.dstack([-across, -down, np.ones_like(height)])
    sun = np.array([1, 0, random.uniform(0.3, 2)])
    inside = (height > 0).view(np.uint8)
    shadow = cast_shadow(inside, random)
    parts = inside * (1 + (rough > random.uniform(0, 0.15))).astype(np.uint8)
    return Sprite(parts, _shading(normals, sun, random, darkest=0.12), shadow, from_above=True)


def cast_shadow(mask: Array, random: Generator) -> Array:
    """Its outline, drawn out to the left."""
    shadow = np.zeros((SIDE + 2 * MARGIN,) * 2, np.float32)
    for step in range(0, random.integers(3, 32), 2):
        shadow[MARGIN:-MARGIN, MARGIN - step : -MARGIN - step] += mask
    return shadow.clip(0, 1)


def _rendered(solid: Solid, random: Generator) -> Sprite:
    pitch = np.radians(random.uniform(68, 90) if random.random() < 0.5 else random.uniform(20, 68))
    # Rows: to the right, down the picture, and toward the camera.
    view = np.array([[1, 0, 0], [0, -np.sin(pitch), -np.cos(pitch)], [0, -np.cos(pitch), np.sin(pitch)]])
    sun = Pose.of(pitch=-random.uniform(25, 80), yaw=random.uniform(0, 360)).rotation[:, 0]
    points = solid.centres @ view.T
    low = (points[:, :2] - solid.radii[:, None]).min(axis=0)
    high = (points[:, :2] + solid.radii[:, None]).max(axis=0)
    scale = (SIDE - 2) / (high - low).max()
    middle = np.append((low + high) / 2, 0)
    points = ((points - middle) * scale + SIDE / 2).astype(np.float32)
    radii = (solid.radii * scale).astype(np.float32)

    pixels = np.arange(SIDE, dtype=np.float32) + 0.5
    across = pixels[None, :, None] - points[:, 0]
    down = pixels[:, None, None] - points[:, 1]
    bulge = radii**2 - across**2 - down**2
    depths = np.where(bulge > 0, points[:, 2] + np.sqrt(bulge.clip(0)), -1e3)
    nearest = depths.argmax(axis=2)
    depth = depths.max(axis=2)
    normals = np.dstack([*np.meshgrid(pixels, pixels), depth]) - points[nearest]
    normals = cv2.blur(normals * (depth > -1e3)[..., None], (3, 3))  # so that the spheres do not show one by one

    on_ground = solid.centres - solid.centres[:, 2:] * sun / sun[2]
    shadow = np.zeros((SIDE + 2 * MARGIN,) * 2, np.uint8)
    for (x, y, _), radius in zip((on_ground @ view.T - middle) * scale + SIDE / 2 + MARGIN, radii, strict=True):
        cv2.circle(shadow, (round(x), round(y)), round(float(radius)), 1, cv2.FILLED)
    parts = np.where(depth > -1e3, solid.parts[nearest], 0).astype(np.uint8)
    return Sprite(parts, _shading(normals, view @ sun, random, darkest=0.3), shadow.astype(np.float32), bool(pitch > 1))


def _shading(normals: Array, sun: Array, random: Generator, darkest: float) -> Array:
    lit = (normals @ sun / (np.linalg.norm(normals, axis=2) * np.linalg.norm(sun) + 1e-6)).clip(0)
    ambient = random.uniform(darkest, 0.85)
    folds = cv2.resize(random.normal(1, random.uniform(0.02, 0.16), (14, 14)), (SIDE, SIDE))
    return ((ambient + 1.4 * (1 - ambient) * lit) * folds).astype(np.float32)
