"""What the sensors beside one camera have said lately."""

from collections.abc import Hashable, Iterable
from typing import Any

from keensight.core.history import History
from keensight.core.samples import (
    Attitude,
    BodyAttitude,
    BodyPose,
    Fix,
    GimbalAttitude,
    Height,
    HeightDatum,
    Home,
    Lens,
    Missing,
    Ranges,
    Sample,
    Transform,
)
from keensight.core.transforms import TransformTree

_ABOUT_POSE = (Attitude, BodyPose, Fix, Height, Home, Missing, Transform)


class Telemetry:
    def __init__(self, samples: Iterable[Sample] = ()) -> None:
        self.transforms = TransformTree()
        self.lenses = History[Lens](Lens.name)
        self.fixes = History[Fix](Fix.name)
        self.body_poses = History[BodyPose](BodyPose.name)
        self.body_attitudes = History[BodyAttitude](BodyAttitude.name)
        self.gimbal = History[GimbalAttitude](GimbalAttitude.name)
        self.heights: dict[HeightDatum, History[Height]] = {
            "take-off": History(Height.name),
            "sea-level": History(Height.name),
            "ground": History(Height.name),
        }
        self.ranges: dict[str, History[Ranges]] = {}
        """By origin."""
        self.home: Home | None = None
        self.latest_attitude = 0
        """Its stamp."""
        self.tells_of_pose = False
        """Whether anything has spoken of where the camera is. If not, nobody expects positions."""
        self._histories: dict[Hashable, History[Any]] = {
            Lens: self.lenses,
            Fix: self.fixes,
            BodyPose: self.body_poses,
            BodyAttitude: self.body_attitudes,
            GimbalAttitude: self.gimbal,
            **{(Height, datum): history for datum, history in self.heights.items()},
        }
        self.add(samples)

    def add(self, samples: Iterable[Sample]) -> None:
        for sample in samples:
            self.tells_of_pose |= isinstance(sample, _ABOUT_POSE)
            if sample.has_attitude and not sample.is_timeless:
                self.latest_attitude = sample.stamp
            if isinstance(sample, Transform):
                self.transforms.add(sample)
            elif isinstance(sample, Ranges):
                self.ranges.setdefault(sample.origin, History(sample.name, sample.most_kept // 2)).add(sample)
            elif isinstance(sample, Home):
                self.home = sample
            elif isinstance(sample, Missing):
                self._histories[sample.of].missing = sample.failure
            elif sample.series in self._histories:
                self._histories[sample.series].add(sample)
