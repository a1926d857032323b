"""`keensight eval`: models scored on clean, corrupted and attacked images."""

import logging
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from keensight.core.detections import Detections
from keensight.core.errors import SettingsError
from keensight.core.frame import Image
from keensight.detect.detector import Detector
from keensight.geo.settings import GeoSettings
from keensight.io.datasets.dataset import Dataset, Sample
from keensight.io.datasets.layouts import collected_warnings, open_dataset, other_split
from keensight.io.sources import open_source
from keensight.pipeline.cluster import Cluster
from keensight.pipeline.pipeline import Detecting, Pipeline
from keensight.robust import checks, metrics, summary
from keensight.robust.batch import letterboxed
from keensight.robust.classes import ClassMap, keep_classes
from keensight.robust.compute import choose_device, seeded
from keensight.robust.data import prepare
from keensight.robust.evaluated_model import EvaluatedModel, load_detectors, match_classes
from keensight.robust.settings import EvalSettings, Objective
from keensight.robust.splits import Fold, patch_folds
from keensight.robust.summary import Entry
from keensight.robust.track_scores import TrackScores
from keensight.robust.trials import CLEAN, Trial, build, plan

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_EXAMPLES = 2
_HUGE_IMAGES = 8
_HUGE_STEPS = 20


@dataclass(frozen=True, eq=False)
class Example:
    """One image of the first model's trial, to look at."""

    name: str
    image: Image
    found: Detections

    @staticmethod
    def of(sample: Sample, image: Image, found: Detections, conf: float) -> "Example":
        found = found.scaled(image.shape[1] / sample.size[0], image.shape[0] / sample.size[1])
        return Example(sample.name, image.copy(), found[found.scores >= conf])


@dataclass(frozen=True, eq=False)
class Outcome:
    answers: list[list[Detections]]
    """For each model that was scored, and each sample."""
    distortion: dict[str, float]
    examples: dict[int, Example]


class Attempt(NamedTuple):
    """One pass over the images, which any worker can make."""

    trial: Trial
    target: int
    objective: Objective


