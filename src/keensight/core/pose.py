"""Poses. Frames follow REP 103 and 105: `map` is east, north, up."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import ArrayLike
from transforms3d import euler, quaternions

from keensight.core.arrays import Array

_UPSIDE_DOWN = np.diag([1.0, -1, -1])


@dataclass(frozen=True, eq=False)
class Pose:
    """Takes points from a child frame to its parent."""

    position: Array = field(default_factory=lambda: np.zeros(3))
    rotation: Array = field(default_factory=lambda: np.eye(3))

    @staticmethod
    def of(x: float = 0, y: float = 0, z: float = 0, roll: float = 0, pitch: float = 0, yaw: float = 0) -> "Pose":
        """From metres and degrees. Pitch 90 points the x axis straight down."""
        return Pose(np.array([x, y, z], float), euler.euler2mat(*np.radians([roll, pitch, yaw])))

    @staticmethod
    def from_ned(roll: float, pitch: float, yaw: float) -> "Pose":
        """From degrees as aircraft give them: pitch -90 looks down, and yaw runs clockwise from north."""
        return Pose.of(0, 0, 0, roll, -pitch, 90 - yaw)

    @staticmethod
    def from_ned_quaternion(quaternion: ArrayLike, *, from_nose: bool = False) -> "Pose | None":
        """From an aircraft's w, x, y, z. None for the zeros and NaNs that it sends before it knows."""
        parts = np.asarray(quaternion, float)
        if not 0.9 < parts @ parts < 1.1:
            return None
        turned = Pose(rotation=_UPSIDE_DOWN @ quaternions.quat2mat(parts) @ _UPSIDE_DOWN)
        return turned if from_nose else Pose.of(yaw=90) @ turned

    @property
    def degrees(self) -> Array:
        """Roll, pitch and yaw."""
        return np.degrees(euler.mat2euler(self.rotation))

    @property
    def quaternion(self) -> Array:
        """x, y, z, w."""
        return np.roll(quaternions.mat2quat(self.rotation), -1)

    def __matmul__(self, child: "Pose") -> "Pose":
        return Pose(self.apply(child.position), self.rotation @ child.rotation)

    def apply(self, points: ArrayLike) -> Array:
        return np.asarray(points) @ self.rotation.T + self.position

    def inverse(self) -> "Pose":
        return Pose(-self.position @ self.rotation, self.rotation.T)

    def toward(self, other: "Pose", share: float) -> "Pose":
        """Part of the way to `other`, or beyond it, turning at a steady rate."""
        turn = cv2.Rodrigues(cv2.Rodrigues(self.rotation.T @ other.rotation)[0] * share)[0]
        return Pose(self.position + share * (other.position - self.position), self.rotation @ turn)


OPTICAL = Pose(rotation=np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]))
"""A camera's optical frame (x right, y down, z ahead) in its body frame (x ahead, y left, z up)."""
