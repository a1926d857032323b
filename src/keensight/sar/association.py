"""Which sighting a hit belongs to, by place, the error of that place, and appearance."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keensight.core.arrays import Array
from keensight.core.position import NoPosition, Position
from keensight.sar.sighting import Sighting

SAME_SPOT = 1.5  # metres
DRIFT_S = 20.0
"""After this, two positions from one camera have independent errors."""
_WALK = 1.5  # metres a second
_LONGEST_WALK = 4.0
_LONGEST_WALK_ALIKE = 15.0  # for one who looks the same, and has left their place
_MOST_ERROR = 10.0  # metres. Further apart, a second sighting does less harm than a person hidden behind a rock.
FURTHEST_REACH = SAME_SPOT + _LONGEST_WALK_ALIKE + _MOST_ERROR
_ALIKE = 14.0  # CIELAB units
_UNLIKE = 40.0
_CHI_95 = 2.4477


class Hit(NamedTuple):
    spot: Array
    """On the ground in metres, or else in pixels."""
    position: Position | NoPosition
    colour: Array | None


class Observation(NamedTuple):
    camera: object
    time: int
    sequential: bool
    person_width: float


def associate(hits: Sequence[Hit], near: Sequence[Sighting], observation: Observation) -> list[Sighting | None]:
    """The likeliest pairs first. Two hits in one frame are two people."""
    partners: list[Sighting | None] = [None] * len(hits)
    if not hits or not near:
        return partners
    spots = np.array([each.spot for each in near])
    seconds = np.array([abs(observation.time - each.time) / 1e9 for each in near])
    is_own = np.array([each.camera is observation.camera for each in near])
    is_located = np.array([isinstance(each.position, Position) for each in near])
    covariances = np.array([getattr(each.position, "covariance", np.zeros((2, 2))) for each in near])
    colours = np.array([np.full(3, np.nan) if each.colour is None else each.colour for each in near])
    has_left = np.array([each.is_gone or not observation.sequential for each in near])
    drift = np.where(is_own & observation.sequential, np.minimum(seconds / DRIFT_S, 1), 1)
    gates = SAME_SPOT + np.minimum(_WALK * seconds, _LONGEST_WALK)
    pairs = []
    for row, hit in enumerate(hits):
        offsets = spots - hit.spot
        gaps = np.linalg.norm(offsets, axis=1)
        unlikeness = np.full(len(near), np.nan) if hit.colour is None else np.linalg.norm(colours - hit.colour, axis=1)
        if isinstance(hit.position, Position):
            directions = offsets / gaps[:, None].clip(1e-6)
            variances = np.einsum("ni,nij,nj->n", directions, covariances + hit.position.covariance, directions)
            error = np.minimum(drift * _CHI_95 * np.sqrt(variances.clip(0) / 2), _MOST_ERROR)
            walk = np.where(has_left & (unlikeness < _ALIKE), np.minimum(_WALK * seconds, _LONGEST_WALK_ALIKE), 0)
            reach = np.where(unlikeness > _UNLIKE, gates, np.maximum(gates, SAME_SPOT + walk) + error)
            fitting = is_located & (gaps < reach)
        else:
            reach = gates * 2 * observation.person_width
            fitting = ~is_located & is_own & (gaps < reach)
        costs = gaps / np.sqrt(gates * reach) + np.nan_to_num(unlikeness, nan=_ALIKE) / (2 * _UNLIKE)
        pairs += [(costs[column], row, column) for column in np.flatnonzero(fitting).tolist()]
    taken = set()
    for _, row, column in sorted(pairs):
        if partners[row] is None and column not in taken:
            partners[row] = near[column]
            taken.add(column)
    return partners


def has_moved(before: Array, hit: Hit) -> bool:
    """By more than a wrong height of the ground would explain."""
    assert isinstance(hit.position, Position)
    major, minor, _ = hit.position.ellipse
    return math.dist(before, hit.spot) > SAME_SPOT + major - minor
