"""A training step from end to end: a batch, its attack, and the update."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from keensight.robust.batch import Batch
from keensight.robust.compute import seeded
from keensight.robust.loop import Line
from keensight.robust.settings import TrainSettings
from keensight.robust.training.adversaries import Adversary
from keensight.robust.training.augment import Augmenter
from keensight.robust.training.loader import load_batches
from keensight.robust.training.trainer import Trainer
from keensight.robust.training.validation import Validation


class TrainStep:
    """One process's share of each step."""

    def __init__(
        self,
        trainer: Trainer,
        batches: Augmenter,
        adversary: Adversary | None,
        validation: Validation | None,
        settings: TrainSettings,
        device: torch.device,
        rank: int,
        world: int,
    ) -> None:
        self._trainer = trainer
        self._adversary = adversary
        self._validation = validation
        self._stateful: list[Adversary | Validation] = [part for part in (adversary, validation) if part]
        self._load = partial(
            load_batches, batches, rows=range(rank, settings.batch, world), settings=settings, device=device
        )
        self._seeded = lambda step: seeded(device, settings.seed, step, rank)
        self._coming: Iterator[Batch] | None = None

    def step(self, number: int, progress: float) -> Line:
        self._coming = self._coming or self._load(number)
        self._batch = next(self._coming)
        self._generator = self._seeded(number)
        if not self._adversary:
            return self._trainer.step(self._batch, progress)
        labelled, attacked = self._adversary(self._trainer.model, self._batch, progress, self._generator)
        return self._trainer.step(labelled, progress, attacked)

    def inspect(self) -> Line:
        """The adversary's figures on the latest batch."""
        return self._adversary.inspect(self._trainer.model, self._batch, self._generator) if self._adversary else {}

    def validate(self, progress: float) -> Line:
        if self._validation and self._validation.is_due(self._trainer.steps, progress):
            return self._validation.check(self._trainer.average, self._trainer.steps, progress)
        return {}

    def state(self) -> dict[str, Any]:
        state = self._trainer.state()
        for part in self._stateful:
            state |= part.state()
        return state

    def restore(self, state: dict[str, Any]) -> None:
        self._trainer.restore(state)
        for part in self._stateful:
            part.restore(state)
