"""The stages. Each adds to a frame's result what the next ones need."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from keensight.core.position import NoPosition
from keensight.core.synchroniser import Synchroniser
from keensight.detect.detector import Detector
from keensight.geo.camera_pose import CameraPose
from keensight.geo.geolocator import Geolocator
from keensight.pipeline.result import FrameResult
from keensight.pipeline.settings import DETECTIONS, PEOPLE
from keensight.sar.integral import IntegralFrame
from keensight.sar.localiser import Localiser
from keensight.sar.sightings import Sightings
from keensight.track.image_motion import ImageMotion
from keensight.track.range_finder import RangeFinder
from keensight.track.tracker import Tracker

_TELEMETRY_WAIT_S = 0.05  # from a live frame's arrival, so that most of it passes in the stages before


class Stage(ABC):
    @abstractmethod
    def __call__(self, result: FrameResult) -> None: ...

    def restart(self) -> None:  # noqa: B027 (most stages keep nothing)
        """Time has jumped, or the camera is another: forget the frames before."""


class Detect(Stage):
    def __init__(self, detector: Detector) -> None:
        self._detector = detector

    def __call__(self, result: FrameResult) -> None:
        if DETECTIONS not in result.outputs:
            result.outputs[DETECTIONS] = self._detector(result.frame)


class FollowImageMotion(Stage):
    def __init__(self) -> None:
        self._motion = ImageMotion()

    def __call__(self, result: FrameResult) -> None:
        result.frame = replace(result.frame, motion=self._motion(result.frame))


class Track(Stage):
    def __init__(self, geolocator: Geolocator) -> None:
        self._tracker = Tracker()
        self._geolocator = geolocator

    def __call__(self, result: FrameResult) -> None:
        frame = self._geolocator.with_pose(result.frame, result.camera)
        result.outputs[DETECTIONS] = self._tracker(result.outputs[DETECTIONS], frame)

    def restart(self) -> None:
        self._tracker.reset()


class FindRanges(Stage):
    def __init__(self, finder: RangeFinder) -> None:
        self._finder = finder

    def __call__(self, result: FrameResult) -> None:
        found = result.outputs[DETECTIONS]
        result.outputs[DETECTIONS], result.ranges = self._finder(found, result.frame, result.telemetry)

    def restart(self) -> None:
        self._finder.restart()


class Synchronise(Stage):
    """Brings the telemetry up to the frame. A recording's samples come with its frames, and live ones by themselves."""

    def __init__(self, live: Synchroniser) -> None:
        self._live = live

    def __call__(self, result: FrameResult) -> None:
        self._live.wait(result.frame.exposed_at, result.arrived_at + _TELEMETRY_WAIT_S)
        result.samples = (*self._live.take(), *result.frame.samples)
        result.telemetry.add(result.samples)


class EstimatePose(Stage):
    def __init__(self, geolocator: Geolocator) -> None:
        self._geolocator = geolocator

    def __call__(self, result: FrameResult) -> None:
        if isinstance(result.frame, IntegralFrame):
            result.camera = NoPosition("A capture's poses are not tied to the Earth.")
        else:
            result.camera = self._geolocator.camera_pose(result.frame, result.telemetry)


class Search(Stage):
    def __init__(self, localiser: Localiser, geolocator: Geolocator) -> None:
        self._localiser = localiser
        self._geolocator = geolocator

    def __call__(self, result: FrameResult) -> None:
        result.outputs[PEOPLE] = self._localiser(self._geolocator.with_pose(result.frame, result.camera))
        result.recognised = self._localiser.recognised

    def restart(self) -> None:
        self._localiser.restart()


class Locate(Stage):
    def __init__(self, geolocator: Geolocator) -> None:
        self._geolocator = geolocator

    def __call__(self, result: FrameResult) -> None:
        for name, found in result.outputs.items():
            result.outputs[name] = self._geolocator.locate(found, result.camera)


class KeepSightings(Stage):
    def __init__(self, sightings: Sightings, localiser: Localiser, geolocator: Geolocator) -> None:
        self._sightings = sightings
        self._scenes = localiser.scenes
        self._geolocator = geolocator

    def __call__(self, result: FrameResult) -> None:
        footprint = self._geolocator.footprint(result.camera) if isinstance(result.camera, CameraPose) else None
        if isinstance(result.camera, NoPosition) and result.camera.seen_from:
            self._sightings.add_to_track(result.camera.seen_from)
        people = result.outputs[PEOPLE]
        scenes = self._scenes
        ids, result.sightings = self._sightings.add(people, result.frame, self, scenes.motion, scenes.width, footprint)
        result.outputs[PEOPLE] = replace(people, sightings=np.array(ids, int))
        if isinstance(result.camera, CameraPose):
            result.stored_camera = self._geolocator.stored(result.camera)
