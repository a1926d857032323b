"""Camouflage as an adversary of `keensight train`: patterns are optimised against the weights as they learn."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn import functional

from keensight.detect.checkpoints import Yolo
from keensight.dta.gallery import Layout
from keensight.dta.network import planes
from keensight.dta.optimize import PATTERN, begin_search, origin_of
from keensight.dta.recording import Recording
from keensight.dta.settings import OptimizeSettings
from keensight.io.files import user_path
from keensight.robust.batch import Batch
from keensight.robust.compute import numpy_generator
from keensight.robust.settings import TrainSettings
from keensight.robust.training.adversaries import Adversary
from keensight.sim.pattern import Pattern

_TURN = 4  # training steps between bursts of pattern steps; the detector is copied for each burst
_KEPT_PATTERNS = 32
_STEADY = 0.25  # as `progress`: a steady rate, since the model keeps moving
_KINDS = {"current": 0.55, "earlier": 0.15, "altered": 0.12, "photo": 0.1, "noise": 0.08}


class Camouflage:
    """Replaces the end of each batch with repainted views. `other` attacks the ordinary images, if it is given."""

    def __init__(self, settings: TrainSettings, model: Yolo, device: torch.device, other: Adversary | None) -> None:
        self._settings = settings
        self._device = device
        self._other = other
        source = user_path(settings.camouflage)
        known = origin_of(source / PATTERN).get("settings", {})
        bag = Path(known.pop("bag", source))
        own = {"seed": (settings.seed + 1 + int(os.environ.get("RANK", "0"))) % 2**32, "batch": 2, "lr": 0.16}
        options = OptimizeSettings.parse(known | own | {"imgsz": settings.imgsz or known.get("imgsz", 0)})
        self._search, self._gallery, _ = begin_search(Recording(bag, options), model, options, device)
        self._earlier = [planes(Pattern.read(source / PATTERN).rgb, device)] if known else []
        self._search.start_afresh(0, self._earlier[0] if known else None)
        self._steps = 0
        self._score = 0.0

    def __call__(self, model: Yolo, batch: Batch, progress: float, generator: Generator) -> tuple[Batch, Tensor]:
        if self._steps % _TURN == 0:
            self._optimise(model)
        self._steps += 1
        random = numpy_generator(generator)
        count = min(max(1, round(len(batch) * self._settings.camouflage_share)), max(1, len(batch) - 1))
        views = self._repainted(count, batch.pixels, random)
        if count == len(batch):
            return views, views.pixels
        batch = batch[:-count]
        batch, pixels = self._other(model, batch, progress, generator) if self._other else (batch, batch.pixels)
        return Batch.join([batch, views]), torch.cat([pixels, views.pixels])

    def inspect(self, model: Yolo, batch: Batch, generator: Generator) -> dict[str, float]:
        return {"camouflaged_score": self._score} | (
            self._other.inspect(model, batch, generator) if self._other else {}
        )

    def state(self) -> dict[str, Any]:
        return self._search.state() | {"patterns": self._earlier, "camouflage_steps": self._steps}

    def restore(self, state: dict[str, Any]) -> None:
        self._search.restore(state)
        self._earlier = [each.to(self._device) for each in state["patterns"]]
        self._steps = state["camouflage_steps"]

    def _optimise(self, model: Yolo) -> None:
        """A pattern that has had its time is kept, and a fresh one looks for another blind spot."""
        settings = self._settings
        search = self._search
        if self._steps and self._steps // _TURN % -(-settings.pattern_life // _TURN) == 0:
            self._earlier = [*self._earlier, search.pattern.detach().clone()][-_KEPT_PATTERNS:]
            search.start_afresh(self._steps)
        search.aim_at(model)
        first = self._steps * settings.pattern_steps
        count = _TURN * settings.pattern_steps
        self._score = float(np.mean([search.step(n, _STEADY)["score"] for n in range(first, first + count)]))

    @torch.no_grad()
    def _repainted(self, count: int, ordinary: Tensor, random: np.random.Generator) -> Batch:
        """Photographs as paint teach that what is drawn on a vehicle does not say what it is."""
        current = self._search.pattern
        layout = self._search.layout

        def paint(kind: str) -> tuple[Tensor, Layout]:
            anywhere = replace(layout, metres=layout.metres * 2 ** random.uniform(-1, 0.7), shift=1)
            if kind == "photo":
                return functional.adaptive_avg_pool2d(ordinary[random.integers(len(ordinary))] / 255, 96), anywhere
            if kind == "noise":
                side = int(2 ** random.uniform(0, 5.5))
                return torch.tensor(random.random((3, side, side), np.float32), device=self._device), anywhere
            if kind == "current" or not self._earlier:
                return current, layout
            old = self._earlier[random.integers(len(self._earlier))]
            if kind == "earlier":
                return old, layout
            return old[random.permutation(3).tolist()], anywhere if random.random() < 0.5 else layout

        patterns, layouts = zip(*map(paint, random.choice(list(_KINDS), count, p=list(_KINDS.values()))), strict=True)
        chosen = random.integers(len(self._gallery.canvases), size=count).tolist()
        views = self._gallery.batch(chosen, ordinary.shape[2:], patterns, layouts, random)
        label = np.array(self._search.classes[:1], object)
        objects = [replace(each, labels=label) for each in views.objects]
        return replace(views, pixels=views.pixels.round(), objects=objects, rendered=count)
