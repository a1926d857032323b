"""`keensight train`"""

import argparse
import shlex

from keensight.cli.flags import add_flags, flag_values
from keensight.cli.recipes import add_job_arguments, has_section, read_settings
from keensight.core.errors import SettingsError, require_extra
from keensight.io.files import readable
from keensight.robust.search.settings import SearchTrainSettings
from keensight.robust.settings import TrainSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser, "Folder for the run. An unfinished run in it is resumed.")
    add_flags(parser, TrainSettings, "training")
    add_flags(parser, SearchTrainSettings, "with --preset search", skip=TrainSettings.model_fields)


def run(options: argparse.Namespace) -> None:
    searches = has_section(options, "search")
    own, other = (SearchTrainSettings, TrainSettings) if searches else (TrainSettings, SearchTrainSettings)
    if name := min(flag_values(options, other).keys() - own.model_fields.keys(), default=None):
        raise SettingsError(f"--{name.replace('_', '-')} is {'not' if searches else 'only'} for --preset search.")
    if searches:
        _train_search(options)
    else:
        _train_detector(options)


def _train_search(options: argparse.Namespace) -> None:
    settings = read_settings(options, "search", SearchTrainSettings)
    require_extra("train", "Training")
    from keensight.robust.search.run import MODEL, train_search

    print(train_search(options.dataset, options.out, settings, overwrite=options.overwrite))
    print(readable(f"Wrote {options.out / MODEL}. Give it to `sar` or `eval` as --verifier."))


def _train_detector(options: argparse.Namespace) -> None:
    options.preset = options.preset or ("camouflage" if getattr(options, "camouflage", "") else None)
    settings = read_settings(options, "train", TrainSettings)
    require_extra("train", "Training")
    from keensight.robust.training.run import train

    make_adversary = None
    if settings.camouflage:
        from keensight.dta.hardening import Camouflage

        make_adversary = Camouflage
    if folder := train(
        options.dataset, options.out, settings, overwrite=options.overwrite, make_adversary=make_adversary
    ):
        score = ["keensight", "eval", options.dataset, "--model", folder.pt, "--out", options.out / "eval"]
        score += ["--class-map", settings.class_map] if settings.class_map else []
        print(folder.verdict)
        written = ", ".join(str(path) for path in (folder.pt, folder.onnx, folder.int8) if path.exists())
        print(readable(f"Wrote {written}. To score it:\n  {shlex.join(map(str, score))}"))
