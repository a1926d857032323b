"""Gradient descent on a pattern, through projection, shading and a frozen detector."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from keensight.core.classes import common_name, key
from keensight.core.errors import ModelError, SettingsError, suggestion
from keensight.detect.checkpoints import Yolo, task_of
from keensight.dta import losses
from keensight.dta.gallery import Gallery, Layout
from keensight.dta.settings import Method, OptimizeSettings
from keensight.robust.attacks.victim import whole_victim
from keensight.robust.compute import seeded
from keensight.robust.training.optimizers import scheduled


def vehicle_classes(names: Sequence[str], wanted: Sequence[str], label: str) -> list[str]:
    """A model's names for the vehicle: those that the user gives, or those that mean the simulator's `label`."""
    known = {key(name): name for name in names}
    for name in wanted:
        if key(name) not in known:
            raise SettingsError(f"The model has no class '{name}'. {suggestion(name, names)}")
    found = [known[key(name)] for name in wanted]
    found = found or [name for plain, name in known.items() if common_name(plain) == label]
    if not found:
        raise SettingsError(f"The model has no class '{label}'. Name the vehicle's with --classes: {', '.join(names)}.")
    return found


class PatternSearch:
    def __init__(
        self, gallery: Gallery, model: Yolo, settings: OptimizeSettings, method: Method, device: torch.device
    ) -> None:
        if task_of(model) == "obb":
            raise ModelError("Camouflage is tested against upright boxes, and this model's are oriented. Use another.")
        self._gallery = gallery
        self._settings = settings
        self._method = method
        self._device = device
        self.layout = Layout(
            settings.option("pattern_size", method), method == "triplanar", settings.option("shift", method)
        )
        self.classes = vehicle_classes(list(model.names.values()), settings.classes, gallery.label)
        self._colours = gallery.main_colours().to(device)
        self.aim_at(model)
        self.start_afresh(0)

    def aim_at(self, model: Yolo) -> None:
        self._victim = whole_victim(model, self._device)

    def start_afresh(self, attempt: int, pattern: Tensor | None = None) -> None:
        """From noise, unless a pattern is given."""
        side = self._settings.option("texels", self._method)
        generator = seeded(self._device, self._settings.seed, attempt)
        noise = torch.rand(3, side, side, generator=generator, device=self._device)
        self.pattern = (noise if pattern is None else pattern.clone()).requires_grad_()
        self._optimizer = torch.optim.Adam([self.pattern], self._settings.lr, betas=(0.9, 0.99))

    def step(self, number: int, progress: float) -> dict[str, float]:
        settings = self._settings
        method = self._method
        random = np.random.default_rng([settings.seed, number])
        chosen, shape = self._gallery.similar(settings.batch, random)
        batch = self._gallery.batch(chosen, shape, [self.pattern] * len(chosen), [self.layout] * len(chosen), random)
        vehicle = [name in self.classes for name in self._victim.labels]
        seen = losses.stealth(self._victim, batch, vehicle, any_class=method == "triplanar")
        loss: Tensor = (seen["hiding"] + settings.option("persistence", method) * seen["lingering"]).mean()
        loss = loss + settings.option("smoothness", method) * losses.roughness(self.pattern)
        loss = loss + settings.option("blending", method) * losses.conspicuousness(self.pattern, self._colours)
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.param_groups[0]["lr"] = scheduled(settings.lr, progress)
        self._optimizer.step()
        self.pattern.data.clamp_(0, 1)
        return {"loss": float(loss.detach()), "score": float(seen["score"].mean())}

    def state(self) -> dict[str, Any]:
        return {"pattern": self.pattern.detach(), "pattern_optimizer": self._optimizer.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        self.pattern.data.copy_(state["pattern"])
        self._optimizer.load_state_dict(state["pattern_optimizer"])
