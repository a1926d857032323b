"""`keensight demo`: `run detector` on a source, with results."""

import argparse
import time
from importlib.util import find_spec
from pathlib import Path

from keensight.cli import run as run_command
from keensight.cli.flags import add_flags
from keensight.errors import SourceError
from keensight.nodes.settings import ReplaySettings
from keensight.report.results import OutputSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", nargs="?", metavar="SOURCE", help="Default: the photos in the Ultralytics package.")
    parser.add_argument("--out", type=Path, metavar="DIR", help="Folder for the results. Default: a new one in runs/.")
    run_command.add_node_arguments(parser)
    add_flags(parser, ReplaySettings, "replay", skip=["source", "topic", "loop"])
    add_flags(parser, OutputSettings, "results")


def run(options: argparse.Namespace) -> None:
    options.config = "detector"
    options.source = options.source or str(_sample_photos())
    options.out = options.out or Path("runs", time.strftime("demo-%Y%m%d-%H%M%S"))
    run_command.run(options)


def _sample_photos() -> Path:
    package = find_spec("ultralytics")
    if not package or not package.origin:
        raise SourceError("The sample photos come with the 'train' extra. Pass your own: keensight demo SOURCE")
    return Path(package.origin).parent / "assets"
