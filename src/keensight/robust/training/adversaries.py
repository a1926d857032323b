"""What makes the examples in adversarial training."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

import torch
from torch import Generator, Tensor
from tqdm import tqdm

from keensight.detect.checkpoints import Yolo
from keensight.detect.letterbox import Letterbox
from keensight.io.atomic import write_atomically
from keensight.io.datasets.dataset import Sample
from keensight.io.pixels import to_png
from keensight.robust.attacks import bounded
from keensight.robust.attacks.carlini_wagner import carlini_wagner
from keensight.robust.attacks.objectives import gradient_of
from keensight.robust.attacks.victim import Goal, MovingVictim, Victim, whole_victim
from keensight.robust.batch import Batch, letterboxed
from keensight.robust.compute import seeded
from keensight.robust.settings import TrainSettings, levels

log = logging.getLogger(__name__)

T = TypeVar("T")

_CPU_CHUNK = 4  # an attack on more images at once falls out of the CPU's cache
_ALARM_SHARE = 0.05  # on a small crop, an attack that chases as many false alarms as on a frame spreads too thin
_PROBE_IMAGES = 4
_PROBE_STEPS = 10
_FOUND = -2.2  # the logit of 0.1


class Adversary(Protocol):
    def __call__(self, model: Yolo, batch: Batch, progress: float, generator: Generator) -> tuple[Batch, Tensor]:
        """The batch whose labels are learnt, and the pixels to learn them from. `progress` runs from 0 to 1."""

    def inspect(self, model: Yolo, batch: Batch, generator: Generator) -> dict[str, float]:
        """Figures for the log that show whether the hardening is real."""

    def state(self) -> dict[str, Any]:
        """What a checkpoint must hold."""

    def restore(self, state: dict[str, Any]) -> None: ...


class PixelAdversary:
    """Attacks the current weights. With several budgets, each step draws one."""

    def __init__(self, settings: TrainSettings, teacher: Yolo | None = None) -> None:
        self._settings = settings
        self._teacher = teacher
        self._victim = MovingVictim()
        self._transfer_model: Victim | None = None

    def __call__(self, model: Yolo, batch: Batch, progress: float, generator: Generator) -> tuple[Batch, Tensor]:
        settings = self._settings
        victim = self._victim.of(model)
        strength = min(1, progress / settings.ramp) if settings.ramp else 1
        foreign = min(round(len(batch) * settings.transfer_share), len(batch) - 1)
        count = min(max(1, round(len(batch) * settings.adversarial_share)), len(batch) - foreign)
        chunk = count if batch.pixels.is_cuda else _CPU_CHUNK
        pixels = batch.pixels.clone()
        for rows in (slice(start, min(start + chunk, count)) for start in range(0, count, chunk)):
            pixels[rows] = self.attack(Goal(victim, batch[rows], _ALARM_SHARE), strength, generator)
        if foreign:  # Tramèr et al. 2018: another model's examples teach what one's own, at a small budget, do not
            self._transfer_model = self._transfer_model or whole_victim(self._teacher, batch.pixels.device)
            eps = _draw_budget(settings.transfer_eps, strength, generator)
            pixels[-foreign:] = bounded.fgsm(Goal(self._transfer_model, batch[-foreign:]), eps)
        return batch, pixels

    def state(self) -> dict[str, Any]:
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        """Each attack starts afresh."""

    def attack(self, goal: Goal, strength: float, generator: Generator) -> Tensor:
        settings = self._settings
        if settings.adversarial == "cw":
            return carlini_wagner(goal, _draw(settings.c, generator), settings.steps)
        eps = _draw_budget(settings.eps, strength, generator)
        if settings.adversarial == "fgsm":
            return bounded.fgsm(goal, eps)
        objective = _draw(settings.objective, generator)
        gradient = goal.gradient if objective == "scores" else gradient_of(objective, goal.victim, goal.batch)
        if settings.adversarial == "pgd":
            return bounded.pgd(goal.batch, gradient, eps, settings.steps, generator)
        return bounded.fast(goal.batch, gradient, eps, generator)

    def inspect(self, model: Yolo, batch: Batch, generator: Generator) -> dict[str, float]:
        """The share of objects still found. One-step training can collapse: it then resists one step and no more."""
        goal = Goal(self._victim.of(model), batch[:_PROBE_IMAGES])
        eps = min(map(levels, self._settings.eps))
        views = {
            "found_clean": goal.batch.pixels,
            "found_fgsm": bounded.fgsm(goal, eps),
            "found_pgd": bounded.pgd(goal.batch, goal.gradient, eps, _PROBE_STEPS, generator),
        }
        found = {
            name: float((goal.object_logits(goal.victim(pixels), smooth=False) > _FOUND).float().mean().nan_to_num())
            for name, pixels in views.items()
        }
        if found["found_fgsm"] > 0.2 and found["found_pgd"] < 0.1 * found["found_fgsm"]:
            log.warning("The model resists one step but not PGD. If this lasts, lower --eps or use --adversarial pgd.")
        return found


def fixed_examples(
    model: Yolo, samples: Sequence[Sample], settings: TrainSettings, folder: Path, device: torch.device
) -> list[Sample]:
    """`samples` with a share of them replaced by attacked copies, made once against `model` and kept losslessly."""
    share = settings.adversarial_share
    chosen = [index for index in range(len(samples)) if int((index + 1) * share) > int(index * share)]
    result = list(samples)
    victim = whole_victim(model, device)
    adversary = PixelAdversary(settings)
    fit = partial(Letterbox.rectangular, long_side=model.imgsz, stride=max(victim.strides))
    groups = letterboxed([samples[index] for index in chosen], fit, _CPU_CHUNK, device)
    for group in tqdm(groups, "fixed examples", -(-len(chosen) // _CPU_CHUNK), unit="batch", mininterval=1):
        indices = [chosen[index] for index in group.indices]
        paths = [folder / f"{index}.png" for index in indices]
        if not all(path.exists() for path in paths):
            pixels = adversary.attack(Goal(victim, group.batch), 1, seeded(device, settings.seed, indices[0]))
            for path, image in zip(paths, group.images(pixels), strict=True):
                write_atomically(path, to_png(image))
        for index, path, letterbox in zip(indices, paths, group.letterboxes, strict=True):
            sample = samples[index]
            (height, width) = letterbox.scaled
            objects, ignored = (
                found.scaled(width / sample.size[0], height / sample.size[1])
                for found in (sample.objects, sample.ignored)
            )
            result[index] = replace(
                sample, path=path, size=(width, height), objects=objects, ignored=ignored, origin=None
            )
    return result


def _draw(choices: Sequence[T], generator: Generator) -> T:
    return choices[int(torch.randint(len(choices), (), generator=generator, device=generator.device))]


def _draw_budget(budgets: Sequence[str], strength: float, generator: Generator) -> int:
    return max(1, round(strength * levels(_draw(budgets, generator))))
