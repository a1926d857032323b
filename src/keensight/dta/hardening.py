"""Camouflage as an adversary of `keensight train`: patterns are optimised against the weights as they learn."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor

from keensight.detect.checkpoints import Yolo
from keensight.dta.network import planes
from keensight.dta.optimize import PATTERN, begin_search, origin_of
from keensight.dta.recording import Recording
from keensight.dta.settings import OptimizeSettings
from keensight.robust.batch import Batch
from keensight.robust.settings import TrainSettings
from keensight.robust.training.adversaries import Adversary
from keensight.sim.pattern import Pattern

_TURN = 4  # training steps between bursts of pattern steps; the detector is copied for each burst
_KEPT_PATTERNS = 32
_STEADY = 0.25  # as `progress`: a steady rate, since the model keeps moving
_KINDS = {"current": 0.5, "earlier": 0.3, "random": 0.12, "flat": 0.08}


class Camouflage:
    """Replaces the end of each batch with repainted views. `other` attacks the ordinary images, if it is given."""

    def __init__(self, settings: TrainSettings, model: Yolo, device: torch.device, other: Adversary | None) -> None:
        self._settings, self._device, self._other = settings, device, other
        source = Path(settings.camouflage).expanduser()
        known = origin_of(source / PATTERN).get("settings", {})
        bag = Path(known.pop("bag", source))
        own = {"seed": (settings.seed + 1 + int(os.environ.get("RANK", "0"))) % 2**32, "batch": 2, "lr": 0.08}
        options = OptimizeSettings.parse(known | own | {"imgsz": settings.imgsz or known.get("imgsz", 0)})
        self._search, self._gallery, _ = begin_search(Recording(bag, options), model, options, device)
        self._earlier = [planes(Pattern.read(source / PATTERN).rgb, device)] if known else []
        self._steps, self._score = 0, 0.0

    def __call__(self, model: Yolo, batch: Batch, progress: float, generator: Generator) -> tuple[Batch, Tensor]:
        if self._steps % _TURN == 0:
            self._optimise(model)
        self._steps += 1
        random = np.random.default_rng(int(torch.randint(1 << 62, (), generator=generator, device=generator.device)))
        count = min(max(1, round(len(batch) * self._settings.camouflage_share)), max(1, len(batch) - 1))
        plain, painted = self._repainted(count, batch.pixels.shape[2:], random)
        if count == len(batch):
            return plain, painted
        batch = batch[:-count]
        batch, pixels = self._other(model, batch, progress, generator) if self._other else (batch, batch.pixels)
        return Batch.join([batch, plain]), torch.cat([pixels, painted]).contiguous(memory_format=torch.channels_last)

    def inspect(self, model: Yolo, batch: Batch, generator: Generator) -> dict[str, float]:
        return {"camouflaged_score": self._score} | (
            self._other.inspect(model, batch, generator) if self._other else {}
        )

    def state(self) -> dict[str, Any]:
        return self._search.state() | {"patterns": self._earlier, "camouflage_steps": self._steps}

    def restore(self, state: dict[str, Any]) -> None:
        self._search.restore(state)
        self._earlier, self._steps = [each.to(self._device) for each in state["patterns"]], state["camouflage_steps"]

    def _optimise(self, model: Yolo) -> None:
        """A pattern that has had its time is kept, and a fresh one looks for another blind spot."""
        settings, search = self._settings, self._search
        if self._steps and self._steps // _TURN % -(-settings.pattern_life // _TURN) == 0:
            self._earlier = [*self._earlier, search.pattern.detach().clone()][-_KEPT_PATTERNS:]
            search.start_afresh(self._steps)
        search.aim_at(model)
        first, count = self._steps * settings.pattern_steps, _TURN * settings.pattern_steps
        self._score = float(np.mean([search.step(n, _STEADY)["score"] for n in range(first, first + count)]))

    @torch.no_grad()
    def _repainted(self, count: int, shape: torch.Size, random: np.random.Generator) -> tuple[Batch, Tensor]:
        """The views in plain paint, which is what a teacher sees, and their pixels under patterns."""

        def noise(side: int) -> Tensor:
            return torch.tensor(random.random((3, side, side), np.float32), device=self._device)

        def pattern(kind: str) -> Tensor:
            if kind == "earlier" and self._earlier:
                old = self._earlier[random.integers(len(self._earlier))]
                return old[random.permutation(3).tolist()] if random.random() < 0.3 else old
            return noise(1) if kind == "flat" else noise(int(random.integers(6, 48))) if kind == "random" else current

        current, kinds = self._search.pattern, random.choice(list(_KINDS), count, p=list(_KINDS.values()))
        paints = [[0.2 + 0.6 * noise(1) for _ in kinds], [pattern(kind) for kind in kinds]]
        chosen = random.integers(len(self._gallery.canvases), size=count).tolist()
        plain, painted = self._gallery.batch(chosen, shape, paints, self._search.layout, random)
        label = np.array(self._search.classes[:1], object)
        plain = replace(plain, pixels=plain.pixels.round(), objects=[replace(o, labels=label) for o in plain.objects])
        return plain, painted.pixels.round()
