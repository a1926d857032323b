"""`keensight dds`"""

import argparse

from keensight.nodes.dds_profile import write_profile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--network", action="store_true", help="A profile that also reaches other machines.")
    parser.add_argument("--radio", action="store_true", help="The same, for compressed images over a lossy link.")


def run(options: argparse.Namespace) -> None:
    print(write_profile(network=options.network or options.radio, radio=options.radio))
