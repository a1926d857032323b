"""Ultralytics' own loss, with ignored regions left out of it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from keensight.core.arrays import Array
from keensight.core.detections import Detections
from keensight.detect.checkpoints import Yolo, get_cfg, v8DetectionLoss, v8OBBLoss
from keensight.robust.batch import Batch, cell_centres, cells_within, joined

CLASS_TERM = 1
"""Among the loss's terms. The others are about the box."""
_SILENT = -30.0  # a logit at which an empty cell has neither loss nor gradient


class Loss:
    def __init__(self, criterion: Any, names: Sequence[str], strides: Tensor) -> None:
        self._criterion = criterion
        for part in (self._criterion, *(getattr(self._criterion, name, None) for name in ("one2many", "one2one"))):
            if hasattr(part, "assigner"):
                part.assigner = _EachImage(part.assigner)  # type: ignore[union-attr]
        self._numbers = {name: number for number, name in enumerate(names)}
        self._strides = [int(stride) for stride in strides]

    @staticmethod
    def for_training(model: Yolo, epochs: int, class_gain: float) -> "Loss":
        model.args = get_cfg(overrides={"epochs": epochs, "cls": class_gain})
        criterion = model.init_criterion()
        del model.args
        return Loss(criterion, list(model.names.values()), model.stride)

    @staticmethod
    def for_attack(model: Yolo, names: Sequence[str], *, oriented: bool) -> "Loss":
        """For the one half of a head that is deployed, with scores for `names` only."""
        model.args = get_cfg()
        criterion = v8OBBLoss(model) if oriented else v8DetectionLoss(model)
        del model.args
        criterion.nc = criterion.assigner.num_classes = len(names)
        criterion.class_weights = None
        return Loss(criterion, names, model.stride)

    def __call__(self, outputs: dict[str, Any], batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        """The terms of the loss, summed over the images; and by name, for each image."""
        device = batch.pixels.device
        cells = cell_centres(batch.pixels.shape[2:], self._strides, device)
        objects, owners = joined(batch.objects, device)
        ignored, ignored_owners = joined(batch.ignored, device)
        excused = torch.zeros(len(batch), 1, len(cells), dtype=torch.bool, device=device)
        if ignored:
            for found, images, reach, value in ((ignored, ignored_owners, 0, True), (objects, owners, 1, False)):
                box, cell = cells_within(found, cells, reach).nonzero(as_tuple=True)
                excused[images[box], 0, cell] = value
        height, width = batch.pixels.shape[2:]
        targets = {
            "cls": np.array([self._numbers[label] for label in objects.labels]),
            "bboxes": _normalised(objects, width, height),
        }
        tensors = {name: torch.tensor(values, device=device).float() for name, values in targets.items()}
        return self._criterion(_prepared(outputs, excused), tensors | {"batch_idx": owners.float()})


def _prepared(outputs: dict[str, Any], excused: Tensor) -> dict[str, Any]:
    if "scores" not in outputs:  # a dual head
        return {name: _prepared(half, excused) for name, half in outputs.items()}
    exact = {name: value.float() for name, value in outputs.items() if name != "feats"}
    grids = [level.detach()[:, :1].float() for level in outputs["feats"]]  # the loss needs only their shapes
    return exact | {"scores": exact["scores"].masked_fill(excused, _SILENT), "feats": grids}


def _normalised(found: Detections, width: int, height: int) -> Array:
    if found.angles is None:
        return np.concatenate([found.centres, found.sizes], axis=1) / (width, height, width, height)
    # The head's angles run from -45° to 135°, along the longer side.
    tall = found.sizes[:, 1] > found.sizes[:, 0]
    angles = (found.angles + tall * math.pi / 2 + math.pi / 4) % math.pi - math.pi / 4
    sizes = np.sort(found.sizes, axis=1)[:, ::-1]
    return np.column_stack([found.centres / (width, height), sizes / (width, height), angles])


class _EachImage:
    """Runs the assigner image by image. On a whole batch it pads every image to the most crowded one."""

    def __init__(self, assigner: Any) -> None:
        self._assigner = assigner

    def __call__(self, scores: Tensor, boxes: Tensor, cells: Tensor, *truth: Tensor) -> Any:
        if scores.is_cuda:  # there, a few large calls beat many small ones
            return self._assigner(scores, boxes, cells, *truth)
        results = []
        for row, valid in enumerate(truth[-1].flatten(1)):
            count = int(valid.nonzero().max()) + 1 if valid.any() else 1
            own = (part[row : row + 1, :count] for part in truth)
            results.append(self._assigner(scores[row : row + 1], boxes[row : row + 1], cells, *own))
        return [torch.cat(column) for column in zip(*results, strict=True)]
