"""Heat on grey frames. On colour ones, rare colours and motion together with a detector's people."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from keensight.core.arrays import Array
from keensight.core.boxes import areas, intersections
from keensight.core.classes import MOTOR_VEHICLES, PERSON, is_any_of
from keensight.core.detections import MAX_BOXES, Detections
from keensight.core.frame import Frame
from keensight.detect.detector import Detector
from keensight.sar.candidates import FAINTEST, fuse, hits
from keensight.sar.integral import IntegralFrame
from keensight.sar.methods.anomaly import Anomaly
from keensight.sar.methods.colour import Colour, motion_map
from keensight.sar.methods.thermal import Thermal
from keensight.sar.pictures import is_grey
from keensight.sar.scene import Scene, SceneBuilder
from keensight.sar.settings import LocaliserSettings

_SURE_PERSON = 0.4  # the detector's scores
_SURE_VEHICLE = 0.3
_HELPER_IOU = 0.7  # those scores were chosen with it
_ON_VEHICLE = 0.3


class _RareOrMoving(Anomaly):
    def maps(self, scene: Scene) -> dict[str, Array]:
        maps = super().maps(scene)
        if scene.integral:
            maps[Colour.name] = motion_map(scene, scene.integral, maps[self.name])
        return maps


class Auto:
    def __init__(self, settings: LocaliserSettings) -> None:
        self._grey_is_thermal = settings.grey_is_thermal
        self._thermal = Thermal(settings)
        self._colour = _RareOrMoving(settings)
        self._thread = ThreadPoolExecutor(1)
        self._helper: Detector | None = None
        if settings.helper != "none":
            conf = FAINTEST * _SURE_PERSON
            self._helper = Detector(settings.helper, conf=conf, iou=_HELPER_IOU, max_detections=MAX_BOXES, warmup=())

    def __call__(self, frame: Frame, scenes: SceneBuilder) -> Detections:
        if self._grey_is_thermal and not frame.colour_lost and is_grey(frame):
            return self._thermal(frame, scenes)
        if not self._helper or isinstance(frame, IntegralFrame):
            return self._colour(frame, scenes)
        detecting = self._thread.submit(self._helper, frame)
        found = self._colour(frame, scenes)
        detected = detecting.result()
        people = detected[is_any_of(detected.labels, [PERSON])]
        people = hits(people.upright().boxes, people.scores / _SURE_PERSON, "detector")
        return fuse([_marked_down_on_vehicles(found, detected), people], scenes.width)


def _marked_down_on_vehicles(found: Detections, detected: Detections) -> Detections:
    """A hit on a vehicle is most likely a lamp or the paint. A "vehicle" little larger than it may be the person."""
    vehicles = detected[is_any_of(detected.labels, MOTOR_VEHICLES) & (detected.scores >= _SURE_VEHICLE)]
    own = areas(found)[:, None]
    on_vehicle = ((intersections(found, vehicles) > 0.5 * own) & (areas(vehicles) > 2.5 * own)).any(axis=1)
    return replace(found, scores=found.scores * np.where(on_vehicle, _ON_VEHICLE, 1).astype(np.float32))
