"""The optimisers, behind one step."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from keensight.robust.compute import fast_dtype

_WARM_UP = 0.05
_LAST_RATE = 0.02


class Optimizer:
    """AdamW or SGD. With `muon`, Muon (Jordan et al. 2024) takes the hidden convolutions, and AdamW the rest."""

    def __init__(self, model: nn.Module, kind: str, lr: float, weight_decay: float) -> None:
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        self._lacks_bfloat16 = fast_dtype(self.weights[0].device) != torch.bfloat16
        self._kernels = _hidden_kernels(model) if kind == "muon" else []
        rest = [weight for weight in self.weights if not any(weight is kernel for kernel in self._kernels)]
        groups = [
            {"params": [weight for weight in rest if weight.ndim > 1], "weight_decay": weight_decay},
            {"params": [weight for weight in rest if weight.ndim <= 1], "weight_decay": 0},
        ]
        self._parts: dict[str, torch.optim.Optimizer] = {
            "optimizer": torch.optim.SGD(groups, lr, momentum=0.937, nesterov=True, foreach=True)
            if kind == "sgd"
            else torch.optim.AdamW(groups, lr, foreach=True)
        }
        # torch's Muon takes only matrices. These share the kernels' memory.
        self._matrices = [_as_matrix(kernel.detach()) for kernel in self._kernels]
        if self._matrices:
            self._parts["muon"] = torch.optim.Muon(
                self._matrices, lr, weight_decay, momentum=0.9, adjust_lr_fn="match_rms_adamw"
            )

    def step(self, rate: float) -> None:
        for matrix, kernel in zip(self._matrices, self._kernels, strict=True):
            matrix.grad = None if kernel.grad is None else _as_matrix(kernel.grad)
            kernel.grad = None
        for part in self._parts.values():
            for group in part.param_groups:
                group["lr"] = rate
            with _WithoutBfloat16() if self._lacks_bfloat16 else nullcontext():
                part.step()
            part.zero_grad()

    def state(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts.items()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self._parts.items():
            part.load_state_dict(state[name])


class _WithoutBfloat16(TorchFunctionMode):
    """torch's Muon always computes in bfloat16. Where that is emulated, its step takes seconds."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        return result.float() if isinstance(result, Tensor) and result.dtype == torch.bfloat16 else result


def scheduled(peak: float, progress: float) -> float:
    """The learning rate: a short rise, then a straight fall."""
    return peak * min(1, max(progress / _WARM_UP, 0.01)) * (1 - (1 - _LAST_RATE) * progress)


def _hidden_kernels(model: nn.Module) -> list[Tensor]:
    convs: list[Any] = [module.conv for module in model.modules() if hasattr(module, "bn")]
    return [conv.weight for conv in convs[1:] if conv.groups == 1]


def _as_matrix(kernel: Tensor) -> Tensor:
    """A view of a kernel that is stored with channels last."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
