"""Poses, camera models and places on the ground. Frames follow REP 103 and 105: `map` is east, north, up."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from transforms3d import euler, quaternions

_Array = NDArray[Any]
Datum = Literal["take-off", "sea-level", "ellipsoid"]

_CHI_95 = 2.4477  # standard deviations to the edge of an ellipse that holds 95% in two dimensions


@dataclass(frozen=True, eq=False)
class Pose:
    """Takes points from a child frame to its parent."""

    position: _Array = field(default_factory=lambda: np.zeros(3))
    rotation: _Array = field(default_factory=lambda: np.eye(3))

    @staticmethod
    def of(x: float = 0, y: float = 0, z: float = 0, roll: float = 0, pitch: float = 0, yaw: float = 0) -> "Pose":
        """From metres and degrees. Pitch 90 points the x axis straight down."""
        return Pose(np.array([x, y, z], float), euler.euler2mat(*np.radians([roll, pitch, yaw])))

    @property
    def degrees(self) -> _Array:
        """Roll, pitch and yaw."""
        return np.degrees(euler.mat2euler(self.rotation))

    @property
    def quaternion(self) -> _Array:
        """x, y, z, w."""
        return np.roll(quaternions.mat2quat(self.rotation), -1)

    def __matmul__(self, child: "Pose") -> "Pose":
        return Pose(self.apply(child.position), self.rotation @ child.rotation)

    def apply(self, points: ArrayLike) -> _Array:
        return np.asarray(points) @ self.rotation.T + self.position

    def inverse(self) -> "Pose":
        return Pose(-self.position @ self.rotation, self.rotation.T)

    def toward(self, other: "Pose", share: float) -> "Pose":
        """Part of the way to `other`, or beyond it, turning at a steady rate."""
        turn = cv2.Rodrigues(cv2.Rodrigues(self.rotation.T @ other.rotation)[0] * share)[0]
        return Pose(self.position + share * (other.position - self.position), self.rotation @ turn)


OPTICAL = Pose(rotation=np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]))
"""A camera's optical frame (x right, y down, z ahead) in its body frame (x ahead, y left, z up)."""


@dataclass(frozen=True, eq=False)
class Intrinsics:
    matrix: _Array
    size: tuple[int, int]
    """Width and height."""
    distortion: _Array = field(default_factory=lambda: np.zeros(5))
    fisheye: bool = False

    @staticmethod
    def from_fov(size: tuple[int, int], degrees: float) -> "Intrinsics":
        """From the horizontal field of view."""
        focal = size[0] / (2 * math.tan(math.radians(degrees) / 2))
        return Intrinsics(np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]]), size)

    @property
    def fov(self) -> float:
        return math.degrees(2 * math.atan2(self.size[0] / 2, self.matrix[0, 0]))

    @property
    def distorted(self) -> bool:
        return self.fisheye or bool(self.distortion.any())

    def resized(self, size: tuple[int, int]) -> "Intrinsics":
        return replace(self, matrix=np.diag([*np.divide(size, self.size), 1]) @ self.matrix, size=size)

    def rays(self, pixels: ArrayLike) -> _Array:
        """For each x, y, a direction in the optical frame whose z is 1."""
        points = np.asarray(pixels, float).reshape(-1, 1, 2)
        undistort: Any = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        flat = undistort(points, self.matrix, self.distortion).reshape(-1, 2) if len(points) else np.empty((0, 2))
        return np.column_stack([flat, np.ones(len(flat))])

    def project(self, points: ArrayLike) -> _Array:
        """The pixels of points in the optical frame."""
        project: Any = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
        points, still = np.asarray(points, float).reshape(-1, 1, 3), np.zeros(3)
        return (
            project(points, still, still, self.matrix, self.distortion)[0].reshape(-1, 2)
            if len(points)
            else np.empty((0, 2))
        )

    def straightened(self) -> "Intrinsics":
        """A lens without distortion that sees all that this one does, up to 70° from its axis."""
        outline = np.array([(x, y) for x in (0, 0.5, 1) for y in (0, 0.5, 1)]) * self.size
        rays = self.rays(outline)[:, :2].clip(-2.75, 2.75)
        focal = self.size / np.maximum(np.ptp(rays, axis=0), 1e-6)
        (x, y), (fx, fy) = -rays.min(axis=0) * focal, focal
        return Intrinsics(np.array([[fx, 0, x], [0, fy, y], [0, 0, 1]]), self.size)

    def undistorted(self, image: _Array, mask: _Array | None, to: "Intrinsics") -> tuple[_Array, _Array | None]:
        """The image as a lens without distortion would have seen it, and where it has pixels."""
        if not self.distorted:
            return image, mask
        numbers = (tuple(part.ravel().tolist()) for part in (self.matrix, self.distortion, to.matrix))
        maps = _undistortion(*numbers, self.size, self.fisheye)
        seen = np.full(image.shape[:2], 255, np.uint8) if mask is None else mask
        straight = cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return straight, cv2.threshold(cv2.remap(seen, *maps, cv2.INTER_LINEAR), 254, 255, cv2.THRESH_BINARY)[1]


@lru_cache(4)
def _undistortion(matrix: Any, distortion: Any, to: Any, size: tuple[int, int], fisheye: bool) -> tuple[_Array, _Array]:
    make: Any = cv2.fisheye.initUndistortRectifyMap if fisheye else cv2.initUndistortRectifyMap
    return make(np.reshape(matrix, (3, 3)), np.array(distortion), np.eye(3), np.reshape(to, (3, 3)), size, cv2.CV_32F)


@dataclass(frozen=True, eq=False)
class Position:
    """Where something stands."""

    point: _Array
    """In the frame `frame_id`, in metres."""
    covariance: _Array = field(default_factory=lambda: np.zeros((2, 2)))
    """Of east and north, in square metres."""
    latitude: float = math.nan
    longitude: float = math.nan
    altitude: float = math.nan
    datum: Datum = "take-off"
    frame_id: str = "map"

    @property
    def ellipse(self) -> tuple[float, float, float]:
        """The 95% ellipse: its half axes in metres, and the longer one's bearing in degrees from north."""
        variances, axes = np.linalg.eigh(self.covariance)
        minor, major = _CHI_95 * np.sqrt(variances.clip(0))
        return float(major), float(minor), math.degrees(math.atan2(*axes[:, 1])) % 180

    @staticmethod
    def from_json(values: dict[str, Any]) -> "Position":
        """Its map frame is not stored, so its point is unknown."""
        ellipse, place = values["ellipse"], (values[name] for name in ("latitude", "longitude", "altitude", "datum"))
        axes = Pose.of(yaw=90 - ellipse["bearing"]).rotation[:2, :2] * (ellipse["major"], ellipse["minor"]) / _CHI_95
        return Position(np.full(3, np.nan), axes @ axes.T, *place)

    def as_json(self) -> dict[str, Any]:
        ellipse = dict(zip(("major", "minor", "bearing"), (round(part, 2) for part in self.ellipse), strict=True))
        return {
            "latitude": round(self.latitude, 8),
            "longitude": round(self.longitude, 8),
            "altitude": round(self.altitude, 2),
            "datum": self.datum,
            "ellipse": ellipse,
        }
