"""A model under evaluation: deployed for scoring, and in torch for the attacks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import torch

from keensight.core.boxes import nms
from keensight.core.detections import Detections
from keensight.core.errors import SettingsError
from keensight.core.frame import Image
from keensight.detect import checkpoints, models
from keensight.detect.detector import Detector
from keensight.detect.info import ModelInfo
from keensight.detect.letterbox import Fit
from keensight.robust.attacks.victim import Victim
from keensight.robust.classes import ClassMap, relabel
from keensight.robust.compute import fast_dtype
from keensight.robust.metrics import MAP_CONF


class Detects(Protocol):
    def __call__(self, image: Image, /) -> Detections: ...


@dataclass(eq=False)
class EvaluatedModel:
    name: str
    path: Path
    detector: Detects
    info: ModelInfo
    imgsz: int
    fit: Fit
    classes: dict[str, str]
    """The data's name for each of the model's classes that is scored."""
    oriented: bool
    iou: float
    device: torch.device

    def detect(self, image: Image, size: tuple[int, int]) -> Detections:
        """Detections under the data's class names, in the pixels of a source image of `size`."""
        found = relabel(self.detector(image), self.classes).scaled(size[0] / image.shape[1], size[1] / image.shape[0])
        if len(set(self.classes.values())) < len(self.classes):  # merged classes would report one object twice
            found = nms(found, self.iou, len(found))
        return found if self.oriented else found.upright()

    @cached_property
    def victim(self) -> Victim:
        return Victim(checkpoints.load(self.path), self.classes, self.device, fast_dtype(self.device))

    @cached_property
    def exact_victim(self) -> Victim:
        """In float32, for a search that must tell small changes of score apart."""
        return Victim(checkpoints.load(self.path), self.classes, self.device, torch.float32)


def load_detectors(names: Sequence[str], imgsz: int, iou: float | None) -> dict[str, tuple[Path, Detector]]:
    """By a short name for each: the file's, with as many folders as it takes to tell them apart."""
    paths = [models.locate(name).absolute() for name in names]
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        short = ["/".join(path.parts[-depth:]) for path in paths]
        if len(set(short)) == len(paths):
            options: dict[str, Any] = {"imgsz": imgsz, "conf": MAP_CONF, "iou": iou, "warmup": ()}
            return {name: (path, Detector(path, **options)) for name, path in zip(short, paths, strict=True)}
    raise SettingsError("--model names the same file twice. Give each model once.")


def match_classes(name: str, info: ModelInfo, class_map: ClassMap, data_names: Sequence[str]) -> dict[str, str]:
    classes = class_map.shared(info.names, data_names)
    if not classes:
        raise SettingsError(
            f"{name} and the data share no class name. Write a table such as '{data_names[0]}: {info.names[0]}' and "
            f"pass it with --class-map. The data has: {', '.join(data_names)}. The model has: {', '.join(info.names)}."
        )
    return classes
