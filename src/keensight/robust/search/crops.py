"""Training crops: real people, drawn people on real ground, and what the network has mistaken for people."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from keensight.core.arrays import Array
from keensight.core.frame import Image
from keensight.robust.search.pasting import Light, Paster
from keensight.robust.search.photos import Photo, salient_points
from keensight.robust.search.sprites import SIDE as SPRITE_SIDE
from keensight.robust.search.variations import in_shade_of_trees, vary_colour, vary_heat, water
from keensight.sar.network import BLACK_HOT, VISIBLE, WHITE_HOT

SIDE = 96
UNKNOWN = -1
_SIZES = (13, 54)  # of a person's longer side, in pixels
_LEARNT_SIZES = (10, 76)
_MOST_ZOOM = 2.5
_INVERTED = 0.25
_SHADED = 0.18
_GROUND_SIDE = 384
_SHARES = {"colour": 0.24, "thermal": 0.21, "drawn": 0.31, "drawn warm": 0.06, "mistake": 0.18}
_NO_BOXES = np.empty((0, 4), np.float32)


class Place(NamedTuple):
    photo: int
    x: float
    y: float
    zoom: float


@dataclass
class Crop:
    image: Image
    people: Array
    ignored: Array
    modality: int = VISIBLE


class CropMaker:
    def __init__(self, labelled: Sequence[list[Photo]], ground: Sequence[list[Photo]], sprites: int, seed: int) -> None:
        """Each list is one site or data set. A small one is drawn from more often than its size would say."""
        random = np.random.default_rng(seed)
        self.mistakes: deque[Place] = deque(maxlen=8000)
        in_colour = [photo for site in (*labelled, *ground) for photo in site if not photo.is_thermal]
        self._paster = Paster(sprites, seed, in_colour)
        backgrounds = [photo for site in ground or labelled for photo in site if not photo.is_thermal]
        scree = [self._scree(backgrounds, random) for _ in range(min(sprites // 60 + 1, 40))] if backgrounds else []
        waters = [_drawn_ground(water(_GROUND_SIDE, random)) for _ in range(len(scree) // 3)]
        sites = [*labelled, *ground, scree, waters]
        self.photos = [photo for site in sites for photo in site]
        weights = np.concatenate([np.full(len(site), max(len(site), 1) ** -0.6) for site in sites])
        is_ground = np.arange(len(weights)) >= sum(map(len, labelled))
        thermal = np.array([photo.is_thermal for photo in self.photos])
        crowd = np.sqrt([len(photo.people) for photo in self.photos])
        self._odds = {
            "colour": weights * crowd * ~thermal,
            "thermal": weights * (crowd + 0.3) * thermal,
            "drawn": _evened(weights * ~thermal, is_ground, 0.85),
            "drawn warm": _evened(weights * (thermal | is_ground), is_ground, 0.5),
            "mistake": _evened(_evened(weights, thermal, 0.45), is_ground, 0.5),
        }
        self._kinds = [kind for kind in _SHARES if self._odds[kind].any()]
        self._shares = np.cumsum([_SHARES[kind] for kind in self._kinds])
        self._odds = {kind: odds.cumsum() for kind, odds in self._odds.items()}

    def crop(self, random: Generator, mistakes: Sequence[Place] = (), side: int = SIDE) -> Crop:
        kind = self._kinds[_draw(self._shares, random)]
        if kind == "mistake" and mistakes:
            place = mistakes[int(random.integers(len(mistakes)))]
            place = place._replace(zoom=place.zoom * 2 ** random.uniform(-0.3, 0.6))
        else:
            place = self._place(kind, random)
        photo = self.photos[place.photo]
        crop = _cut(photo, place, side, random)
        if kind == "drawn":
            self._draw_in_colour(crop, random)
        elif kind == "drawn warm":
            self._draw_in_heat(crop, random, real=photo.is_thermal)
        if photo.is_thermal or kind == "drawn warm":
            crop.image = vary_heat(crop.image, random)
            inverted = random.random() < _INVERTED
            crop.image = 255 - crop.image if inverted else crop.image
            crop.modality = UNKNOWN if not photo.is_thermal else BLACK_HOT if inverted else WHITE_HOT
        else:
            is_shaded = random.random() < _SHADED
            crop.image = vary_colour(in_shade_of_trees(crop.image, random) if is_shaded else crop.image, random)
        return _with_hard_ones_ignored(crop)

    def ground_to_mine(self, side: int, random: Generator) -> tuple[Place, Crop]:
        """A larger view with no variation, whose middle is the place."""
        place = self._place("mistake", random)
        return place, _cut(self.photos[place.photo], place, side, None)

    def _place(self, kind: str, random: Generator) -> Place:
        index = _draw(self._odds[kind], random)
        photo = self.photos[index]
        if kind in ("colour", "thermal") and len(photo.people) and random.random() < 0.85:
            boxes = photo.people
            sides = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
            row = _draw((sides.clip(1, 40) ** 2).cumsum(), random)  # a larger person shows more
            x, y = (boxes[row, :2] + boxes[row, 2:]) / 2
            return Place(index, x, y, min(_log_uniform(*_SIZES, random) / max(sides[row], 1), _MOST_ZOOM))
        x, y = random.random(2) * photo.image.shape[1::-1]
        if random.random() < 0.6:
            x, y = photo.salient[random.integers(len(photo.salient))]
        return Place(
            index, x, y, _log_uniform(0.8, 2.4, random) if photo.is_thermal else _log_uniform(0.45, 1.6, random)
        )

    def _draw_in_colour(self, crop: Crop, random: Generator) -> None:
        image = vary_colour(crop.image, random, ground=True).astype(np.float32)
        light = Light.on(image, random)
        for _ in range(random.choice([0, 1, 2, 3])):
            texture = _cut(*self._any_ground(random), SPRITE_SIDE, None).image
            self._paster.other(
                image, random.random(2) * len(image), _log_uniform(10, 56, random), light, texture, random
            )
        for centre, size in _places_for_people(len(image), random):
            _label(crop, *self._paster.person(image, centre, size, light, random))
        crop.image = image.clip(0, 255).astype(np.uint8)

    def _any_ground(self, random: Generator) -> tuple[Photo, Place]:
        place = self._place("drawn", random)
        return self.photos[place.photo], place

    def _draw_in_heat(self, crop: Crop, random: Generator, *, real: bool) -> None:
        image = crop.image.astype(np.float32)
        if not real:  # colour ground, softened, passes for a thermal camera's view of the wild
            grey = cv2.GaussianBlur(image[..., random.integers(3)], (0, 0), _log_uniform(0.7, 4, random))
            grey = (grey - grey.mean()) * random.choice([-1, 1]) * random.uniform(5, 35) / (grey.std() + 2)
            image = np.dstack([grey + random.uniform(35, 125)] * 3).astype(np.float32)
        for _ in range(random.choice([0, 0, 1, 2])):
            self._paster.warm_stone(image, random.random(2) * len(image), _log_uniform(10, 60, random), random)
        for centre, size in _places_for_people(len(image), random):
            _label(crop, *self._paster.warm_person(image, centre, size, random))
        crop.image = image.clip(0, 255).astype(np.uint8)

    def _scree(self, backgrounds: list[Photo], random: Generator) -> Photo:
        photo = backgrounds[random.integers(len(backgrounds))]
        x, y = random.random(2) * photo.image.shape[1::-1]
        crop = _cut(photo, Place(0, x, y, 1), _GROUND_SIDE, None)
        image = crop.image.astype(np.float32)
        self._paster.scree(image, random)
        image = image.clip(0, 255).astype(np.uint8)
        return _drawn_ground(image, np.concatenate([crop.people, crop.ignored]))


def _drawn_ground(image: Image, ignored: Array = _NO_BOXES) -> Photo:
    return Photo(image, _NO_BOXES, ignored, salient_points(image))


def _evened(weights: Array, group: Array, share: float) -> Array:
    """So that the group has this share of all the weight, unless one side has none."""
    inside = max(weights[group].sum(), 1e-9)
    outside = max(weights[~group].sum(), 1e-9)
    return weights * np.where(group, share / inside, (1 - share) / outside)


def _draw(cumulative: Array, random: Generator) -> int:
    return int(np.searchsorted(cumulative, random.random() * cumulative[-1]))


def _log_uniform(low: float, high: float, random: Generator) -> float:
    return low * (high / low) ** random.random()


def _places_for_people(side: int, random: Generator) -> list[tuple[Array, float]]:
    size = _log_uniform(*_SIZES, random)
    centres = [random.uniform(0.15, 0.85, 2) * side for _ in range(random.choice([0, 1, 1, 1, 2, 2]))]
    if len(centres) == 2 and (random.random() < 0.3 or math.dist(*centres) < 0.6 * size):  # side by side
        angle = random.uniform(0, math.tau)
        centres[1] = centres[0] + random.uniform(0.6, 1.1) * size * np.array([math.cos(angle), math.sin(angle)])
    return [(centre, size * random.uniform(0.85, 1.15)) for centre in centres]


def _label(crop: Crop, box: list[float], is_visible: bool) -> None:
    if is_visible:
        crop.people = np.vstack([crop.people, box])
    else:
        crop.ignored = np.vstack([crop.ignored, box])


def _cut(photo: Photo, place: Place, side: int, random: Generator | None) -> Crop:
    """With `random`, the place is off the middle, and the view is mirrored, stretched and at times turned."""
    linear = np.eye(2) * place.zoom
    target = np.full(2, side / 2)
    if random:
        linear = linear @ np.diag([random.choice([-1, 1]) * random.uniform(0.88, 1.14), 1])
        if random.random() < (0.3 if len(photo.people) else 1):
            linear = cv2.getRotationMatrix2D((0, 0), random.uniform(0, 360), 1)[:, :2] @ linear
        target += random.uniform(-0.3, 0.3, 2) * side
    centre = np.array([place.x, place.y])
    reach = 1.2 * side / place.zoom + 2
    low = (centre - reach).clip(0, np.subtract(photo.image.shape[1::-1], 1)).astype(int)
    high = np.maximum(centre + reach, low + 1).astype(int)
    window = photo.image[low[1] : high[1], low[0] : high[0]]
    if place.zoom < 0.7:
        window = cv2.GaussianBlur(window, (0, 0), 0.35 / place.zoom)
    shift = target - linear @ centre
    matrix = np.column_stack([linear, shift + linear @ (low + 0.5) - 0.5])
    image = cv2.warpAffine(window, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)  # as the search pads

    def moved(boxes: Array) -> Array:
        """A turned box is taken around the ellipse in it."""
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2 @ linear.T + shift
        halves = np.sqrt(((boxes[:, 2:] - boxes[:, :2]) / 2) ** 2 @ linear.T**2)
        corners = np.hstack([centres - halves, centres + halves])
        return corners[(corners[:, 2:] > 0).all(axis=1) & (corners[:, :2] < side).all(axis=1)]

    image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if photo.is_thermal else image
    return Crop(image, moved(photo.people), moved(photo.ignored))


def _with_hard_ones_ignored(crop: Crop) -> Crop:
    """Too small, too large, or mostly outside."""
    boxes = crop.people
    sizes = boxes[:, 2:] - boxes[:, :2]
    inside = boxes[:, 2:].clip(0, len(crop.image)) - boxes[:, :2].clip(0, len(crop.image))
    longer = sizes.max(axis=1)
    usable = (
        (longer >= _LEARNT_SIZES[0]) & (longer <= _LEARNT_SIZES[1]) & (inside.prod(axis=1) > 0.6 * sizes.prod(axis=1))
    )
    return Crop(crop.image, boxes[usable], np.vstack([crop.ignored, boxes[~usable]]), crop.modality)
