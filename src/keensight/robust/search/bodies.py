"""People in any posture, as chains of spheres."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.random import Generator

from keensight.core.arrays import Array
from keensight.core.pose import Pose


class Part(IntEnum):
    TOP = 1
    TROUSERS = 2
    SKIN = 3
    HAIR = 4
    FOREARM = 5
    SHIN = 6
    SHOE = 7
    PACK = 8


@dataclass(frozen=True)
class Posture:
    """Ranges of angles, in degrees."""

    lean: tuple[float, float]
    hip: tuple[float, float]
    knee: tuple[float, float]
    legs_apart: tuple[float, float]
    arms_out: tuple[float, float]
    lies: bool = False


_STANDING = Posture((0, 18), (-25, 32), (0, 45), (0, 9), (4, 24))
_POSTURES = (
    # each with its share
    (_STANDING, 0.42),
    (Posture((0, 10), (-5, 8), (0, 8), (2, 14), (40, 160)), 0.04),  # waving
    (Posture((-25, 40), (75, 135), (10, 135), (0, 40), (5, 35)), 0.22),  # sitting
    (Posture((25, 75), (20, 120), (20, 140), (0, 20), (0, 25)), 0.07),  # crouching
    (Posture((-5, 25), (-5, 60), (0, 85), (0, 22), (5, 110), lies=True), 0.25),
)


@dataclass(frozen=True)
class Solid:
    """Spheres in metres, on the ground at z = 0."""

    centres: Array
    radii: Array
    parts: Array


Limb = tuple[Array, Array, float, float, int]
"""Its ends, the radius at each, and its part."""


def random_body(random: Generator) -> Solid:
    posture, _ = _POSTURES[int(random.choice(len(_POSTURES), p=[share for _, share in _POSTURES]))]
    limbs = _trunk_and_arms(posture, random) + _legs(posture, random)
    turn = Pose.of(yaw=random.uniform(0, 360))
    if posture.lies:
        turn = turn @ Pose.of(pitch=90) @ Pose.of(yaw=random.choice([0, 180, 180, 80, -80]) + random.normal(0, 12))
    return solid_of(limbs, turn, girth=random.uniform(0.9, 1.3))


def solid_of(limbs: list[Limb], turn: Pose, girth: float = 1) -> Solid:
    centres, radii, parts = [], [], []
    for start, end, first, last, part in limbs:
        count = 2 + int(2.2 * np.linalg.norm(end - start) / (first + last))
        centres.append(np.linspace(start, end, count))
        radii.append(np.linspace(first, last, count) * (1 if part in (Part.SKIN, Part.HAIR) else girth))
        parts.append(np.full(count, part))
    points = turn.apply(np.concatenate(centres))
    sizes = np.concatenate(radii)
    points[:, 2] -= (points[:, 2] - sizes).min()
    return Solid(points, sizes, np.concatenate(parts))


def _trunk_and_arms(posture: Posture, random: Generator) -> list[Limb]:
    """x is ahead, y to the left and z up, from the pelvis."""
    trunk = Pose.of(pitch=random.uniform(*posture.lean), roll=random.normal(0, 4), yaw=random.normal(0, 10))
    head = trunk @ Pose.of(z=0.58, pitch=random.uniform(-10, 35), yaw=random.normal(0, 25))
    limbs: list[Limb] = [
        (head.apply((0.015, 0, 0.06)), head.apply((0.02, 0, 0.11)), 0.075, 0.085, Part.SKIN),
        (head.apply((-0.02, 0, 0.11)), head.apply((0, 0, 0.14)), 0.09, 0.088, Part.HAIR),
    ]
    if random.random() < 0.35:
        limbs.append((trunk.apply((-0.18, 0, 0.2)), trunk.apply((-0.17, 0, 0.4)), 0.14, 0.12, Part.PACK))
    for side in (-1, 1):
        limbs.append((trunk.apply((0, side * 0.06, 0.1)), trunk.apply((0, side * 0.095, 0.44)), 0.11, 0.11, Part.TOP))
        swing = random.uniform(-30, 35) if posture is _STANDING else random.uniform(-25, 70)
        shoulder = trunk @ Pose.of(y=side * 0.19, z=0.48, roll=side * random.uniform(*posture.arms_out), pitch=-swing)
        elbow = shoulder @ Pose.of(z=-0.3, pitch=-random.uniform(5, 105), roll=-side * random.uniform(0, 30))
        wrist = elbow.apply((0, 0, -0.24))
        limbs += [
            (shoulder.position, elbow.position, 0.06, 0.048, Part.TOP),
            (elbow.position, wrist, 0.046, 0.036, Part.FOREARM),
            (wrist, elbow.apply((0, 0, -0.32)), 0.035, 0.035, Part.SKIN),
        ]
    return limbs


def _legs(posture: Posture, random: Generator) -> list[Limb]:
    limbs: list[Limb] = []
    shared = random.uniform(*posture.hip)
    for side in (-1, 1):
        flexion = side * shared if posture is _STANDING else shared + random.normal(0, 12)
        hip = Pose.of(y=side * 0.08, roll=side * random.uniform(*posture.legs_apart)) @ Pose.of(pitch=-flexion)
        knee = hip @ Pose.of(z=-0.44, pitch=random.uniform(*posture.knee))
        ankle = knee.apply((0, 0, -0.42))
        limbs += [
            (hip.position, knee.position, 0.092, 0.064, Part.TROUSERS),
            (knee.position, ankle, 0.06, 0.044, Part.SHIN),
            (ankle, knee.apply((0.15, 0, -0.46)), 0.046, 0.042, Part.SHOE),
        ]
    return limbs
