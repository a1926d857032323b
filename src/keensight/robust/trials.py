"""One attack or corruption at one budget, and how it is run on a batch."""

import zlib
from dataclasses import dataclass

import cv2
import numpy as np
from torch import Generator, Tensor

from keensight.io.datasets.dataset import Dataset
from keensight.robust.attacks.builders import AttackBuilder, AttackSetup, Perturb
from keensight.robust.batch import Batch, as_pixels
from keensight.robust.compute import numpy_generator
from keensight.robust.evaluated_model import EvaluatedModel
from keensight.robust.perturbations import PERTURBATIONS
from keensight.robust.settings import EvalSettings, Objective, levels


@dataclass(frozen=True)
class Trial:
    name: str
    budget: str
    """ε as the user wrote it, Carlini-Wagner's c, the patch's size or the corruption's strength."""

    @property
    def label(self) -> str:
        return "clean" if self == CLEAN else f"{self.name} {PERTURBATIONS[self.name].budget}={self.budget}"

    @property
    def key(self) -> int:
        """Seeds its random choices, so that they do not depend on which other trials run."""
        return zlib.crc32(self.label.encode())

    @property
    def needs_gradients(self) -> bool:
        perturbation = PERTURBATIONS[self.name]
        return not (perturbation.is_control or perturbation.is_corruption)


CLEAN = Trial("none", "0")


def plan(names: tuple[str, ...], settings: EvalSettings) -> list[Trial]:
    """Each of `names` at each of its budgets. A patch always has its control beside it."""
    budgets = {
        "ε": sorted(settings.eps, key=levels),
        "c": [f"{c:g}" for c in sorted(settings.c)],
        "size": [f"{settings.patch_size:g}"],
        "strength": [str(strength) for strength in sorted(settings.strength)],
    }
    if "patch" in names:
        names = (*names, "random-patch")
    return list(dict.fromkeys(Trial(name, budget) for name in names for budget in budgets[PERTURBATIONS[name].budget]))


def build(
    trial: Trial,
    evaluated: EvaluatedModel,
    settings: EvalSettings,
    training_data: Dataset,
    objective: Objective = "scores",
) -> Perturb:
    if trial == CLEAN:
        return lambda batch, _: batch.pixels
    perturbation = PERTURBATIONS[trial.name]
    if perturbation.is_corruption:
        return lambda batch, generator: corrupt_batch(batch, trial.name, int(trial.budget), generator)
    builder: AttackBuilder = perturbation.load()
    return builder(AttackSetup(evaluated, settings, trial.budget, objective, training_data))


def corrupt_batch(batch: Batch, name: str, strength: int, generator: Generator) -> Tensor:
    corruption = PERTURBATIONS[name].load()
    random = numpy_generator(generator)
    images = batch.pixels.byte().permute(0, 2, 3, 1).cpu().numpy()
    for image, picture in zip(images, batch.picture[:, 0].byte().cpu().numpy(), strict=True):
        left, top, width, height = cv2.boundingRect(picture)
        window = image[top : top + height, left : left + width]
        window[:] = corruption(np.ascontiguousarray(window), strength, random)
    return as_pixels(images, batch.pixels.device)
