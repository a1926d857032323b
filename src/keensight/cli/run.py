"""`keensight run`"""

import argparse
from collections.abc import Iterable

from keensight.cli.flags import add_flags, flag_values, read_flags
from keensight.errors import SettingsError, require_extra
from keensight.io.files import user_path
from keensight.nodes.config import Config, read_config
from keensight.nodes.settings import NODES, CameraNodeSettings, ReplaySettings

_OWN_FLAGS = ("source", "topic", "out", "overwrite")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", metavar="PRESET|FILE.yaml", help="detector, sar, uav, vehicle, carla, stage, dta or a file."
    )
    parser.add_argument(
        "--out", type=user_path, metavar="DIR", help="With --source: answer every frame and write results."
    )
    parser.add_argument("--overwrite", action="store_true", help="Replace results that are already in DIR.")
    add_node_arguments(parser)
    add_flags(parser, ReplaySettings, "replay", skip=["topic"])


def add_node_arguments(parser: argparse.ArgumentParser, nodes: Iterable[str] = NODES) -> None:
    parser.add_argument("--topic", default="", help="The live camera's topic, or the bag's where it has several.")
    parser.add_argument("--network", action="store_true", help="Let DDS reach other machines.")
    parser.add_argument("--namespace", default="", help="The nodes' ROS namespace.")
    parser.add_argument("--ros-args", nargs=argparse.REMAINDER, default=[], help="The rest goes to detector and sar.")
    add_flags(parser, CameraNodeSettings, "cameras and positions")
    taken = {*CameraNodeSettings.model_fields, *_OWN_FLAGS}
    for name in nodes:
        add_flags(parser, NODES[name], name, skip=taken, any_word=["method"])
        taken |= NODES[name].model_fields.keys()


def run(options: argparse.Namespace) -> None:
    config, replay = (
        _with_flags(read_config(options.config, options.namespace), options),
        read_flags(options, ReplaySettings),
    )
    if options.out and not replay.source and "dta" not in config:
        raise SettingsError("--out needs --source. To keep a live run, record its topics with `ros2 bag record`.")
    require_extra("ros", "Running nodes")
    from keensight.nodes.runner import run_job, run_nodes

    ros = {
        "network": options.network,
        "namespace": options.namespace,
        "ros_arguments": ["--ros-args", *options.ros_args],
    }
    if "dta" in config:
        if len(config) > 1:
            raise SettingsError("The dta node runs alone. Give it a config file of its own.")
        run_job("dta", config["dta"], **ros)
        return
    if not replay.source:
        run_nodes(config, replay, **ros)
        return
    # Imported here, so that a live run starts without the video and report libraries.
    from keensight.cli.detect import announced
    from keensight.io.sources import open_source
    from keensight.report.results import OutputSettings, Results

    source = open_source(replay.source, replay.topic)
    if not options.out:
        run_nodes(config, replay, source, **ros)
        return
    outputs = read_flags(options, OutputSettings)
    job = {f"{node}.{name}": value for node, values in config.items() for name, value in values.items()}
    with announced(
        Results(options.out, source, outputs, "publish to detections", job, search="sar" in config)
    ) as results:
        run_nodes(config, replay, source, results, **ros)


def _with_flags(config: Config, options: argparse.Namespace) -> Config:
    # These flags always have a value, so they count only where they were given and a node takes them.
    own = {name: value for name in _OWN_FLAGS if "dta" in config and (value := getattr(options, name, None))}
    rest = {name: value for name, value in vars(options).items() if name not in _OWN_FLAGS}
    flags = argparse.Namespace(**rest, **{name: str(value) for name, value in own.items()})
    for node in (node for node in NODES if node not in config):
        for name in flag_values(flags, NODES[node]):
            if not any(name in NODES[running].model_fields for running in config):
                raise SettingsError(f"--{name.replace('_', '-')} is for the {node} node, which {options.config} lacks.")
    return {node: values | read_flags(flags, NODES[node]).given() for node, values in config.items()}
