"""The built-in vehicles. Each stands on z = 0 and faces +x."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.sim.stage import shapes
from keensight.sim.stage.shapes import LOOK, NORMAL, POINT, Part, linear

_PAINT, _CUT, _GLASS, _TRIM, _LAMP, _TAIL, _PLATE, _CHROME = range(8)
_GLOSSY = {_GLASS: (24, 32, 38), _LAMP: (225, 230, 235), _TAIL: (190, 12, 16), _CHROME: (185, 188, 192)}
_MATTE = {_TRIM: (24, 24, 26), _PLATE: (225, 225, 215)}


@dataclass(frozen=True)
class Style:
    top: tuple[tuple[float, float], ...]
    """x and z of the tail, deck, rear window's foot, roof's end, crown, roof's front, cowl, bonnet, nose."""
    half_width: float
    belt: float
    floor: float
    axles: tuple[float, float]
    wheel: float


STYLES = {
    "sedan": Style(
        ((-2.3, 0.86), (-2.2, 1.02), (-1.68, 1.06), (-0.9, 1.41), (-0.3, 1.46), (0.35, 1.41), (1.15, 1.0), (2.05, 0.83),
         (2.3, 0.66)),
        0.9, 0.95, 0.19, (-1.35, 1.42), 0.33,
    ),
    "hatchback": Style(
        ((-2.03, 0.82), (-1.99, 0.98), (-1.93, 1.08), (-1.5, 1.44), (-0.4, 1.5), (0.32, 1.44), (1.12, 1.01),
         (1.82, 0.84), (2.03, 0.66)),
        0.88, 0.96, 0.18, (-1.3, 1.25), 0.315,
    ),
    "suv": Style(
        ((-2.2, 0.88), (-2.15, 1.06), (-2.03, 1.15), (-1.45, 1.51), (-0.4, 1.58), (0.3, 1.52), (1.15, 1.08),
         (1.98, 0.92), (2.22, 0.72)),
        0.93, 1.03, 0.21, (-1.35, 1.35), 0.355,
    ),
}  # fmt: skip


@cache
def car(name: str, *, close: bool = True) -> tuple[Part, ...]:
    """One that is never seen from `close` has a tenth of the faces."""
    style = STYLES[name]
    shell = shapes.sheet(_shell(style, 72 if close else 28, 2 if close else 1), 0)
    faces, classes = shapes.classified(shell, partial(_classify, style), 0.014 if close else 0.09)

    def coloured(table: dict[int, tuple[int, int, int]]) -> list[Array]:
        pieces = [faces[classes == kind] for kind in table]
        for piece, colour in zip(pieces, table.values(), strict=True):
            piece[..., LOOK] = linear(colour)
        return pieces

    cowl = style.top[6][0]
    width = style.half_width
    dark = linear(_MATTE[_TRIM])
    mirrors = [
        shapes.limb((cowl - 0.32, side * (width + 0.01), z), (cowl - 0.35, side * (width + 0.09), z), 0.06, 0)
        for side in (-1, 1)
        for z in [style.belt + 0.07]
    ]
    ends = style.axles[0] - 0.5, style.axles[1] + 0.5
    chassis = shapes.box((ends[0], 0.24 - width, style.floor), (ends[1], width - 0.24, 2.15 * style.wheel), dark)
    wheels = [_wheel(x, side * (width - 0.01), style.wheel, close) for x in style.axles for side in (-1, 1)]
    return (
        Part(shapes.joined([faces[classes == _PAINT], *mirrors]), "paint"),
        Part(shapes.joined([*coloured(_GLOSSY), *(rim for _, rim in wheels)]), "gloss"),
        Part(shapes.joined([*coloured(_MATTE), chassis, *(tyre for tyre, _ in wheels)])),
    )


def _height(style: Style, x: Array) -> Array:
    fine = np.linspace(style.top[0][0], style.top[-1][0], 400)
    line = np.interp(fine, *np.transpose(style.top))
    return np.interp(x, fine, cv2.GaussianBlur(line[None], (0, 0), 7, borderType=cv2.BORDER_REPLICATE)[0])


def _roof_half_width(style: Style, z: Array) -> Array:
    return style.half_width * 0.93 - 0.5 * np.clip(z - style.belt, 0, None)


def _shell(style: Style, stations: int, smoothing: int) -> Array:
    """Cross-sections from tail to nose, closed at both ends."""
    tail = style.top[0][0]
    nose = style.top[-1][0]
    along = np.sin(np.linspace(-np.pi / 2, np.pi / 2, stations))
    x = (tail + nose) / 2 + along * (nose - tail) / 2
    top = _height(style, x)
    floor = style.floor + 0.09 * np.abs(along) ** 8
    belt = np.minimum(style.belt, top - 0.09)
    width = style.half_width
    roof = _roof_half_width(style, top)
    half: list[tuple[Any, Array]] = [
        (0, floor), (0.9 * width, floor), (0.98 * width, floor + 0.02), (1.01 * width, (floor + belt) / 2),
        (width, belt - 0.12), (0.945 * width, belt), (roof, top - 0.06), (0.86 * roof, top - 0.025), (0.4 * roof, top),
    ]  # fmt: skip
    right = np.stack([np.stack(np.broadcast_arrays(y, z), axis=-1) for y, z in half], axis=1)
    ring = np.concatenate([right, right[:, :0:-1] * (-1, 1), right[:, :1]], axis=1)
    for _ in range(smoothing):  # Chaikin's corner cutting
        cuts = np.stack([0.75 * ring[:, :-1] + 0.25 * ring[:, 1:], 0.25 * ring[:, :-1] + 0.75 * ring[:, 1:]], axis=2)
        ring = np.concatenate([ring[:, :1], cuts.reshape(stations, -1, 2), ring[:, -1:]], axis=1)
    ring[..., 0] *= (0.62 + 0.38 * (1 - np.abs(along) ** 7) ** 0.45)[:, None]
    grid = np.concatenate([np.broadcast_to(x[:, None, None], (*ring.shape[:2], 1)), ring], axis=-1)

    def cap(section: Array, outward: float) -> list[Array]:
        middle = np.array([section[0, 0], 0, (section[:, 2].min() + section[:, 2].max()) / 2])
        return [middle + size * (section - middle) + (outward * (1 - size**2), 0, 0) for size in (0.85, 0.6, 0.3, 0)]

    return np.concatenate([cap(grid[0], -0.06)[::-1], grid, cap(grid[-1], 0.08)])[:, ::-1]


