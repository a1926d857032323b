"""The training loss and its terms as an attack's objective. They find damage that `Goal`'s scores miss."""

from collections.abc import Callable

import torch
from torch import Tensor

from keensight.robust.attacks.victim import Goal, Victim, with_gradient
from keensight.robust.batch import Batch
from keensight.robust.loss import CLASS_TERM, Loss
from keensight.robust.settings import Objective

Gradient = Callable[[Tensor], Tensor]
"""From pixels to the direction in which the damage grows."""


def gradient_of(objective: Objective, victim: Victim, batch: Batch) -> Gradient:
    if objective == "scores":
        return Goal(victim, batch).gradient
    names = list(dict.fromkeys(victim.labels))
    loss = Loss.for_attack(victim.model, names, oriented=batch.objects[0].angles is not None)

    def damage(pixels: Tensor) -> Tensor:
        outputs = victim.head_outputs(pixels)
        if len(names) < len(victim.labels):
            outputs["scores"] = _merged(outputs["scores"], victim.labels, names)
        terms, _ = loss(outputs, batch)
        if objective == "class":
            return terms[CLASS_TERM]
        if objective == "box":
            return terms.sum() - terms[CLASS_TERM]
        return terms.sum()

    return lambda pixels: with_gradient(damage, pixels)[1]


def _merged(scores: Tensor, labels: list[str], names: list[str]) -> Tensor:
    """A class that stands for several of the model's has the best of their scores."""
    rows = [[row for row, label in enumerate(labels) if label == name] for name in names]
    return torch.stack([scores[:, each].amax(dim=1) for each in rows], dim=1)
