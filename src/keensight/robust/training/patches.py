"""Printed patches as an adversary of `keensight train`: they are optimised against the weights as those learn."""

from typing import Any

import torch
from torch import Generator, Tensor

from keensight.detect.checkpoints import Yolo
from keensight.robust.attacks.patch import PatchOptimiser
from keensight.robust.attacks.victim import MovingVictim
from keensight.robust.batch import Batch
from keensight.robust.compute import seeded
from keensight.robust.settings import TrainSettings
from keensight.robust.training.adversaries import Adversary


class PatchAdversary:
    """Patches the objects in the first images of each batch. `other` attacks the rest, if it is given."""

    def __init__(self, settings: TrainSettings, device: torch.device, other: Adversary | None) -> None:
        self._settings = settings
        self._other = other
        self._patch = PatchOptimiser(settings.patch_size, seeded(device, settings.seed))
        self._age = 0
        self._victim = MovingVictim()

    def __call__(self, model: Yolo, batch: Batch, progress: float, generator: Generator) -> tuple[Batch, Tensor]:
        settings = self._settings
        if self._age == settings.pattern_life:  # a fresh patch looks for another blind spot
            self._patch = PatchOptimiser(settings.patch_size, generator)
            self._age = 0
        count = max(1, round(len(batch) * settings.patch_share))
        victim = self._victim.of(model)
        patched = self._patch.step(victim, batch[:count], self._age / settings.pattern_life, generator)
        self._age += 1
        rest = batch.pixels[count:]
        if self._other and len(rest):
            _, rest = self._other(model, batch[count:], progress, generator)
        return batch, torch.cat([patched, rest])

    def inspect(self, model: Yolo, batch: Batch, generator: Generator) -> dict[str, float]:
        return self._other.inspect(model, batch, generator) if self._other else {}

    def state(self) -> dict[str, Any]:
        return {"patch": self._patch.picture.detach(), "patch_adam": self._patch.adam.state_dict(), "age": self._age}

    def restore(self, state: dict[str, Any]) -> None:
        self._patch.picture.data.copy_(state["patch"])
        self._patch.adam.load_state_dict(state["patch_adam"])
        self._age = state["age"]
