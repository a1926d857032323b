"""Perception for drones and vehicles on ROS 2."""

from importlib import import_module
from typing import TYPE_CHECKING

from keensight.core.errors import KeensightError

if TYPE_CHECKING:
    from keensight.core.detections import Detections
    from keensight.core.frame import Frame
    from keensight.detect.detector import Detector
    from keensight.io.sources import open_source
    from keensight.pipeline.processing import process
    from keensight.sar.captures import open_search_source
    from keensight.sar.localiser import Localiser
    from keensight.track.tracker import Tracker

__all__ = [
    "Detections",
    "Detector",
    "Frame",
    "KeensightError",
    "Localiser",
    "Tracker",
    "open_search_source",
    "open_source",
    "process",
]

_HOMES = {
    "Detections": "core.detections",
    "Detector": "detect.detector",
    "Frame": "core.frame",
    "Localiser": "sar.localiser",
    "open_search_source": "sar.captures",
    "Tracker": "track.tracker",
    "process": "pipeline.processing",
    "open_source": "io.sources",
}


def __getattr__(name: str) -> object:
    # Imported on first use, so that a command can catch signals before the slow imports begin.
    if name not in _HOMES:
        raise AttributeError(f"module 'keensight' has no attribute {name!r}")
    return getattr(import_module(f"keensight.{_HOMES[name]}"), name)
