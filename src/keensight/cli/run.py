"""`keensight run`"""

import argparse
from pathlib import Path

from keensight.cli.flags import add_flags, read_flags
from keensight.errors import SettingsError, require_extra
from keensight.nodes.settings import DetectorNodeSettings, ReplaySettings, read_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="PRESET|FILE.yaml", help="detector, vehicle, or a ROS 2 parameter file.")
    parser.add_argument("--out", type=Path, metavar="DIR", help="With --source: answer every frame and write results.")
    parser.add_argument("--overwrite", action="store_true", help="Replace results that are already in DIR.")
    add_node_arguments(parser)
    add_flags(parser, ReplaySettings, "replay", skip=["topic"])


def add_node_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--topic", default="", help="The live camera's topic, or the bag's where it has several.")
    parser.add_argument("--network", action="store_true", help="Let DDS reach other machines.")
    parser.add_argument("--ros-args", nargs=argparse.REMAINDER, default=[], help="The rest goes to the detector node.")
    add_flags(parser, DetectorNodeSettings, "detector")


def run(options: argparse.Namespace) -> None:
    parameters = read_config(options.config) | read_flags(options, DetectorNodeSettings).given()
    replay = read_flags(options, ReplaySettings)
    if options.out and not replay.source:
        raise SettingsError("--out needs --source. To keep a live run, record its topics with `ros2 bag record`.")
    require_extra("ros", "Running nodes")
    from keensight.nodes.runner import run_nodes

    ros = {"network": options.network, "ros_arguments": ["--ros-args", *options.ros_args]}
    if not replay.source:
        run_nodes(parameters, replay, **ros)
        return
    # Imported here, so that a live run starts without the video and report libraries.
    from keensight.cli.detect import announced
    from keensight.io.sources import open_source
    from keensight.report.results import OutputSettings, Results

    source = open_source(replay.source, replay.topic)
    if not options.out:
        run_nodes(parameters, replay, source, **ros)
        return
    outputs = read_flags(options, OutputSettings)
    with announced(Results(options.out, source, outputs, "publish to detections")) as results:
        run_nodes(parameters, replay, source, results, **ros)
