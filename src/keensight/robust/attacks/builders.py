"""Each attack of the table, made ready to run on one model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Generator, Tensor
from tqdm import tqdm

from keensight.detect.letterbox import Fit
from keensight.io.datasets.dataset import Dataset
from keensight.robust.attacks import bounded, patch
from keensight.robust.attacks.carlini_wagner import carlini_wagner
from keensight.robust.attacks.objectives import gradient_of
from keensight.robust.attacks.victim import Goal, Victim
from keensight.robust.batch import Batch, letterboxed
from keensight.robust.compute import seeded
from keensight.robust.settings import EvalSettings, Objective, levels

Perturb = Callable[[Batch, Generator], Tensor]
"""Gives the batch's changed pixels."""


class Attackable(Protocol):
    device: torch.device

    @property
    def fit(self) -> Fit: ...

    @property
    def victim(self) -> Victim: ...

    @property
    def exact_victim(self) -> Victim: ...


@dataclass(frozen=True)
class AttackSetup:
    evaluated: Attackable
    settings: EvalSettings
    budget: str
    objective: Objective
    training_data: Dataset
    """What a universal patch is optimised on."""


AttackBuilder = Callable[[AttackSetup], Perturb]


def noise(setup: AttackSetup) -> Perturb:
    return lambda batch, generator: bounded.noise(batch, levels(setup.budget), generator)


def fgsm(setup: AttackSetup) -> Perturb:
    return lambda batch, _: bounded.fgsm(Goal(setup.evaluated.victim, batch), levels(setup.budget))


def pgd(setup: AttackSetup) -> Perturb:
    def attack(batch: Batch, generator: Generator) -> Tensor:
        gradient = gradient_of(setup.objective, setup.evaluated.victim, batch)
        return bounded.pgd(batch, gradient, levels(setup.budget), setup.settings.steps, generator)

    return attack


def apgd(setup: AttackSetup) -> Perturb:
    def attack(batch: Batch, generator: Generator) -> Tensor:
        return bounded.apgd(Goal(setup.evaluated.victim, batch), levels(setup.budget), setup.settings.steps, generator)

    return attack


def square(setup: AttackSetup) -> Perturb:
    def attack(batch: Batch, generator: Generator) -> Tensor:
        goal = Goal(setup.evaluated.exact_victim, batch)
        return bounded.square(goal, levels(setup.budget), setup.settings.queries, generator)

    return attack


def cw(setup: AttackSetup) -> Perturb:
    return lambda batch, _: carlini_wagner(
        Goal(setup.evaluated.victim, batch), float(setup.budget), setup.settings.steps
    )


def optimised_patch(setup: AttackSetup) -> Perturb:
    steps = setup.settings.patch_steps
    generator = seeded(setup.evaluated.device, setup.settings.seed)
    optimiser = patch.PatchOptimiser(float(setup.budget), generator)
    batches = _endless_batches(setup)
    for step in tqdm(range(steps), "patch", unit="step", leave=False):
        optimiser.step(setup.evaluated.victim, next(batches), step / steps, generator)
    picture = optimiser.picture.detach()
    return lambda batch, random: patch.apply_patch(batch, picture, float(setup.budget), random)


def random_patch(setup: AttackSetup) -> Perturb:
    picture = patch.random_picture(seeded(setup.evaluated.device, setup.settings.seed))
    return lambda batch, random: patch.apply_patch(batch, picture, float(setup.budget), random)


def _endless_batches(setup: AttackSetup) -> Iterator[Batch]:
    samples = [sample for sample in setup.training_data.samples if sample.objects]
    size = setup.settings.batch
    random = np.random.default_rng(setup.settings.seed)
    while True:
        chosen = [samples[index] for index in random.permutation(len(samples))[: 8 * size]]
        for group in letterboxed(chosen, setup.evaluated.fit, size, setup.evaluated.device):
            yield group.batch
