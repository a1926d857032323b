"""Attacks that may change each pixel by at most `eps` levels."""

import math

import torch
from torch import Generator, Tensor

from keensight.robust.attacks.objectives import Gradient
from keensight.robust.attacks.victim import Goal, with_gradient
from keensight.robust.batch import Batch


class Ball:
    """The images that an attack may produce."""

    def __init__(self, batch: Batch, eps: int) -> None:
        self._centre = batch.pixels
        self._eps = eps
        reach = eps * batch.picture
        self.low = (batch.pixels - reach).clamp_(min=0)
        self.high = (batch.pixels + reach).clamp_(max=255)

    def project(self, pixels: Tensor) -> Tensor:
        return pixels.clamp(self.low, self.high)

    def uniform(self, generator: Generator) -> Tensor:
        noise = torch.empty_like(self._centre).random_(-self._eps, self._eps + 1, generator=generator)
        return self.project(self._centre + noise)

    def corner(self, upward: Tensor) -> Tensor:
        return torch.where(upward, self.high, self.low)


class Best:
    """The most damaging image so far, for each image of a batch."""

    def __init__(self, pixels: Tensor) -> None:
        self.pixels = pixels.clone()
        self.damage = pixels.new_full((len(pixels),), -math.inf)

    def offer(self, pixels: Tensor, damage: Tensor) -> Tensor:
        better = damage > self.damage
        for row in better.nonzero().flatten().tolist():
            self.pixels[row] = pixels[row]
        self.damage = torch.where(better, damage, self.damage)
        return better


def noise(batch: Batch, eps: int, generator: Generator) -> Tensor:
    """The control: every pixel moves by the whole budget, up or down at random."""
    return Ball(batch, eps).corner(torch.empty_like(batch.pixels).uniform_(generator=generator) < 0.5)


def fgsm(goal: Goal, eps: int) -> Tensor:
    """Goodfellow et al. 2015: one step along the gradient's sign."""
    pixels = goal.batch.pixels
    return Ball(goal.batch, eps).project(pixels + eps * goal.gradient(pixels).sign_())


def fast(batch: Batch, gradient: Gradient, eps: int, generator: Generator) -> Tensor:
    """Wong et al. 2020: one step of 1.25 ε from a random start, for training."""
    ball = Ball(batch, eps)
    start = ball.uniform(generator)
    return ball.project(start + 1.25 * eps * gradient(start).sign_()).round_()


def pgd(batch: Batch, gradient: Gradient, eps: int, steps: int, generator: Generator) -> Tensor:
    """Madry et al. 2018: signed steps from a random start."""
    ball = Ball(batch, eps)
    pixels = ball.uniform(generator)
    size = eps * max(0.25, 2.5 / steps)
    for _ in range(steps):
        pixels = ball.project(pixels.add_(gradient(pixels).sign_(), alpha=size))
    return pixels.round_()


def apgd(goal: Goal, eps: int, steps: int, generator: Generator) -> Tensor:
    """Croce and Hein 2020: momentum, and for each image a step size that halves when progress stalls."""
    ball = Ball(goal.batch, eps)
    pixels = previous = ball.uniform(generator)
    damage, gradient = with_gradient(goal.damage, pixels)
    best = Best(pixels)
    best_gradient = gradient
    best.offer(pixels, damage)
    size = torch.full_like(damage, 2.0 * eps)
    rises = torch.zeros_like(damage)
    best_at_check = damage
    just_halved = torch.zeros_like(damage, dtype=torch.bool)
    period = max(1, int(0.22 * steps))
    waited = 0
    for step in range(steps):
        target = ball.project(torch.addcmul(pixels, _each(size), gradient.sign()))
        if step:
            target = ball.project(target.lerp_(2 * pixels - previous, 0.25))
        previous = pixels
        pixels = target.round_()
        before = damage
        if step == steps - 1:  # the last point is only judged, so it needs no gradient
            with torch.no_grad():
                best.offer(pixels, goal.damage(pixels))
            break
        damage, gradient = with_gradient(goal.damage, pixels)
        best_gradient = torch.where(_each(best.offer(pixels, damage)), gradient, best_gradient)
        rises = rises + (damage > before)
        waited = waited + 1
        if waited == period:
            just_halved = (rises < 0.75 * period) | (~just_halved & (best.damage <= best_at_check))
            size = torch.where(just_halved, size / 2, size)
            damage = torch.where(just_halved, best.damage, damage)
            pixels = torch.where(_each(just_halved), best.pixels, pixels)
            gradient = torch.where(_each(just_halved), best_gradient, gradient)
            rises = torch.zeros_like(rises)
            best_at_check = best.damage
            waited = 0
            period = max(period - max(1, int(0.03 * steps)), int(0.06 * steps), 1)
    return best.pixels


@torch.no_grad()
def square(goal: Goal, eps: int, queries: int, generator: Generator) -> Tensor:
    """Andriushchenko et al. 2020: a black-box random search that sees only scores. Squares shrink as it goes on."""
    ball = Ball(goal.batch, eps)
    count, _, height, width = ball.low.shape

    def draw(*shape: int) -> Tensor:
        return torch.rand(shape, generator=generator, device=ball.low.device)

    best = Best(goal.batch.pixels)
    # The paper starts from vertical stripes; on detectors, plain noise is often the better start.
    for start in (ball.corner(draw(count, 3, 1, width) < 0.5), noise(goal.batch, eps, generator)):
        best.offer(start, goal.damage(start))
    for query in range(2, queries):
        share = 0.1 * 0.5 ** (6 * query / queries)
        side = min(max(1, round(math.sqrt(share * height * width))), height, width)
        upward = draw(count, 3, 1, 1) < 0.5
        trial = best.pixels.clone()
        for row, (y, x) in enumerate(draw(count, 2).tolist()):
            top, left = int(y * (height - side + 1)), int(x * (width - side + 1))
            area = row, slice(None), slice(top, top + side), slice(left, left + side)
            trial[area] = torch.where(upward[row], ball.high[area], ball.low[area])
        best.offer(trial, goal.damage(trial))
    return best.pixels


def _each(values: Tensor) -> Tensor:
    return values[:, None, None, None]
