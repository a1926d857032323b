"""Perception for drones and vehicles on ROS 2."""

from importlib import import_module
from typing import TYPE_CHECKING

from keensight.errors import KeensightError

if TYPE_CHECKING:
    from keensight.detect.detector import Detector
    from keensight.detect.tracking import Tracker
    from keensight.detections import Detections
    from keensight.frame import Frame
    from keensight.io.sources import open_source
    from keensight.sar.captures import open_search_source
    from keensight.sar.localiser import Localiser

__all__ = [
    "Detections",
    "Detector",
    "Frame",
    "KeensightError",
    "Localiser",
    "Tracker",
    "open_search_source",
    "open_source",
]

_HOMES = {
    "Detections": "detections",
    "Detector": "detect.detector",
    "Frame": "frame",
    "Localiser": "sar.localiser",
    "open_search_source": "sar.captures",
    "Tracker": "detect.tracking",
    "open_source": "io.sources",
}


def __getattr__(name: str) -> object:
    # Imported on first use, so that a command can catch signals before the slow imports begin.
    if name not in _HOMES:
        raise AttributeError(f"module 'keensight' has no attribute {name!r}")
    return getattr(import_module(f"keensight.{_HOMES[name]}"), name)
