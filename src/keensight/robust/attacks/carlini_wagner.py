"""Carlini and Wagner's L2 attack (2017), for detectors."""

import torch
from torch import Tensor

from keensight.robust.attacks.bounded import Best
from keensight.robust.attacks.victim import Goal

_HIDDEN = -4.6  # the logit of 0.01
_MOMENTUM = 0.5
_SLOWING = 0.8


def carlini_wagner(goal: Goal, c: float, steps: int) -> Tensor:
    """Minimise ‖δ‖² + c · Σ max(0, an object's best logit - the logit of 0.01), with δ in shares of the pixel range.

    Every trial is rounded to 8 bits, since most of a small δ would not survive rounding at the end. Steps have a set
    length, where the paper's Adam would move every pixel of a large image at once.
    """
    batch = goal.batch
    best = Best(batch.pixels)
    delta = torch.zeros_like(batch.pixels)
    velocity = torch.zeros_like(batch.pixels)
    for step in range(steps + 1):
        trial = (batch.pixels + 255 * delta).round_().requires_grad_()
        with torch.set_grad_enabled(step < steps):
            miss = c * goal.per_image((goal.object_logits(goal.victim(trial)) - _HIDDEN).relu())
            total = miss.sum()
        best.offer(trial.detach(), -miss.detach() - _length((trial.detach() - batch.pixels) / 255).flatten() ** 2)
        if step == steps:
            break
        if step == 0:  # no δ longer than the root of the first loss can be worth its price
            stride = (miss.detach() / steps).sqrt()[:, None, None, None]
        slope = (255 * torch.autograd.grad(total, trial)[0] + 2 * delta) * batch.picture
        velocity = _MOMENTUM * velocity + slope / _length(slope)
        delta -= stride * (1 - _SLOWING * step / steps) / _length(velocity) * velocity
        delta.clamp_(-batch.pixels / 255, 1 - batch.pixels / 255)
    return best.pixels


def _length(values: Tensor) -> Tensor:
    return values.square().sum(dim=(1, 2, 3), keepdim=True).sqrt().clamp(min=1e-12)
