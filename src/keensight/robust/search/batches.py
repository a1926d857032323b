"""The crops of each step, with what the network is to say of them. A GPU's are made in worker processes."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from keensight.robust.compute import worker_count
from keensight.robust.search.crops import CropMaker, Place
from keensight.robust.search.loss import Targets, cells_near, targets_of
from keensight.robust.search.settings import SearchTrainSettings
from keensight.sar.network import STRIDE

MINED_SIDE = 256
_CROPS_FOR_EACH_MINED = 24


class Batch(NamedTuple):
    pixels: Tensor
    targets: Targets
    ground: Tensor
    """Larger views, in which to look for the network's mistakes."""
    ground_places: list[Place]
    ground_is_empty: Tensor


def load_batches(crops: CropMaker, settings: SearchTrainSettings, first: int, device: torch.device) -> Iterator[Batch]:
    def orders() -> Iterator[tuple[int, list[Place]]]:
        """A worker does not hear of new mistakes, so each order brings some."""
        for number in count(first):
            rows = np.random.default_rng(number).integers(len(crops.mistakes) or 1, size=settings.batch // 3 + 1)
            yield number, [crops.mistakes[row] for row in rows] if crops.mistakes else []

    workers = worker_count(settings.workers, device)
    cv2.setNumThreads(0)  # OpenCV's own threads would not survive the fork
    yield from DataLoader(
        _Steps(crops, settings),
        batch_size=None,
        sampler=orders(),
        num_workers=workers,
        collate_fn=lambda batch: batch,
        multiprocessing_context="fork" if workers else None,
    )


class _Steps(Dataset[Batch]):
    def __init__(self, crops: CropMaker, settings: SearchTrainSettings) -> None:
        self._crops = crops
        self._settings = settings

    def __getitem__(self, order: tuple[int, list[Place]]) -> Batch:
        number, mistakes = order
        random = np.random.default_rng([self._settings.seed, number])
        size = self._settings.batch
        crops = [self._crops.crop(random, mistakes) for _ in range(size)]
        views = [self._crops.ground_to_mine(MINED_SIDE, random) for _ in range(-(-size // _CROPS_FOR_EACH_MINED))]
        taken = [cells_near(np.vstack([view.people, view.ignored]), MINED_SIDE // STRIDE, STRIDE) for _, view in views]
        return Batch(
            torch.from_numpy(np.stack([crop.image for crop in crops])),
            targets_of(crops),
            torch.from_numpy(np.stack([view.image for _, view in views])),
            [place for place, _ in views],
            torch.from_numpy(~np.stack([cells.any(axis=0) for cells in taken])),
        )
