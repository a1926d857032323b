"""The nodes' settings, and the config files that hold them. Nothing here needs ROS."""

import re
from typing import Any

from pydantic import Field, field_validator

from keensight.detect.settings import Names, StreamSettings
from keensight.dta.settings import OptimizeSettings
from keensight.errors import SettingsError
from keensight.geo.settings import GeoSettings
from keensight.io.files import find_preset, read_yaml
from keensight.sar.settings import SearchSettings
from keensight.settings import Settings
from keensight.sim.settings import SimulatorSettings

Config = dict[str, dict[str, Any]]
"""The parameters of each node that is to run."""

_ROS_NAME = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)
_ROS_OWN_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")
_EVERY_NODE = "/**"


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


class DetectorNodeSettings(CameraNodeSettings, StreamSettings):
    pass


class SarNodeSettings(CameraNodeSettings, SearchSettings):
    journal: str = Field(
        "", description="The file that sightings are added to. Empty makes a new one in ~/.local/share/keensight."
    )


class DtaNodeSettings(OptimizeSettings):
    source: str = Field("", description="The bag.")
    out: str = Field("", description="Folder for the pattern. An unfinished run in it is resumed.")
    overwrite: bool = Field(False, description="Replace the results that are in that folder.")


class ReplaySettings(Settings):
    source: str = Field("", description="A bag, a video, an image or a folder.")
    topic: str = Field("", description="The bag's image topic, where it has several.")
    rate: float = Field(1.0, gt=0, le=1000, description="Playback speed, as a multiple of real time.")
    loop: bool = Field(False, description="Start again at the end.")


NODES: dict[str, type[Settings]] = {
    "detector": DetectorNodeSettings,
    "sar": SarNodeSettings,
    "simulator": SimulatorSettings,
    "dta": DtaNodeSettings,
}


def is_ros_name(name: str) -> bool:
    return bool(_ROS_NAME.fullmatch(name))


def is_ros_own(parameter: str) -> bool:
    return parameter.partition(".")[0] in _ROS_OWN_PARAMETERS


def read_config(name: str) -> Config:
    """From a preset or a ROS 2 parameter file, checked. A file with only a '/**' section is the detector's."""
    path = find_preset(name, "config")
    document = read_yaml(path)
    layout = (
        f"{path} must be a ROS 2 parameter file: a node such as 'detector:' or 'sar:', under it 'ros__parameters:', "
        "and under that the settings."
    )
    keys = {node: (_EVERY_NODE, node, f"/{node}", f"/**/{node}") for node in NODES}
    if not isinstance(document, dict) or not any(key in document for own in keys.values() for key in own):
        raise SettingsError(layout)
    config: Config = {}
    for node in [node for node, own in keys.items() if document.keys() & own[1:]] or ["detector"]:
        values: dict[str, Any] = {}
        for section in (document[key] for key in keys[node] if key in document):
            if not isinstance(section, dict) or list(section) != ["ros__parameters"]:
                raise SettingsError(layout)
            if not isinstance(section["ros__parameters"] or {}, dict):
                raise SettingsError(layout)
            values |= {str(key): value for key, value in (section["ros__parameters"] or {}).items()}
        ros_own = {key: values.pop(key) for key in list(values) if is_ros_own(key)}
        try:
            config[node] = NODES[node].parse(values).given() | ros_own
        except SettingsError as error:
            raise SettingsError(f"{path}: {error}") from None
    return config
