"""People and trees."""

import math
from dataclasses import dataclass

import numpy as np

from keensight.core.arrays import Array
from keensight.core.pose import Pose
from keensight.sim.stage import shapes
from keensight.sim.stage.shapes import linear

JACKETS = {"red": (190, 35, 35), "blue": (35, 75, 175), "green": (45, 125, 60)}
POSTURES = ("walking", "lying", "walking", "standing")
_TROUSERS = ((35, 42, 66), (28, 28, 30), (96, 88, 70), (60, 82, 120))
_SKINS = ((226, 180, 150), (176, 124, 92), (110, 74, 52))
_HAIR = ((30, 24, 20), (92, 62, 36), (170, 140, 90))
_STROLL = 7.0  # the radius of a walker's round, in metres


@dataclass(frozen=True, eq=False)
class Person:
    number: int
    home: Array
    heading: float
    jacket: str
    posture: str
    """standing, lying or walking."""
    colours: Array
    """Of jacket, trousers, skin and hair."""

    @staticmethod
    def drawn(number: int, home: Array, random: np.random.Generator) -> "Person":
        """Numbers run through every pairing of jacket and posture."""
        jacket = list(JACKETS)[number % 3]
        others = (table[random.integers(len(table))] for table in (_TROUSERS, _SKINS, _HAIR))
        colours = linear(np.array([np.multiply(JACKETS[jacket], random.uniform(0.85, 1.15, 3)), *others]))
        return Person(number, home, random.uniform(0, 360), jacket, POSTURES[number % 4], colours)

    def pose(self, seconds: float) -> Pose:
        """On level ground."""
        start = Pose.of(*self.home) @ Pose.of(yaw=self.heading)
        if self.posture != "walking":
            return start
        return start @ Pose.of(y=_STROLL, yaw=math.degrees(1.2 * seconds / _STROLL)) @ Pose.of(y=-_STROLL)

    def faces(self, seconds: float) -> Array:
        jacket, trousers, skin, hair = self.colours
        swing = 0.32 * math.sin(5.5 * seconds + self.number) if self.posture == "walking" else 0.04
        spread = 0.14 if self.posture == "lying" else 0.0
        pieces = [
            shapes.limb((0.01, 0, 1.6), (0.01, 0, 1.66), 0.095, skin),
            shapes.limb((-0.02, 0, 1.66), (-0.02, 0, 1.69), 0.1, hair),
            shapes.limb((-0.17, 0, 1.12), (-0.17, 0, 1.34), 0.13, jacket * 0.8),
        ]
        for side in (-1, 1):
            hand = (-side * swing, side * (0.29 + 2 * spread), 0.9 + spread)
            pieces += [
                shapes.limb((0, side * 0.07, 1.0), (0, side * 0.09, 1.37), 0.135, jacket),
                shapes.limb((0, side * 0.23, 1.4), hand, 0.058, jacket),
                shapes.limb((0, side * 0.09, 0.9), (side * swing, side * (0.12 + spread), 0.08), 0.082, trousers),
            ]
        lying = Pose.of(x=-0.9, z=0.14, pitch=90)
        return shapes.moved(shapes.joined(pieces), lying if self.posture == "lying" else Pose())


def tree(random: np.random.Generator, height: float) -> Array:
    """A conifer or a broadleaf, with gaps between its sprays of leaves. A low one is a bush."""
    conifer = height > 4 and random.random() < 0.5
    radius = min(height * 0.5, random.uniform(2.4, 3.8))
    sprays = max(5, round(4 * radius**2))
    leaves = 26
    if conifer:
        level = random.random(sprays) ** 1.5
        angle = random.uniform(0, math.tau, sprays)
        reach = radius * (1 - level) * random.uniform(0.5, 1, sprays)
        centres = np.column_stack([reach * np.cos(angle), reach * np.sin(angle), height * (0.3 + 0.7 * level)])
    else:
        outward = shapes.unit(random.standard_normal((sprays, 3))) * random.uniform(0.5, 1, (sprays, 1))
        centres = outward * radius * (1, 1, 0.8) + (0, 0, height - 0.8 * radius)
    spread = min(0.36, radius / 3)
    middles = centres[:, None] + random.normal(0, (spread, spread, 0.6 * spread), (sprays, leaves, 3))
    corners = middles[:, :, None] + random.normal(0, (0.17, 0.17, 0.08), (sprays, leaves, 3, 3))
    green = linear(np.multiply((52, 84, 52) if conifer else (84, 116, 52), random.uniform(0.88, 1.12, 3)))
    shades = random.uniform(0.7, 1.3, (sprays, 1, 1, 1)) * random.uniform(0.8, 1.2, (sprays, leaves, 1, 1))
    trunk = shapes.lathe((0, 0, -1), (0, 0, 0.85 * height), [(0, 0.018 * height), (1, 0.03)], linear((78, 62, 48)), 5)
    return shapes.joined([trunk, shapes.triangles(corners.reshape(-1, 3, 3), (green * shades).reshape(-1, 1, 3))])
