"""`keensight demo`: `run` on a source, with results."""

import argparse

from keensight.cli import run as run_command
from keensight.cli.flags import add_flags
from keensight.io.files import user_path
from keensight.io.sources import DEMO_DRIVE, DEMO_FLIGHT
from keensight.nodes.settings import OUTPUTS, ReplaySettings

_ON_THE_ROAD = ("vehicle", "carla")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", nargs="?", metavar="SOURCE", help="Default: a short flight, or for a vehicle a drive."
    )
    parser.add_argument(
        "--out", type=user_path, metavar="DIR", help="Folder for the results. Default: a new one in runs/."
    )
    parser.add_argument(
        "--preset",
        dest="config",
        default="uav",
        metavar="PRESET|FILE.yaml",
        help="The nodes. Default: uav.",
    )
    run_command.add_node_arguments(parser, OUTPUTS)
    add_flags(parser, ReplaySettings, "replay", skip=["source", "topic", "loop"])


def run(options: argparse.Namespace) -> None:
    options.source = options.source or str(DEMO_DRIVE if options.config in _ON_THE_ROAD else DEMO_FLIGHT)
    options.out = options.out or run_command.new_folder("demo")
    run_command.run(options)
