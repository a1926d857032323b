"""`keensight export`"""

import argparse

from keensight.cli.flags import add_flags, flag_values
from keensight.core.errors import SettingsError
from keensight.detect.export import export
from keensight.detect.settings import ExportSettings
from keensight.io.files import readable, user_path
from keensight.io.sources import open_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="A shipped or hub name, or a .pt or .onnx file.")
    parser.add_argument("--out", type=user_path, required=True, metavar="FILE", help="The .onnx or .pt file to write.")
    parser.add_argument("--int8", action="store_true", help="Quantise to int8. Needs --calibrate.")
    parser.add_argument("--calibrate", metavar="SOURCE", help="Frames like those that the model will meet.")
    parser.add_argument("--topic", default="", help="The calibration bag's image topic, where it has several.")
    add_flags(parser, ExportSettings, "the file")


def run(options: argparse.Namespace) -> None:
    if options.int8 != bool(options.calibrate):
        raise SettingsError("int8 is calibrated on your own frames: pass both --int8 and --calibrate SOURCE.")
    calibration = open_source(options.calibrate, options.topic) if options.int8 else None
    export(options.model, options.out, calibration=calibration, **flag_values(options, ExportSettings))
    print(f"Wrote {readable(options.out)}")
