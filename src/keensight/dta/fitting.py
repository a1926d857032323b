"""`keensight dta fit`: training a DTN, and scoring it on views that it never saw."""

import json
import logging
import math
import time
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from keensight.core.errors import ModelError, SettingsError, SourceError
from keensight.core.frame import Image
from keensight.dta import network
from keensight.dta.job import run_steps
from keensight.dta.network import Dtn, planes, render
from keensight.dta.repaints import MARGIN, Repaints, open_repaints
from keensight.dta.settings import FitSettings
from keensight.dta.views import window_around
from keensight.io.atomic import write_atomically
from keensight.io.cache import DiskList
from keensight.io.files import readable
from keensight.io.pixels import to_png
from keensight.robust.compute import choose_device, fast_dtype
from keensight.robust.job import CHECKPOINT, FORMAT_VERSION, JobFolder
from keensight.robust.training.optimizers import Optimizer, scheduled

log = logging.getLogger(__name__)

METRICS = "metrics.json"
VAL = "val"
_WEIGHT_DECAY = 0.1
_LONGEST = 224  # larger vehicles are trained on at a lower resolution
_OWN_PAINT = 0.6


def fit(
    data: Sequence[Path], out: Path, settings: FitSettings, val: Path | None = None, *, overwrite: bool = False
) -> dict[str, Any]:
    """Train, or resume the unfinished run in `out`. Gives the contents of metrics.json."""
    began = time.monotonic()
    device = choose_device(settings.device)
    if val and val.resolve() in [path.resolve() for path in data]:
        raise SettingsError("--val names the data that is fitted. Give it other views.")
    inputs = [*data, *filter(None, [val])]
    names = [network.FILE, VAL, METRICS]
    skipped = [] if val else [VAL]
    with JobFolder(out, "dta fit", names, overwrite=overwrite, inputs=inputs, skipped=skipped) as folder:
        sources = [open_repaints(path, settings) for path in data]
        held_out = val and open_repaints(val, settings)
        views = DiskList(each.cropped() for each in tqdm(chain(*sources), "reading", unit="view") if each.target.any())
        if not views:
            raise SourceError(
                "No view shows a vehicle. texture/ must have the paint on the vehicle and black elsewhere."
            )
        folder.claim({"job": "dta fit", "data": f"{len(views)} views"} | settings.model_dump(mode="json"))
        fitter = _Fitter(views, settings, device)
        lines = run_steps(fitter, folder, settings, math.ceil(settings.epochs * len(views) / settings.batch), began)
        fitter.network.save(folder.work / network.FILE)
        metrics: dict[str, Any] = {"format_version": FORMAT_VERSION, "variant": settings.variant, "views": len(views)}
        metrics |= {"steps": lines[-1]["step"], "train_mse": float(np.mean([line["mse"] for line in lines[-10:]]))}
        if held_out:
            metrics["val"] = score(Dtn.load(folder.work, device), held_out, folder.work / VAL)
        write_atomically(folder.work / METRICS, json.dumps(metrics, indent=1).encode())
        folder.commit(discard=[CHECKPOINT])
    return metrics


@torch.no_grad()
def predict(dtn: Dtn, view: Repaints) -> Image:
    """The whole view under each of its paints."""
    predicted = np.repeat(view.reference[None], len(view.names), axis=0)
    device = next(dtn.parameters()).device
    if view.target.any():
        crop = view.cropped()
        (rows, columns) = window_around(view.target, MARGIN)
        reference = planes(crop.reference, device)
        mask = torch.tensor(crop.target, device=device)[None].float()
        maps, mirrored = dtn([reference, reference.flip(2)], [mask, mask.flip(2)])
        textures = planes(crop.textures, device)
        painted = (render(maps, textures) + render(mirrored.flip(2), textures)) / 2
        pixels = (255 * painted.clamp(max=1)).round().byte().movedim(1, -1).cpu().numpy()
        predicted[:, rows, columns][:, crop.target] = pixels[:, crop.target]
    return predicted


