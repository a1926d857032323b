"""What a detector found in one frame, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

MAX_BOXES = 10_000
"""In one frame."""
_COLUMNS = ("boxes", "scores", "labels", "angles", "tracks", "positions")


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
    """For each box a `Position` on the ground, or as text the reason why it has none."""
    omitted: int = 0
    """How many more boxes there were, which `max_detections` or `max_hits` cut off."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Array | slice | Sequence[int]) -> "Detections":
        columns = {name: column[rows] for name in _COLUMNS if (column := getattr(self, name)) is not None}
        return Detections(**columns, omitted=self.omitted)

    def first(self, limit: int) -> "Detections":
        """At most that many, with the rest counted in `omitted`."""
        return self if len(self) <= limit else replace(self[:limit], omitted=self.omitted + len(self) - limit)

    @staticmethod
    def join(parts: Sequence["Detections"]) -> "Detections":
        """An optional column that only some parts have is 0, or no reason, in the others."""
        columns = {}
        for name in _COLUMNS:
            own = [getattr(part, name) for part in parts]
            if (model := next((column for column in own if column is not None), None)) is not None:
                blank = "" if model.dtype == object else 0
                filled = (
                    np.full(len(p), blank, model.dtype) if c is None else c for p, c in zip(parts, own, strict=True)
                )
                columns[name] = np.concatenate(list(filled))
        return Detections(**columns, omitted=sum(part.omitted for part in parts))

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
