"""Colouring sprites, and blending them onto real ground."""

import colorsys
import multiprocessing
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from keensight.core.arrays import Array
from keensight.robust.compute import own_cores
from keensight.robust.search import cutouts, sprites
from keensight.robust.search.bodies import Part
from keensight.robust.search.photos import Photo, exposure
from keensight.robust.search.sprites import SIDE, Sprite

# Colours are blue, green, red.
_SKINS = np.array([(160, 185, 230), (125, 155, 205), (92, 124, 176), (52, 74, 110)], np.float32)
_HAIR = np.array([(22, 22, 26), (25, 28, 36), (36, 55, 85), (95, 135, 165), (170, 170, 170)], np.float32)
_DRAB = np.array([(60, 85, 80), (105, 135, 150), (110, 110, 110), (45, 65, 95), (125, 90, 65)], np.float32)
_NATURAL = np.array(
    [(150, 150, 150), (215, 220, 225), (110, 145, 180), (80, 110, 165), (45, 60, 80), (45, 45, 45), (45, 110, 75),
     (50, 130, 150), (50, 90, 190), (170, 160, 155)],
    np.float32,
)  # fmt: skip
_LEAST_CONTRAST = 20.0
_CUT_OUT_SHARE = 0.4


class Light(NamedTuple):
    gain: Array
    """For each channel."""
    shadow: float
    """The share of the light that a shadow takes."""

    @staticmethod
    def on(ground: Array, random: Generator) -> "Light":
        colour = ground[::4, ::4].mean(axis=(0, 1))
        cast = colour + 8
        gain = exposure(colour) * (cast / cast.mean()) ** 0.2 * random.uniform(0.8, 1.2)
        return Light(gain, random.uniform(0.3, 0.75) if random.random() < 0.55 else random.uniform(0, 0.12))


class Pasted(NamedTuple):
    box: list[float]
    is_visible: bool


