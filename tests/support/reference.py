"""mAP from pycocotools, with its own default settings."""

import contextlib
import io

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def pycocotools_map(dataset, answers):
    """mAP50 and mAP50-95."""

    def rows(image, found, **fields):
        for (x1, y1, x2, y2), score, label in zip(
            found.boxes.tolist(), found.scores.tolist(), found.labels, strict=True
        ):
            for name in [label] if label else dataset.names:
                box = {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)}
                yield {"image_id": image, "category_id": dataset.names.index(name), "score": score, **box, **fields}

    annotations = []
    for image, sample in enumerate(dataset.samples):
        annotations += [*rows(image, sample.objects, iscrowd=0), *rows(image, sample.ignored, iscrowd=1)]
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {
            "info": {},
            "images": [{"id": image} for image in range(len(answers))],
            "categories": [{"id": number} for number in range(len(dataset.names))],
            "annotations": [row | {"id": number} for number, row in enumerate(annotations, 1)],
        }
        truth.createIndex()
        results = truth.loadRes([row for image, found in enumerate(answers) for row in rows(image, found)])
        evaluator = COCOeval(truth, results, "bbox")
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
    return evaluator.stats[1], evaluator.stats[0]
