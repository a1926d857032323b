"""Local colour rarity: how far each pixel's colour is from every colour that is common around it.

A distance, and not a probability: the rarest of a scene's own colours lie close to its common ones, so an empty scene
gives nothing.
"""

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.frame import Image
from keensight.io.pixels import scaled
from keensight.sar.candidates import mean_nearby
from keensight.sar.integral import Picture

_ENOUGH = 3.0  # CIELAB units
_OVER_CLUTTER = 1.5  # multiples of the variation nearby
_BINS = (8, 64, 64)
_STEP = 2.5  # a bin's side
_LIGHTNESS_STEP = 4.0  # it counts for little, since shadows change it
_COMMON = 6.0  # a colour is common if it and its neighbours cover this many person widths, squared
_TILE = 28  # person widths. A tile is judged with the eight around it.
_CHROMA = ((np.arange(256) - 128) / _STEP + _BINS[1] / 2).clip(0, _BINS[1] - 1)
_TO_BINS = np.stack([np.arange(256) * _BINS[0] // 256, _CHROMA, _CHROMA], axis=-1).astype(np.uint8)[None]
_ACROSS_LIGHTNESS = (np.subtract.outer(*[np.arange(_BINS[0], dtype=np.float32)] * 2) * _LIGHTNESS_STEP) ** 2
_SHADE_GAINS = 220 / (np.arange(256, dtype=np.float32) + 100)  # by lightness
_RING_WIDTHS = 1.2
_RING = np.exp(2j * np.pi * np.arange(12) / 12)
_HUE_TOLERANCE = 30.0  # degrees


def rarity_map(picture: Picture, width: float, clothing: tuple[int, ...] | None) -> Array:
    """1 is rare enough to report. A faint colour counts for more on a plain ground than among leaves."""
    lab = _evenly_lit(cv2.cvtColor(cv2.GaussianBlur(picture.image, (0, 0), width / 12), cv2.COLOR_BGR2Lab))
    evidence = np.maximum(_rarity(lab, picture.valid, width), _isolation(lab, width))
    if clothing:
        evidence *= _likeness(lab, clothing)
    light, a, b = cv2.split(cv2.absdiff(lab, cv2.blur(lab, (round(3 * width) | 1,) * 2)))
    detail = cv2.addWeighted(light, _LIGHTNESS_STEP * _BINS[0] / 256, cv2.add(a, b), 1, 0, dtype=cv2.CV_32F)
    clutter = mean_nearby(detail, picture.valid, 8 * width)
    # A bush or a boulder has more of its colour around it than a person has.
    alone = cv2.GaussianBlur(evidence, (0, 0), width / 8) - mean_nearby(evidence, None, 3 * width) / 2
    return alone.clip(0) / (_ENOUGH + _OVER_CLUTTER * clutter)


def _evenly_lit(lab: Image) -> Image:
    """Shade takes the strength out of a colour. This puts some of it back."""
    light, a, b = cv2.split(lab)
    gain = cv2.LUT(light, _SHADE_GAINS)
    return cv2.merge([light, *(cv2.convertScaleAbs((each - np.float32(128)) * gain, beta=128) for each in (a, b))])


def _isolation(lab: Image, width: float) -> Array:
    """How far each spot's hue is from the nearest on a ring around it. A tree's green stands out in a meadow."""
    half = cv2.GaussianBlur(scaled(lab, 0.5), (0, 0), width / 10)
    reach = round(_RING_WIDTHS * width / 2)
    padded = [
        cv2.copyMakeBorder(each, reach, reach, reach, reach, cv2.BORDER_REPLICATE) for each in cv2.split(half)[1:]
    ]
    (height, length) = half.shape[:2]
    nearest = np.full(half.shape[:2], 255, np.uint8)
    for x, y in np.rint(reach * (1 + np.column_stack([_RING.real, _RING.imag]))).astype(int):
        a, b = (cv2.absdiff(each[reach:, reach:][:height, :length], each[y:, x:][:height, :length]) for each in padded)
        np.minimum(nearest, cv2.add(a, b), out=nearest)
    # Stones and bare earth stand out too, by being duller than what is around them.
    strength = cv2.magnitude(*(each - np.float32(128) for each in cv2.split(half)[1:]))
    vivid = np.minimum(strength / (cv2.blur(strength, (4 * reach + 1,) * 2) + 1), 1)
    return cv2.resize(nearest * vivid * vivid * vivid, lab.shape[1::-1])


def _rarity(lab: Image, valid: Image | None, width: float) -> Array:
    light, a, b = (channel.astype(np.uint16) for channel in cv2.split(cv2.LUT(lab, _TO_BINS)))
    bins = (light * _BINS[1] + a) * _BINS[2] + b
    edges = [np.linspace(0, side, max(1, round(side / _TILE / width)) + 1).astype(int) for side in bins.shape]
    tiles = {
        (row, column): np.s_[edges[0][row] : edges[0][row + 1], edges[1][column] : edges[1][column + 1]]
        for row in range(len(edges[0]) - 1)
        for column in range(len(edges[1]) - 1)
    }
    size = int(np.prod(_BINS))
    counts = np.zeros((len(edges[0]) - 1, len(edges[1]) - 1, size), np.float32)
    for place, tile in tiles.items():
        counts[place] = cv2.calcHist(
            [bins[tile]], [0], None if valid is None else valid[tile], [size], [0, size]
        ).ravel()
    rarity = np.empty(bins.shape, np.float32)
    for (row, column), tile in tiles.items():
        around = counts[max(0, row - 1) : row + 2, max(0, column - 1) : column + 2].sum(axis=(0, 1))
        rarity[tile] = _distances(around.reshape(_BINS), _COMMON * width**2).take(bins[tile])
    return rarity


def _distances(counts: Array, enough: float) -> Array:
    """For each bin, the distance to the nearest common one."""
    common = (counts > 0) & (
        cv2.boxFilter(counts.reshape(-1, _BINS[2]), -1, (2, 2), normalize=False).reshape(_BINS) > enough
    )
    if not common.any():
        return np.zeros(_BINS, np.float32)
    levels = np.flatnonzero(common.any(axis=(1, 2)))
    flat = np.array([cv2.distanceTransform((~common[level]).view(np.uint8), cv2.DIST_L2, 3) for level in levels])
    return np.sqrt(((flat * _STEP) ** 2 + _ACROSS_LIGHTNESS[:, levels, None, None]).min(axis=1))


def _likeness(lab: Image, clothing: tuple[int, ...]) -> Array:
    """From 0.25 to 2. Light and foliage change a colour's strength, and its hue much less."""
    light, a, b = cv2.cvtColor(np.array([[clothing]], np.uint8), cv2.COLOR_RGB2Lab)[0, 0] - np.array([0, 128, 128])
    own = lab.astype(np.float32) - np.array([0, 128, 128], np.float32)
    if np.hypot(a, b) < 12:  # white, grey or black
        off = np.hypot((own[..., 0] - light) / 70, cv2.magnitude(own[..., 1], own[..., 2]) / 15)
    else:
        hue = cv2.phase(own[..., 1], own[..., 2], angleInDegrees=True)
        off = ((hue - np.degrees(np.arctan2(b, a)) + 180) % 360 - 180) / _HUE_TOLERANCE
    return (0.25 + 1.75 * np.exp(-(off**2) / 2)).astype(np.float32)
