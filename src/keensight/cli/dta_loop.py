"""`keensight dta loop`: the whole test on the stage, as the commands that one would type."""

import argparse
import json
import shlex
import subprocess
import sys
from pathlib import Path

from keensight.cli.flags import add_flags, read_flags
from keensight.core.errors import KeensightError, require_extra
from keensight.detect import models
from keensight.dta.settings import LoopSettings
from keensight.io.files import readable, reading
from keensight.io.outputs import OutputFolder, paths_among
from keensight.io.recipe import can_resume, write_recipe

FROM_THE_AIR = ["--distances", "30,45,60", "--pitches", "35,60,85", "--fov", "20"]
AIR_IMGSZ = 320  # that narrow view is a quarter of an aerial model's 1280 px
_RECIPE = "loop.json"
_STEPS = ("repaints", "pattern", "score", "ordinary", "hardened", "fresh-pattern", "fresh-score")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, LoopSettings, "the loop")


def run(options: argparse.Namespace) -> None:
    settings = read_flags(options, LoopSettings)
    out = options.out
    require_extra("sim", "The stage")
    shipped = models.locate(settings.model).parent == models.SHIPPED
    air = settings.view == "air" or (settings.view == "auto" and shipped)
    _refuse_inputs_in_steps(out, settings)
    with OutputFolder(out, "dta loop", [_RECIPE], overwrite=options.overwrite) as folder:
        _run_steps(_Steps(folder, settings), settings, air=air)


def _run_steps(steps: "_Steps", settings: LoopSettings, *, air: bool) -> None:
    bag, pattern, score, ordinary, hardened, fresh_pattern, fresh_score = (steps.out / name for name in _STEPS)
    size = ["--imgsz", AIR_IMGSZ] if air else []
    search = ["--minutes", settings.minutes, *size, *(["--classes", *settings.classes] if settings.classes else [])]
    frames = ["--frames", settings.frames]
    transfer = [] if settings.transfer else ["--transfer", "none"]
    alone = ["--transfer", "none", "--other-vehicle", "none"]

    steps.run(bag / "metadata.yaml", "sim", "record", "repaint", "--out", bag, *frames, *(FROM_THE_AIR if air else []))
    steps.run(
        pattern / "optimisation.json", "dta", "optimize", bag, "--out", pattern, "--model", settings.model, *search
    )
    steps.run(score / "report.html", "dta", "evaluate", pattern, "--out", score, *frames, *transfer)
    if not settings.data and steps.is_due(ordinary / "data.yaml"):
        from keensight.dta.ordinary import write_ordinary

        write_ordinary(bag, ordinary, settings.model, AIR_IMGSZ if air else 0)
    steps.mark_done(ordinary)
    training = ["--model", settings.model, "--camouflage", pattern, "--minutes", 2 * settings.minutes]
    steps.run(hardened / "model.onnx", "train", settings.data or ordinary, "--out", hardened, *training)
    model = ["--model", hardened / "model.pt"]
    steps.run(fresh_pattern / "optimisation.json", "dta", "optimize", bag, "--out", fresh_pattern, *model, *search)
    steps.run(
        fresh_score / "report.html",
        "dta",
        "evaluate",
        fresh_pattern,
        "--out",
        fresh_score,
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


def _refuse_inputs_in_steps(out: Path, settings: LoopSettings) -> None:
    for path in paths_among(settings.given()):
        if any(path.resolve().is_relative_to((out / step).resolve()) for step in _STEPS):
            raise KeensightError(f"{out} holds an input of this job. Choose another --out.")


class _Steps:
    """Each step's own command replaces its results. The recipe lists the steps that have yet to run."""

    def __init__(self, folder: OutputFolder, settings: LoopSettings) -> None:
        self.out = folder.path
        self._path = folder.path / _RECIPE
        self._recipe = {"format_version": 1} | settings.model_dump(mode="json")
        self._due = list(_STEPS)
        if not self._path.exists():
            if any((self.out / name).exists() for name in _STEPS):
                raise KeensightError(f"{self.out} holds other results, which are never replaced. Choose another --out.")
        else:
            folder.check(resuming=True)
            with reading(str(self._path), "the recipe of a loop"):
                due = json.loads(self._path.read_bytes()).get("due", [])
            same = can_resume(self._path, self._recipe | {"due": due}, "loop", overwrite=folder.overwrite)
            if same and (due or not folder.overwrite):
                self._due = due
        self._save()

    def is_due(self, result: Path) -> bool:
        return result.parent.name in self._due or not result.exists()

    def mark_done(self, step: Path) -> None:
        self._due = [name for name in self._due if name != step.name]
        self._save()

    def run(self, result: Path, *words: object) -> None:
        """In a process of its own, so that each step has all the memory."""
        if not self.is_due(result):
            return
        arguments = [*map(str, words), "--overwrite"]
        print(readable(f"\n$ keensight {shlex.join(arguments)}"), flush=True)
        with subprocess.Popen([sys.executable, "-m", "keensight", *arguments]) as child:
            try:
                status = child.wait()
            finally:
                child.terminate()  # on a signal, so that it saves its checkpoint
                child.wait()
        if status:
            raise KeensightError("That step failed. Once its cause is mended, the same command goes on from there.")
        self.mark_done(result.parent)

    def _save(self) -> None:
        write_recipe(self._path, self._recipe | {"due": self._due})
