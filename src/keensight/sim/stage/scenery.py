"""The two worlds: a street, and terrain to search. Both run east without end, in tiles that depend only on the seed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from keensight.core.arrays import Array
from keensight.core.box3d import Box3D
from keensight.core.classes import PERSON
from keensight.core.pose import Pose
from keensight.io.ros.messages import MAP
from keensight.sim.labels import Tag, instance_pixel
from keensight.sim.plans import COMMON_PAINTS
from keensight.sim.settings import StageSettings
from keensight.sim.stage import cars, figures, shapes, textures
from keensight.sim.stage.figures import Person
from keensight.sim.stage.shapes import LOOK, POINT, Part, linear

TILE = 24.0
_HORIZON = 1500.0
_WALLS = ((196, 184, 164), (156, 96, 76), (210, 208, 202), (140, 144, 150), (200, 170, 120))
_NUMBERS_A_TILE = 64


class Figure(NamedTuple):
    """The truth about a person or a vehicle."""

    number: int
    label: str
    place: Array
    box: Box3D

    @staticmethod
    def of(number: int, label: str, parts: Sequence[Part], pose: Pose) -> "Figure":
        points = np.concatenate([part.faces[..., POINT].reshape(-1, 3) for part in parts])
        return Figure(number, label, pose.position, Box3D.around(points, pose, MAP))


@dataclass
class Tile:
    parts: list[Part] = field(default_factory=list)
    people: list[Person] = field(default_factory=list)
    cars: list[Figure] = field(default_factory=list)


class Scenery:
    """The street's road has a lane along y = 0. The terrain's road runs beside that line."""

    def __init__(self, settings: StageSettings, *, street: bool, clearing: float = 0, reach: float = 60) -> None:
        """With a `clearing`, nothing stands within that distance of the origin, and there is no traffic."""
        self._settings = settings
        self._clearing = clearing
        self._reach = reach
        self._lanes, self._road_width, self._road_y = (4, 19.0, 1.75) if street else (2, 8.0, -19.0)
        self._rise = 0 if street else math.tan(math.radians(settings.slope))
        self._tile = lru_cache(32)(self._street_tile if street else self._terrain_tile)

    def ground(self, x: float) -> float:
        return self._rise * x

    def around(self, x: float, seconds: float) -> tuple[list[Part], list[Figure]]:
        """What lies within reach of `x`."""
        indices = range(math.floor((x - self._reach) / TILE), math.floor((x + self._reach) / TILE) + 1)
        tiles = [self._tile(index) for index in indices]
        parts = [*self._floor(TILE * 10 * round(x / TILE / 10)), *(part for tile in tiles for part in tile.parts)]
        truths = [car for tile in tiles for car in tile.cars]
        for person in (person for tile in tiles for person in tile.people):
            pose = self._on_ground(person.pose(seconds), tilted=person.posture == "lying")
            body = Part(person.faces(seconds))
            parts.append(body.placed(pose, instance_pixel(Tag.PERSON, person.number)))
            truths.append(Figure.of(person.number, PERSON, [body], pose))
        return parts, truths

    def _on_ground(self, pose: Pose, *, tilted: bool = False) -> Pose:
        tilt = Pose.of(pitch=-math.degrees(math.atan(self._rise)) * tilted).rotation
        return Pose(np.add(pose.position, (0, 0, self.ground(pose.position[0]))), tilt @ pose.rotation)

    def _floor(self, middle: float) -> list[Part]:
        def strip(low: float, high: float, lift: float, period: tuple[float, float]) -> Array:
            x, y = middle + np.array([-1, 1, 1, -1]) * _HORIZON, np.array([low, low, high, high])
            look = np.column_stack([x / period[0], (y - low) / period[1], np.zeros(4)])
            return shapes.quads(np.column_stack([x, y, self._rise * x + lift]), look)

        seed = self._settings.seed
        width = self._road_width
        edges = self._road_y - width / 2, self._road_y + width / 2
        road = strip(*edges, 0, (textures.ROAD_LENGTH, width))
        meadow = (textures.MEADOW_SIDE,) * 2
        fields = shapes.joined([strip(-_HORIZON, edges[0], 0, meadow), strip(edges[1], _HORIZON, 0, meadow)])
        return [
            Part(road, texture=textures.road(seed, self._lanes, width), label=instance_pixel(Tag.ROAD)),
            Part(fields, texture=textures.meadow(seed), label=instance_pixel(Tag.TERRAIN)),
        ]

    def _random(self, index: int) -> tuple[np.random.Generator, int]:
        """A tile's generator, and the first of its instance numbers. Those below 64 are the rig's."""
        return np.random.default_rng([self._settings.seed, index % 2**32, 3]), (
            index + 500
        ) % 1000 * _NUMBERS_A_TILE + _NUMBERS_A_TILE

    def _add_car(self, tile: Tile, random: np.random.Generator, number: int, pose: Pose) -> None:
        paint = linear(COMMON_PAINTS[random.integers(len(COMMON_PAINTS))])
        pose = self._on_ground(pose, tilted=True)
        car = cars.car(list(cars.STYLES)[random.integers(len(cars.STYLES))], close=False)
        for part in car:
            placed = part.placed(pose, instance_pixel(Tag.CAR, number))
            if part.finish == "paint":
                placed.faces[..., LOOK] = paint
            tile.parts.append(replace(placed, finish="matte" if part.finish == "matte" else "gloss"))
        tile.cars.append(Figure.of(number, "car", car, pose))

    def _add_tree(self, tile: Tile, random: np.random.Generator, x: float, y: float, height: float) -> None:
        faces = figures.tree(random, height)
        if math.hypot(x, y) > self._clearing + 4:
            tile.parts.append(Part(faces).placed(self._on_ground(Pose.of(x, y)), instance_pixel(Tag.VEGETATION)))

    def _street_tile(self, index: int) -> Tile:
        tile = Tile()
        (random, number) = self._random(index)
        start = index * TILE
        for side in (-1, 1):
            kerb = self._road_y + side * self._road_width / 2
            slabs = [
                shapes.box((x, kerb, 0), (x + 1.97, kerb + side * 3, 0.13), linear((168, 165, 158)) * shade)
                for x, shade in zip(start + np.arange(0, TILE, 2), random.uniform(0.88, 1.08, 12), strict=True)
            ]
            tile.parts.append(Part(shapes.joined(slabs), label=instance_pixel(Tag.SIDEWALK)))
            x, y = start + random.uniform(0, TILE), kerb + side * 0.6
            if math.hypot(x, y) > self._clearing:
                grey = linear((110, 114, 118))
                lamp = (
                    shapes.limb((x, y, 0), (x, y, 7), 0.07, grey),
                    shapes.limb((x, y, 7), (x, y - side * 2, 7.3), 0.07, grey),
                )
                tile.parts.append(Part(shapes.joined(lamp), label=instance_pixel(Tag.POLE)))
            for x in start + random.uniform(0, TILE, 2):
                self._add_tree(tile, random, x, kerb + side * random.uniform(4.5, 9), random.uniform(6, 10))
            front = side * max(abs(kerb) + random.uniform(12, 15), self._clearing + 2)
            tile.parts += _building(random, start, front, side)
            if not self._clearing:
                pose = Pose.of(start + random.uniform(3, TILE - 3), kerb - side * 1.2, yaw=90 + 90 * side)
                self._add_car(tile, random, number + side + 1, pose)
                home = np.array([start + random.uniform(0, TILE), kerb + side * 1.5, 0.13])
                tile.people.append(replace(Person.drawn(number + side + 5, home, random), posture="standing"))
        return tile

    def _terrain_tile(self, index: int) -> Tile:
        tile = Tile()
        (random, number) = self._random(index)
        settings = self._settings

        def scatter(a_hectare: float, half_width: float, verge: float) -> Array:
            count = int(a_hectare * TILE * 2 * half_width / 10_000 + random.random())
            points = random.uniform((index * TILE, -half_width), (index * TILE + TILE, half_width), (count, 2))
            return points[np.abs(points[:, 1] - self._road_y) > self._road_width / 2 + verge]

        # People come first, so that the same seed puts them in the same places whatever the trees.
        homes = scatter(settings.people, 24, 1)[: _NUMBERS_A_TILE - 1]
        tile.people = [Person.drawn(number + 1 + n, home, random) for n, home in enumerate(homes)]
        side = int(random.choice((-1, 1)))
        pose = Pose.of(index * TILE + random.uniform(3, TILE - 3), self._road_y + side * 1.9, yaw=90 + 90 * side)
        self._add_car(tile, random, number, pose)
        for x, y in scatter(settings.trees, self._reach + 15, 2.5):
            self._add_tree(tile, random, x, y, random.uniform(8, 16))
        for x, y in scatter(60, self._reach, 1):
            self._add_tree(tile, random, x, y, random.uniform(1, 2.5))
        for x, y in scatter(50, self._reach, 0.5):
            size = random.uniform(0.15, 0.45)
            foot = np.array([x, y, self.ground(x)])
            rock = shapes.limb(foot, foot + random.normal(0, (size, size, 0.03)), size, linear((128, 124, 116)))
            tile.parts.append(Part(rock, label=instance_pixel(Tag.STATIC)))
        return tile


def _building(random: np.random.Generator, start: float, front: float, side: int) -> list[Part]:
    left = start + random.uniform(0, 3)
    right = start + TILE - random.uniform(0, 3)
    floors = random.integers(2, 6)
    wall = linear(_WALLS[random.integers(len(_WALLS))])
    label = instance_pixel(Tag.BUILDING)
    windows = [
        shapes.box((x, front - side * 0.04, z), (x + 1.4, front, z + 1.6), linear((50, 62, 76)))
        for x in np.arange(left + 1.2, right - 2, 2.8)
        for z in 1.1 + 3.1 * np.arange(floors)
    ]
    block = shapes.box((left, front, 0), (right, front + side * 12, 3.1 * floors + 0.8), wall)
    return [Part(block, label=label), Part(shapes.joined(windows), "gloss", label=label)]
