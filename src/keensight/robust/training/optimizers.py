"""The optimisers, behind one step."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from keensight.detect.checkpoints import Yolo
from keensight.robust.settings import TrainSettings


class Optimizer:
    """AdamW or SGD. With `muon`, Muon (Jordan et al. 2024) takes the hidden convolutions, and AdamW the rest."""

    def __init__(self, model: Yolo, weights: Sequence[nn.Parameter], settings: TrainSettings) -> None:
        self._kernels = _hidden_kernels(model) if settings.optimizer == "muon" else []
        rest = [weight for weight in weights if not any(weight is kernel for kernel in self._kernels)]
        groups = [
            {"params": [weight for weight in rest if weight.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [weight for weight in rest if weight.ndim <= 1], "weight_decay": 0},
        ]
        self._parts: dict[str, torch.optim.Optimizer] = {
            "optimizer": torch.optim.SGD(groups, settings.lr, momentum=0.937, nesterov=True, foreach=True)
            if settings.optimizer == "sgd"
            else torch.optim.AdamW(groups, settings.lr, foreach=True)
        }
        # torch's Muon takes only matrices. These share the kernels' memory.
        self._matrices = [_as_matrix(kernel.detach()) for kernel in self._kernels]
        if self._matrices:
            self._parts["muon"] = torch.optim.Muon(
                self._matrices, settings.lr, settings.weight_decay, momentum=0.9, adjust_lr_fn="match_rms_adamw"
            )

    def step(self, rate: float) -> None:
        for matrix, kernel in zip(self._matrices, self._kernels, strict=True):
            matrix.grad, kernel.grad = None if kernel.grad is None else _as_matrix(kernel.grad), None
        for part in self._parts.values():
            for group in part.param_groups:
                group["lr"] = rate
            part.step()
            part.zero_grad()

    def state(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts.items()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self._parts.items():
            part.load_state_dict(state[name])


def _hidden_kernels(model: Yolo) -> list[Tensor]:
    convs = [module.conv for module in model.modules() if hasattr(module, "bn")]
    return [conv.weight for conv in convs[1:] if conv.groups == 1]


def _as_matrix(kernel: Tensor) -> Tensor:
    """A view of a kernel that is stored with channels last."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