def score(dtn: Dtn, views: Iterable[Repaints], folder: Path | None = None) -> dict[str, float]:
    """Mean squared errors of the 8-bit predictions, on a scale of 0 to 1. Each prediction is written to `folder`."""
    rows = []
    for view in views:
        for name, predicted, true in zip(view.names, predict(dtn, view), view.rendered, strict=True):
            squares = np.square((predicted.astype(np.float32) - true) / 255).mean(axis=2)
            rows.append((squares[view.mask].sum(), view.mask.sum(), squares.mean()))
            if folder:
                write_atomically(folder / readable(f"{name}.png"), to_png(predicted[..., ::-1]))
    errors, areas, wholes = np.array(rows, float).T
    return {
        "views": len(rows),
        "vehicle_mse": float(errors.sum() / max(areas.sum(), 1)),
        "vehicle_mse_by_view": float(np.mean(errors / areas.clip(1))),
        "image_mse": float(wholes.mean()),
    }


class _Fitter:
    def __init__(self, views: DiskList[Repaints], settings: FitSettings, device: torch.device) -> None:
        torch.manual_seed(settings.seed)
        self.network = Dtn(settings.variant).to(device)
        self._views = views
        self._settings = settings
        self._device = device
        self._optimizer = Optimizer(self.network, "muon", settings.lr, _WEIGHT_DECAY)

    def step(self, number: int, progress: float) -> dict[str, float]:
        random = np.random.default_rng([self._settings.seed, number])
        chosen = random.integers(len(self._views), size=self._settings.batch)
        references, masks, textures, truths = zip(*(self._example(index, random) for index in chosen), strict=True)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=fast_dtype(self._device) == torch.bfloat16):
            maps = self.network(references, masks)
        errors = [
            ((render(own, texture) - truth).square().mean(dim=(0, 1)) * mask).sum() / mask.sum().clamp(min=1)
            for own, mask, texture, truth in zip(maps, masks, textures, truths, strict=True)
        ]
        torch.stack(errors).add(1e-5).sqrt().mean().backward()  # so that a few odd views do not rule the rest
        if not torch.nn.utils.clip_grad_norm_(self._optimizer.weights, 1.0, foreach=True).isfinite():
            raise ModelError(f"Fitting diverged at step {number}. Start again with a lower --lr and --overwrite.")
        self._optimizer.step(scheduled(self._settings.lr, progress))
        return {"mse": float(torch.stack(errors).detach().mean())}

    def state(self) -> dict[str, Any]:
        return {"network": self.network.state_dict()} | self._optimizer.state()

    def restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self._optimizer.restore(state)

    def _example(self, index: int, random: np.random.Generator) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The reference, its mask, the textures and their true renders: mirrored, and with a looser or tighter crop."""
        view = self._views[index]
        device = self._device
        reference = planes(view.reference, device)
        truths = planes(view.rendered, device)
        textures = planes(view.textures, device)
        mask = torch.tensor(view.target, device=device)[None].float()
        if len(truths) > 1:
            if random.random() < _OWN_PAINT:  # a bag without repaints shows the vehicle in any colour
                shares = torch.tensor(random.dirichlet(np.full(len(truths), 0.25))).to(truths)
                reference = torch.einsum("p,pchw->chw", shares, truths)
            some = random.permutation(len(truths))[:3]
            textures = textures[some]
            truths = truths[some]
        stack = torch.cat([reference, mask, textures.expand_as(truths).flatten(0, 1), truths.flatten(0, 1)])
        if (scale := _LONGEST / max(stack.shape[1:])) < 1:
            size = [max(1, round(side * scale)) for side in stack.shape[1:]]
            stack = functional.interpolate(stack[None], size, mode="nearest-exact")[0]
        edges = np.repeat(stack.shape[:0:-1], 2) * random.uniform(-0.04, 0.06, 4)
        stack = functional.pad(stack.flip(2) if random.random() < 0.5 else stack, edges.astype(int).tolist())
        textures, truths = stack[4:].unflatten(0, (2, -1, 3))
        return stack[:3], stack[3:4], textures, truths
