"""The `keensight` command."""

import argparse
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module

from keensight.core.program import run_program, was_signalled

COMMANDS = {
    "demo": "Replay a source through the live nodes over DDS, and write a report.",
    "run": "Run the nodes without ros2 launch, on a camera or a replay.",
    "detect": "Detect in every frame of a bag, video, image or folder.",
    "sar": "Find people in every frame or capture, and say where they are on the map.",
    "sightings": "Make maps and a report from a search's journal of sightings.",
    "station": "Review searches on a map in a browser: confirm, dismiss, and hand over to ground teams.",
    "export": "Convert a model to .onnx, int8 .onnx or .pt, and check the result.",
    "eval": "Score models on a labelled data set, clean, in bad weather and under attack; or a person localiser.",
    "train": "Train a model on a labelled data set, or harden it against an attack.",
    "sim": "Record a bag with ground truth, on the path-traced stage or in CARLA.",
    "dta": "Test a detector against camouflage: fit a DTN, optimise a pattern, score it, or all of that.",
    "doctor": "Say what is installed, what will be slow or silent, and the remedy.",
    "dds": "Print the path of the Fast DDS profile for large images, to give to a camera node.",
}
_ENDED_BY_SIGNAL = ("demo", "run")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    command = arguments[0] if arguments else ""
    stopped_status = 0 if command in _ENDED_BY_SIGNAL else None
    status = run_program(lambda: _dispatch(command, arguments), stopped_status=stopped_status)
    if status and was_signalled():
        print("Stopped before the end.", file=sys.stderr)
    return status


def _dispatch(command: str, arguments: list[str]) -> int | None:
    parser = argparse.ArgumentParser(prog="keensight", description="Perception for drones and vehicles on ROS 2.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    if command not in COMMANDS:
        parser.parse_args(arguments or ["--help"])
    # Only the chosen command is imported, so that none pays for another's libraries.
    module = import_module(f"keensight.cli.{command}")
    subparser = commands.choices[command]
    module.add_arguments(subparser)
    options, unknown = subparser.parse_known_args(arguments[1:])
    if unknown:
        subparser = getattr(options, "parser", subparser)  # that of the command's action
        close = get_close_matches(unknown[0].partition("=")[0], subparser._option_string_actions, n=1)
        subparser.error(f"unknown argument {unknown[0]}." + (f" Did you mean {close[0]}?" if close else ""))
    return module.run(options)
