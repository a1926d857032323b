"""What a detector found in one frame, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from keensight.core.arrays import Array
from keensight.core.box3d import Box3D

MAX_BOXES = 10_000
"""In one frame."""
_COLUMNS = (
    "boxes",
    "scores",
    "labels",
    "angles",
    "tracks",
    "positions",
    "boxes3d",
    "evidence",
    "features",
    "sightings",
)


def omitted_note(boxes: int, frames: int) -> str:
    return f"Boxes were cut off: the weakest {boxes} of {frames} crowded frames. Raise max_detections or max_hits."


@dataclass(frozen=True, eq=False)
class Detections:
    boxes: Array = field(default_factory=lambda: np.empty((0, 4), np.float32))
    """x1, y1, x2, y2 in the source image's pixels. An oriented box is this box, turned about its centre."""
    scores: Array = field(default_factory=lambda: np.empty(0, np.float32))
    labels: Array = field(default_factory=lambda: np.empty(0, object))
    """The model's own class names."""
    angles: Array | None = None
    """Radians from the image's x axis toward its y axis (clockwise on screen), for oriented boxes."""
    tracks: Array | None = None
    """Track ids from 1; 0 until a track is confirmed."""
    positions: Array | None = None
    """For each box a `Position` on the ground, or a `NoPosition` that says why it has none."""
    boxes3d: Array | None = None
    """For each box a `Box3D`, or a `NoPosition` that says why it has none."""
    evidence: Array | None = None
    """For each of a search's hits, the score that each method gave it, as a dict."""
    features: Array | None = None
    """For each of a search's hits, a row of the verifier's features."""
    sightings: Array | None = None
    """For each of a search's hits, the id of its sighting."""
    omitted: int = 0
    """How many more boxes there were, which `max_detections` or `max_hits` cut off."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Array | slice | Sequence[int]) -> "Detections":
        columns = {name: column[rows] for name in _COLUMNS if (column := getattr(self, name)) is not None}
        return Detections(**columns, omitted=self.omitted)

    @staticmethod
    def in_space(objects: Sequence[tuple[int, str, Box3D]]) -> "Detections":
        """Objects that belong to no picture, each as its id, its class and its box."""
        return Detections(
            np.zeros((len(objects), 4), np.float32),
            np.ones(len(objects), np.float32),
            np.array([label for _, label, _ in objects], object),
            tracks=np.array([number for number, _, _ in objects], np.int64),
            boxes3d=np.array([box for _, _, box in objects], object),
        )

    def with_box3d(self) -> list[tuple[int, Box3D]]:
        """Each row that has a 3D box, with that box."""
        rows = enumerate(() if self.boxes3d is None else self.boxes3d)
        return [(row, box) for row, box in rows if isinstance(box, Box3D)]

    def first(self, limit: int) -> "Detections":
        """At most that many, with the rest counted in `omitted`."""
        return self if len(self) <= limit else replace(self[:limit], omitted=self.omitted + len(self) - limit)

    @staticmethod
    def join(parts: Sequence["Detections"]) -> "Detections":
        """An optional column that only some parts have is 0 or None in the others."""
        columns = {}
        for name in _COLUMNS:
            present = [column for part in parts if (column := getattr(part, name)) is not None]
            if present:
                columns[name] = np.concatenate([part._column(name, present[0]) for part in parts])
        return Detections(**columns, omitted=sum(part.omitted for part in parts))

    def _column(self, name: str, like: Array) -> Array:
        column = getattr(self, name)
        if column is not None:
            return column
        return np.full((len(self), *like.shape[1:]), None if like.dtype.hasobject else 0, like.dtype)

    @property
    def centres(self) -> Array:
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2

    @property
    def sizes(self) -> Array:
        return self.boxes[:, 2:] - self.boxes[:, :2]

    def rectangles(self) -> list[list[float]]:
        """x, y, width and height before any turn, as OpenCV, trackers and COCO take them."""
        return np.concatenate([self.boxes[:, :2], self.sizes], axis=1).tolist()

    def moved(self, x: float, y: float) -> "Detections":
        return replace(self, boxes=self.boxes + np.array([x, y, x, y], np.float32))

    def scaled(self, x: float, y: float) -> "Detections":
        return replace(self, boxes=self.boxes * np.array([x, y, x, y], np.float32))

    def corners(self) -> Array:
        """The four corners of each box, as (n, 4, 2)."""
        offsets = self.sizes[:, None] * np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)], np.float32)
        if self.angles is not None:
            cos, sin = np.cos(self.angles), np.sin(self.angles)
            offsets = offsets @ np.stack([cos, sin, -sin, cos], axis=1).reshape(-1, 2, 2)
        return self.centres[:, None] + offsets

    def upright(self) -> "Detections":
        """With each oriented box replaced by the smallest axis-aligned one that holds it."""
        if self.angles is None:
            return self
        corners = self.corners()
        return replace(self, boxes=np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1), angles=None)
