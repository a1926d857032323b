"""At which scales the network scans a frame, so that people are of a size that it knows."""

import math
from typing import NamedTuple

import numpy as np

from keensight.core.frame import Frame
from keensight.sar.pictures import PERSON_METRES

_BEST_WIDTH = 12.0  # of a standing person, in the network's pixels
_LEAST_VISIBLE_WIDTH = 1.5  # in the frame's
_MOST_ENLARGED_PIXELS = 1_000_000
_MOST_ENLARGEMENT = 2.0
_SMALL_FRAME_SIDE = 1280
_PHOTO_SIDE = 2496
_COARSER = 0.4
_BANDS = 12


class Level(NamedTuple):
    scale: float
    top: int
    bottom: int
    """The rows of the frame that it covers."""


def finest_scale(frame: Frame) -> float:
    """Full resolution, or more for a small frame."""
    return min(max(1, math.sqrt(_MOST_ENLARGED_PIXELS / math.prod(frame.size))), _MOST_ENLARGEMENT)


def level_for(frame: Frame, person_width: float) -> Level:
    return Level(min(_BEST_WIDTH / person_width, finest_scale(frame)), 0, frame.size[1])


def levels_without_pose(frame: Frame) -> list[Level]:
    """Together they find people from about a hundredth to an eighth of the frame's width."""
    side = max(frame.size)
    wanted = _PHOTO_SIDE if side > _PHOTO_SIDE and not frame.sequential else _SMALL_FRAME_SIDE
    scale = min(wanted / side, finest_scale(frame), 1.375)
    return [Level(scale, 0, frame.size[1]), Level(scale * _COARSER, 0, frame.size[1])]


def levels_by_pose(frame: Frame) -> list[Level]:
    """In an oblique frame people shrink toward the horizon, so each band of rows has its own scale."""
    if not frame.intrinsics or not frame.pose or frame.pose.position[2] - frame.ground_z < 2:
        return []
    lens = frame.intrinsics.resized(frame.size)
    edges = np.linspace(0, frame.size[1], _BANDS + 1)
    pixels = [(frame.size[0] / 2, row) for row in (edges[:-1] + edges[1:]) / 2]
    descents = -(lens.rays(pixels) @ frame.pose.rotation.T)[:, 2]
    widths = PERSON_METRES * lens.matrix[0, 0] * descents / (frame.pose.position[2] - frame.ground_z)
    if widths.max() < _LEAST_VISIBLE_WIDTH:
        return []
    # A slope may rise above the horizon, so no band is left out.
    scales = np.minimum(_BEST_WIDTH / widths.clip(_LEAST_VISIBLE_WIDTH), finest_scale(frame))
    octaves = np.floor(np.log2(scales.max() / scales))
    levels = []
    for octave in np.unique(octaves):
        bands = np.flatnonzero(octaves == octave)
        scale = float(np.sqrt(scales[bands].min() * scales[bands].max()))
        margin = 32 / scale
        levels.append(Level(scale, max(0, int(edges[bands[0]] - margin)), int(edges[bands[-1] + 1] + margin)))
    return levels
