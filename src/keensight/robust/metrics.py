"""Accuracy: COCO's mAP, and counts at one score threshold."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from keensight.core.arrays import Array
from keensight.core.boxes import areas, intersections, iou, mostly_inside, same_label
from keensight.core.detections import Detections
from keensight.core.matching import match_greedily
from keensight.io.datasets.dataset import ANY_CLASS, Dataset, Sample

MAP_CONF = 0.001
"""The lowest score that counts toward mAP."""
BACKGROUND = "background"
_SIZES = {"tiny": 16, "small": 32, "medium": 96, "large": np.inf}  # upper limits of √area, in source pixels
_MATCH_IOU = 0.5


def detections_per_class(dataset: Dataset) -> int:
    """COCO counts an image's 100 best of each class. That would cap recall on crowded aerial images."""
    most = max(len(sample.objects) for sample in dataset.samples)
    return 100 if most <= 100 else 500 if most <= 500 else 2000


def score(dataset: Dataset, answers: Sequence[Detections], conf: float) -> dict[str, Any]:
    """`answers` has one entry for each sample, best score first, labelled with the data set's names."""
    precisions = _precision_curves(dataset, answers)
    confusion, found_by_size = _count(dataset, [found[found.scores >= conf] for found in answers])
    hits = confusion.diagonal()[:-1]
    objects = confusion.sum(axis=1)[:-1]
    claims = confusion.sum(axis=0)[:-1]
    present = precisions[0, 0] >= 0
    precision = hits.sum() / max(claims.sum(), 1)
    recall = hits.sum() / max(objects.sum(), 1)
    return {
        "map50": _mean(precisions[0][:, present]),
        "map50_95": _mean(precisions[:, :, present]),
        "precision": float(precision),
        "recall": float(recall),
        "f1": float(2 * hits.sum() / max(claims.sum() + objects.sum(), 1)),
        "recall_by_size": {size: _mean(found) if found else None for size, found in found_by_size.items()},
        "classes": {
            name: {"objects": int(objects[i]), "ap50": _mean(precisions[0, :, i]), "ap50_95": _mean(precisions[..., i])}
            for i, name in enumerate(dataset.names)
            if present[i]
        },
        "precision_curve": precisions[0][:, present].mean(axis=1).round(4).tolist() if present.any() else [],
        "confusion": {"labels": [*dataset.names, BACKGROUND], "counts": confusion.tolist()},
    }


class _OrientedEvaluator(COCOeval_faster):
    def computeIoU(self, image: int, category: int) -> Any:  # noqa: N802 (the library's name)
        truths, answers = (
            side.get_instances([image], [category], True)[0][0] for side in (self.gt_dataset, self.dt_dataset)
        )
        if not truths or not answers:
            return []
        answers = sorted(answers, key=lambda answer: -answer["score"])[: self.params.maxDets[-1]]
        found = _from_coco(answers)
        wanted = _from_coco(truths)
        inside = intersections(found, wanted) / areas(found)[:, None]
        return np.where([truth["iscrowd"] for truth in truths], inside, iou(found, wanted)).astype(float)


def _precision_curves(dataset: Dataset, answers: Sequence[Detections]) -> Array:
    """Precision by IoU threshold, recall and class; -1 for a class that has no objects."""
    numbers = {name: number for number, name in enumerate(dataset.names, 1)}

    def collection(parts: list[tuple[int, Detections, int]]) -> COCO:
        rows = [row for image, found, crowd in parts for row in _to_coco(found, image, crowd, numbers)]
        return COCO(
            {
                "images": [{"id": image} for image in range(len(answers))],
                "categories": [{"id": number} for number in numbers.values()],
                "annotations": [row | {"id": number} for number, row in enumerate(rows, 1)],
            }
        )

    truths = [
        (i, part, crowd) for i, s in enumerate(dataset.samples) for crowd, part in enumerate((s.objects, s.ignored))
    ]
    kind = _OrientedEvaluator if dataset.oriented else COCOeval_faster
    evaluator = kind(collection(truths), collection([(i, found, 0) for i, found in enumerate(answers)]), "bbox")
    evaluator.params.maxDets = [detections_per_class(dataset)]
    evaluator.params.areaRng = [[0, 1e10]]
    evaluator.params.areaRngLbl = ["all"]
    evaluator.evaluate()
    evaluator.accumulate()
    return evaluator.eval["precision"][..., 0, 0]


def _to_coco(found: Detections, image: int, crowd: int, numbers: dict[str, int]) -> list[dict[str, Any]]:
    boxes = found.rectangles()
    angles = [None] * len(found) if found.angles is None else found.angles.tolist()
    return [
        {"image_id": image, "category_id": number, "bbox": box, "area": box[2] * box[3]}
        | {"score": confidence, "iscrowd": crowd, "angle": angle}
        for box, confidence, label, angle in zip(boxes, found.scores.tolist(), found.labels, angles, strict=True)
        for number in (numbers.values() if label == ANY_CLASS else [numbers[label]])
    ]


def _from_coco(rows: Sequence[dict[str, Any]]) -> Detections:
    boxes = np.array([row["bbox"] for row in rows]).reshape(-1, 2, 2).cumsum(axis=1).reshape(-1, 4)
    return Detections(boxes, np.ones(len(rows)), np.zeros(len(rows), object), np.array([row["angle"] for row in rows]))


def _count(dataset: Dataset, answers: Sequence[Detections]) -> tuple[Array, dict[str, list[bool]]]:
    """The confusion matrix (rows are the truth), and for each size whether each object was found."""
    numbers = {name: number for number, name in enumerate(dataset.names)}
    confusion = np.zeros((len(numbers) + 1,) * 2, int)
    found_by_size: dict[str, list[bool]] = {size: [] for size in _SIZES}
    for sample, found in zip(dataset.samples, answers, strict=True):
        partners, unexplained = _match(sample, found)
        for label, area, partner in zip(sample.objects.labels, areas(sample.objects), partners, strict=True):
            called = numbers[found.labels[partner]] if partner >= 0 else -1
            confusion[numbers[label], called] += 1
            size = next(size for size, limit in _SIZES.items() if area < limit**2)
            found_by_size[size].append(called == numbers[label])
        for label in found.labels[unexplained]:
            confusion[-1, numbers[label]] += 1
    return confusion, found_by_size


def _match(sample: Sample, found: Detections) -> tuple[Array, Array]:
    """Each object's detection or -1, and which detections belong to nothing. Right labels are served first."""
    partners = np.full(len(sample.objects), -1)
    free = np.ones(len(found), bool)
    overlaps = iou(found, sample.objects)

    def serve(allowed: Array) -> None:
        chosen = match_greedily(allowed * free[:, None] * (partners < 0), _MATCH_IOU)
        rows = np.flatnonzero(chosen >= 0)
        partners[chosen[rows]] = rows
        free[rows] = False

    serve(overlaps * same_label(found, sample.objects))
    applies = same_label(found, sample.ignored) | (sample.ignored.labels == ANY_CLASS)
    free &= ~(mostly_inside(found, sample.ignored) & applies).any(axis=1)
    serve(overlaps)
    return partners, free


def _mean(values: Any) -> float:
    return float(np.mean(values)) if np.size(values) else 0.0
