"""Preparing training batches ahead of the step that needs them."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import count

import cv2
import torch
from torch.utils.data import DataLoader, Dataset

from keensight.core.prefetch import prefetched
from keensight.robust.batch import Batch
from keensight.robust.compute import worker_count
from keensight.robust.settings import TrainSettings
from keensight.robust.training.augment import Augmenter, Crops, mirrored

_ECHO_DELAY = 12  # batches


def load_batches(
    augmenter: Augmenter, first_step: int, rows: Sequence[int], settings: TrainSettings, device: torch.device
) -> Iterator[Batch]:
    steps = _Steps(augmenter, rows)
    workers = worker_count(settings.workers, device)

    def prepared(first: int) -> Iterator[Crops]:
        if workers:
            return _from_processes(steps, first, workers, device)
        return (crops.result() for crops in prefetched(steps.__getitem__, count(first)))

    if settings.echo:
        return _echoed(prepared, first_step, device)
    return (crops.batch(device) for crops in prepared(first_step))


def _echoed(prepared: Callable[[int], Iterator[Crops]], first_step: int, device: torch.device) -> Iterator[Batch]:
    """Data echoing (Choi et al. 2019). Even steps take a new batch, and odd ones an earlier one, mirrored."""
    first = max(0, first_step // 2 - _ECHO_DELAY)
    recent: deque[Crops] = deque(maxlen=_ECHO_DELAY + 1)
    for number, crops in enumerate(prepared(first), first):
        recent.append(crops)
        if 2 * number >= first_step:
            yield crops.batch(device)
        if 2 * number + 1 >= first_step:
            yield mirrored(recent[0].batch(device))


class _Steps(Dataset[Crops]):
    def __init__(self, augmenter: Augmenter, rows: Sequence[int]) -> None:
        self.augmenter = augmenter
        self._rows = rows

    def __getitem__(self, step: int) -> Crops:
        return self.augmenter.crops(step, self._rows)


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
