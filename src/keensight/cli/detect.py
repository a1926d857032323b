"""`keensight detect`"""

import argparse

from keensight.cli.flags import add_flags
from keensight.cli.recordings import add_recording_arguments, run_on_recording
from keensight.pipeline.settings import DetectSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser, "A stream, a bag, a video, an image or a folder.")
    add_flags(parser, DetectSettings, "detector", skip=["warmup"])


def run(options: argparse.Namespace) -> int:
    return run_on_recording(options, DetectSettings, search=False)
