"""What each launch file starts. They cannot import Keensight, so they ask the `plan` program, which runs this."""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from keensight.core.errors import SettingsError, suggestion
from keensight.core.program import run_program
from keensight.core.settings import Settings
from keensight.nodes.config import Config, as_arguments, as_switch, checked, read_config
from keensight.nodes.settings import NODES, OUTPUTS, ReplaySettings, camera_topic, fresh_journal, is_ros_name

_NODES_OF = {
    "camera": ("detector", "sar"),
    "sar": ("detector", "sar"),
    "replay": ("detector", "sar"),
    "carla": ("simulator", "detector", "sar"),
    "dta": ("dta",),
}
_PRESETS = {"camera": "detector", "sar": "sar", "replay": "detector", "carla": "carla", "dta": "dta"}
_COMMON = {
    "config": "A preset, or a parameter file. The other arguments override it.",
    "namespace": "The nodes' namespace.",
    "network": "true lets DDS reach other machines.",
    "use_sim_time": "true follows /clock.",
}
_INPUTS = {
    "image": "The camera's topic.",
    "camera_info": "Its calibration's topic, where that is not beside it.",
    "tf": "The topic to read in place of /tf.",
    "tf_static": "The topic to read in place of /tf_static.",
}
_ROS2_LAUNCHS_OWN = ("launch-prefix", "launch-prefix-filter", "emulate_tty", "sigterm_timeout", "sigkill_timeout")


def arguments_of(file: str) -> dict[str, str]:
    """Each argument of a launch file, with its meaning. launch/arguments.json is made from this."""
    arguments = _COMMON if file == "dta" else _COMMON | _INPUTS
    if file == "carla":
        arguments = arguments | {"detect": "false starts the simulator alone."}
    kinds: list[type[Settings]] = [ReplaySettings] if file == "replay" else []
    for kind in [*kinds, *(NODES[node].settings for node in _NODES_OF[file])]:
        arguments = arguments | {name: field.description or "" for name, field in kind.model_fields.items()}
    return arguments


def plan(file: str, given: Mapping[str, str], addressed: Sequence[str]) -> list[dict[str, Any]]:
    """The nodes to start. `given` may hold an outer launch file's own arguments; those `addressed` are meant for us."""
    known = arguments_of(file)
    for name in addressed:
        if name not in known and name not in _ROS2_LAUNCHS_OWN:
            raise SettingsError(f"{file}.launch.py has no argument '{name}'. {suggestion(name, known)}")
    given = {name: value for name, value in given.items() if name in known and value}
    namespace = given.get("namespace", "")
    for name in ("namespace", *_INPUTS):
        if given.get(name, "/") != "/" and not is_ros_name(given[name]):
            raise SettingsError(f"{name}:={given[name]} is not a ROS name. Give one such as /uav/camera.")
    config = _with_arguments(_nodes(file, given), given, addressed, file)
    cameras = {node: values for node, values in config.items() if node in OUTPUTS}
    if "sar" in config:
        config["sar"].setdefault("journal", str(fresh_journal()))  # so that a respawned node goes on with it
    flags = ["--network"] if as_switch("network", given.get("network", False)) else []
    nodes = []
    for node, values in config.items():
        if node in cameras and file == "replay":
            on_exit = "fail"
            own = ["--required", *as_arguments(values), *_remappings(given, values, cameras)]
        elif node in cameras:
            on_exit = "respawn"
            own = [*as_arguments(values), *_remappings(given, values)]
        else:
            on_exit = "end"
            own = as_arguments(values)
        nodes.append({"executable": node, "arguments": [*flags, *own], "on_exit": on_exit})
    if file == "replay":
        nodes.append({"executable": "replay", "arguments": [*flags, *_replay(given, cameras)], "on_exit": "end"})
    return [node | {"namespace": namespace} for node in nodes]


def main() -> int:
    def body() -> None:
        request = json.load(sys.stdin)
        print(json.dumps(plan(request["file"], request["given"], request["addressed"])))

    return run_program(body)


def _nodes(file: str, given: Mapping[str, str]) -> Config:
    name = given.get("config", _PRESETS[file])
    config = read_config(name, given.get("namespace", ""), file if file in NODES else "detector")
    if ("dta" in config) != (file == "dta"):
        raise SettingsError(f"config:={name} does not suit {file}.launch.py. The dta node runs alone, by its own file.")
    if file == "replay":
        config.pop("simulator", None)  # the recording takes its place
    if file == "carla":
        config = {"simulator": {}} | config
        if not as_switch("detect", given.get("detect", True)):
            config = {"simulator": config["simulator"]}
        elif len(config) == 1:
            config["detector"] = {}
    if not config:
        raise SettingsError(f"config:={name} has no detector or sar section. Add one.")
    return config


def _with_arguments(config: Config, given: Mapping[str, str], addressed: Sequence[str], file: str) -> Config:
    for name in addressed:
        if name in given:
            takers = [node for node in _NODES_OF[file] if name in NODES[node].settings.model_fields]
            if takers and config.keys().isdisjoint(takers):
                raise SettingsError(f"{name}:= is for the {takers[0]} node, which this launch does not start.")
    result = {}
    for node, values in config.items():
        own = {
            name: value for name, value in given.items() if name in (*NODES[node].settings.model_fields, "use_sim_time")
        }
        if node in OUTPUTS and (file == "replay" or "simulator" in config):
            own.setdefault("use_sim_time", "true")
        result[node] = checked(node, values | own)
    return result


def _remappings(given: Mapping[str, str], values: Mapping[str, Any], replayed: Config | None = None) -> list[str]:
    """In a replay, every node takes the camera of the first."""
    topics = {name: given[name] for name in _INPUTS if name in given}
    if replayed:
        topics["image"] = _replay_topic(given, replayed)
    cameras = values.get("cameras") or [""]
    if len(cameras) > 1 and topics.keys() & {"image", "camera_info"}:
        raise SettingsError("image:=, camera_info:= and a replay serve one camera, and `cameras` lists several.")
    names = {name: f"/{name}" if name.startswith("tf") else camera_topic(cameras[0], name) for name in topics}
    return [word for name, topic in topics.items() for word in ("-r", f"{names[name]}:={topic}")]


def _replay_topic(given: Mapping[str, str], config: Config) -> str:
    return given.get("image") or _first_camera_topic(next(iter(config.values())), "image")


def _first_camera_topic(values: Mapping[str, Any], name: str) -> str:
    return camera_topic((values.get("cameras") or [""])[0], name)


def _replay(given: Mapping[str, str], config: Config) -> list[str]:
    settings = ReplaySettings.parse({name: given[name] for name in ReplaySettings.model_fields if name in given})
    if not settings.source:
        raise SettingsError("Give source:= a bag, a video, an image or a folder.")
    outputs = tuple(_first_camera_topic(values, OUTPUTS[node]) for node, values in config.items())
    return [*as_arguments(settings.given() | {"outputs": outputs}), "-r", f"image:={_replay_topic(given, config)}"]
