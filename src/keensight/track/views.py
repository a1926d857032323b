"""A frame's detections as wedges of space in the vehicle's frame, and the points that fall into them."""

from dataclasses import dataclass

import cv2
import numpy as np

from keensight.core.arrays import Array
from keensight.core.camera import Intrinsics
from keensight.core.classes import PERSON, common_name
from keensight.core.detections import Detections
from keensight.core.pose import Pose

_USUAL_SIZES = {
    # length, width and height in metres
    PERSON: (0.6, 0.6, 1.72),
    "car": (4.1, 1.72, 1.52),
    "truck": (6.0, 2.2, 2.6),
    "bus": (11.0, 2.55, 3.2),
    "tricycle": (2.6, 1.2, 1.6),
    "bicycle": (1.75, 0.6, 1.1),
    "motorcycle": (2.0, 0.8, 1.2),
}
_UNKNOWN = (np.nan,) * 3
_EDGE_PIXELS = 3
_FURTHEST = 120.0
_CELL = 2.0  # metres


@dataclass(frozen=True, eq=False)
class Views:
    """Each array has a row for each detection."""

    camera: Pose
    """The optical frame in the vehicle's."""
    focal: float
    field: Array
    """The picture's left, top, right and bottom, as x/z and y/z."""
    edges: Array
    """Each box's, likewise."""
    cut: Array
    """Whether the picture ends at each of those edges."""
    sizes: Array
    """Usual for its class, or NaN."""

    @staticmethod
    def of(found: Detections, lens: Intrinsics, camera: Pose) -> "Views":
        whole = np.array([0, 0, *lens.size])
        boxes = found.upright().boxes
        x1, y1, x2, y2 = np.vstack([whole, boxes]).T
        middles = np.stack([x1, (y1 + y2) / 2, (x1 + x2) / 2, y1, x2, (y1 + y2) / 2, (x1 + x2) / 2, y2], axis=1)
        edges = lens.rays(middles).reshape(-1, 4, 3)[:, range(4), (0, 1, 0, 1)]
        sizes = np.array([_USUAL_SIZES.get(common_name(label), _UNKNOWN) for label in found.labels]).reshape(-1, 3)
        return Views(camera, lens.matrix[0, 0], edges[0], edges[1:], np.abs(boxes - whole) < _EDGE_PIXELS, sizes)

    def __getitem__(self, rows: Array) -> "Views":
        return Views(self.camera, self.focal, self.field, self.edges[rows], self.cut[rows], self.sizes[rows])

    def __len__(self) -> int:
        return len(self.edges)

    @property
    def rays(self) -> Array:
        """Through each box's middle, for each metre along the optical axis."""
        middles = (self.edges[:, :2] + self.edges[:, 2:]) / 2
        return np.column_stack([middles, np.ones(len(self))]) @ self.camera.rotation.T

    @property
    def depths_by_height(self) -> Array:
        """How far each is if it has its class's usual height. NaN if it is cut off, or seen from above."""
        rays = self.rays
        is_from_side = np.abs(rays[:, 2]) < 0.5 * np.hypot(rays[:, 0], rays[:, 1])
        depths = self.sizes[:, 2] / np.maximum(self.edges[:, 3] - self.edges[:, 1], 1e-6)
        return np.where(is_from_side & ~self.cut[:, 1] & ~self.cut[:, 3], depths, np.nan)


@dataclass(frozen=True, eq=False)
class Points:
    """Those that stand above the ground, in view or just beside it. Each array has a column for each."""

    seen_at: Array
    """x/z and y/z."""
    places: Array
    """From the camera, along the vehicle's axes."""
    depths: Array
    ground: Array
    """Its z below each."""

    @staticmethod
    def of(points: Array, sensor: Pose, views: Views, clearance: float = 0.25) -> "Points":
        """`sensor` is the points' frame in the optical one."""
        with np.errstate(invalid="ignore", over="ignore"):  # points without a return are NaN or infinite
            optical = sensor.rotation.astype(np.float32) @ points.T
            optical += sensor.position.astype(np.float32)[:, None]
            x, _, z = optical
            reach = 1.3 * float(np.abs(views.field).max())
            in_view = (np.abs(x) < reach * z) & (z > 0.5) & (z < _FURTHEST)
            optical = optical.take(np.flatnonzero(in_view), axis=1)
        optical = optical.compress(np.abs(optical[1]) < reach * optical[2], axis=1)
        places = views.camera.rotation.astype(np.float32) @ optical
        ground = _ground_below(places)
        raised = np.flatnonzero(places[2] > ground + clearance)
        optical = optical.take(raised, axis=1)
        return Points(optical[:2] / optical[2], places.take(raised, axis=1), optical[2], ground[raised])


def _ground_below(places: Array) -> Array:
    """The lowest point of each cell, without what is narrower than three cells. That keeps slopes and kerbs."""
    if not places.size:
        return places[2]
    rows, columns = ((places[:2] - places[:2].min(axis=1, keepdims=True)) / _CELL).astype(np.intp)
    lowest = np.full((rows.max() + 1, columns.max() + 1), np.inf, np.float32)
    cells = rows * lowest.shape[1] + columns
    np.minimum.at(lowest.ravel(), cells, places[2])
    return cv2.morphologyEx(lowest, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)).ravel()[cells]
