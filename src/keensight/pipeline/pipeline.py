"""One camera's pipeline. The commands, the nodes and `keensight.process` all run this."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from keensight.core.blas import one_blas_thread
from keensight.core.classes import PERSON
from keensight.core.detections import Detections
from keensight.core.frame import Frame
from keensight.core.synchroniser import Synchroniser
from keensight.core.telemetry import Telemetry
from keensight.detect.detector import Detector
from keensight.detect.settings import DetectorSettings
from keensight.geo.geolocator import Geolocator
from keensight.geo.settings import GeoSettings
from keensight.pipeline import stages
from keensight.pipeline.result import FrameResult
from keensight.pipeline.scorecard import Scorecard
from keensight.pipeline.settings import DETECTIONS, PEOPLE, DetectSettings
from keensight.sar.candidates import LEAST_IOU
from keensight.sar.localiser import Localiser
from keensight.sar.settings import LocaliserSettings
from keensight.sar.sightings import Sightings
from keensight.track.range_finder import RangeFinder

Sink = Callable[[FrameResult], None]


class Detecting(NamedTuple):
    detector: Detector
    settings: DetectSettings = DetectSettings.parse({})


class Searching(NamedTuple):
    localiser: Localiser
    sightings: Sightings


def load_detector(settings: DetectorSettings) -> Detector:
    return Detector(shared=True, **settings.given(DetectorSettings))


def load_localiser(settings: LocaliserSettings) -> Localiser:
    return Localiser(**settings.given(LocaliserSettings))


class Pipeline:
    def __init__(
        self, settings: GeoSettings, detecting: Detecting | None = None, searching: Searching | None = None
    ) -> None:
        self.synchroniser = Synchroniser(settings.delay_ns)
        """Takes a live camera's samples, from any thread."""
        self.geolocator = Geolocator(settings)
        self.scorecards: list[Scorecard] = []
        self._stages: list[stages.Stage] = []
        models = []
        if detecting:
            models.append(detecting.detector.description)
            self._stages.append(stages.Detect(detecting.detector))
            self.scorecards.append(Scorecard(DETECTIONS, lambda: detecting.detector.labels, 0.5))
        self._stages += [stages.Synchronise(self.synchroniser), stages.EstimatePose(self.geolocator)]
        if searching or (detecting and detecting.settings.track):
            self._stages.append(stages.FollowImageMotion())
        if detecting and detecting.settings.track:
            self._stages.append(stages.Track(self.geolocator))
        if detecting and detecting.settings.boxes_3d:
            self._stages.append(stages.FindRanges(RangeFinder(detecting.settings, settings)))
        if searching:
            models.append(searching.localiser.description)
            self._stages.append(stages.Search(searching.localiser, self.geolocator))
            self.scorecards.append(Scorecard(PEOPLE, lambda: [PERSON], LEAST_IOU))
        self._stages.append(stages.Locate(self.geolocator))
        if searching:
            self._stages.append(stages.KeepSightings(searching.sightings, searching.localiser, self.geolocator))
        self._stages += self.scorecards
        self.description = ", and ".join(models)
        self._telemetry = Telemetry()
        self._recording = 0
        self._frame_id = ""

    def __call__(
        self, frame: Frame, sinks: Sequence[Sink] = (), arrived_at: float | None = None, found: Detections | None = None
    ) -> FrameResult:
        """Give it one camera's frames in turn. `found` is the detector's answer, if that was run ahead."""
        if frame.recording != self._recording:
            self._telemetry = Telemetry()
        if (frame.recording, frame.frame_id) != (self._recording, self._frame_id):
            self._recording = frame.recording
            self._frame_id = frame.frame_id
            self.restart()
        frame = frame if frame.token else replace(frame, token=object())
        result = FrameResult(frame, self._telemetry, arrived_at or time.monotonic())
        if found is not None:
            result.outputs[DETECTIONS] = found
        with one_blas_thread():
            for stage in self._stages:
                stage(result)
        result.seconds = time.monotonic() - result.arrived_at
        for sink in sinks:
            sink(result)
        return result

    def restart(self) -> None:
        for stage in self._stages:
            stage.restart()
