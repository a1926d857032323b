"""One attack at one budget, ready to run on a model."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from torch import Generator, Tensor
from tqdm import tqdm

from keensight.io.datasets.dataset import Dataset
from keensight.robust.attacks import bounded
from keensight.robust.attacks.carlini_wagner import carlini_wagner
from keensight.robust.attacks.patch import apply_patch, fit_patch
from keensight.robust.attacks.victim import Goal
from keensight.robust.batch import Batch, letterboxed
from keensight.robust.compute import seeded
from keensight.robust.settings import BOUNDED, EvalSettings, levels
from keensight.robust.subject import Subject

Attack = Callable[[Batch, Generator], Tensor]


@dataclass(frozen=True)
class Trial:
    attack: str
    budget: str
    """ε as the user wrote it, Carlini-Wagner's c, or the patch's size."""

    @property
    def label(self) -> str:
        return (
            f"{self.attack} {'ε' if self.attack in BOUNDED else 'c' if self.attack == 'cw' else 'size'}={self.budget}"
        )

    @property
    def key(self) -> int:
        """Seeds its random choices, so that they do not depend on which other trials run."""
        return zlib.crc32(self.label.encode())


CLEAN = Trial("none", "0")


def plan(settings: EvalSettings) -> list[Trial]:
    others = {"cw": [f"{c:g}" for c in sorted(settings.c)], "patch": [f"{settings.patch_size:g}"]}
    budgets = sorted(settings.eps, key=levels)
    return list(dict.fromkeys(Trial(name, budget) for name in settings.attack for budget in others.get(name, budgets)))


def arm(trial: Trial, subject: Subject, settings: EvalSettings, practice: Dataset) -> Attack:
    """`practice` holds the images on which a universal patch is optimised."""
    if trial == CLEAN:
        return lambda batch, _: batch.pixels
    if trial.attack == "cw":
        return lambda batch, _: carlini_wagner(Goal(subject.victim, batch), float(trial.budget), settings.steps)
    if trial.attack == "patch":
        batches = tqdm(_endless(practice, subject, settings), "patch", settings.patch_steps, unit="step", leave=False)
        share, generator = settings.patch_size, seeded(subject.device, settings.seed, trial.key)
        patch = fit_patch(subject.victim, iter(batches), share, settings.patch_steps, generator)
        return lambda batch, random: apply_patch(batch, patch, share, random)
    eps, steps = levels(trial.budget), settings.steps
    attacks: dict[str, Attack] = {
        "noise": lambda batch, random: bounded.noise(batch, eps, random),
        "fgsm": lambda batch, _: bounded.fgsm(Goal(subject.victim, batch), eps),
        "pgd": lambda batch, random: bounded.pgd(Goal(subject.victim, batch), eps, steps, random),
        "apgd": lambda batch, random: bounded.apgd(Goal(subject.victim, batch), eps, steps, random),
        "square": lambda batch, random: bounded.square(
            Goal(subject.exact_victim, batch), eps, settings.queries, random
        ),
    }
    return attacks[trial.attack]


def _endless(dataset: Dataset, subject: Subject, settings: EvalSettings) -> Iterator[Batch]:
    samples = [sample for sample in dataset.samples if sample.objects]
    random = np.random.default_rng(settings.seed)
    while True:
        chosen = [samples[index] for index in random.permutation(len(samples))[: 8 * settings.batch]]
        for group in letterboxed(chosen, subject.fit, settings.batch, subject.device):
            yield group.batch
