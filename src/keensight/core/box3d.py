"""An object's upright box in space."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from keensight.core.arrays import Array
from keensight.core.pose import Pose

RangeSource = Literal["lidar", "depth", "ground", "truth"]

_CORNERS = np.array([(x, y, z) for z in (-0.5, 0.5) for x, y in ((0.5, 0.5), (-0.5, 0.5), (-0.5, -0.5), (0.5, -0.5))])


@dataclass(frozen=True, eq=False)
class Box3D:
    """In metres, radians and metres a second, along the axes of `frame_id`."""

    frame_id: str
    centre: Array
    size: Array
    """Length, width and height."""
    yaw: float = 0
    covariance: Array = field(default_factory=lambda: np.zeros((3, 3)))
    """Of its centre."""
    yaw_sigma: float = 0
    """Front and back are not told apart, unless it moves."""
    velocity: Array | None = None
    """Over the ground."""
    range_from: RangeSource = "truth"

    @staticmethod
    def around(points: Array, pose: Pose, frame_id: str) -> "Box3D":
        """Of points that are given in the frame of `pose`."""
        low = points.min(axis=0).astype(float)
        high = points.max(axis=0).astype(float)
        return Box3D("", (low + high) / 2, high - low).moved(pose, frame_id)

    @property
    def pose(self) -> Pose:
        return Pose(self.centre) @ Pose.of(yaw=math.degrees(self.yaw))

    def corners(self) -> Array:
        """The lower four in turn, then those above them."""
        return self.pose.apply(_CORNERS * self.size)

    def moved(self, pose: Pose, frame_id: str) -> "Box3D":
        """In another frame, in which its own has `pose`."""
        turn = pose.rotation
        x, y, _ = turn @ (math.cos(self.yaw), math.sin(self.yaw), 0)
        return replace(
            self,
            frame_id=frame_id,
            centre=pose.apply(self.centre),
            yaw=math.atan2(y, x),
            covariance=turn @ self.covariance @ turn.T,
            velocity=None if self.velocity is None else turn @ self.velocity,
        )

    def as_json(self) -> dict[str, Any]:
        values = {
            "frame": self.frame_id,
            "centre": self.centre.round(3).tolist(),
            "size": self.size.round(2).tolist(),
            "yaw": round(self.yaw, 4),
            "range_from": self.range_from,
            "covariance": self.covariance.round(4).ravel().tolist(),
            "yaw_sigma": round(self.yaw_sigma, 3),
        }
        if self.velocity is not None:
            values["velocity"] = self.velocity.round(2).tolist()
        return values
