"""`keensight dta evaluate`: a pattern's scores on poses and light that its optimisation did not see."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from keensight.core.detections import Detections
from keensight.core.errors import KeensightError, SettingsError
from keensight.core.frame import Image
from keensight.detect import models
from keensight.dta import scores, trials
from keensight.dta.canvas import Shader
from keensight.dta.detectors import VehicleFinder
from keensight.dta.optimize import LESS_EXACT, PATTERN, digest, origin_of
from keensight.dta.recording import Recording
from keensight.dta.settings import BagSettings, DetectorChoice, EvaluateSettings
from keensight.dta.trials import PAINTS, Trial
from keensight.io.files import user_path
from keensight.io.pixels import shrink
from keensight.robust.compute import choose_device
from keensight.robust.job import FORMAT_VERSION
from keensight.sim.pattern import Pattern
from keensight.sim.plans import COMMON_PAINTS, REPAINTS, Paint
from keensight.sim.settings import RecordSettings

log = logging.getLogger(__name__)

_SCENE = ("vehicle", "body", "skies", "samples", "size", "fov", "distances", "pitches")
_NEW_SEEDS = 1_000_003
_KEPT_VIEWS = 120
_KEPT_SIDE = 480


class Row(NamedTuple):
    detector: str
    vehicle: str
    renderer: str
    """stage or predicted."""


class Example(NamedTuple):
    place: dict[str, float]
    pictures: list[Image]
    found: list[Detections]


class Evaluation:
    def __init__(self, path: Path, settings: EvaluateSettings) -> None:
        path = path / PATTERN if path.is_dir() else path
        if not path.is_file():
            raise SettingsError(f"There is no pattern at {path}. Give the --out folder of `keensight dta optimize`.")
        self.path = path
        self.pattern = Pattern.read(path, settings.pattern_size)
        self.origin = origin_of(path)
        before = self.origin.get("settings", {})
        self._plan = self.origin.get("plan", {})
        inherited = {name: before[name] for name in {*BagSettings.model_fields, "dtn", "imgsz"} & before.keys()}
        if "model" not in settings.given():
            inherited |= {name: before[name] for name in DetectorChoice.model_fields.keys() & before.keys()}
        self._plan = {} if self._plan.get("in_carla") else self._plan
        """The recorder's settings, if the pattern was made on the stage."""
        if before and not (settings.stage or self._plan):
            inherited["bag"] = before["bag"]
        self.settings = settings.changed(**inherited | settings.given())
        self._vehicle: Any = settings.given().get("vehicle") or self._plan.get("vehicle", settings.vehicle)
        self._device = choose_device(settings.device)
        self.notes: list[str] = []
        self.examples: list[Example] = []
        self._outcomes: dict[Row, list[list[scores.Outcome]]] = defaultdict(list)
        self._places: dict[Row, list[dict[str, float]]] = defaultdict(list)
        self._own = VehicleFinder(self.settings.model, self.settings.imgsz, self.settings.classes, self._device)
        self._strangers = list(self._load_strangers())

    def run(self) -> dict[str, Any]:
        settings = self.settings
        shading = self._predict_bag() if settings.bag else self._render()
        if shading == "shipped DTN":
            self.notes.append(LESS_EXACT)
        attacked = self.origin.get("model_sha256") == digest(models.locate(settings.model))
        main = next(iter(self._outcomes))
        rows = [
            row._asdict()
            | {"transfer": not attacked or row[:2] != main[:2] or self._vehicle != self._plan.get("vehicle")}
            | {
                paint: scores.breakdown(outcomes, self._places[row], settings.conf)
                for paint, outcomes in zip(PAINTS, zip(*views, strict=True), strict=True)
            }
            for row, views in self._outcomes.items()
        ]
        facts = {"method": self.origin.get("method"), "shading": shading, "conf": settings.conf}
        pattern = {"texels": list(self.pattern.rgb.shape[1::-1]), "metres": self.pattern.metres}
        return {"format_version": FORMAT_VERSION, **facts, "pattern": pattern, "rows": rows, "notes": self.notes}

    def _load_strangers(self) -> Iterator[VehicleFinder]:
        for name in self.settings.transfer:
            if name not in ("", "none"):
                try:
                    finder = VehicleFinder(name, 0, (), self._device)
                except KeensightError as error:
                    if "transfer" in self.settings.given():
                        raise
                    self.notes.append(f"Transfer to another family was not scored. {error}")
                    log.warning("%s", self.notes[-1])
                else:
                    if finder.name == self._own.name:
                        finder.name += " (other)"
                    yield finder

    def _render(self) -> str:
        settings = self.settings
        plan = self._plan
        scene = {name: plan[name] for name in _SCENE if name in plan} | {"frames": settings.frames}
        seed = (plan.get("seed", 0) + _NEW_SEEDS + settings.seed) % 2**32
        stage = RecordSettings.parse(scene | {"seed": seed})
        stage = stage if self._vehicle == stage.vehicle else stage.changed(vehicle=self._vehicle, body="")
        # Predicted just as the optimisation saw it.
        repainted = plan.get("plan", "repaint") == "repaint"
        references: tuple[Paint, ...] = REPAINTS if repainted else ()
        shader = Shader(settings.dtn, repainted, self._device)
        name = Path(self._vehicle).name
        for trial in self._progress(trials.on_stage(self.pattern, stage, references), name):
            self._score(trial, trial.rendered, name, "stage", [self._own, *self._strangers], keep=True)
            self._score(trial, self._predicted(trial, shader), name, "predicted", [self._own])
        other = settings.other_vehicle
        other = ("hatchback" if self._vehicle == "suv" else "suv") if other == "auto" else other
        if other not in ("none", self._vehicle):
            for trial in self._progress(
                trials.on_stage(self.pattern, stage.changed(vehicle=other, body=""), ()), other
            ):
                self._score(trial, trial.rendered, Path(other).name, "stage", [self._own])
        return shader.kind

    def _predict_bag(self) -> str:
        settings = self.settings
        path = user_path(self.settings.bag)
        if not path.exists():
            raise SettingsError(f"{path} does not exist. Give the bag with --bag, or score on the stage with --stage.")
        recording = Recording(path, settings)
        seen = self.origin.get("data") == recording.fingerprint
        if seen and recording.on_stage:
            raise SettingsError("The pattern was made from all of this bag. Leave out --bag, to render new poses.")
        self._vehicle = recording.plan["vehicle"] if recording.on_stage else None
        self.notes.append("No renderer here can put a pattern on this vehicle, so every figure is a prediction.")
        shader = Shader(settings.dtn, recording.has_repaints, self._device)
        views = recording.views(held_out=seen or None, limit=settings.frames)
        for number, view in enumerate(self._progress(views, "views")):
            trial = Trial(view, trials.paints_for(self.pattern, COMMON_PAINTS[number % len(COMMON_PAINTS)], number))
            finders = [self._own, *self._strangers]
            self._score(trial, self._predicted(trial, shader), settings.target, "predicted", finders, keep=True)
        return shader.kind

    def _progress(self, items: Iterable[Any], title: str) -> Iterator[Any]:
        count = 0
        for item in tqdm(items, title, self.settings.frames, unit="pose"):
            count += 1
            yield item
        if not count:
            raise SettingsError("The vehicle is too small or too near in every pose. Record from other distances.")

    def _predicted(self, trial: Trial, shader: Shader) -> list[Image]:
        return trials.predictions(trial, shader, self.pattern.metres, self._device)

    def _score(
        self,
        trial: Trial,
        pictures: list[Image],
        vehicle: str,
        renderer: str,
        finders: list[VehicleFinder],
        *,
        keep: bool = False,
    ) -> None:
        view = trial.view
        for finder in finders:
            row = Row(finder.name, vehicle, renderer)
            answers = [finder(each, view.label) for each in pictures]
            self._outcomes[row].append([scores.Outcome.of(found, view.truth, view.others) for found in answers])
            self._places[row].append(view.place)
            if keep and finder is self._own and len(self.examples) < _KEPT_VIEWS:
                small = [shrink(picture, _KEPT_SIDE) for picture in pictures]
                scale = len(small[0]) / len(pictures[0])
                shown = [
                    found[np.flatnonzero(found.scores >= self.settings.conf)].scaled(scale, scale) for found in answers
                ]
                self.examples.append(Example(view.place, small, shown))
