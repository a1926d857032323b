"""The nodes' settings, and the config files that hold them. Nothing here needs ROS."""

import re
from typing import Any

from pydantic import Field, field_validator

from keensight.detect.settings import Names, StreamSettings
from keensight.errors import SettingsError
from keensight.io.files import find_preset, read_yaml
from keensight.settings import Settings

_ROS_NAME = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)
_ROS_OWN_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")
_DETECTOR_KEYS = ("/**", "detector", "/detector", "/**/detector")


class DetectorNodeSettings(StreamSettings):
    cameras: Names = Field((), description="A namespace for each camera. Empty means one, in the node's own.")
    autostart: bool = Field(True, description="Configure and activate without waiting for a lifecycle manager.")
    stale_after: float = Field(2.0, gt=0, le=3600, description="Seconds after which a camera is stale or frozen.")

    @field_validator("cameras")
    @classmethod
    def _namespaces(cls, cameras: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(cameras)) < len(cameras) or not all(map(is_ros_name, cameras)):
            raise ValueError("give distinct ROS namespaces, such as front or /uav/down")
        return cameras


class ReplaySettings(Settings):
    source: str = Field("", description="A bag, a video, an image or a folder.")
    topic: str = Field("", description="The bag's image topic, where it has several.")
    rate: float = Field(1.0, gt=0, le=1000, description="Playback speed, as a multiple of real time.")
    loop: bool = Field(False, description="Start again at the end.")


def is_ros_name(name: str) -> bool:
    return bool(_ROS_NAME.fullmatch(name))


def is_ros_own(parameter: str) -> bool:
    return parameter.partition(".")[0] in _ROS_OWN_PARAMETERS


def read_config(name: str) -> dict[str, Any]:
    """The detector's parameters from a preset or a ROS 2 parameter file, checked."""
    path = find_preset(name, "config")
    document = read_yaml(path)
    layout = (
        f"{path} must be a ROS 2 parameter file: 'detector:', under it 'ros__parameters:', and under that the settings."
    )
    if not isinstance(document, dict) or not any(key in document for key in _DETECTOR_KEYS):
        raise SettingsError(layout)
    values: dict[str, Any] = {}
    for section in (document[key] for key in _DETECTOR_KEYS if key in document):
        if not isinstance(section, dict) or list(section) != ["ros__parameters"]:
            raise SettingsError(layout)
        if not isinstance(section["ros__parameters"] or {}, dict):
            raise SettingsError(layout)
        values |= {str(key): value for key, value in (section["ros__parameters"] or {}).items()}
    ros_own = {key: values.pop(key) for key in list(values) if is_ros_own(key)}
    try:
        return DetectorNodeSettings.parse(values).given() | ros_own
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None
