"""`keensight run`"""

import argparse
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from keensight.cli.flags import add_flags, flag_values
from keensight.cli.outcome import announce
from keensight.cli.station import add_station_flags, beside_search
from keensight.core.errors import SettingsError, require_extra
from keensight.io.files import user_path
from keensight.nodes.config import Config, read_config
from keensight.nodes.settings import NODES, CameraNodeSettings, ReplaySettings
from keensight.pipeline.settings import PEOPLE, AlertSettings, OutputSettings

_RUNS_OWN = {"out", *ReplaySettings.model_fields, *OutputSettings.model_fields}
"""Flags that are for the replay and the results, unless a node that runs has a setting of that name."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", metavar="PRESET|FILE.yaml", help="detector, sar, uav, vehicle, carla, stage, dta or a file."
    )
    parser.add_argument("--out", default=argparse.SUPPRESS, metavar="DIR", help="Also write results in this folder.")
    add_node_arguments(parser, NODES)
    add_flags(parser, ReplaySettings, "replay", skip=["topic"])


def add_node_arguments(parser: argparse.ArgumentParser, nodes: Iterable[str]) -> None:
    parser.add_argument(
        "--topic", default=argparse.SUPPRESS, help="The live camera's topic, or the bag's where it has several."
    )
    parser.add_argument("--network", action="store_true", help="Let DDS reach other machines.")
    parser.add_argument("--namespace", default="", help="The nodes' ROS namespace.")
    parser.add_argument("--ros-args", nargs=argparse.REMAINDER, default=[], help="The rest goes to detector and sar.")
    add_flags(parser, CameraNodeSettings, "cameras and positions")
    taken = {*CameraNodeSettings.model_fields, *_RUNS_OWN}
    for name in nodes:
        add_flags(parser, NODES[name].settings, name, skip=taken, any_word=["method"])
        taken |= NODES[name].settings.model_fields.keys()
    add_flags(parser, OutputSettings, "results")
    add_flags(parser, AlertSettings, "alerts")
    add_station_flags(parser)


def run(options: argparse.Namespace) -> None:
    config = read_config(options.config, options.namespace)
    own = _flags_left_by_nodes(config, options)
    for name, values in config.items():
        values |= NODES[name].settings.part_of(vars(options)).given()
    replay = ReplaySettings.part_of(own)
    alerts = AlertSettings.part_of(vars(options))
    if (alerts.given() or options.station) and not any(NODES[name].output == PEOPLE for name in config):
        raise SettingsError(f"Alerts and the station are for the sar node, which {options.config} lacks.")
    require_extra("ros", "Running nodes")
    from keensight.nodes.context import Saving
    from keensight.nodes.runner import RosOptions, run_nodes

    ros = RosOptions(options.network, options.namespace, ["--ros-args", *options.ros_args])
    if options.station:
        options.out = own.setdefault("out", new_folder("search"))
    with beside_search(options) as watch, suppress(KeyboardInterrupt):
        saving = Saving(user_path(own["out"]), OutputSettings.part_of(own), announce, watch) if "out" in own else None
        run_nodes(config, replay, ros, saving, alerts)


def new_folder(kind: str) -> Path:
    return Path("runs", time.strftime(f"{kind}-%Y%m%d-%H%M%S"))


def _flags_left_by_nodes(config: Config, options: argparse.Namespace) -> dict[str, Any]:
    taken = {name for node in config for name in NODES[node].settings.model_fields}
    for node, node_type in NODES.items():
        for name in flag_values(options, node_type.settings):
            if name not in taken and name not in _RUNS_OWN:
                raise SettingsError(f"--{name.replace('_', '-')} is for the {node} node, which {options.config} lacks.")
    return {name: value for name, value in vars(options).items() if name in _RUNS_OWN - taken}
