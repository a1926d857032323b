"""One optimisation step, and the state that a checkpoint must hold."""

import copy
import math
from typing import Any

import torch
from torch import Tensor, distributed, nn

from keensight.core.errors import ModelError
from keensight.detect.checkpoints import Yolo
from keensight.robust.batch import Batch
from keensight.robust.compute import fast_dtype
from keensight.robust.loss import Loss
from keensight.robust.settings import TrainSettings
from keensight.robust.training.optimizers import Optimizer, scheduled
from keensight.robust.training.teacher import Teacher

_MAX_GRADIENT_NORM = 10.0


class Trainer:
    def __init__(
        self, model: Yolo, settings: TrainSettings, device: torch.device, teacher: Teacher | None = None
    ) -> None:
        self.model = model.to(device, memory_format=torch.channels_last).train()
        for name, parameter in model.named_parameters():
            parameter.requires_grad_(".dfl." not in name)  # that layer is a constant
        for module in model.modules():
            if settings.freeze_norms and isinstance(module, nn.BatchNorm2d):
                module.eval()
        self.average = copy.deepcopy(model).eval().requires_grad_(False)
        self.steps = 0
        self._settings = settings
        self._device = device
        self._teacher = teacher
        self._loss = Loss.for_training(model, settings.epochs, settings.class_gain)
        self._optimizer = Optimizer(model, settings.optimizer, settings.lr, settings.weight_decay)
        self._network = nn.parallel.DistributedDataParallel(model) if distributed.is_initialized() else model
        self._averages, self._values = [
            [value for value in each.state_dict().values() if value.is_floating_point()]
            for each in (self.average, model)
        ]

    def step(self, batch: Batch, progress: float, attacked: Tensor | None = None) -> dict[str, float]:
        """Learn the batch's labels from its own pixels, or from `attacked` in their place."""
        rate = scheduled(self._settings.lr, progress)
        dtype = fast_dtype(self._device)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            outputs = self._network((batch.pixels if attacked is None else attacked) / 255)
        terms, parts = self._loss(outputs, batch)
        total = terms.sum()
        if self._teacher and (taught := len(batch) - batch.rendered):
            distance = self._teacher.loss({n: outputs[n][:taught] for n in ("scores", "boxes")}, batch.clean[:taught])
            total = total + self._settings.teacher_gain * taught * distance
            parts = parts | {"teacher_loss": distance.detach()}
        # Processes average their gradients, and the loss is a sum over images.
        (total * (distributed.get_world_size() if distributed.is_initialized() else 1)).backward()
        if not nn.utils.clip_grad_norm_(self._optimizer.weights, _MAX_GRADIENT_NORM, foreach=True).isfinite():
            raise ModelError(f"Training diverged at step {self.steps}. Start again with a lower --lr and --overwrite.")
        self._optimizer.step(rate)
        self.steps += 1
        # The average looks back over about the last twentieth of the steps so far.
        torch._foreach_lerp_(self._averages, self._values, max(1e-4, 1 - math.exp(-20 / self.steps)))
        return {name: float(value) for name, value in parts.items()} | {"lr": rate}

    def state(self) -> dict[str, Any]:
        models = {"model": self.model.state_dict(), "average": self.average.state_dict()}
        return models | self._optimizer.state() | {"steps": self.steps}

    def restore(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        self.average.load_state_dict(state["average"])
        self._optimizer.restore(state)
        self.steps = state["steps"]
