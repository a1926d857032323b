"""Procedural ground and skies, in linear RGB."""

from functools import lru_cache

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.errors import SettingsError
from keensight.io.files import user_path
from keensight.sim.plans import Light
from keensight.sim.stage.shapes import linear

ROAD_LENGTH, MEADOW_SIDE = 24.0, 80.0
"""Metres after which each texture repeats."""
_SKY = (256, 512)
_SKY_SUFFIXES = (".hdr", ".exr")


def noise(random: np.random.Generator, shape: tuple[int, int], coarsest: int, finest: int, decay: float) -> Array:
    """Fractal noise that tiles, with a deviation of 1. Octaves run from `coarsest` cells across to `finest`."""
    total = np.zeros(shape, np.float32)
    cells = coarsest
    weight = 1.0
    while cells <= finest:
        rows = max(1, shape[0] * cells // shape[1])
        step = shape[1] // cells
        coarse = np.pad(random.standard_normal((rows, cells), np.float32), 2, "wrap")
        fine = cv2.resize(coarse, None, fx=step, fy=shape[0] // rows, interpolation=cv2.INTER_CUBIC)
        total += weight * fine[2 * (shape[0] // rows) :, 2 * step :][: shape[0], : shape[1]]
        cells = 2 * cells
        weight = weight * decay
    return (total - total.mean()) / total.std()


def _blend(first: Array, second: Array, share: Array) -> Array:
    return first + (second - first) * share.clip(0, 1)[..., None]


@lru_cache(2)
def road(seed: int, lanes: int, width: float) -> Array:
    """Rows run across the road, and columns along it."""
    random = np.random.default_rng([seed, 10])
    shape = (512, 1024)
    across = (np.arange(shape[0], dtype=np.float32)[:, None] + 0.5) / shape[0] * width - width / 2
    along = np.arange(shape[1], dtype=np.float32) / shape[1] * ROAD_LENGTH
    tracks = np.cos((across / 3.5 - 0.5) * 4 * np.pi)
    shade = 1 + 0.07 * noise(random, shape, 4, 64, 0.6) + 0.09 * noise(random, shape, 256, 1024, 1) + 0.07 * tracks
    cracks = (np.abs(noise(random, shape, 8, 128, 0.5)) < 0.012) & (noise(random, shape, 4, 8, 0.5) > 0.5)
    asphalt = linear((98, 98, 101)) * (shade * (1 - 0.45 * cracks))[..., None]
    lines = np.abs(np.abs(across) - lanes * 1.75) < 0.07
    for lane in range(1, lanes):
        lines = lines | ((np.abs(across - (lane - lanes / 2) * 3.5) < 0.07) & (along % 8 < 3.2))
    return _blend(asphalt, linear((228, 228, 220)), lines * (0.85 + 0.15 * noise(random, shape, 32, 512, 0.8)))


@lru_cache(1)
def meadow(seed: int) -> Array:
    random = np.random.default_rng([seed, 11])
    shape = (2048, 2048)
    grass = _blend(linear((70, 92, 48)), linear((122, 124, 72)), 0.45 + 0.3 * noise(random, shape, 4, 256, 0.7))
    ground = _blend(grass, linear((122, 102, 78)), 1.5 * (noise(random, shape, 8, 512, 0.65) - 1.1))
    return (ground * (1 + 0.2 * noise(random, shape, 256, 2048, 1)).clip(0.3)[..., None]).astype(np.float32)


def sky(light: Light, panoramas: list[Array]) -> Array:
    """A panorama from zenith to nadir, scaled so that white ground would be a little brighter than white."""
    if panoramas:
        image = panoramas[light.pick % len(panoramas)]
        image = np.roll(image, round(light.azimuth / 360 * image.shape[1]), axis=1)
    else:
        image = _drawn_sky(light)
    polar = (np.arange(len(image)) + 0.5) / len(image) * np.pi
    # A low sun lights walls more than the ground, so those count too.
    weights = np.sin(polar) * (np.cos(polar).clip(0) + 0.25 * (polar < np.pi / 2))
    levels = weights @ image.mean(axis=1) / weights.sum()
    # A photographed sky also gets a camera's white balance.
    return (image * 1.15 / (levels if panoramas else levels.mean())).astype(np.float32)


def _drawn_sky(light: Light) -> Array:
    polar = (np.arange(_SKY[0], dtype=np.float32)[:, None] + 0.5) / _SKY[0] * np.pi
    heading = np.arange(_SKY[1], dtype=np.float32) / _SKY[1] * 2 * np.pi - np.radians(light.azimuth)
    sun = np.radians(light.elevation)
    up = np.cos(polar).clip(0)
    to_sun = np.arccos((np.cos(polar) * np.sin(sun) + np.sin(polar) * np.cos(sun) * np.cos(heading)).clip(-1, 1))
    blue = _blend(np.array([0.8, 0.88, 1.0]), np.array([0.2, 0.38, 0.85]), up**0.45 + 0 * heading)
    puffs = noise(np.random.default_rng(light.pick), (_SKY[0] // 2, _SKY[1] // 4), 4, 64, 0.6)
    puffs = cv2.resize(puffs, _SKY[::-1], interpolation=cv2.INTER_CUBIC)
    clouded = _blend(blue, (1.0 - 0.08 * puffs)[..., None] * np.ones(3), puffs + 4 * light.cloud - 2.2)
    disc = to_sun < 0.04
    warmth = np.array([1, 0.72, 0.5]) ** (1 - np.sin(sun))
    solid_angle = (disc * np.sin(polar)).sum() * 2 * np.pi**2 / disc.size
    glow = 6.5 * (1 - light.cloud**2) * disc / solid_angle + 0.8 * np.exp(-to_sun / 0.25)
    return clouded + glow[..., None] * warmth


def read_panoramas(names: tuple[str, ...]) -> list[Array]:
    import mitsuba

    paths = [user_path(name) for name in names]
    files = [file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    files = [file for file in files if file in paths or file.suffix.lower() in _SKY_SUFFIXES]
    if names and not files:
        raise SettingsError(f"{names[0]} holds no .hdr or .exr panorama.")
    panoramas = []
    for file in files:
        try:
            bitmap = mitsuba.Bitmap(str(file))
            image = np.array(bitmap.convert(mitsuba.Bitmap.PixelFormat.RGB, mitsuba.Struct.Type.Float32, False))
        except RuntimeError:
            raise SettingsError(f"{file} is not a readable panorama. Give a .hdr or .exr file.") from None
        image = np.nan_to_num(image, posinf=0).clip(1e-6)
        panoramas.append(cv2.resize(image, (1024, 512), interpolation=cv2.INTER_AREA))
    return panoramas
