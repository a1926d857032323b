"""`keensight eval`: models scored on clean and attacked images."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from keensight.detections import Detections
from keensight.errors import SettingsError
from keensight.frame import Image
from keensight.io.datasets.dataset import Dataset
from keensight.io.datasets.layouts import open_dataset, other_split
from keensight.robust import checks, metrics
from keensight.robust.batch import letterboxed
from keensight.robust.classes import ClassMap, keep_classes
from keensight.robust.compute import choose_device, seeded
from keensight.robust.data import prepare
from keensight.robust.settings import BOUNDED, EvalSettings
from keensight.robust.subject import Subject, load_detectors, match_classes
from keensight.robust.trials import CLEAN, Trial, arm, plan

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_EXAMPLES = 2
_HUGE_IMAGES, _HUGE_STEPS = 8, 20


@dataclass(frozen=True, eq=False)
class Example:
    """One image of the first model's trial, to look at."""

    name: str
    image: Image
    found: Detections


@dataclass(frozen=True, eq=False)
class Outcome:
    answers: list[list[Detections]]
    """For each model that was scored, and each sample."""
    distortion: dict[str, float]
    examples: dict[int, Example]


class Evaluation:
    def __init__(self, path: Path, settings: EvalSettings) -> None:
        self.settings = settings
        class_map, device = ClassMap(settings.class_map), choose_device(settings.device)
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

        self.subjects = []
        most = max(300, metrics.detections_per_class(self.dataset))
        for name, (file, detector) in detectors.items():
            classes = {own: theirs for own, theirs in tables[name].items() if theirs in scored}
            detector.adjust(classes=tuple(classes), max_detections=most)
            about = detector.info, detector.imgsz, detector.letterbox
            self.subjects.append(Subject(name, file, detector, *about, classes, oriented, detector.iou, device))
        self.trials = plan(settings)
        if self.subjects[0].info.int8 and any(trial.attack != "noise" for trial in self.trials):
            raise SettingsError(
                "An int8 model has no gradients. Name its float model first (--model float.onnx int8.onnx) to score it "
                "on that model's examples, or pass --attack none."
            )
        self._practice = self.dataset
        if "patch" in settings.attack and settings.split != "train" and (other := other_split(path, "train")):
            other = keep_classes(
                prepare(other, class_map, settings, oriented=oriented), {name: name for name in scored}
            )
            self._practice = other if any(sample.objects for sample in other.samples) else self.dataset
        self.examples: dict[Trial, dict[int, Example]] = {}
        self.clean_answers: list[Detections] = []

    def run(self) -> dict[str, Any]:
        """The content of metrics.json."""
        reports: dict[Subject, dict[str, Any]] = {subject: {"attacks": [], "transfer": []} for subject in self.subjects}
        for subject in self.subjects:
            leads = subject is self.subjects[0]
            others = [each for each in self.subjects[1:] if leads and (self.settings.transfer or each.info.int8)]
            clean = self._try(CLEAN, subject, [subject], self.dataset)
            reports[subject]["clean"] = self._score(self.dataset, clean.answers[0])
            if leads:
                self.clean_answers, self.examples[CLEAN] = clean.answers[0], clean.examples
            direct = {}
            for trial in self.trials if leads or not subject.info.int8 else []:
                outcome = self._try(trial, subject, [subject, *others], self.dataset)
                about = {"attack": trial.attack, "budget": trial.budget, "made_against": subject.name}
                for each, answers in zip([subject, *others], outcome.answers, strict=True):
                    entry = about | outcome.distortion | self._score(self.dataset, answers)
                    reports[each]["attacks" if each is subject else "transfer"].append(entry)
                direct[trial] = reports[subject]["attacks"][-1]["map50"]
                log.info("%s under %s: mAP50 %.3f", subject.name, trial.label, direct[trial])
                if leads:
                    self.examples[trial] = outcome.examples
            huge = (
                self._try_huge_budget(subject, clean.answers[0]) if any(t.attack != "noise" for t in direct) else None
            )
            reports[subject]["flags"] = checks.find_faults(reports[subject]["clean"]["map50"], direct, huge)
        models = [self._summarise(subject, report) for subject, report in reports.items()]
        return {"format_version": FORMAT_VERSION, **self._describe(), **models[0], "other_models": models[1:]}

    def _try(
        self, trial: Trial, target: Subject, scored: Sequence[Subject], dataset: Dataset, steps: int | None = None
    ) -> Outcome:
        settings, samples = self.settings.changed(steps=steps or self.settings.steps), dataset.samples
        attack = arm(trial, target, settings, self._practice)
        answers = [[Detections()] * len(samples) for _ in scored]
        shown = [index for index, sample in enumerate(samples) if sample.objects][:_EXAMPLES]
        examples, largest, lengths = {}, 0.0, []
        title = f"{target.name}, {'clean' if trial == CLEAN else trial.label}"
        with tqdm(total=len(samples), desc=title, unit="image", leave=False, mininterval=1) as progress:
            for group in letterboxed(samples, target.fit, settings.batch, target.device):
                pixels = attack(group.batch, seeded(target.device, settings.seed, trial.key, group.indices[0]))
                change = (pixels - group.batch.pixels) / 255
                largest = max(largest, float(change.abs().max()))
                lengths += change.square().sum(dim=(1, 2, 3)).sqrt().tolist()
                for index, image in zip(group.indices, group.images(pixels), strict=True):
                    width, height = samples[index].size
                    for subject, column in zip(scored, answers, strict=True):
                        column[index] = subject.detect(image, (width, height))
                    if index in shown:
                        found = answers[0][index].scaled(image.shape[1] / width, image.shape[0] / height)
                        examples[index] = Example(
                            samples[index].name, image.copy(), found[found.scores >= settings.conf]
                        )
                progress.update(len(group.indices))
        return Outcome(answers, {"max_change": largest, "mean_l2": float(np.mean(lengths))}, examples)

    def _try_huge_budget(self, subject: Subject, clean: Sequence[Detections]) -> tuple[float, float]:
        chosen = [index for index, sample in enumerate(self.dataset.samples) if sample.objects][:_HUGE_IMAGES]
        few = replace(self.dataset, samples=[self.dataset.samples[index] for index in chosen])
        attacked = self._try(checks.HUGE, subject, [subject], few, _HUGE_STEPS).answers[0]
        return self._score(few, [clean[index] for index in chosen])["map50"], self._score(few, attacked)["map50"]

    def _score(self, dataset: Dataset, answers: Sequence[Detections]) -> dict[str, Any]:
        return metrics.score(dataset, answers, self.settings.conf)

    def _summarise(self, subject: Subject, report: dict[str, Any]) -> dict[str, Any]:
        """The worst case counts only attacks made against this very model."""

        def worst(entries: list[dict[str, Any]]) -> dict[str, Any] | None:
            entry = min(entries, key=lambda entry: entry["map50"], default=None)
            return entry and {key: entry[key] for key in ("attack", "budget", "map50", "map50_95", "recall")}

        attacks = report["attacks"] if self.trials else [{"attack": "none", "budget": "0"} | report["clean"]]
        bounded = [entry for entry in attacks if entry["attack"] in BOUNDED]
        budgets = dict.fromkeys(entry["budget"] for entry in bounded)
        return {
            "model": subject.name,
            "int8": subject.info.int8,
            "imgsz": subject.imgsz,
            "iou": subject.iou,
            "clean": report.pop("clean"),
            "worst_case": worst(attacks),
            "worst_case_by_eps": {eps: worst([e for e in bounded if e["budget"] == eps]) for eps in budgets},
            "worst_transfer": worst(report["transfer"]),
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
            "unscored_classes": self.unscored,
            "detections_per_class": metrics.detections_per_class(dataset),
            "patch_fitted_on": self._practice.name if "patch" in self.settings.attack else None,
        }
        return {"dataset": about, "settings": self.settings.model_dump(mode="json")}
