"""Preparing training batches ahead of the step that needs them."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import cv2
import torch
from torch.utils.data import DataLoader, Dataset

from keensight.robust.batch import Batch
from keensight.robust.compute import own_cores
from keensight.robust.training.augment import Augmenter, Crops


def load_batches(
    augmenter: Augmenter, first_step: int, rows: Sequence[int], workers: int | None, device: torch.device
) -> Iterator[Batch]:
    """A GPU takes batches faster than one core can make them, so it gets worker processes. A CPU gets a thread."""
    if workers is None:
        workers = own_cores() - 1 if device.type == "cuda" else 0
    steps = _Steps(augmenter, rows)
    for crops in _from_processes(steps, first_step, workers, device) if workers else _from_thread(steps, first_step):
        yield crops.batch(device)


class _Steps(Dataset[Crops]):
    def __init__(self, augmenter: Augmenter, rows: Sequence[int]) -> None:
        self.augmenter = augmenter
        self._rows = rows

    def __getitem__(self, step: int) -> Crops:
        return self.augmenter.crops(step, self._rows)


def _from_thread(steps: _Steps, first: int) -> Iterator[Crops]:
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(steps.__getitem__, first)
        for step in count(first + 1):
            crops = coming.result()
            coming = thread.submit(steps.__getitem__, step)
            yield crops


def _from_processes(steps: _Steps, first: int, workers: int, device: torch.device) -> Iterator[Crops]:
    steps.augmenter.fill_cache(len(os.sched_getaffinity(0)))  # forked workers share it
    cv2.setNumThreads(0)  # OpenCV's own threads would not survive the fork
    yield from DataLoader(
        steps,
        batch_size=None,
        sampler=count(first),
        num_workers=workers,
        collate_fn=lambda crops: crops,
        pin_memory=device.type == "cuda",
        multiprocessing_context="fork",
    )
