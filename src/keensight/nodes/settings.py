"""The nodes' settings. Nothing here needs ROS."""

import os
import re
import time
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_data_path
from pydantic import Field, field_validator

from keensight.core.settings import Settings
from keensight.detect.settings import Names
from keensight.dta.settings import OptimizeSettings
from keensight.geo.settings import GeoSettings
from keensight.io.settings import AutopilotSettings
from keensight.pipeline.settings import DETECTIONS, PEOPLE, DetectSettings, SearchSettings
from keensight.sim.settings import SimulatorSettings

ROS_SWITCHES = ("use_sim_time", "start_type_description_service")
"""The parameters that rclpy gives every node."""

_ROS_NAME = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)


class CameraNodeSettings(GeoSettings):
    cameras: Names = Field((), description="A namespace for each camera. Empty means one, in the node's own.")
    autostart: bool = Field(True, description="Configure and activate without waiting for a lifecycle manager.")
    max_rate: float = Field(0, ge=0, le=1000, description="Most frames a second to answer for each camera. 0 is all.")
    stale_after: float = Field(2.0, gt=0, le=3600, description="Seconds after which a camera is stale or frozen.")

    @field_validator("cameras")
    @classmethod
    def _namespaces(cls, cameras: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(cameras)) < len(cameras) or not all(map(is_ros_name, cameras)):
            raise ValueError("give distinct ROS namespaces, such as front or /uav/down")
        return cameras


class DetectorNodeSettings(CameraNodeSettings, DetectSettings):
    pass


class SarNodeSettings(CameraNodeSettings, SearchSettings):
    journal: str = Field(
        "", description="The file that sightings are added to. Empty makes a new one in ~/.local/share/keensight."
    )


class DtaNodeSettings(OptimizeSettings):
    source: str = Field("", description="The bag.")
    out: str = Field("", description="Folder for the pattern. An unfinished run in it is resumed.")
    overwrite: bool = Field(False, description="Replace the results that are in that folder.")


class ReplaySettings(AutopilotSettings):
    source: str = Field("", description="A stream, a bag, a video, an image or a folder.")
    topic: str = Field("", description="The bag's image topic, where it has several.")
    rate: float = Field(1.0, gt=0, le=1000, description="Playback speed, as a multiple of real time.")
    loop: bool = Field(False, description="Start again at the end.")


class ReplayNodeSettings(ReplaySettings):
    outputs: Names = Field((), description="Topics of detections. It starts once each has its node.")


class NodeType(NamedTuple):
    settings: type[Settings]
    node_class: str
    """It is imported only when it runs, so that no node pays for another's libraries."""
    output: str = ""
    """The topic on which it answers a camera, if it does."""
    simulates: bool = False
    """It publishes cameras and /clock, unless a recording takes its place."""
    runs_alone: bool = False


NODES = {
    "detector": NodeType(DetectorNodeSettings, "detector:DetectorNode", output=DETECTIONS),
    "sar": NodeType(SarNodeSettings, "sar:SarNode", output=PEOPLE),
    "simulator": NodeType(SimulatorSettings, "simulator:SimulatorNode", simulates=True),
    "dta": NodeType(DtaNodeSettings, "dta:DtaNode", runs_alone=True),
}
OUTPUTS = {name: node.output for name, node in NODES.items() if node.output}


def is_ros_name(name: str) -> bool:
    return bool(_ROS_NAME.fullmatch(name))


def camera_topic(namespace: str, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


def fresh_journal() -> Path:
    return user_data_path("keensight") / time.strftime(f"sightings-%Y%m%d-%H%M%S-{os.getpid()}.jsonl")