class Paster:
    """It pastes onto float32 BGR."""

    def __init__(self, count: int, seed: int, photos: Sequence[Photo]) -> None:
        """`photos` are in colour, and have all their people labelled."""
        # Ctrl-C is for this process to answer, and not its workers.
        ignore_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
        with ProcessPoolExecutor(own_cores(), multiprocessing.get_context("fork"), ignore_interrupts) as pool:

            def drawn(kind: Callable[[Generator], Sprite], number: int) -> list[Sprite]:
                generators = [np.random.default_rng([seed, each]) for each in range(number)]
                return list(pool.map(kind, generators, chunksize=50))

            self._people = drawn(sprites.person, count)
            self._stones = drawn(sprites.stone, count // 2 + 1)
            self._plants = drawn(sprites.log_or_bush, count // 10 + 1)
        random = np.random.default_rng(seed)
        self._cut_people = cutouts.people(photos, count // 2, random)
        self._cut_things = cutouts.things(photos, self._stones[::2], random) if self._cut_people else []

    def person(self, image: Array, centre: Array, size: float, light: Light, random: Generator) -> Pasted:
        is_real = self._cut_people and random.random() < _CUT_OUT_SHARE
        sprite = _any(self._cut_people if is_real else self._people, random)
        palette = _tint(random) if is_real else _clothes(random)
        return _paste(image, sprite, palette * light.gain, centre, size, light.shadow, random, may_hide=True)

    def warm_person(self, image: Array, centre: Array, size: float, random: Generator) -> Pasted:
        warmth = random.uniform(0.45, 1, len(Part) + 1)
        warmth[[Part.SKIN, Part.HAIR]] = random.uniform(0.8, 1.1)
        levels = image.mean() + random.uniform(35, 170) * warmth
        sprite = _any(self._people, random)
        return _paste(image, sprite, np.tile(levels[:, None], 3), centre, size, 0, random, may_hide=True, glows=True)

    def other(self, image: Array, centre: Array, size: float, light: Light, texture: Array, random: Generator) -> None:
        """So that being pasted is no sign of a person. `texture` is real ground, of a sprite's size."""
        if self._cut_things and random.random() < _CUT_OUT_SHARE:
            sprite = _any(self._cut_things, random)
            _paste(image, sprite, _tint(random) * light.gain, centre, size, light.shadow, random)
            return
        sprite = _any(self._stones if random.random() < 0.75 else self._plants, random)
        grain = texture[..., 1] / (float(texture[..., 1].mean()) + 1)
        sprite = replace(sprite, shading=sprite.shading * (grain.clip(0.2, 2) ** random.random()).astype(np.float32))
        is_litter = random.random() < 0.06
        colour = _vivid(random) if is_litter else _any(_NATURAL, random)
        _paste(image, sprite, _shades(colour, random) * light.gain, centre, size, light.shadow, random)

    def warm_stone(self, image: Array, centre: Array, size: float, random: Generator) -> None:
        levels = np.full((3, 3), image.mean() + random.uniform(-50, 55))
        _paste(image, _any(self._stones, random), levels, centre, size, 0, random, glows=True)

    def scree(self, image: Array, random: Generator) -> None:
        """Covers ground with stones of one kind, under one sun."""
        light = Light.on(image, random)
        colour = _any(_NATURAL[:4], random)
        usual = random.uniform(9, 26)
        turn = random.uniform(0, 360)
        for _ in range(int(random.uniform(0.15, 1.3) * image[..., 0].size / usual**2)):
            centre = random.random(2) * image.shape[1::-1]
            size = min(usual * 2 ** random.normal(0, 0.7), 80)
            palette = _shades(colour, random) * light.gain
            _paste(image, _any(self._stones, random), palette, centre, size, light.shadow, random, turn=turn)


def _any(choices: Any, random: Generator) -> Any:
    return choices[random.integers(len(choices))]


def _shades(colour: Array, random: Generator) -> Array:
    return colour * random.uniform(0.75, 1.25) * random.uniform(0.8, 1.15, (3, 1)) * random.normal(1, 0.03, (3, 3))


def _tint(random: Generator) -> Array:
    return np.tile(random.normal(1, 0.05, 3), (2, 1))


def _vivid(random: Generator) -> Array:
    hue = random.choice([0, 0.05, 0.15, 0.55, 0.62, random.random()]) + random.normal(0, 0.02)
    return 255 * np.array(colorsys.hsv_to_rgb(hue % 1, random.uniform(0.35, 0.95), random.uniform(0.5, 1))[::-1])


def _cloth(vivid_share: float, random: Generator) -> Array:
    if random.random() < vivid_share:
        return _vivid(random)
    draw = random.random()
    if draw < 0.45:
        return random.uniform(15, 55) * random.uniform((0.9, 0.9, 0.85), (1.5, 1.1, 1.1))
    if draw < 0.8:
        return _any(_DRAB, random) * random.uniform(0.7, 1.3)
    return random.uniform(185, 245) * random.normal(1, 0.03, 3)


def _clothes(random: Generator) -> Array:
    colours = np.zeros((len(Part) + 1, 3))
    colours[Part.TOP] = _cloth(0.5, random)
    colours[Part.TROUSERS] = _cloth(0.1, random) * random.uniform(0.7, 1)
    colours[Part.SKIN] = _any(_SKINS, random)
    colours[Part.HAIR] = _any(_HAIR, random) if random.random() < 0.75 else _cloth(0.4, random)
    colours[Part.FOREARM] = colours[Part.SKIN if random.random() < 0.4 else Part.TOP]
    colours[Part.SHIN] = colours[Part.SKIN if random.random() < 0.2 else Part.TROUSERS]
    colours[Part.SHOE] = _cloth(0.1, random)
    colours[Part.PACK] = _cloth(0.45, random)
    return colours


def _paste(
    image: Array,
    sprite: Sprite,
    palette: Array,
    centre: Array,
    size: float,
    shadow: float,
    random: Generator,
    *,
    turn: float | None = None,
    may_hide: bool = False,
    glows: bool = False,
) -> Pasted:
    """`size` is the thing's longer side in pixels."""
    side = max(3, round(size))
    shading = 0.7 + 0.3 * sprite.shading if glows else sprite.shading
    alpha = (sprite.parts > 0).astype(np.float32)
    colours = palette.astype(np.float32)[sprite.parts] * np.atleast_3d(shading) * alpha[..., None]
    layer = cv2.resize(np.dstack([colours, alpha]), (side, side), interpolation=cv2.INTER_AREA)
    if turn is None:
        turn = random.uniform(0, 360) if sprite.from_above else random.normal(0, 7)
    reach = (1.15 if shadow else 0.8) * side
    low = np.floor(centre - reach).astype(int).clip(0, image.shape[1::-1])
    high = np.ceil(centre + reach).astype(int).clip(0, image.shape[1::-1])
    window = image[low[1] : high[1], low[0] : high[0]]
    if not window.size:
        return Pasted([*centre, *centre], is_visible=False)

    def placed(picture: Array, scale: float) -> Array:
        middle = (len(picture) - 1) / 2
        matrix = cv2.getRotationMatrix2D((middle, middle), turn, scale)
        matrix[:, 2] += centre - low - middle - 0.5
        return cv2.GaussianBlur(cv2.warpAffine(picture, matrix, window.shape[1::-1]), (0, 0), blur)

    blur = random.uniform(0.5, 0.6 + side / 22) if glows else random.uniform(0.3, 0.8)
    layer = placed(layer, 1)
    whole = float(layer[..., 3].sum())
    if may_hide and random.random() < 0.25:
        layer *= _gaps_in_leaves(window.shape, side, random)[..., None]
    x, y, width, height = cv2.boundingRect((layer[..., 3] > 0.35).view(np.uint8))
    change = np.abs(layer[..., :3] - window * layer[..., 3:]).max(axis=2).sum() / max(whole, 1)
    if shadow:
        window *= (1 - shadow * placed(sprite.shadow, side / SIDE))[..., None]
    window[:] = window * (1 - layer[..., 3:]) + layer[..., :3]
    return Pasted([low[0] + x, low[1] + y, low[0] + x + width, low[1] + y + height], change > _LEAST_CONTRAST)


def _gaps_in_leaves(shape: tuple[int, ...], side: int, random: Generator) -> Array:
    cells = np.maximum(2, np.array(shape[:2]) * random.uniform(1.5, 9) // side).astype(int)
    noise = cv2.resize(random.random(cells, np.float32), shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return ((noise - random.uniform(0.25, 0.5)) * 8 + 0.5).clip(0, 1)
