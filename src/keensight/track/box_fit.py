"""Boxes of their classes' usual sizes, fitted to points or set on the ground plane."""

import math

import numpy as np

from keensight.core.arrays import Array
from keensight.core.box3d import Box3D, RangeSource
from keensight.track.clusters import LEAST_POINTS, Clusters, find_clusters
from keensight.track.views import Points, Views

_YAWS = np.radians(np.arange(-90, 90, 5), dtype=np.float32)
_AXES = np.array([[np.cos(_YAWS), np.sin(_YAWS)], [-np.sin(_YAWS), np.cos(_YAWS)]])  # axis, x or y, yaw
_FITTED = 40
_SKIN = 0.35  # metres from a face, beyond which a point no longer tells where that is
_OUTLINE_WEIGHT = 0.5
_CROSSWISE_COST = 0.2
_LEAST_SIZE = 0.3
_PITCH_SIGMA = math.radians(0.6)  # of the road ahead against the vehicle
_HEIGHT_SIGMA = 0.1  # of an object's height, as a share of the usual one
_LEAST_DESCENT = 0.01
_NO_YAW = math.pi / math.sqrt(12)


def fit_to_points(points: Points, views: Views, frame_id: str, source: RangeSource) -> list[Box3D | None]:
    """None where too few points lie on the object."""
    boxes: list[Box3D | None] = [None] * len(views)
    if not points.depths.size:
        return boxes
    clusters = find_clusters(points, views)
    counts = clusters.members.sum(axis=1)
    rows = np.flatnonzero(counts >= LEAST_POINTS)
    if not len(rows):
        return boxes
    views = views[rows]
    places, ground = _resampled(clusters, rows, counts[rows])
    distances = np.linalg.norm(places[:, :, _FITTED // 2], axis=0) / np.linalg.norm(views.rays, axis=1)
    apparent = np.maximum(distances[:, None] * (views.edges[:, 2:] - views.edges[:, :2]), _LEAST_SIZE)
    is_known = np.isfinite(views.sizes[:, 0])
    sizes = np.where(is_known[:, None], views.sizes, apparent[:, (0, 0, 1)])
    centres, yaws, yaw_sigmas = _fit_from_above(places[:2], sizes, views)
    heights = np.where(is_known, ground.mean(axis=1) + sizes[:, 2] / 2, distances * views.rays[:, 2])
    doubt = 1 + 6 / counts[rows] + views.cut[:, ::2].any(axis=1) + yaw_sigmas * (sizes[:, 0] - sizes[:, 1])
    along = doubt * (0.1 + 0.07 * sizes[:, 0]) + (0.01 * distances if source == "depth" else 0)
    covariances = _covariances(views, along, doubt * (0.08 + 0.045 * sizes[:, 0]))
    centres = np.column_stack([centres, heights]) + views.camera.position
    for number, row in enumerate(rows.tolist()):
        shape = centres[number], sizes[number], float(yaws[number])
        boxes[row] = Box3D(frame_id, *shape, covariances[number], float(yaw_sigmas[number]), range_from=source)
    return boxes


def set_on_ground(views: Views, ground_z: float, frame_id: str) -> list[Box3D | None]:
    """From where each box meets the ground, and from how tall it looks. None where neither tells."""
    left, _, right, bottom = views.edges.T
    feet = np.column_stack([(left + right) / 2, bottom, np.ones(len(views))]) @ views.camera.rotation.T
    height = views.camera.position[2] - ground_z
    descents = np.where((-feet[:, 2] > _LEAST_DESCENT) & ~views.cut[:, 3], -feet[:, 2], np.nan)
    depths = np.stack([height / descents, views.depths_by_height])
    shares = np.stack([np.hypot(_PITCH_SIGMA, 2 / views.focal) / descents, np.full(len(views), _HEIGHT_SIGMA)])
    weights = np.where(np.isfinite(depths), shares**-2.0, 0)
    rows = np.flatnonzero(weights.any(axis=0) & np.isfinite(views.sizes[:, 0]))
    depths = depths[:, rows]
    weights = weights[:, rows]
    nearest = np.nansum(depths * weights, axis=0) / weights.sum(axis=0)
    disagreement = np.nan_to_num(np.abs(depths[0] - depths[1])) / 2
    boxes: list[Box3D | None] = [None] * len(views)
    views = views[rows]
    rays = views.rays[:, :2]
    ahead = views.camera.rotation[:2, 2]
    # It is taken to stand along the road, unless it looks too wide for that.
    across = np.abs(rays[:, ::-1]) / np.linalg.norm(rays, axis=1, keepdims=True)
    expected = np.stack([(across * views.sizes[:, :2]).sum(axis=1), (across * views.sizes[:, 1::-1]).sum(axis=1)])
    widths = nearest * (views.edges[:, 2] - views.edges[:, 0]) / np.linalg.norm(rays, axis=1)
    is_crosswise = (widths > expected.mean(axis=0)) & (expected[1] > 1.3 * expected[0])
    spans = np.where(is_crosswise[:, None], views.sizes[:, 1::-1], views.sizes[:, :2])
    places = views.camera.position[:2] + rays * (nearest + spans @ np.abs(ahead) / 2)[:, None]
    sigmas = np.hypot(nearest / np.sqrt(weights.sum(axis=0)), disagreement)
    covariances = _covariances(views, sigmas + 0.3, 0.15 * views.sizes[:, 0] * (1 + views.cut[:, ::2].any(axis=1)))
    for number, row in enumerate(rows.tolist()):
        size = views.sizes[number]
        centre = np.array([*places[number], ground_z + size[2] / 2])
        yaw = math.pi / 2 * bool(is_crosswise[number])
        boxes[row] = Box3D(frame_id, centre, size, yaw, covariances[number], _NO_YAW, range_from="ground")
    return boxes


def _resampled(clusters: Clusters, rows: Array, counts: Array) -> tuple[Array, Array]:
    """As many points on each object, some of them repeats: their places, and the ground below them."""
    members_first = np.argsort(~clusters.members[rows], axis=1, kind="stable")
    columns = np.take_along_axis(members_first, np.arange(_FITTED) * counts[:, None] // _FITTED, axis=1)
    return clusters.places[:, rows[:, None], columns], clusters.ground[rows[:, None], columns]


def _fit_from_above(places: Array, sizes: Array, views: Views) -> tuple[Array, Array, Array]:
    """At each yaw, the box whose near faces touch the points. The best has them on its faces, and fills its wedge.

    Gives the centres, the yaws and their deviations.
    """
    along = np.einsum("aiy,inp->anyp", _AXES, places, optimize=True)  # axis, object, yaw, point
    ordered = np.sort(along, axis=-1)
    low = ordered[..., 1]
    high = ordered[..., -2]
    halves = sizes.T[:2, :, None].astype(np.float32) / 2
    middle = (low + high) / 2
    centres = np.where(low > 0, low + halves, np.where(high < 0, high - halves, middle))
    faces = np.where(low > 0, low, np.where(high < 0, high, np.inf))
    # Where the picture cuts one end off, the other tells where the object is.
    outward = _outward(views)
    toward_cut = np.einsum("iy,sin,ns->ny", _AXES[0], outward, views.cut[:, ::2])
    centres[0] = np.select([toward_cut < -0.3, toward_cut > 0.3], [high[0] - halves[0], low[0] + halves[0]], centres[0])
    gaps = np.minimum(np.abs(along - faces[..., None]).min(axis=0), _SKIN).mean(axis=-1) / _SKIN
    spill = np.maximum(high - low - 2.1 * halves, 0).sum(axis=0)
    middles = np.einsum("aiy,any->iny", _AXES, centres)
    costs = gaps + 0.5 * spill + _OUTLINE_WEIGHT * _outline_misses(middles, halves, outward, views.cut[:, ::2])
    costs += _CROSSWISE_COST * np.sin(_YAWS) ** 2  # most traffic runs along our own road
    best = costs.argmin(axis=1)
    rows = np.arange(len(best))
    turns = (_YAWS - _YAWS[best, None] + np.pi / 2) % np.pi - np.pi / 2
    odds = np.exp((costs[rows, best, None] - costs) / 0.04)
    odds /= odds.sum(axis=1, keepdims=True)
    is_long = sizes[:, 0] > 1.5 * sizes[:, 1]
    near = odds * (np.abs(turns) < 0.2)
    yaws = np.where(is_long, _YAWS[best] + (near * turns).sum(axis=1) / near.sum(axis=1), 0)
    sigmas = np.where(is_long, np.hypot(np.sqrt((odds * turns**2).sum(axis=1)), 0.05), _NO_YAW)
    return middles[:, rows, best].T, yaws, sigmas


def _outward(views: Views) -> Array:
    """From above, the normals of each wedge's left and right side, as (side, x or y, object)."""
    left, top, right, bottom = views.edges.T
    normals = []
    for side, edge in ((1, left), (-1, right)):
        x, y, _ = views.camera.rotation @ np.stack([edge, (top + bottom) / 2, np.ones(len(views))])
        normals.append(side * np.stack([-y, x]) / np.maximum(np.hypot(x, y), 1e-6))
    return np.array(normals)


def _outline_misses(middles: Array, halves: Array, outward: Array, cut: Array) -> Array:
    """By how many metres each fitted box misses the sides of its wedge, for each yaw."""
    extents = (np.abs(np.einsum("aiy,sin->sany", _AXES, outward)) * halves).sum(axis=1)
    beyond = (middles * outward[..., None]).sum(axis=1) + 0.9 * extents  # corners are round
    # An object may be hidden or cut off, but it cannot be smaller than it looks.
    misses = np.maximum(-beyond, 0) + np.maximum(beyond, 0) * np.where(cut.T, 0, 0.3)[..., None]
    return np.minimum(misses, 1).sum(axis=0)


def _covariances(views: Views, along: Array, across: Array) -> Array:
    """From the deviations along and across the line of sight."""
    sight = views.rays * (1, 1, 0)
    sight /= np.maximum(np.linalg.norm(sight, axis=1, keepdims=True), 1e-6)
    lengthwise = sight[:, :, None] * sight[:, None]
    return (along**2 - across**2)[:, None, None] * lengthwise + (across**2)[:, None, None] * np.eye(3)
