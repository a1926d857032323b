"""The model under attack, and what an attack tries to do to it."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_weights

from keensight.detect.checkpoints import Yolo, frozen
from keensight.io.datasets.dataset import ANY_CLASS
from keensight.robust.batch import Batch, cell_centres, cells_within, joined
from keensight.robust.compute import fast_dtype

GONE = -7.0  # the logit of 0.001, the lowest score that counts toward mAP
_FALSE_ALARMS = 300
_MASKED = -1e4


class Victim:
    """A frozen copy of a model's class scores. `classes` gives the data's name for each model class that counts."""

    def __init__(self, model: Yolo, classes: Mapping[str, str], device: torch.device, dtype: torch.dtype) -> None:
        model = self.model = frozen(model)
        head = self._head = model.model[-1]
        self._half = head.one2one if model.end2end else head.one2many
        self._layers = model.model[:-1]
        self._kept = model.save
        self._branches = self._half["cls_head"]
        self._inputs = head.f
        self._box_branches = self._half["box_head"]
        self._bins = head.reg_max
        self.device = device
        self._dtype = dtype
        self.strides = [int(stride) for stride in model.stride]
        rows = [number for number, name in model.names.items() if name in classes]
        self.labels = [classes[model.names[row]] for row in rows]
        head.nc = len(rows)
        for branch in self._branches:
            last = branch[-1]
            last.weight.data = last.weight[rows]
            last.bias.data = last.bias[rows]
        model.to(device, dtype, memory_format=torch.channels_last)

    def __call__(self, pixels: Tensor) -> Tensor:
        """Logits as (image, cell, class)."""
        return self.logits(self.features(pixels))

    def features(self, pixels: Tensor) -> list[Tensor]:
        value = pixels.to(self._dtype, memory_format=torch.channels_last)
        outputs: dict[int, Tensor] = {}
        for layer in self._layers:
            if isinstance(layer.f, list):
                value = layer([value if source == -1 else outputs[source] for source in layer.f])
            else:
                value = layer(value if layer.f == -1 else outputs[layer.f])
            if layer.i in self._kept:
                outputs[layer.i] = value
        return [outputs[source] for source in self._inputs]

    def head_outputs(self, pixels: Tensor) -> dict[str, Any]:
        """As Ultralytics' loss takes them."""
        return self._head.forward_head(self.features(pixels), **self._half)

    def head_maps(self, pixels: Tensor) -> list[Tensor]:
        """The class logits of each level, then each level's boxes, then any angles."""
        features = self.features(pixels)
        kinds = [self._half[name] for name in ("cls_head", "box_head", "angle_head") if name in self._half]
        return [branch(level) for branches in kinds for branch, level in zip(branches, features, strict=True)]

    def logits(self, features: list[Tensor]) -> Tensor:
        return _by_cell(self._branches, features)

    @torch.no_grad()
    def boxes(self, features: list[Tensor], cells: Tensor) -> Tensor:
        """Each cell's upright box, as (image, cell, 4)."""
        reach = _by_cell(self._box_branches, features)
        if self._bins > 1:
            reach = reach.unflatten(2, (4, self._bins)).softmax(dim=3) @ torch.arange(self._bins).to(reach)
        reach = reach * cells[:, 2:]
        return torch.cat([cells[:, :2] - reach[..., :2], cells[:, :2] + reach[..., 2:]], dim=2)


def whole_victim(model: Yolo, device: torch.device) -> Victim:
    """With all of the model's classes."""
    return Victim(model, {name: name for name in model.names.values()}, device, fast_dtype(device))


class MovingVictim:
    """The victim of a model that is being trained. Writing its weights afresh is far quicker than copying the model."""

    def __init__(self) -> None:
        self._model: Yolo = None

    @torch.no_grad()
    def of(self, model: Yolo) -> Victim:
        if model is not self._model:
            self._model = model
            self._victim = whole_victim(model, next(model.parameters()).device)
            copies = self._victim.model.named_modules()
            self._pairs = [(conv, *_source_of(model, name)) for name, conv in copies if isinstance(conv, nn.Conv2d)]
        for number, (copy, conv, norm) in enumerate(self._pairs):
            weight = conv.weight
            bias = conv.bias
            if norm is not None:
                weight, bias = fuse_conv_bn_weights(
                    weight, bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
                )
            copy.weight.copy_(weight / 255 if number == 0 else weight)  # as `frozen` scales it
            if copy.bias is not None:
                copy.bias.copy_(bias)
        return self._victim


