"""`keensight dta loop`: the whole test on the stage, as the commands that one would type."""

import argparse
import json
import shlex
import subprocess
import sys
from pathlib import Path

from keensight.cli.flags import add_flags, read_flags
from keensight.detect import models
from keensight.dta.settings import LoopSettings
from keensight.errors import KeensightError, require_extra
from keensight.io.files import readable, remove
from keensight.io.recipe import check_recipe, write_recipe

_FROM_THE_AIR = ["--distances", "30,45,60", "--pitches", "35,60,85", "--fov", "20"]
_AIR_IMGSZ = 320  # that narrow view is a quarter of an aerial model's 1280 px
_STEPS = ("repaints", "pattern", "score", "ordinary", "hardened", "fresh-pattern", "fresh-score")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, LoopSettings, "the loop")


def run(options: argparse.Namespace) -> None:
    settings, out = read_flags(options, LoopSettings), options.out
    require_extra("sim", "The stage")
    shipped = models.locate(settings.model).parent == models.SHIPPED
    air = settings.view == "air" or (settings.view == "auto" and shipped)
    _claim(out, settings, overwrite=options.overwrite)
    bag, pattern, score, ordinary, hardened, fresh_pattern, fresh_score = (out / name for name in _STEPS)
    size = ["--imgsz", _AIR_IMGSZ] if air else []
    search = ["--minutes", settings.minutes, *size, *(["--classes", *settings.classes] if settings.classes else [])]
    frames, transfer = ["--frames", settings.frames], [] if settings.transfer else ["--transfer", "none"]
    alone = ["--transfer", "none", "--other-vehicle", "none"]

    _step(bag / "metadata.yaml", "sim", "record", "repaint", "--out", bag, *frames, *_FROM_THE_AIR * air)
    _step(pattern / "optimisation.json", "dta", "optimize", bag, "--out", pattern, "--model", settings.model, *search)
    _step(score / "report.html", "dta", "evaluate", pattern, "--out", score, "--overwrite", *frames, *transfer)
    if not settings.data and not (ordinary / "data.yaml").exists():
        from keensight.dta.ordinary import write_ordinary

        write_ordinary(bag, ordinary, settings.model, _AIR_IMGSZ * air)
    training = ["--model", settings.model, "--camouflage", pattern, "--minutes", 2 * settings.minutes]
    _step(hardened / "model.onnx", "train", settings.data or ordinary, "--out", hardened, *training)
    model = ["--model", hardened / "model.pt"]
    _step(fresh_pattern / "optimisation.json", "dta", "optimize", bag, "--out", fresh_pattern, *model, *search)
    _step(
        fresh_score / "report.html",
        "dta",
        "evaluate",
        fresh_pattern,
        "--out",
        fresh_score,
        "--overwrite",
        *frames,
        *alone,
    )

    for title, folder in (("Before", score), ("Hardened", fresh_score)):
        row = json.loads((folder / "metrics.json").read_bytes())["rows"][0]
        print(
            f"{title}: AP50 {row['plain']['ap50']:.2f} in plain paint, and {row['optimised']['ap50']:.2f} under a "
            f"pattern made against it. Report: {readable((folder / 'report.html').absolute())}"
        )
    if not settings.data:
        print("Only stage views guarded its ordinary accuracy. Before flying it, harden with --data, and run `eval`.")


def _claim(out: Path, settings: LoopSettings, *, overwrite: bool) -> None:
    path, recipe = out / "loop.json", {"format_version": 1} | settings.model_dump(mode="json")
    if not path.exists() and any((out / name).exists() for name in _STEPS):
        raise KeensightError(f"{out} holds other results, which are never replaced. Choose another --out.")
    if overwrite:
        inputs = (Path(name).expanduser().resolve() for name in (settings.model, settings.data) if name)
        if any(each.is_relative_to((out / step).resolve()) for each in inputs for step in _STEPS):
            raise KeensightError(f"{out} holds an input of this job. Choose another --out.")
        remove(out / name for name in (*_STEPS, "repaints.partial"))
    elif path.exists():
        check_recipe(path, recipe, "loop")
    write_recipe(path, recipe)


def _step(result: Path, *words: object) -> None:
    """In a process of its own, so that each step has all the memory. One that has its result is not run again."""
    arguments = list(map(str, words))
    if not result.exists():
        print(readable(f"\n$ keensight {shlex.join(arguments)}"), flush=True)
        with subprocess.Popen([sys.executable, "-m", "keensight", *arguments]) as child:
            try:
                status = child.wait()
            finally:
                child.terminate()  # on a signal, so that it saves its checkpoint
                child.wait()
        if status:
            raise KeensightError("That step failed. Once its cause is mended, the same command goes on from there.")
