"""`keensight sim`"""

import argparse
from typing import get_args

from keensight.cli.flags import add_flags, read_flags
from keensight.io.files import readable, user_path
from keensight.sim.record import record
from keensight.sim.settings import Plan, RecordSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["record"], help="Write a bag with ground truth.")
    parser.add_argument(
        "plan", choices=get_args(Plan), help="Round a vehicle; the same in nine paints; a survey line; a street."
    )
    parser.add_argument("--out", type=user_path, required=True, metavar="BAG", help="An unfinished one is resumed.")
    parser.add_argument("--overwrite", action="store_true", help="Replace BAG if it exists.")
    add_flags(parser, RecordSettings, "recording")


def run(options: argparse.Namespace) -> None:
    frames = record(options.plan, options.out, read_flags(options, RecordSettings), overwrite=options.overwrite)
    print(f"Wrote {frames} frames to {readable(options.out)}")