def _source_of(model: Yolo, name: str) -> tuple[Any, Any]:
    """A convolution, and the batch norm after it or None."""
    return model.get_submodule(name), getattr(model.get_submodule(name.rpartition(".")[0]), "bn", None)


def with_gradient(damage: Callable[[Tensor], Tensor], pixels: Tensor) -> tuple[Tensor, Tensor]:
    """The damage, and its gradient with respect to the pixels."""
    with torch.enable_grad():
        pixels = pixels.detach().requires_grad_()
        value = damage(pixels)
        return value.detach(), torch.autograd.grad(value.sum(), pixels)[0]


def _by_cell(branches: nn.ModuleList, features: list[Tensor]) -> Tensor:
    levels = (branch(level) for branch, level in zip(branches, features, strict=True))
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in levels], dim=1).float()


class Goal:
    """What lowers mAP on one batch: objects that score low, and false alarms that score high.

    An object's score is the best that any cell on it gives its class, so no neighbouring cell can take over unseen.
    False alarms are raised in at most `alarm_share` of the cells.
    """

    def __init__(self, victim: Victim, batch: Batch, alarm_share: float = 1) -> None:
        self.victim = victim
        self.batch = batch
        device = victim.device
        cells = cell_centres(batch.pixels.shape[2:], victim.strides, device)
        self._alarms = min(_FALSE_ALARMS, math.ceil(alarm_share * len(cells)))
        self._excused = torch.zeros(len(batch), len(cells), len(victim.labels), dtype=torch.bool, device=device)
        for counts, labelled in ((False, batch.ignored), (True, batch.objects)):
            found, images = joined(labelled, device)
            fits = (found.labels[:, None] == np.array(victim.labels, object)) | (found.labels[:, None] == ANY_CLASS)
            box, cell = cells_within(found, cells, reach=1).nonzero(as_tuple=True)
            pair, label = torch.tensor(fits, device=device)[box].nonzero(as_tuple=True)
            box = box[pair]
            cell = cell[pair]
            self._excused[images[box], cell, label] = True
            if counts:
                self._places = (images[box] * len(cells) + cell) * len(victim.labels) + label
                self._owners = box
                self._images = images

    def object_logits(self, logits: Tensor, *, smooth: bool = True) -> Tensor:
        """Each object's best logit. The smooth maximum also passes gradient to the runners-up."""
        values = logits.flatten().index_select(0, self._places)
        best = values.new_full(self._images.shape, _MASKED).scatter_reduce(0, self._owners, values.detach(), "amax")
        if not smooth:
            return best
        total = torch.full_like(best, 1e-6).index_add(0, self._owners, (values - best[self._owners]).exp())
        return best + total.log()

    def per_image(self, values: Tensor) -> Tensor:
        """Sum a value of each object over each image."""
        return values.new_zeros(len(self.batch)).index_add(0, self._images, values)

    def damage(self, pixels: Tensor) -> Tensor:
        """For each image, a number that rises as its mAP falls. Both terms level off once their job is done."""
        logits = self.victim(pixels)
        seen = functional.softplus(self.object_logits(logits) - GONE)
        seen = self.per_image(seen) / self.per_image(torch.ones_like(seen)).clamp(min=1)
        wrong = logits.masked_fill(self._excused, _MASKED).max(dim=2).values
        alarms = wrong.topk(self._alarms, dim=1).values
        return functional.logsigmoid(alarms.clamp(min=-30)).mean(dim=1) - seen

    def gradient(self, pixels: Tensor) -> Tensor:
        return with_gradient(self.damage, pixels)[1]