def _classify(style: Style, corners: Array) -> Array:
    (x, y, z) = corners[:, POINT].T
    facing = np.abs(corners[:, NORMAL][:, 1])
    y = np.abs(y)
    top = _height(style, x)
    belt = style.belt
    (tail, _), (_, deck), (rear_foot, _), (roof_end, _), _, (roof_front, _), (cowl, _), _, (nose, snout) = style.top
    flank = (facing > 0.55) & (y > 0.5)
    pillar = (roof_end + roof_front) / 2 + 0.1
    to_axle = np.minimum(*(np.hypot(x - axle, z - style.wheel) for axle in style.axles))

    def side_windows(margin: float) -> Array:
        return flank & (z > belt + 0.035 - margin) & (z < top - 0.115 + margin) & (x > rear_foot + 0.2 - margin)

    def screens(margin: float) -> Array:
        front = (x > roof_front + 0.06 - margin) & (x < cowl - 0.12 * y**2 + margin)
        rear = (x < roof_end - 0.05 + margin) & (x > rear_foot + 0.04 - margin)
        return (front | rear) & (z > top - 0.07) & (y < _roof_half_width(style, top) * 0.88 - 0.02 + margin)

    def band(low: float, high: float) -> Array:
        return (z > low) & (z < high)

    front = x > nose - 0.42
    back = x < tail + 0.36
    seams = np.min([np.abs(x - at) for at in (cowl - 0.2, pillar, style.axles[0] + 0.3)], axis=0) < 0.008
    handles = np.min([np.abs(x - at) for at in (pillar + 0.17, style.axles[0] + 0.47)], axis=0) < 0.085
    grille = front & (y < 0.4) & band(snout - 0.14, snout + 0.02)
    rules = [
        (_CUT, (to_axle < style.wheel + 0.05) & (y > style.half_width - 0.3)),
        (_TRIM, (to_axle < style.wheel + 0.07) | (z < style.floor + 0.07)),
        (_TRIM, side_windows(0) & (np.abs(x - pillar) < 0.05)),
        (_GLASS, side_windows(0) | screens(0)),
        (_TRIM, side_windows(0.022) | screens(0.025)),
        (_PLATE, (y < 0.25) & ((front & band(snout - 0.28, snout - 0.17)) | (back & band(deck - 0.36, deck - 0.25)))),
        (_CHROME, grille & (((z * 20) % 1 < 0.25) | (np.hypot(y, z - snout + 0.06) < 0.05))),
        (_TRIM, grille | (front & (y < 0.62) & band(style.floor + 0.13, snout - 0.22))),
        (_LAMP, front & (y > 0.45) & band(snout - 0.07 + 0.3 * (nose - x), snout + 0.04 + 0.22 * (nose - x))),
        (_TAIL, back & (y > 0.4) & band(deck - 0.24, deck - 0.09)),
        (_TRIM, (back & (z < style.floor + 0.22)) | (flank & seams & band(style.floor + 0.1, belt + 0.02))),
        (_CHROME, flank & handles & band(belt - 0.13, belt - 0.095)),
    ]
    return np.select([where for _, where in rules], [kind for kind, _ in rules], _PAINT)


def _wheel(x: float, y: float, radius: float, close: bool) -> tuple[Array, Array]:
    """The tyre and the rim."""
    outer = np.array([x, y, radius])
    side = np.sign(y)
    sides = 28 if close else 10
    inner = outer - (0, side * 0.22, 0)
    rim = 0.68 * radius
    silver = linear(_GLOSSY[_CHROME])
    outline = [
        (0, 0),
        (0, 0.9 * radius),
        (0.15, radius),
        (0.85, radius),
        (1, 0.9 * radius),
        (1, rim),
        (0.7, rim),
        (0.7, 0),
    ]
    tyre = shapes.lathe(inner, outer, outline, linear((30, 30, 31)), sides)
    ring = shapes.lathe(
        inner, outer, [(0.95, rim + 0.01), (1.02, rim), (1.0, rim - 0.025), (0.8, rim - 0.03)], silver, sides
    )
    hub = outer - (0, side * 0.02, 0)
    angles = np.linspace(0, 2 * np.pi, 6)[1:] + x
    spokes = [shapes.limb(hub, hub + 0.9 * rim * np.array([np.cos(a), 0, np.sin(a)]), 0.027, silver) for a in angles]
    return tyre, shapes.joined([ring, *spokes])
