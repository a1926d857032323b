"""The settings of whole pipelines, and of their results."""

from pydantic import Field

from keensight.core.settings import Settings
from keensight.detect.settings import DetectorSettings
from keensight.geo.settings import GeoSettings
from keensight.sar.settings import LocaliserSettings
from keensight.track.settings import Box3DSettings

DETECTIONS = "detections"
PEOPLE = "sar/detections"
"""The two outputs, which are named as their topics."""
DETECTIONS_3D = "detections_3d"


class DetectSettings(GeoSettings, Box3DSettings, DetectorSettings):
    """Detecting, tracking and locating."""

    track: bool = Field(True, description="Give each object an id that lasts from frame to frame.")


class SearchSettings(GeoSettings, LocaliserSettings):
    """Finding and locating people."""


class OutputSettings(Settings):
    bag: bool = Field(True, description="Write the frames and detections as a bag.")
    video: bool = Field(True, description="Write an annotated video.")
    overwrite: bool = Field(False, description="Replace results that are already in the folder.")


class AlertSettings(Settings):
    alert_score: float = Field(0.75, gt=0, le=1, description="The score from which a sighting is sent as an alert.")
    tak: str = Field("", description="A TAK server that gets alerts as markers: tcp://HOST:PORT or udp://HOST:PORT.")
