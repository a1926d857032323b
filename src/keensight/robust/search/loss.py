"""What the network is asked to say at each cell."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from keensight.core.arrays import Array
from keensight.robust.search.crops import SIDE, UNKNOWN, Crop
from keensight.sar.network import BOX, MODALITY, PERSON_LOGIT, STRIDE, encode_boxes

_CORE = 0.22  # of a box's sides: cells this near its centre must find it
_BOX_GAIN = 0.5
_MODALITY_GAIN = 0.15


class Targets(NamedTuple):
    wanted: Tensor
    empty: Tensor
    boxes: Tensor
    modalities: Tensor


def targets_of(crops: Sequence[Crop]) -> Targets:
    parts = zip(*(_targets(crop, SIDE // STRIDE) for crop in crops), strict=True)
    wanted, empty, boxes = (torch.from_numpy(np.stack(part)).float() for part in parts)
    return Targets(wanted, empty, boxes, torch.tensor([crop.modality for crop in crops]))


def search_loss(answers: Tensor, targets: Targets) -> dict[str, Tensor]:
    wanted, empty, boxes, modalities = (each.to(answers.device) for each in targets)
    logits = answers[:, PERSON_LOGIT]
    scores = logits.sigmoid()
    people = wanted.sum().clamp(min=1)
    # The focal loss (Lin et al. 2017), so that the many easy cells count for little.
    missed = wanted * (1 - scores) * functional.softplus(-logits)
    mistaken = empty * scores**2 * functional.softplus(logits)
    misplaced = wanted * functional.smooth_l1_loss(answers[:, BOX], boxes, reduction="none", beta=0.1).sum(dim=1)
    modality = functional.cross_entropy(
        answers[:, MODALITY].mean(dim=(2, 3)), modalities, ignore_index=UNKNOWN, reduction="sum"
    )
    return {
        "person_loss": (missed.sum() + mistaken.sum()) / people,
        "box_loss": _BOX_GAIN * misplaced.sum() / people,
        "modality_loss": _MODALITY_GAIN * modality / len(answers),
    }


def cells_near(boxes: Array, cells: int, reach: float = STRIDE / 2) -> Array:
    """For each box, the cells that lie in it or within `reach` pixels of it, as (box, row, column)."""
    centres = (np.arange(cells) + 0.5) * STRIDE
    columns, rows = (
        (centres >= boxes[:, axis, None] - reach) & (centres <= boxes[:, axis + 2, None] + reach) for axis in (0, 1)
    )
    return rows[:, :, None] & columns[:, None, :]


def _targets(crop: Crop, cells: int) -> tuple[Array, Array, Array]:
    """Each person's weight shared among their cells, the cells that are surely empty, and the boxes."""
    empty = ~cells_near(np.vstack([crop.people, crop.ignored]), cells).any(axis=0)
    if not len(crop.people):
        return np.zeros((cells, cells)), empty, np.zeros((4, cells, cells))
    centres = (crop.people[:, :2] + crop.people[:, 2:]) / 2
    reach = np.maximum(_CORE * (crop.people[:, 2:] - crop.people[:, :2]), STRIDE / 2)
    cores = cells_near(np.hstack([centres - reach, centres + reach]), cells, 0)
    grid = (np.dstack(np.meshgrid(np.arange(cells), np.arange(cells))) + 0.5) * STRIDE
    distances = np.where(cores, np.linalg.norm(grid - centres[:, None, None], axis=3), np.inf)
    owners = distances.argmin(axis=0)
    owned = cores.any(axis=0)
    counts = np.bincount(owners[owned], minlength=len(centres)).clip(1)
    boxes = encode_boxes(crop.people[owners], grid) * owned[..., None]
    return owned / counts[owners], empty, boxes.transpose(2, 0, 1)
