"""A place on the ground, or the reason why there is none."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from keensight.core.arrays import Array
from keensight.core.errors import KeensightError
from keensight.core.pose import Pose

Datum = Literal["take-off", "sea-level", "ellipsoid"]

_CHI_95 = 2.4477  # standard deviations to the edge of an ellipse that holds 95% in two dimensions


@dataclass(frozen=True)
class NoPosition:
    reason: str
    remedy: str = ""
    seen_from: tuple[float, float] | None = None
    """The camera's latitude and longitude, if at least those are known."""

    def __str__(self) -> str:
        return f"{self.reason} {self.remedy}".strip()


class NoPositionError(KeensightError):
    def __init__(self, reason: str, remedy: str = "") -> None:
        self.failure = NoPosition(reason, remedy)
        super().__init__(str(self.failure))


@dataclass(frozen=True, eq=False)
class Position:
    """Where something stands."""

    point: Array
    """In the frame `frame_id`, in metres."""
    covariance: Array = field(default_factory=lambda: np.zeros((2, 2)))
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
        ellipse = values["ellipse"]
        place = (values[name] for name in ("latitude", "longitude", "altitude", "datum"))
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


def position_fields(place: Position | NoPosition) -> dict[str, Any]:
    """As results and journals have it."""
    if isinstance(place, Position):
        return {"position": place.as_json()}
    if place.seen_from:
        latitude, longitude = place.seen_from
        return {"no_position": f"{place} It was seen from {latitude:.6f}, {longitude:.6f}."}
    return {"no_position": str(place)}
