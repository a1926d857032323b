"""Of the points that fall into a box, those that lie on its object, and not before or behind it."""

from typing import NamedTuple

import numpy as np

from keensight.core.arrays import Array
from keensight.track.views import Points, Views

LEAST_POINTS = 3
_SAMPLED = 96
_STEP = 0.5  # metres of range
_STEPS = 400
_BEYOND_PICTURE = 0.3  # of a cut box's size, by which it is widened
_HEIGHT_SIGMA = 0.25  # of the logarithm of a range that is guessed from the usual height
_LONG = 2.5  # metres. Shorter things, such as people, may truly stand within the length of another.
_HIDDEN_WEIGHT = 0.02


class Clusters(NamedTuple):
    """Each array has a row for each detection, and a column for each of a sample of its points."""

    places: Array
    """x, y and z come first."""
    ground: Array
    members: Array
    """Whether each lies on the object."""


def find_clusters(points: Points, views: Views) -> Clusters:
    sample, present = _sample_inside(points, views)
    places = points.places[:, sample]
    ground = points.ground[sample]
    ranges = np.hypot(places[0], places[1])
    u, v = points.seen_at[:, sample]
    left, top, right, bottom = views.edges.T[..., None]
    # The corners of a box show mostly what is behind.
    off_centre = ((2 * u - left - right) / (right - left)) ** 2 + ((2 * v - top - bottom) / (bottom - top)) ** 2
    weights = present * np.maximum(1 - 0.45 * off_centre, 0.1)
    excess = np.nan_to_num(np.log(points.depths[sample] / views.depths_by_height[:, None]) / _HEIGHT_SIGMA)
    weights /= 1 + excess**2 + 0.1 * excess**4
    reach = np.nan_to_num(views.sizes[:, :1], nan=1) + 0.3
    starts = _densest_range(ranges, weights, reach)
    # What a nearer object has taken is not this one's.
    is_inside = (u[..., None] > left.T) & (u[..., None] < right.T) & (v[..., None] > top.T) & (v[..., None] < bottom.T)
    is_within = (ranges[..., None] >= starts.T) & (ranges[..., None] < (starts + reach).T)
    is_nearer = (bottom + 0.04 * (bottom - top) < bottom.T) & (0.5 * reach < reach.T) & (reach > _LONG)
    weights[(is_inside & is_within & is_nearer[:, None]).any(axis=2)] *= _HIDDEN_WEIGHT
    starts = _densest_range(ranges, weights, reach)
    members = present & (ranges >= starts) & (ranges < starts + reach)
    return Clusters(places, ground, members)


def _sample_inside(points: Points, views: Views) -> tuple[Array, Array]:
    """For each box, the columns of an even sample of the points inside it, and which of those are no repeats."""
    spans = np.tile(views.edges[:, 2:] - views.edges[:, :2], 2)
    edges = views.edges + spans * (-1, -1, 1, 1) * np.where(views.cut, _BEYOND_PICTURE, 0)
    left, top, right, bottom = edges.astype(np.float32).T[..., None]
    u, v = points.seen_at
    inside = np.flatnonzero((u > left) & (u < right) & (v > top) & (v < bottom))
    bounds = np.searchsorted(inside, np.arange(len(views) + 1) * len(u))
    counts = np.diff(bounds)[:, None]
    slots = np.arange(_SAMPLED)
    offsets = np.where(counts > _SAMPLED, slots * counts // _SAMPLED, slots)
    return np.append(inside, 0).take(bounds[:-1, None] + offsets, mode="clip") % len(u), slots < counts


def _densest_range(ranges: Array, weights: Array, reach: Array) -> Array:
    """Where each object begins. Its near side has most points, so those that follow it closely count most."""
    rows = np.arange(len(ranges))[:, None]
    steps = np.minimum(ranges / _STEP, _STEPS - 1).astype(np.intp)
    totals = np.bincount((rows * _STEPS + steps).ravel(), weights.ravel(), len(ranges) * _STEPS).reshape(-1, _STEPS)
    sums = np.concatenate([np.zeros((len(ranges), 1)), totals.cumsum(axis=1)], axis=1)

    def within(metres: Array | float) -> Array:
        return sums[rows, np.minimum(steps + np.ceil(metres / _STEP).astype(np.intp), _STEPS)] - sums[rows, steps]

    scores = (within(reach) + within(np.minimum(reach, 1.5))) * (weights > 0)
    return np.take_along_axis(steps, scores.argmax(axis=1)[:, None], axis=1) * _STEP - 0.3
