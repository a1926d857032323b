"""PGD beside the Adversarial Robustness Toolbox, on the same model and batches: python -m benchmarks.attacks"""

import time

import numpy as np
import torch

from benchmarks import common
from keensight.core.program import run_program
from keensight.detect import checkpoints
from keensight.robust import metrics
from keensight.robust.attacks import bounded
from keensight.robust.attacks.victim import Goal
from keensight.robust.batch import letterboxed
from keensight.robust.compute import seeded
from keensight.robust.evaluation import Evaluation
from keensight.robust.settings import EvalSettings
from tests.support.assets import coco_checkpoint

IMAGES, STEPS, EPS = 48, 10, 4


def our_pgd(victim, batch):
    return bounded.pgd(batch, Goal(victim, batch).gradient, EPS, STEPS, seeded(victim.device, 0))


def toolbox_pgd(model, batch):
    """With the true labels and our step size."""
    from art.attacks.evasion import ProjectedGradientDescent
    from art.estimators.object_detection import PyTorchYolo

    numbers = {name: number for number, name in model.names.items()}
    targets = [
        {"boxes": torch.tensor(found.boxes), "labels": torch.tensor([numbers[label] for label in found.labels])}
        for found in batch.objects
    ]
    estimator = PyTorchYolo(
        model,
        input_shape=tuple(batch.pixels.shape[1:]),
        clip_values=(0, 1),
        channels_first=True,
        attack_losses=("loss_total",),
        device_type="cpu",
        is_ultralytics=True,
        model_name="yolo11n",
    )
    options = {"eps": EPS / 255, "eps_step": EPS / 4 / 255, "max_iter": STEPS, "num_random_init": 0, "verbose": False}
    attack = ProjectedGradientDescent(estimator, batch_size=len(batch), **options)
    return torch.tensor(attack.generate(batch.pixels.contiguous().numpy() / 255, np.array(targets))).mul(255).round()


def main():
    settings = EvalSettings(model=(str(coco_checkpoint()),), limit=IMAGES, device="cpu")
    evaluation = Evaluation(common.COCO, settings)
    evaluated, dataset, model = evaluation.evaluated_models[0], evaluation.dataset, checkpoints.load(coco_checkpoint())
    # The toolbox expects the loss's parts as a list, which Ultralytics has since made a dictionary.
    model.loss = lambda items, loss=model.loss: (lambda total, parts: (total, list(parts.values())))(*loss(items))
    attacks = {
        "None": lambda batch: batch.pixels,
        "Adversarial Robustness Toolbox": lambda batch: toolbox_pgd(model, batch),
        "Keensight": lambda batch: our_pgd(evaluated.victim, batch),
        "Keensight held to float32": lambda batch: our_pgd(evaluated.exact_victim, batch),
    }
    seconds, answers = dict.fromkeys(attacks, 0.0), {name: [None] * IMAGES for name in attacks}
    groups = list(letterboxed(dataset.samples, evaluated.fit, settings.batch, evaluated.device))
    for attack in attacks.values():  # imports and first-call costs
        attack(groups[0].batch[:1])
    for group in groups:
        for name, attack in attacks.items():
            start = time.perf_counter()
            pixels = attack(group.batch)
            seconds[name] += time.perf_counter() - start
            for index, image in zip(group.indices, group.images(pixels), strict=True):
                answers[name][index] = evaluated.detect(image, dataset.samples[index].size)
    print(common.machine())
    peer = seconds["Adversarial Robustness Toolbox"]
    rows = [
        [
            name,
            "" if name == "None" else f"{IMAGES / spent:.2f} ({peer / spent:.1f}×)",
            f"{metrics.score(dataset, answers[name], 0.25)['map50']:.3f}",
        ]
        for name, spent in seconds.items()
    ]
    common.table([f"PGD-{STEPS} at {EPS}/255, {IMAGES} COCO images", "Images a second", "mAP50 left"], rows)


if __name__ == "__main__":
    raise SystemExit(run_program(main))
