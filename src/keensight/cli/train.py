"""`keensight train`"""

import argparse
import shlex
from pathlib import Path

from keensight.cli.flags import add_flags
from keensight.cli.recipes import add_preset, read_settings
from keensight.errors import require_extra
from keensight.io.files import readable
from keensight.robust.settings import TrainSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="A VisDrone, DOTA, YOLO, COCO or VOC data set.")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="An unfinished run in it is resumed.")
    parser.add_argument("--overwrite", action="store_true", help="Discard the run that is in DIR.")
    add_preset(parser)
    add_flags(parser, TrainSettings, "training")


def run(options: argparse.Namespace) -> None:
    settings = read_settings(options, "train", TrainSettings)
    require_extra("train", "Training")
    from keensight.robust.training.run import train

    if folder := train(options.dataset, options.out, settings, overwrite=options.overwrite):
        score = ["keensight", "eval", options.dataset, "--model", folder.pt, "--out", options.out / "eval"]
        score += ["--class-map", settings.class_map] if settings.class_map else []
        print(readable(f"Wrote {folder.pt} and {folder.onnx}. To score it:\n  {shlex.join(map(str, score))}"))