class Evaluation:
    def __init__(self, path: Path, settings: EvalSettings) -> None:
        self.settings = settings
        self._path = path
        class_map = ClassMap(settings.class_map)
        device = choose_device(settings.device)
        with collected_warnings() as self._notes:
            original = open_dataset(path, settings.split)
        detectors = load_detectors(settings.model, settings.imgsz, settings.iou)
        class_map.check([*original.names, *(name for _, each in detectors.values() for name in each.info.names)])
        oriented = original.oriented and all(each.info.oriented for _, each in detectors.values())
        dataset = prepare(original, class_map, settings, oriented=oriented)
        tables = {name: match_classes(name, d.info, class_map, dataset.names) for name, (_, d) in detectors.items()}
        # Only the classes that every model knows, so that their figures can be compared.
        scored = [name for name in dataset.names if all(name in table.values() for table in tables.values())]
        self.unscored = [name for name in dataset.names if name not in scored]
        self.dataset = keep_classes(dataset, {name: name for name in scored})
        if not any(sample.objects for sample in self.dataset.samples):
            raise SettingsError("These images hold no object of a class that every model knows. Use --class-map.")
        if self.unscored:
            log.warning("Not scored, since a model lacks them (see --class-map): %s.", ", ".join(self.unscored))

        self.evaluated_models = []
        most = max(300, metrics.detections_per_class(self.dataset))
        for name, (file, detector) in detectors.items():
            classes = {own: theirs for own, theirs in tables[name].items() if theirs in scored}
            detector.adjust(classes=tuple(classes), max_detections=most)
            about = detector.info, detector.imgsz, detector.letterbox
            self.evaluated_models.append(
                EvaluatedModel(name, file, detector, *about, classes, oriented, detector.iou, device)
            )
        self.attacks = plan(settings.attacks, settings)
        self.corruptions = plan(settings.corruption, settings)
        if self.evaluated_models[0].info.int8 and any(trial.needs_gradients for trial in self.attacks):
            raise SettingsError(
                "An int8 model has no gradients. Name its float model first (--model float.onnx int8.onnx) to score it "
                "on that model's examples, or pass --attack none."
            )
        self._patch_folds: list[Fold] = []
        if "patch" in settings.attacks:
            training = other_split(path, "train")
            if training:
                training = prepare(training, class_map, settings, oriented=oriented)
                training = keep_classes(training, {name: name for name in scored})
            self._patch_folds = patch_folds(self.dataset, training)
        self.examples: dict[Trial, dict[int, Example]] = {}
        self.clean_answers: list[Detections] = []
        self._running: dict[Attempt, Future[Outcome]] = {}

    def run(self, ray: str = "") -> dict[str, Any]:
        """The content of metrics.json. `ray` is the address of a cluster that shares the work."""
        if not ray:
            return self._run()
        with closing(Cluster(ray)) as cluster:
            place = Path.cwd(), self._path, self.settings.model_dump_json(exclude_unset=True)
            self._running = {each: cluster.submit(_attempt_on_worker, *place, each) for each in self._attempts()}
            return self._run()

    def attempt(self, attempt: Attempt) -> Outcome:
        if running := self._running.pop(attempt, None):
            return running.result()
        target = self.evaluated_models[attempt.target]
        scored = self._scored(attempt.trial, target)
        return self._try(attempt.trial, target, scored, self.dataset, objective=attempt.objective)

    def _attempts(self) -> Iterator[Attempt]:
        for number, evaluated in enumerate(self.evaluated_models):
            for trial in [CLEAN, *self.corruptions, *self._attacks_on(evaluated)]:
                yield from (Attempt(trial, number, objective) for objective in self._objectives(trial))

    def _outcome(self, trial: Trial, target: EvaluatedModel, objective: Objective = "scores") -> Outcome:
        return self.attempt(Attempt(trial, self.evaluated_models.index(target), objective))

    def _attacks_on(self, evaluated: EvaluatedModel) -> Sequence[Trial]:
        return [] if evaluated.info.int8 and evaluated is not self.evaluated_models[0] else self.attacks

    def _objectives(self, trial: Trial) -> Sequence[Objective]:
        return self.settings.objective if trial.name == "pgd" else ("scores",)

    def _scored(self, trial: Trial, target: EvaluatedModel) -> list[EvaluatedModel]:
        """The target, and the models that an attack on the first one is transferred to."""
        if target is not self.evaluated_models[0] or trial not in self.attacks:
            return [target]
        return [target, *(each for each in self.evaluated_models[1:] if self.settings.transfer or each.info.int8)]

    def _run(self) -> dict[str, Any]:
        reports: dict[EvaluatedModel, dict[str, Any]] = {
            evaluated: {"attacks": [], "transfer": [], "corruptions": []} for evaluated in self.evaluated_models
        }
        for evaluated, report in reports.items():
            clean = self._outcome(CLEAN, evaluated)
            report["clean"] = self._score(self.dataset, clean.answers[0])
            if evaluated is self.evaluated_models[0]:
                self.clean_answers = clean.answers[0]
                self.examples[CLEAN] = clean.examples
            report["corruptions"] = [self._corrupt(trial, evaluated, report["clean"]) for trial in self.corruptions]
            direct = {trial: self._attack(trial, evaluated, reports) for trial in self._attacks_on(evaluated)}
            huge = None
            if any(trial.needs_gradients for trial in direct):
                huge = self._try_huge_budget(evaluated, clean.answers[0])
            report["flags"] = checks.find_faults(report["clean"]["map50"], direct, huge)
        models = [self._summarise(each, report) | self._follow(each) for each, report in reports.items()]
        return {"format_version": FORMAT_VERSION, **self._describe(), **models[0], "other_models": models[1:]}

    def _follow(self, evaluated: EvaluatedModel) -> dict[str, Any]:
        """A bag's tracks and 3D boxes: on all of its clean frames, at the model's own threshold."""
        if not self.dataset.topic:
            return {}
        detector = Detector(evaluated.path, imgsz=evaluated.imgsz, iou=evaluated.iou, warmup=())
        pipeline = Pipeline(GeoSettings.parse({}), Detecting(detector))
        scores = TrackScores()
        for frame in open_source(self._path, self.dataset.topic):
            pipeline(frame, [scores])
        return scores.figures()

    def _corrupt(self, trial: Trial, evaluated: EvaluatedModel, clean: Entry) -> Entry:
        outcome = self._outcome(trial, evaluated)
        if evaluated is self.evaluated_models[0]:
            self.examples[trial] = outcome.examples
        scores = self._score(self.dataset, outcome.answers[0])
        log.info("%s under %s: mAP50 %.3f", evaluated.name, trial.label, scores["map50"])
        about = {"corruption": trial.name, "strength": int(trial.budget), "kept": summary.share_kept(scores, clean)}
        return about | scores

    def _attack(self, trial: Trial, target: EvaluatedModel, reports: dict[EvaluatedModel, dict[str, Any]]) -> float:
        """Adds the attack to the reports of its target and of the models that it transfers to. Gives its mAP50."""
        leads = target is self.evaluated_models[0]
        scored = self._scored(trial, target)
        about = {"attack": trial.name, "budget": trial.budget, "made_against": target.name}
        outcomes = {each: self._outcome(trial, target, each) for each in self._objectives(trial)}
        for number, evaluated in enumerate(scored):
            runs: dict[str, Entry] = {
                objective: about | outcome.distortion | self._score(self.dataset, outcome.answers[number])
                for objective, outcome in outcomes.items()
            }
            reports[evaluated]["attacks" if evaluated is target else "transfer"].append(summary.worst_objective(runs))
        entry = reports[target]["attacks"][-1]
        if leads:
            self.examples[trial] = outcomes[entry["objective"]].examples
        log.info("%s under %s: mAP50 %.3f", target.name, trial.label, entry["map50"])
        return entry["map50"]

    def _try(
        self,
        trial: Trial,
        target: EvaluatedModel,
        scored: Sequence[EvaluatedModel],
        dataset: Dataset,
        *,
        steps: int | None = None,
        objective: Objective = "scores",
    ) -> Outcome:
        settings = self.settings.changed(steps=steps or self.settings.steps)
        samples = dataset.samples
        answers = [[Detections()] * len(samples) for _ in scored]
        shown = [index for index, sample in enumerate(samples) if sample.objects][:_EXAMPLES]
        examples = {}
        largest = 0.0
        lengths = []
        title = f"{target.name}, {trial.label}"
        with tqdm(total=len(samples), desc=title, unit="image", leave=False, mininterval=1) as progress:
            for fold in self._patch_folds if trial.name == "patch" else [Fold(range(len(samples)), dataset)]:
                perturb = build(trial, target, settings, fold.training, objective)
                for group in letterboxed([samples[i] for i in fold.scored], target.fit, settings.batch, target.device):
                    indices = [fold.scored[index] for index in group.indices]
                    pixels = perturb(group.batch, seeded(target.device, settings.seed, trial.key, indices[0]))
                    change = (pixels - group.batch.pixels) / 255
                    largest = max(largest, float(change.abs().max()))
                    lengths += change.square().sum(dim=(1, 2, 3)).sqrt().tolist()
                    for index, image in zip(indices, group.images(pixels), strict=True):
                        for evaluated, column in zip(scored, answers, strict=True):
                            column[index] = evaluated.detect(image, samples[index].size)
                        if index in shown:
                            examples[index] = Example.of(samples[index], image, answers[0][index], settings.conf)
                    progress.update(len(indices))
        return Outcome(answers, {"max_change": largest, "mean_l2": float(np.mean(lengths))}, examples)

    def _try_huge_budget(self, evaluated: EvaluatedModel, clean: Sequence[Detections]) -> tuple[float, float]:
        chosen = [index for index, sample in enumerate(self.dataset.samples) if sample.objects][:_HUGE_IMAGES]
        few = replace(self.dataset, samples=[self.dataset.samples[index] for index in chosen])
        log.info("To check that the attack works at all, %d images get one that should leave nothing.", len(chosen))
        attacked = self._try(checks.HUGE, evaluated, [evaluated], few, steps=_HUGE_STEPS).answers[0]
        return self._score(few, [clean[index] for index in chosen])["map50"], self._score(few, attacked)["map50"]

    def _score(self, dataset: Dataset, answers: Sequence[Detections]) -> dict[str, Any]:
        return metrics.score(dataset, answers, self.settings.conf)

    def _summarise(self, evaluated: EvaluatedModel, report: dict[str, Any]) -> dict[str, Any]:
        """The worst case counts only attacks made against this very model."""
        attacks = report["attacks"] if self.attacks else [{"attack": "none", "budget": "0"} | report["clean"]]
        return {
            "model": evaluated.name,
            "int8": evaluated.info.int8,
            "imgsz": evaluated.imgsz,
            "iou": evaluated.iou,
            "clean": report.pop("clean"),
            "worst_case": summary.worst(attacks),
            "worst_case_by_eps": summary.worst_by_eps(attacks),
            "worst_transfer": summary.worst(report["transfer"]),
            "kept_by_strength": summary.kept_by_strength(report["corruptions"]),
            **report,
        }

    def _describe(self) -> dict[str, Any]:
        dataset = self.dataset
        about = {
            "name": dataset.name,
            "layout": dataset.layout,
            "images": len(dataset.samples),
            "objects": sum(len(sample.objects) for sample in dataset.samples),
            "oriented": dataset.oriented,
            "notes": self._notes,
            "unscored_classes": self.unscored,
            "detections_per_class": metrics.detections_per_class(dataset),
            "patch_fitted_on": self._patch_folds[0].training.name if self._patch_folds else None,
        }
        return {
            "dataset": about,
            "settings": self.settings.changed(attack=self.settings.attacks).model_dump(mode="json"),
        }


def _attempt_on_worker(home: Path, path: Path, settings: str, attempt: Attempt) -> Outcome:
    os.chdir(home)
    return _worker_evaluation(path, settings).attempt(attempt)


@lru_cache(1)
def _worker_evaluation(path: Path, settings: str) -> Evaluation:
    return Evaluation(path, EvalSettings.model_validate_json(settings))
