"""`keensight doctor`"""

import argparse
import logging
import os
from collections import Counter
from itertools import chain
from typing import get_args

from keensight.cli.doctor import camera, machine
from keensight.cli.flags import add_flags, read_flags
from keensight.detect.settings import BackendName
from keensight.geo.settings import GeoSettings
from keensight.io.files import readable, user_path
from keensight.io.settings import AutopilotSettings
from keensight.io.sources.addresses import is_live
from keensight.nodes import dds

_LISTENING_S = 5.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", nargs="?", metavar="SOURCE", help="Also check a recording, a stream or a /topic.")
    parser.add_argument("--topic", default="", help="The bag's image topic. Without SOURCE, a live camera's.")
    parser.add_argument("--network", action="store_true", help="Look for that camera on other machines too.")
    parser.add_argument("--model", nargs="+", default=[], help="The models to try. Default: the shipped ones.")
    parser.add_argument("--backend", choices=get_args(BackendName), default="auto", help="Inference runtime.")
    add_flags(parser, GeoSettings, "positions, as the nodes will be given them")
    add_flags(parser, AutopilotSettings, "the autopilot")


def run(options: argparse.Namespace) -> int:
    settings = read_flags(options, GeoSettings)
    path = user_path(options.source or "")
    logging.getLogger("keensight").setLevel(logging.ERROR)  # its findings say the same
    network = options.network or dds.wants_network(os.environ)
    levels = Counter[str]()
    checks = [machine.check_network(), machine.check_ros(network=network), machine.check_storage()]
    checks += [machine.check_extras(), machine.check_models(options.model, options.backend)]
    if not options.model:
        checks.append(machine.check_search())
    autopilot = read_flags(options, AutopilotSettings)
    if autopilot.mavlink:
        from keensight.cli.doctor.link import check_link

        checks.append(check_link(autopilot.mavlink, settings))
    is_file = options.source and (path.exists() or options.topic or path.suffix or not options.source.startswith("/"))
    if is_file or is_live(options.source or ""):
        checks.append(camera.check_recording(options.source, options.topic, settings, autopilot))
    elif topic := options.source or options.topic:
        checks.append(camera.check_topic(topic, settings, _LISTENING_S, network=network))
    for level, part, text in chain(*checks):
        levels[level] += 1
        print(readable(f"{level:4}  {part}: {text}"), flush=True)
    print(f"\nFailures: {levels['FAIL']}. Warnings: {levels['warn']}.")
    return int(levels["FAIL"] > 0)
