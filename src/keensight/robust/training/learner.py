"""One optimisation step, and the state that a checkpoint must hold."""

import copy
import math
from typing import Any

import torch
from torch import distributed, nn

from keensight.detect.checkpoints import Yolo
from keensight.errors import ModelError
from keensight.robust.batch import Batch
from keensight.robust.compute import fast_dtype
from keensight.robust.settings import TrainSettings
from keensight.robust.training.loss import Loss

_WARM_UP, _LAST_RATE = 0.05, 0.02
_MAX_GRADIENT_NORM = 10.0


class Learner:
    def __init__(self, model: Yolo, settings: TrainSettings, device: torch.device) -> None:
        self.model = model.to(device, memory_format=torch.channels_last).train()
        for name, parameter in model.named_parameters():
            parameter.requires_grad_(".dfl." not in name)  # that layer is a constant
        self.average = copy.deepcopy(model).eval().requires_grad_(False)
        self.steps = 0
        self._settings, self._device = settings, device
        self._loss = Loss(model, settings.epochs)
        self._weights = [parameter for parameter in model.parameters() if parameter.requires_grad]
        groups = [
            {"params": [weight for weight in self._weights if weight.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [weight for weight in self._weights if weight.ndim <= 1], "weight_decay": 0},
        ]
        self._optimizer: torch.optim.Optimizer = (
            torch.optim.SGD(groups, settings.lr, momentum=0.937, nesterov=True, foreach=True)
            if settings.optimizer == "sgd"
            else torch.optim.AdamW(groups, settings.lr, foreach=True)
        )
        self._network = nn.parallel.DistributedDataParallel(model) if distributed.is_initialized() else model
        self._averages, self._values = [
            [value for value in each.state_dict().values() if value.is_floating_point()]
            for each in (self.average, model)
        ]

    def step(self, batch: Batch, progress: float) -> dict[str, float]:
        warmed = min(1, max(progress / _WARM_UP, 0.01))
        rate = self._settings.lr * warmed * (1 - (1 - _LAST_RATE) * progress)
        for group in self._optimizer.param_groups:
            group["lr"] = rate
        dtype = fast_dtype(self._device)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            outputs = self._network(batch.pixels / 255)
        total, parts = self._loss(outputs, batch)
        # Processes average their gradients, and the loss is a sum over images.
        (total * (distributed.get_world_size() if distributed.is_initialized() else 1)).backward()
        if not nn.utils.clip_grad_norm_(self._weights, _MAX_GRADIENT_NORM, foreach=True).isfinite():
            raise ModelError(f"Training diverged at step {self.steps}. Start again with a lower --lr and --overwrite.")
        self._optimizer.step()
        self._optimizer.zero_grad()
        self.steps += 1
        # The average looks back over about the last twentieth of the steps so far.
        torch._foreach_lerp_(self._averages, self._values, max(1e-4, 1 - math.exp(-20 / self.steps)))
        return {name: float(value) for name, value in parts.items()} | {"lr": rate}

    def state(self) -> dict[str, Any]:
        parts = {"model": self.model, "average": self.average, "optimizer": self._optimizer}
        return {name: part.state_dict() for name, part in parts.items()} | {"steps": self.steps}

    def restore(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        self.average.load_state_dict(state["average"])
        self._optimizer.load_state_dict(state["optimizer"])
        self.steps = state["steps"]
