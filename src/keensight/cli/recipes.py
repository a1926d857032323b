"""What `train` and `eval` share: their arguments, and settings from a `--preset` file."""

import argparse
from typing import Any

from keensight.cli.flags import flag_values
from keensight.core.errors import SettingsError, suggestion
from keensight.core.settings import S
from keensight.io.files import user_path
from keensight.io.yaml_files import find_preset, read_yaml

_SECTIONS = ("train", "eval", "search")


def add_job_arguments(parser: argparse.ArgumentParser, out_help: str) -> None:
    parser.add_argument(
        "dataset", type=user_path, metavar="DATASET", help="A VisDrone, DOTA, YOLO, COCO or VOC data set."
    )
    parser.add_argument("--out", type=user_path, required=True, metavar="DIR", help=out_help)
    parser.add_argument("--overwrite", action="store_true", help="Replace the results that are in DIR.")
    parser.add_argument("--preset", metavar="NAME|FILE.yaml", help="Settings to start from, such as visdrone-study.")


def has_section(options: argparse.Namespace, section: str) -> bool:
    document = read_yaml(find_preset(options.preset, "config/recipes")) if options.preset else None
    return isinstance(document, dict) and section in document


def read_settings(options: argparse.Namespace, section: str, kind: type[S]) -> S:
    """The preset's section, with the flags over it."""
    values: dict[str, Any] = {}
    if options.preset:
        path = find_preset(options.preset, "config/recipes")
        document = read_yaml(path)
        if not isinstance(document, dict) or not isinstance(document.get(section), dict):
            raise SettingsError(f"{path} has no settings under '{section}:'. Add them, or leave out --preset.")
        if unknown := document.keys() - _SECTIONS:
            name = unknown.pop()
            raise SettingsError(f"{path} has an unknown section '{name}'. {suggestion(str(name), _SECTIONS)}")
        values = document[section]
    return kind.parse(values | flag_values(options, kind))
