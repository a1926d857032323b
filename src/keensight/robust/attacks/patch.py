"""A universal patch: one picture, stuck on every object."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Generator, Tensor

from keensight.detect.overlap import areas
from keensight.robust.attacks.victim import Goal, Victim
from keensight.robust.batch import Batch

_SIDE = 32
_JITTER = 0.1  # of the object's side, so that the patch cannot rely on an exact place


def apply_patch(batch: Batch, patch: Tensor, share: float, generator: Generator) -> Tensor:
    """`patch` is (row, column, RGB) in pixel levels. Its side is `share` of the square root of each object's area."""
    count, _, height, width = batch.pixels.shape
    sources = np.full((count, height, width), -1)
    for row, objects in enumerate(batch.objects):
        shifts = torch.rand(len(objects), 2, generator=generator, device=generator.device).cpu().numpy() * 2 - 1
        for centre, extent, shift in zip(objects.centres, np.sqrt(areas(objects)), shifts, strict=True):
            side = max(1, round(share * extent))
            left, top = (centre + _JITTER * extent * shift - side / 2).round().astype(int)
            ys, xs = np.arange(max(top, 0), min(top + side, height)), np.arange(max(left, 0), min(left + side, width))
            sources[row, ys[:, None], xs] = ((ys - top) * _SIDE // side)[:, None] * _SIDE + (xs - left) * _SIDE // side
    index = torch.from_numpy(sources).to(patch.device)
    covered = (index >= 0) & (batch.picture[:, 0] > 0)
    pixels = batch.pixels.permute(0, 2, 3, 1).clone()
    pixels[covered] = patch.flatten(0, 1).index_select(0, index[covered])
    return pixels.permute(0, 3, 1, 2)


def fit_patch(victim: Victim, batches: Iterator[Batch], share: float, steps: int, generator: Generator) -> Tensor:
    patch = (255 * torch.rand(_SIDE, _SIDE, 3, generator=generator, device=victim.device)).requires_grad_()
    optimizer = torch.optim.Adam([patch], lr=16, maximize=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _, batch in zip(range(steps), batches, strict=False):
        optimizer.zero_grad()
        Goal(victim, batch).damage(apply_patch(batch, patch, share, generator)).sum().backward()
        optimizer.step()
        schedule.step()
        patch.data.clamp_(0, 255)
    return patch.detach().round()
