"""`keensight sar`"""

import argparse

from keensight.cli.flags import add_flags
from keensight.cli.recordings import add_recording_arguments, run_on_recording
from keensight.cli.station import add_station_flags, beside_search
from keensight.pipeline.settings import AlertSettings, SearchSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser, "A stream, a bag, a video, an image, a folder, or capture folders.")
    add_flags(parser, SearchSettings, "localiser")
    add_flags(parser, AlertSettings, "alerts")
    add_station_flags(parser)


def run(options: argparse.Namespace) -> int:
    with beside_search(options) as watch:
        return run_on_recording(options, SearchSettings, AlertSettings, search=True, watch=watch)
