"""`keensight sar`"""

import argparse

from keensight.cli.flags import add_flags
from keensight.cli.recordings import add_recording_arguments, run_on_recording
from keensight.pipeline.settings import SearchSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser, "A bag, a video, an image, a folder, or capture folders.")
    add_flags(parser, SearchSettings, "localiser")


def run(options: argparse.Namespace) -> None:
    run_on_recording(options, SearchSettings, search=True)
