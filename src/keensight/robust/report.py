"""An evaluation's result folder: metrics.json, the clean detections and a report."""

import json
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from keensight.core.frame import Frame
from keensight.io.atomic import atomic, write_atomically
from keensight.io.files import readable
from keensight.io.pixels import shrink, to_jpeg
from keensight.io.writers import JSONL, JsonlWriter
from keensight.report.drawing import annotate
from keensight.report.page import METRICS, REPORT, write_page
from keensight.robust.conclusion import conclusion
from keensight.robust.evaluation import Evaluation
from keensight.robust.perturbations import PERTURBATIONS, is_bounded
from keensight.robust.settings import MIDDLING, levels
from keensight.robust.trials import CLEAN, Trial

FILES = (METRICS, JSONL, REPORT)
_PICTURE_SIDE = 640
_CONFUSED_CLASSES = 12


def write_evaluation(folder: Path, evaluation: Evaluation, metrics: dict[str, Any]) -> None:
    write_atomically(folder / METRICS, json.dumps(metrics, indent=1).encode())
    with atomic(folder / JSONL) as scratch, closing(JsonlWriter(scratch)) as writer:
        for sample, found in zip(evaluation.dataset.samples, evaluation.clean_answers, strict=True):
            writer.write(Frame(np.zeros((1, 1), np.uint8), source=readable(sample.name)), found)
    models = [metrics, *metrics["other_models"]]
    worst = min(metrics["attacks"], key=lambda entry: entry["map50"], default=None)
    write_page(
        folder / REPORT,
        "evaluation.html",
        metrics=metrics,
        conclusion=conclusion(metrics),
        models=models,
        label=_label,
        curves={model["model"]: _budget_curves(model) for model in models},
        precisions={model["model"]: _precision_curves(model) for model in models},
        confusions={"Clean": _confusion(metrics["clean"])} | ({_label(worst): _confusion(worst)} if worst else {}),
        pictures=_pictures(evaluation),
    )


def _label(entry: dict[str, Any]) -> str:
    return Trial(entry["attack"], entry["budget"]).label


def _budget_curves(model: dict[str, Any]) -> dict[str, list[tuple[float, float]]]:
    curves: dict[str, list[tuple[float, float]]] = {}
    for entry in model["attacks"]:
        if is_bounded(entry["attack"]):
            points = curves.setdefault(entry["attack"], [(0, model["clean"]["map50"])])
            points.append((levels(entry["budget"]), entry["map50"]))
    return curves


def _precision_curves(model: dict[str, Any]) -> dict[str, list[tuple[float, float]]]:
    entries = {"clean": model["clean"]} | {_label(entry): entry for entry in model["attacks"]}
    return {name: [(i / 100, p) for i, p in enumerate(entry["precision_curve"])] for name, entry in entries.items()}


def _confusion(entry: dict[str, Any]) -> dict[str, Any]:
    """The commonest classes and the background. metrics.json has the whole matrix."""
    counts = np.array(entry["confusion"]["counts"])
    labels = entry["confusion"]["labels"]
    objects = counts[:-1].sum(axis=1)
    shown = [*(i for i in np.argsort(-objects, kind="stable")[:_CONFUSED_CLASSES] if objects[i]), len(labels) - 1]
    return {"labels": [labels[index] for index in shown], "rows": counts[np.ix_(shown, shown)].tolist()}


def _pictures(evaluation: Evaluation) -> list[dict[str, Any]]:
    """Before, after and the change, for each attack at its smallest budget and each corruption at middling strength."""
    shown: dict[str, Trial] = {}
    for trial in [*evaluation.attacks, *sorted(evaluation.corruptions, key=lambda t: abs(int(t.budget) - MIDDLING))]:
        shown.setdefault(trial.name, trial)
    rows = []
    for trial in shown.values():
        state = "Corrupted" if PERTURBATIONS[trial.name].is_corruption else "Attacked"
        for index, after in evaluation.examples[trial].items():
            before = evaluation.examples[CLEAN][index]
            change = after.image.astype(np.float32) - before.image
            gain = 127 / max(1, np.abs(change).max())
            views = {
                f"Clean: {len(before.found)} found": annotate(Frame(before.image), before.found, _PICTURE_SIDE),
                f"{state}: {len(after.found)} found": annotate(Frame(after.image), after.found, _PICTURE_SIDE),
                f"The change, × {gain:.2g}": shrink((128 + gain * change).astype(np.uint8), _PICTURE_SIDE),
            }
            jpegs = {caption: to_jpeg(view, 75) for caption, view in views.items()}
            rows.append({"title": f"{trial.label} on {after.name}", "views": jpegs})
    return rows
