"""`keensight train`: its data, its model and its processes."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import torch
from torch import distributed

from keensight.core.errors import SettingsError
from keensight.detect import checkpoints
from keensight.detect.checkpoints import Yolo
from keensight.io.datasets.dataset import Dataset
from keensight.io.datasets.layouts import open_dataset, other_split
from keensight.robust.classes import ClassMap, keep_classes
from keensight.robust.compute import choose_device
from keensight.robust.data import prepare
from keensight.robust.loop import Budget, Loop
from keensight.robust.settings import TrainSettings
from keensight.robust.splits import split_off, unseen
from keensight.robust.training import start
from keensight.robust.training.adversaries import Adversary, PixelAdversary, fixed_examples
from keensight.robust.training.augment import Augmenter
from keensight.robust.training.folder import EXAMPLES, RunFolder
from keensight.robust.training.patches import PatchAdversary
from keensight.robust.training.step import TrainStep
from keensight.robust.training.teacher import Teacher
from keensight.robust.training.trainer import Trainer
from keensight.robust.training.validation import Validation, describe

log = logging.getLogger(__name__)

AdversaryFactory = Callable[[TrainSettings, Yolo, torch.device, Adversary | None], Adversary]
"""Makes an adversary from another package, around the one that attacks pixels."""


def train(
    path: Path,
    out: Path,
    settings: TrainSettings,
    *,
    overwrite: bool = False,
    make_adversary: AdversaryFactory | None = None,
) -> RunFolder | None:
    """Train, or resume the unfinished run in `out`. Under torchrun, only the first process gets the folder."""
    if settings.fixed_examples and (settings.adversarial == "none" or settings.scratch):
        raise SettingsError("--fixed-examples needs --adversarial, and trained weights to make them against.")
    if settings.transfer_share and not (settings.teacher and settings.adversarial != "none"):
        raise SettingsError("--transfer-share needs --adversarial, and a --teacher to make its examples against.")
    if settings.camouflage and not make_adversary:
        raise SettingsError(
            "To train on camouflage from Python, pass make_adversary=keensight.dta.hardening.Camouflage."
        )
    device = choose_device(settings.device)
    folder = RunFolder(out, path, settings, overwrite=overwrite)
    with _processes(device) as (rank, world), folder if rank == 0 else nullcontext():
        class_map = ClassMap(settings.class_map)
        original = open_dataset(path, settings.split)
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
        training, held_out = _with_held_out(path, dataset, class_map, settings)
        samples = training.samples
        validation = Validation(held_out, settings, device) if held_out else None
        teacher = Teacher(model, settings, device) if settings.teacher else None
        adversary: Adversary | None = None
        if settings.adversarial != "none" and not settings.fixed_examples:
            adversary = PixelAdversary(settings, teacher.model if teacher else None)
        if settings.patch_share:
            adversary = PatchAdversary(settings, device, adversary)
        adversary = make_adversary(settings, model, device, adversary) if make_adversary else adversary
        with _first_process_first(rank):
            if rank == 0:
                folder.claim_for(dataset)
            else:
                folder.work = folder.unfinished() or folder.path
            if settings.fixed_examples:
                samples = fixed_examples(model, samples, settings, folder.work / EXAMPLES, device)

        batches = Augmenter(samples, settings, model.imgsz, max(32, int(model.stride.max())))
        if batches.side <= 32 and settings.batch < 2 * world:
            raise SettingsError("Batch norm needs more than one 32-pixel image. Raise --batch, --imgsz or --crop.")
        start.unfold_batch_norms(model, batches.batch(0, range(16), torch.device("cpu")).pixels / 255)
        trainer = Trainer(model, settings, device, teacher)
        log.info(
            "Training on %d images of %d classes, %d px, on %s.", len(samples), len(dataset.names), batches.side, device
        )
        budget = Budget(settings.epochs * batches.steps_per_epoch, settings.minutes, settings.checkpoint_seconds)
        step = TrainStep(trainer, batches, adversary, validation, settings, device, rank, world)
        Loop(step, folder, budget).run(inspect=step.inspect, validate=step.validate)
        del step  # and its workers
        if rank:
            return None
        if validation and validation.best:
            trainer.average.load_state_dict(validation.best["weights"])
        folder.verdict = _verdict(validation, trainer.steps)
        folder.finish(trainer.average, training.samples)
    return folder


def _with_held_out(
    path: Path, dataset: Dataset, class_map: ClassMap, settings: TrainSettings
) -> tuple[Dataset, Dataset | None]:
    """The images to train on, and those to score, if any can be spared."""
    other = other_split(path, settings.val_split) if settings.val_split not in ("", settings.split) else None
    if other:
        held_out = prepare(other, class_map, settings, oriented=dataset.oriented)
        held_out = keep_classes(held_out, class_map.shared(held_out.names, dataset.names))
        if usable := unseen(held_out, dataset):
            return dataset, replace(usable, names=dataset.names)
        log.warning("The '%s' split has no labelled image that is not trained on too.", settings.val_split)
    training, held_out = split_off(dataset, settings.holdout)
    if not all(any(sample.objects for sample in part.samples) for part in (training, held_out)):
        return dataset, None
    log.info("Setting %d of the training images aside, to score the weights on.", len(held_out.samples))
    return training, held_out


def _verdict(validation: Validation | None, steps: int) -> str:
    if not validation or not validation.best:
        return "No images were held out, so these weights are not scored. Add a val split, or raise --holdout."
    return (
        f"Kept the weights of step {validation.best['step']} of {steps}. Their mAP50 on the "
        f"{len(validation.dataset.samples)} held-out images that chose them: {describe(validation.best['scores'])}."
    )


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
