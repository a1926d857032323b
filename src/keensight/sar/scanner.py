"""Scanning a frame with the network, at the right scales and, for a thermal camera, in the right polarity."""

from collections import deque
from functools import cache
from typing import NamedTuple

import numpy as np

from keensight.core.detections import Detections
from keensight.core.frame import Frame, Image
from keensight.io.pixels import scaled
from keensight.sar import scales
from keensight.sar.camera_guess import CameraGuess
from keensight.sar.heat import Heat
from keensight.sar.network import Network, Scan
from keensight.sar.proposers import person_shapes, rare_features
from keensight.sar.scales import Level
from keensight.sar.settings import LocaliserSettings

_PROPOSALS = 24  # and all that the network is sure of
_SURE_ODDS = 0.7
_STRONGEST = 3
_SMALL_SIDE = 17.0  # of a person, in the network's pixels
_WIDTH_SHARE = 0.45  # of a person's longer side
_SURE_STRENGTH = 2.0


class HeatScan(NamedTuple):
    bgr: Image
    """White-hot."""
    black_hot: bool
    proposals: list[Detections]


class Scanner:
    def __init__(self, network: Network, settings: LocaliserSettings) -> None:
        self._network = network
        self._person_pixels = settings.person_pixels
        self._sides: deque[float] = deque(maxlen=30)
        """The longer sides of the people found lately."""
        self._camera = CameraGuess()
        self._delivered_as = ""

    def scan(self, frame: Frame, bgr: Image) -> list[Detections]:
        levels = self._levels(frame)
        return self._proposals(frame, bgr, levels, self._scan(bgr, levels[0]))

    def scan_heat(self, heat: Heat) -> HeatScan | None:
        """None if the picture turns out to be an ordinary camera's."""
        if heat.delivered_as != self._delivered_as:
            self._delivered_as = heat.delivered_as
            self._camera = CameraGuess()
        levels = self._levels(heat.frame)
        scan = cache(lambda black_hot: self._scan(heat.white_hot(black_hot=black_hot).bgr(), levels[0]))
        black_hot = self._camera.is_black_hot(scan) if heat.black_hot is None else heat.black_hot
        if not heat.is_certain and self._camera.is_ordinary(scan(black_hot)):
            return None
        bgr = heat.white_hot(black_hot=black_hot).bgr()
        return HeatScan(bgr, black_hot, self._proposals(heat.frame, bgr, levels, scan(black_hot)))

    def learn_size(self, found: Detections) -> float:
        """From a frame's verified hits. Gives a person's width, or 0 while that is not known."""
        self._sides.extend(found[found.scores > _SURE_STRENGTH][:10].sizes.max(axis=1).tolist())
        return _WIDTH_SHARE * float(np.median(self._sides)) if len(self._sides) >= 3 else 0

    def _levels(self, frame: Frame) -> list[Level]:
        if self._person_pixels:
            return [scales.level_for(frame, self._person_pixels)]
        if levels := scales.levels_by_pose(frame):
            # The ground may be much nearer than the take-off point is.
            return [*levels, Level(0.4 * min(level.scale for level in levels), 0, frame.size[1])]
        return scales.levels_without_pose(frame)

    def _scan(self, bgr: Image, level: Level) -> Scan:
        return self._network.scan(scaled(bgr[level.top : level.bottom], level.scale))

    def _proposals(self, frame: Frame, bgr: Image, levels: list[Level], first: Scan) -> list[Detections]:
        scans = [first, *(self._scan(bgr, level) for level in levels[1:])]
        shapes = [_in_frame(person_shapes(scan.answers), level) for scan, level in zip(scans, levels, strict=True)]
        finest = Level(scales.finest_scale(frame), 0, frame.size[1])
        is_guess = not (self._person_pixels or frame.pose)
        if (
            is_guess
            and not frame.sequential
            and finest.scale > 1.3 * levels[0].scale
            and self._are_small(shapes[0], levels[0])
        ):
            shapes.append(_in_frame(person_shapes(self._scan(bgr, finest).answers), finest))
        found = Detections.join(shapes)
        found = found[np.argsort(-found.scores, kind="stable")]
        return [
            found[: _PROPOSALS + int((found.scores > _SURE_ODDS).sum())],
            _in_frame(rare_features(first), levels[0]),
        ]

    def _are_small(self, shapes: Detections, level: Level) -> bool:
        """The strongest shapes tell, since specks outnumber people."""
        sides = [*self._sides, *shapes[shapes.scores > _SURE_ODDS][:_STRONGEST].sizes.max(axis=1)]
        return bool(sides) and bool(np.median(sides) * level.scale < _SMALL_SIDE)


def _in_frame(found: Detections, level: Level) -> Detections:
    return found.scaled(1 / level.scale, 1 / level.scale).moved(0, level.top)
