"""`keensight train`: the loop, its time budget and its processes."""

import logging
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import distributed
from tqdm import tqdm

from keensight.detect import checkpoints
from keensight.detect.checkpoints import Yolo
from keensight.errors import SettingsError
from keensight.io.datasets.layouts import open_dataset
from keensight.robust.classes import ClassMap
from keensight.robust.compute import choose_device, seeded
from keensight.robust.data import prepare
from keensight.robust.settings import TrainSettings
from keensight.robust.training import start
from keensight.robust.training.adversaries import Adversary, PixelAdversary, fixed_examples
from keensight.robust.training.augment import Augmenter
from keensight.robust.training.folder import RunFolder
from keensight.robust.training.learner import Learner
from keensight.robust.training.teacher import Teacher

log = logging.getLogger(__name__)

_LOG_EVERY, _INSPECT_EVERY = 10, 100

Enlist = Callable[[TrainSettings, Yolo, torch.device, Adversary | None], Adversary]
"""Makes an adversary from another package, around the one that attacks pixels."""


def train(
    path: Path, out: Path, settings: TrainSettings, *, overwrite: bool = False, enlist: Enlist | None = None
) -> RunFolder | None:
    """Train, or resume the unfinished run in `out`. Under torchrun, only the first process gets the folder."""
    if settings.fixed_examples and (settings.adversarial == "none" or settings.scratch):
        raise SettingsError("--fixed-examples needs --adversarial, and trained weights to make them against.")
    if settings.transfer_share and not (settings.teacher and settings.adversarial != "none"):
        raise SettingsError("--transfer-share needs --adversarial, and a --teacher to make its examples against.")
    device, folder = choose_device(settings.device), RunFolder(out, settings, overwrite=overwrite)
    class_map, original = ClassMap(settings.class_map), open_dataset(path, settings.split)
    with _processes(device) as (rank, world):
        if settings.batch < world:
            raise SettingsError(f"A batch of {settings.batch} cannot be shared by {world} processes. Raise --batch.")
        with _first_process_first(rank):  # it may download
            model = start.starting_model(settings)
        class_map.check([*original.names, *model.names.values()])
        oriented = checkpoints.task_of(model) == "obb"
        if oriented and not original.oriented:
            raise SettingsError(f"{settings.model} predicts oriented boxes, and {path} has none. Use an upright model.")
        dataset = prepare(original, class_map, settings, oriented=oriented)
        model = start.fit_classes(model, settings, class_map, dataset.names)
        samples, teacher = dataset.samples, Teacher(model, settings, device) if settings.teacher else None
        adversary: Adversary | None = None
        if settings.adversarial != "none" and not settings.fixed_examples:
            adversary = PixelAdversary(settings, teacher.model if teacher else None)
        adversary = enlist(settings, model, device, adversary) if enlist else adversary
        with _first_process_first(rank):
            if rank == 0:
                folder.begin(dataset)
            if settings.fixed_examples:
                samples = fixed_examples(model, samples, settings, folder.examples, device)

        batches = Augmenter(samples, settings, model.imgsz, max(32, int(model.stride.max())))
        start.unfold_batch_norms(model, batches.batch(0, range(16), torch.device("cpu")).pixels / 255)
        learner = Learner(model, settings, device, teacher)
        log.info(
            "Training on %d images of %d classes, %d px, on %s.", len(samples), len(dataset.names), batches.side, device
        )
        _loop(learner, batches, adversary, folder, settings, device, rank, world)
    if rank:
        return None
    folder.finish(learner.average)
    return folder


def _loop(
    learner: Learner,
    batches: Augmenter,
    adversary: Adversary | None,
    folder: RunFolder,
    settings: TrainSettings,
    device: torch.device,
    rank: int,
    world: int,
) -> None:
    spent, lines = 0.0, []
    if state := folder.load():
        learner.restore(state)
        if adversary:
            adversary.restore(state)
        spent, lines = state["seconds"], state["log"]
        log.info("Resuming at step %d.", learner.steps)
    total_steps, rows = settings.epochs * batches.steps_per_epoch, range(rank, settings.batch, world)
    began, saved_at = time.monotonic() - spent, time.monotonic()
    recent: dict[str, list[float]] = defaultdict(list)

    def current_progress() -> float:
        by_time = (time.monotonic() - began) / (60 * settings.minutes) if settings.minutes else 0
        progress = torch.tensor(max(learner.steps / total_steps, by_time), dtype=torch.float64, device=device)
        if world > 1:  # all must stop at the same step
            distributed.broadcast(progress, 0)
        return min(1.0, float(progress))

    bar_format = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    progress = min(current_progress(), 1 - 1e-9 if learner.steps == 0 else 1)
    with (
        ThreadPoolExecutor(1) as loader,
        tqdm(total=1, initial=progress, bar_format=bar_format, disable=rank > 0, mininterval=2) as bar,
    ):
        coming = loader.submit(batches.batch, learner.steps, rows, device)
        while progress < 1:
            batch, coming = coming.result(), loader.submit(batches.batch, learner.steps + 1, rows, device)
            generator = seeded(device, settings.seed, learner.steps, rank)
            lesson, attacked = adversary(learner.model, batch, progress, generator) if adversary else (batch, None)
            for name, value in learner.step(lesson, progress, attacked).items():
                recent[name].append(value)
            progress = current_progress()
            bar.update(progress - bar.n)
            if rank:
                continue
            if learner.steps % _LOG_EVERY == 0 or progress == 1:
                figures = {name: float(np.mean(values)) for name, values in recent.items()}
                bar.set_postfix(figures | {"epoch": learner.steps / batches.steps_per_epoch}, refresh=False)
                if adversary and (learner.steps % _INSPECT_EVERY == 0 or progress == 1):
                    figures |= adversary.inspect(learner.model, batch, generator)
                lines.append({"step": learner.steps, "seconds": time.monotonic() - began} | figures)
                recent.clear()
            if time.monotonic() - saved_at >= settings.checkpoint_seconds or progress == 1:
                folder.save(
                    learner.state() | (adversary.state() if adversary else {}) | {"seconds": time.monotonic() - began},
                    lines,
                )
                saved_at = time.monotonic()


@contextmanager
def _processes(device: torch.device) -> Iterator[tuple[int, int]]:
    """This process's rank and the number of processes, as torchrun set them."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield 0, 1
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if os.environ.get("LOCAL_WORLD_SIZE") == os.environ["WORLD_SIZE"]:  # one machine needs no network
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield distributed.get_rank(), distributed.get_world_size()
    finally:
        distributed.destroy_process_group()


@contextmanager
def _first_process_first(rank: int) -> Iterator[None]:
    """The others wait, and then find the files that the first has written."""
    if rank:
        distributed.barrier()
    yield
    if not rank and distributed.is_initialized():
        distributed.barrier()
