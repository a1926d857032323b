"""What a pattern is asked to do."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_iou

from keensight.robust.attacks.victim import GONE, Victim
from keensight.robust.batch import Batch, cell_centres

_OVER = 0.3  # a box that overlaps the vehicle this much could be its detection at the next step
_MASKED = -30.0


def stealth(victim: Victim, batch: Batch, vehicle: Sequence[bool], *, any_class: bool) -> dict[str, Tensor]:
    """For each view, measures of the best box over the vehicle. `vehicle` says which classes name it.

    `hiding` is the papers' -log(1 - score): of the vehicle's classes in DTA, and of any class in ACTIVE.
    """
    features = victim.features(batch.pixels)
    logits = victim.logits(features)
    boxes = victim.boxes(features, cell_centres(batch.pixels.shape[2:], victim.strides, victim.device))
    truths = torch.tensor(np.concatenate([each.boxes for each in batch.objects])).to(boxes)
    overlaps = torch.stack([box_iou(own, truth[None])[:, 0] for own, truth in zip(boxes, truths, strict=True)])
    logits = logits.masked_fill((overlaps < _OVER)[..., None], _MASKED)
    own = logits[..., torch.tensor(vehicle, device=victim.device)].flatten(1)
    best = logits.flatten(1).amax(dim=1) if any_class else own.amax(dim=1)
    return {
        "hiding": functional.softplus(best),
        "lingering": functional.softplus(own.logsumexp(dim=1) - GONE),
        "score": own.detach().amax(dim=1).sigmoid(),
    }


def roughness(pattern: Tensor) -> Tensor:
    """ACTIVE's smoothness loss. The pattern repeats, so its edges are neighbours too."""
    return sum((_steep((pattern - pattern.roll(1, axis)).abs()).mean() for axis in (1, 2)), pattern.new_zeros(()))


def conspicuousness(pattern: Tensor, colours: Tensor) -> Tensor:
    """ACTIVE's camouflage loss: how far each texel is from the nearest of the background's main colours."""
    return _steep((pattern - colours[..., None, None]).abs().mean(dim=1).amin(dim=0)).mean()


def _steep(share: Tensor) -> Tensor:
    return -torch.log1p(-0.99 * share)
