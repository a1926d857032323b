"""What `detect` and `sar` share."""

import argparse
from typing import Any

from keensight.cli.flags import add_flags, add_ray_flag, flag_values
from keensight.cli.outcome import announce
from keensight.core.settings import Settings
from keensight.io.files import user_path
from keensight.io.settings import AutopilotSettings
from keensight.pipeline.processing import process
from keensight.pipeline.settings import OutputSettings


def add_recording_arguments(parser: argparse.ArgumentParser, source_help: str) -> None:
    parser.add_argument("source", nargs="+", metavar="SOURCE", help=f"{source_help} Several give a folder each.")
    parser.add_argument("--out", type=user_path, required=True, metavar="DIR", help="Folder for the results.")
    parser.add_argument("--topic", default="", help="The bag's image topic, where it has several.")
    add_ray_flag(parser, "several recordings")
    add_flags(parser, AutopilotSettings, "the autopilot")
    add_flags(parser, OutputSettings, "results")


def run_on_recording(options: argparse.Namespace, *kinds: type[Settings], search: bool, **more: Any) -> int:
    flags: dict[str, Any] = {}
    shared: list[type[Settings]] = [AutopilotSettings, OutputSettings]
    for kind in [*kinds, *shared]:
        flags |= flag_values(options, kind)
    flags |= {"search": search, "topic": options.topic, "ray": options.ray}
    outcome = process(options.source, options.out, progress=True, on_end=announce, **flags, **more)
    return int("failed" in outcome.recordings.values())
