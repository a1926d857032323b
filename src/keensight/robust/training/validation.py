"""Scoring the weights on held-out images as a run goes, and keeping the best."""

import copy
import logging
from dataclasses import replace
from functools import partial
from itertools import cycle
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from keensight.core.boxes import best, one_box_each
from keensight.core.detections import Detections
from keensight.detect.branches import Branch
from keensight.detect.checkpoints import Yolo
from keensight.detect.decode import decode
from keensight.detect.info import DEFAULT_CONF, DEFAULT_IOU
from keensight.detect.letterbox import Letterbox
from keensight.io.datasets.dataset import Dataset
from keensight.io.sampling import spread
from keensight.robust import metrics
from keensight.robust.attacks import bounded
from keensight.robust.attacks.builders import Perturb
from keensight.robust.attacks.objectives import gradient_of
from keensight.robust.attacks.victim import Victim, whole_victim
from keensight.robust.batch import Batch, letterboxed
from keensight.robust.compute import seeded
from keensight.robust.settings import MIDDLING, TrainSettings, levels
from keensight.robust.trials import corrupt_batch

log = logging.getLogger(__name__)

_ROUNDS = 5
_LEAST_STEPS_APART = 50
_MOST_IMAGES = 200
_ATTACKED_IMAGES = 16
_ATTACK_STEPS = 5


class Validation:
    """The best weights have the highest mean mAP50 over what the run trains for: clean, corrupted and attacked."""

    def __init__(self, dataset: Dataset, settings: TrainSettings, device: torch.device) -> None:
        self.dataset = replace(dataset, samples=spread(dataset.samples, _MOST_IMAGES))
        self._settings = settings
        self._device = device
        self._progress = 0.0
        self._step = 0
        self.best: dict[str, Any] = {}
        """The step, the scores and the weights."""

    def is_due(self, step: int, progress: float) -> bool:
        in_next_round = int(progress * _ROUNDS) > int(self._progress * _ROUNDS)
        return progress == 1 or (in_next_round and step - self._step >= _LEAST_STEPS_APART)

    def check(self, model: Yolo, step: int, progress: float) -> dict[str, float]:
        """Score `model`, and keep its weights if they are the best so far."""
        self._progress = progress
        self._step = step
        scores = self._scores(model)
        log.info("Step %d, mAP50 on held-out images: %s.", step, describe(scores))
        # These scores do not see patches or paint, so they would always favour the least hardened weights.
        latest_wins = bool(self._settings.camouflage or self._settings.patch_share)
        if not self.best or latest_wins or fmean(scores.values()) >= fmean(self.best["scores"].values()):
            self.best = {"step": step, "scores": scores, "weights": copy.deepcopy(model.state_dict())}
        return {f"val_{condition}_map50": score for condition, score in scores.items()}

    def state(self) -> dict[str, Any]:
        return {"best": self.best, "validated": (self._progress, self._step)}

    def restore(self, state: dict[str, Any]) -> None:
        self.best = state.get("best", {})
        self._progress, self._step = state.get("validated", (0.0, 0))

    def _scores(self, model: Yolo) -> dict[str, float]:
        settings = self._settings
        victim = whole_victim(model, self._device)
        kinds = cycle(settings.corruption)

        def corrupt(batch: Batch, generator: torch.Generator) -> Tensor:
            return corrupt_batch(batch, next(kinds), MIDDLING, generator)

        def attack(batch: Batch, generator: torch.Generator) -> Tensor:
            eps = min(map(levels, settings.eps))
            return bounded.pgd(batch, gradient_of("class", victim, batch), eps, _ATTACK_STEPS, generator)

        scores = {"clean": self._map50(victim, self.dataset, lambda batch, _: batch.pixels)}
        if settings.corruption:
            scores["corrupted"] = self._map50(victim, self.dataset, corrupt)
        if settings.adversarial != "none":
            labelled = [sample for sample in self.dataset.samples if sample.objects]
            few = replace(self.dataset, samples=spread(labelled, _ATTACKED_IMAGES))
            scores["attacked"] = self._map50(victim, few, attack)
        return scores

    def _map50(self, victim: Victim, dataset: Dataset, perturb: Perturb) -> float:
        fit = partial(Letterbox.rectangular, long_side=victim.model.imgsz, stride=max(32, *victim.strides))
        limit = max(300, metrics.detections_per_class(dataset))
        answers = [Detections()] * len(dataset.samples)
        for group in letterboxed(dataset.samples, fit, 1, self._device):
            pixels = perturb(group.batch, seeded(self._device, self._settings.seed, group.indices[0]))
            answers[group.indices[0]] = group.letterboxes[0].to_source(_detect(victim, pixels, limit))
        return metrics.score(dataset, answers, DEFAULT_CONF)["map50"]


def describe(scores: dict[str, float]) -> str:
    return ", ".join(f"{score:.3f} {condition}" for condition, score in scores.items())


@torch.no_grad()
def _detect(victim: Victim, pixels: Tensor, limit: int) -> Detections:
    """As `Detector` would, without the seconds that an export takes."""
    maps = victim.head_maps(pixels)
    count = len(victim.strides)
    levels = [[Branch(output, ()) for output in range(count + level, len(maps), count)] for level in range(count)]
    outputs = [each.permute(0, 2, 3, 1).float().cpu().numpy() for each in maps]
    found = decode(outputs, levels, pixels.shape[2], metrics.MAP_CONF, np.array(victim.labels, object))
    if victim.model.end2end:
        return best(found, limit)
    return one_box_each(found, getattr(victim.model, "iou", DEFAULT_IOU), limit)
