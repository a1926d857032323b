"""Triangles, and the few solids that everything on the stage is made of."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from keensight.core.arrays import Array
from keensight.core.pose import Pose

Finish = Literal["matte", "gloss", "paint"]

POINT, NORMAL, LOOK = slice(0, 3), slice(3, 6), slice(6, 9)
"""The columns of a corner. Its look is a linear colour, or u and v in a texture."""
_PROBES = np.array([(a, b, 4 - a - b) for a in range(5) for b in range(5 - a)], np.float32) / 4 * 0.97 + 0.01
_QUARTERS = np.array([(0, 3, 5), (3, 1, 4), (5, 4, 2), (3, 4, 5)])


@dataclass(frozen=True, eq=False)
class Part:
    faces: Array
    """(face, corner, 9)."""
    finish: Finish = "matte"
    texture: Array | None = None
    """Linear RGB."""
    label: int = 0
    """Its pixel in an instance image."""

    def placed(self, pose: Pose, label: int) -> "Part":
        return replace(self, faces=moved(self.faces, pose), label=label)


def linear(srgb: ArrayLike) -> Array:
    """From 0 to 255 as a screen shows it, to reflectance."""
    value = np.asarray(srgb, np.float32) / 255
    return np.where(value < 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)


def moved(faces: Array, pose: Pose) -> Array:
    result = faces.copy()
    result[..., POINT] = pose.apply(faces[..., POINT])
    result[..., NORMAL] = faces[..., NORMAL] @ pose.rotation.T
    return result


def joined(pieces: Iterable[Array]) -> Array:
    return np.concatenate([np.empty((0, 3, 9), np.float32), *pieces])


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def face_normals(points: Array) -> Array:
    """As long as twice each face's area."""
    return np.cross(points[:, 1] - points[:, 0], points[:, 2] - points[:, 0])


def triangles(points: ArrayLike, look: ArrayLike, normals: ArrayLike | None = None) -> Array:
    points = np.asarray(points, np.float32)
    faces = np.empty((len(points), 3, 9), np.float32)
    faces[..., POINT] = points
    faces[..., LOOK] = look
    faces[..., NORMAL] = unit(face_normals(points))[:, None] if normals is None else normals
    return faces[np.linalg.norm(face_normals(points), axis=1) > 1e-10]


def quads(corners: ArrayLike, look: ArrayLike) -> Array:
    """From (quad, 4, 3) corners, with a look for all or for each corner."""
    corners = np.asarray(corners, np.float32).reshape(-1, 4, 3)
    halves = [0, 1, 2, 0, 2, 3]
    looks = np.broadcast_to(np.asarray(look), corners.shape)
    return triangles(corners[:, halves].reshape(-1, 3, 3), looks[:, halves].reshape(-1, 3, 3))


def sheet(grid: Array, look: ArrayLike) -> Array:
    """A smooth surface through (row, column, 3) points."""
    normals = unit(np.cross(np.gradient(grid, axis=0), np.gradient(grid, axis=1)))
    nodes = np.concatenate([grid, normals], axis=-1)
    a = nodes[:-1, :-1]
    b = nodes[1:, :-1]
    c = nodes[1:, 1:]
    d = nodes[:-1, 1:]
    corners = np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 6)
    flat = unit(face_normals(corners[..., POINT]))[:, None]
    return triangles(corners[..., POINT], look, unit(corners[..., NORMAL] + 1e-3 * flat))


def lathe(start: ArrayLike, end: ArrayLike, profile: ArrayLike, look: ArrayLike, sides: int = 8) -> Array:
    """A solid of revolution. `profile` has rows of the share of the way from `start` to `end`, and the radius."""
    start, axis = np.asarray(start, float), np.subtract(end, start)
    across = unit(np.cross(axis, np.eye(3)[np.abs(axis).argmin()]))
    angles = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
    ring = np.cos(angles) * across + np.sin(angles) * np.cross(across, unit(axis))
    shares, radii = np.asarray(profile, float).T[..., None, None]
    return sheet(start + shares * axis + radii * ring, look)


def limb(start: ArrayLike, end: ArrayLike, radius: float, look: ArrayLike) -> Array:
    """A rod with round ends."""
    cap = radius / np.linalg.norm(np.subtract(end, start))
    profile = [(-cap, 0), (-0.7 * cap, 0.7), (0, 1), (1, 1), (1 + 0.7 * cap, 0.7), (1 + cap, 0)]
    return lathe(start, end, np.multiply(profile, (1, radius)), look)


def box(low: ArrayLike, high: ArrayLike, look: ArrayLike) -> Array:
    corners = np.where(np.indices((2, 2, 2)).reshape(3, -1).T, high, low)
    return quads(corners[[0, 1, 3, 2, 4, 6, 7, 5, 0, 4, 5, 1, 2, 3, 7, 6, 0, 2, 6, 4, 1, 5, 7, 3]], look)


def classified(faces: Array, classify: Callable[[Array], Array], finest: float) -> tuple[Array, Array]:
    """The faces, split where `classify` changes across them, and each one's class. It takes rows of corners."""
    done = []
    classes = []
    while len(faces):
        probes = classify((_PROBES @ faces).reshape(-1, 9)).reshape(len(faces), -1)
        longest = np.linalg.norm(faces[..., POINT] - np.roll(faces[..., POINT], 1, axis=1), axis=-1).max(axis=1)
        split = ((probes != probes[:, :1]).any(axis=1) & (longest > finest)) | (longest > 24 * finest)
        done.append(faces[~split])
        classes.append(classify(done[-1].mean(axis=1)))
        nodes = np.concatenate([faces[split], (faces[split] + np.roll(faces[split], -1, axis=1)) / 2], axis=1)
        faces = nodes[:, _QUARTERS].reshape(-1, 3, 9)
    return joined(done), np.concatenate(classes)
