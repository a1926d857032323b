"""What sensors say about a camera's frames. Each source turns its own format into these."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, cast

import numpy as np

from keensight.core.arrays import Array
from keensight.core.camera import Intrinsics
from keensight.core.detections import Detections
from keensight.core.pose import Pose
from keensight.core.position import Datum, NoPosition

HeightDatum = Datum | Literal["ground"]
"""`ground` is the point that the camera looks at, as a laser measures it."""


@dataclass(frozen=True, eq=False)
class Sample:
    name: ClassVar[str] = "sample"
    """For messages to the user."""
    has_attitude: ClassVar[bool] = False
    """Whether it tells where the camera points, which changes too fast to be guessed."""

    most_kept: ClassVar[int] = 4000
    """Of one series, while no frame comes to take them."""

    stamp: int
    origin: str = field(default="", kw_only=True)
    """Where it came from, such as a topic."""

    @property
    def series(self) -> Hashable:
        """The same for the samples that one sensor gives one after another."""
        return cast(Hashable, type(self))

    @property
    def is_timeless(self) -> bool:
        """Whether it holds until it is replaced, whatever its stamp."""
        return False

    def toward(self, other: Any, share: float) -> Any:
        """Part of the way to a later sample of its series, or beyond it."""
        return self


@dataclass(frozen=True, eq=False)
class Fix(Sample):
    name = "GNSS fix"

    latitude: float
    longitude: float
    altitude: float = math.nan
    """Above the ellipsoid."""
    covariance: Array | None = None
    """Of east, north and up."""
    frame_id: str = ""

    def toward(self, other: "Fix", share: float) -> "Fix":
        eastward = (other.longitude - self.longitude + 180) % 360 - 180
        return replace(
            other,
            latitude=self.latitude + share * (other.latitude - self.latitude),
            longitude=self.longitude + share * eastward,
            altitude=self.altitude + share * (other.altitude - self.altitude),
        )


@dataclass(frozen=True, eq=False)
class Home(Sample):
    """The take-off point."""

    name = "home point"

    latitude: float
    longitude: float
    above_sea: float = math.nan

    @property
    def is_timeless(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class Height(Sample):
    name = "height"

    datum: HeightDatum
    metres: float

    @property
    def series(self) -> Hashable:
        return Height, self.datum

    def toward(self, other: "Height", share: float) -> "Height":
        return replace(other, metres=self.metres + share * (other.metres - self.metres))


@dataclass(frozen=True, eq=False)
class BodyPose(Sample):
    """The vehicle's frame `frame_id`, in the frame `world`."""

    name = "pose"
    has_attitude = True

    pose: Pose
    variances: Array = field(default_factory=lambda: np.zeros(6))
    """Of x, y, z, roll, pitch and yaw. 0 is unknown."""
    world: str = "map"
    frame_id: str = "base_link"

    def toward(self, other: "BodyPose", share: float) -> "BodyPose":
        return replace(other, pose=self.pose.toward(other.pose, share))


@dataclass(frozen=True, eq=False)
class Attitude(Sample):
    """A frame whose x is ahead, y left and z up, in east, north, up."""

    has_attitude = True

    pose: Pose

    def toward(self, other: Any, share: float) -> Any:
        return replace(other, pose=self.pose.toward(other.pose, share))


@dataclass(frozen=True, eq=False)
class BodyAttitude(Attitude):
    name = "aircraft's attitude"


@dataclass(frozen=True, eq=False)
class GimbalAttitude(Attitude):
    name = "gimbal's attitude"

    follows_heading: bool = False
    """Whether its yaw counts from the aircraft's nose, and not from east."""


@dataclass(frozen=True, eq=False)
class Lens(Sample):
    name = "calibration"

    intrinsics: Intrinsics | None
    """None where the camera says that it is not calibrated."""
    rectified: Intrinsics | None = None
    """Of its images once they are rectified."""


@dataclass(frozen=True, eq=False)
class Transform(Sample):
    """The frame `child`, in the frame `parent`."""

    name = "transform"
    has_attitude = True

    parent: str
    child: str
    pose: Pose
    static: bool = False

    @property
    def series(self) -> Hashable:
        return Transform, self.child

    @property
    def is_timeless(self) -> bool:
        return self.static

    def toward(self, other: "Transform", share: float) -> "Transform":
        return replace(other, pose=self.pose.toward(other.pose, share))


@dataclass(frozen=True, eq=False)
class GroundTruth(Sample):
    """A simulator's labels for the frame of this stamp."""

    objects: Detections


@dataclass(frozen=True, eq=False)
class TrueObjects(Sample):
    """A simulator's 3D boxes of all people and vehicles."""

    objects: Detections


@dataclass(frozen=True, eq=False)
class Ranges(Sample):
    """A range sensor's measurement. It is decoded only if a frame needs it."""

    most_kept = 16

    frame_id: str

    @property
    def series(self) -> Hashable:
        return Ranges, self.origin


@dataclass(frozen=True, eq=False)
class Cloud(Ranges):
    name = "point cloud"

    decode: Callable[[], Array]
    """Gives rows of x, y and z. Those without a return may be NaN."""


@dataclass(frozen=True, eq=False)
class Depth(Ranges):
    name = "depth image"

    decode: Callable[[], Array]
    """Gives metres along the optical axis."""
    lens: Callable[[], Intrinsics | None]
    """Its own calibration, which may arrive after it."""


@dataclass(frozen=True, eq=False)
class SideImage(Sample):
    """From a camera beside the colour one. It is decoded only if somebody asks for it."""

    content: str
    """depth, semantic or instance."""
    decode: Callable[[], tuple[str, Array]]
    """Gives the frame id, and metres or BGR."""

    @property
    def series(self) -> Hashable:
        return SideImage, self.content


@dataclass(frozen=True, eq=False)
class Paint(Sample):
    """The flat colour that a simulator has given the target vehicle."""

    rgb: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Missing(Sample):
    """Why there are no samples of one series."""

    of: Hashable
    failure: NoPosition

    @property
    def series(self) -> Hashable:
        return Missing, self.of

    @property
    def is_timeless(self) -> bool:
        return True
