"""`keensight dds`"""

import argparse

from keensight.nodes import dds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--network", action="store_true", help="A profile that also reaches other machines.")


def run(options: argparse.Namespace) -> None:
    print(dds.profile(network=options.network))
