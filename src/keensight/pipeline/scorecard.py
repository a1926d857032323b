"""A running score against a simulator's ground truth."""

from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from keensight.core.boxes import iou, nms, same_label
from keensight.core.classes import common_name
from keensight.core.detections import Detections
from keensight.core.matching import match_greedily
from keensight.core.samples import GroundTruth
from keensight.pipeline.result import FrameResult
from keensight.pipeline.stages import Stage

_SIMULATED = ("person", "car", "truck", "bus", "motorcycle", "bicycle", "train")  # what the simulators label
_MOST_WAITING = 200


class Scorecard(Stage):
    """Precision and recall over the frames that have both detections and ground truth, whichever comes first."""

    def __init__(self, output: str, labels: Callable[[], Iterable[str]], least_iou: float) -> None:
        """`labels` gives the classes that are being reported, which can change."""
        self.output = output
        self.least_iou = least_iou
        self._labels = labels
        self._labelled = set(_SIMULATED)
        self._answers: OrderedDict[int, Detections] = OrderedDict()
        self._truths: OrderedDict[int, Detections] = OrderedDict()
        self._hits = self._claims = self._objects = self._frames = 0

    def __call__(self, result: FrameResult) -> None:
        self._answers[result.frame.stamp] = result.outputs[self.output]
        self._truths.update((each.stamp, each.objects) for each in result.samples if isinstance(each, GroundTruth))
        for stamp in self._answers.keys() & self._truths.keys():
            self._count(self._answers.pop(stamp), self._truths.pop(stamp))
        for waiting in (self._answers, self._truths):
            while len(waiting) > _MOST_WAITING:
                waiting.popitem(last=False)

    def figures(self) -> dict[str, float]:
        """Empty until a frame has been scored."""
        if not self._frames:
            return {}
        return {
            "precision": round(self._hits / max(self._claims, 1), 3),
            "recall": round(self._hits / max(self._objects, 1), 3),
            "scored": self._frames,
        }

    def _count(self, found: Detections, truth: Detections) -> None:
        # A class counts only if both sides could have named it.
        self._labelled.update(map(common_name, truth.labels))
        counted = set(map(common_name, self._labels())) & self._labelled
        truth = _under_common_names(truth, counted)
        found = nms(_under_common_names(found, counted), 0.7, len(found))  # or merged classes would count twice
        self._hits += int((match_greedily(iou(found, truth) * same_label(found, truth), self.least_iou) >= 0).sum())
        self._claims += len(found)
        self._objects += len(truth)
        self._frames += 1


def _under_common_names(found: Detections, wanted: set[str]) -> Detections:
    labels = np.array([common_name(label) for label in found.labels], object)
    return replace(found, labels=labels)[np.isin(labels, list(wanted))]
