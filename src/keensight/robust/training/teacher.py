"""Distillation: a trained model's answers on clean images, as a second set of labels."""

import copy
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from keensight.core.classes import key
from keensight.core.errors import SettingsError
from keensight.detect import checkpoints, models
from keensight.detect.checkpoints import Yolo
from keensight.robust.compute import fast_dtype
from keensight.robust.settings import TrainSettings

_BOX_GAIN = 1.5  # as Ultralytics weighs its own loss on these bins


class Teacher:
    def __init__(self, student: Yolo, settings: TrainSettings, device: torch.device) -> None:
        self.model = (
            copy.deepcopy(student).eval()
            if settings.teacher == "itself"
            else checkpoints.load(models.locate(settings.teacher))
        )
        _take_classes(self.model, list(student.names.values()))
        if _layout(self.model) != _layout(student) or "one2one_cv3" in dict(student.model[-1].named_children()):
            raise SettingsError(
                f"{settings.teacher} cannot teach this model. It must know all of the data's classes, and have the "
                "same YOLOv8 or YOLO11 head. Train the teacher on this data first."
            )
        self._dtype = fast_dtype(device)
        self._class_gain = settings.class_gain
        self._bins = student.model[-1].reg_max
        self._network = checkpoints.frozen(self.model).to(device, self._dtype, memory_format=torch.channels_last)
        self._network.model[-1].training = True  # so that it returns its logits, and decodes nothing

    def loss(self, outputs: dict[str, Any], clean: Tensor) -> Tensor:
        """How far the student's outputs are from the teacher's on `clean`, for each image and unit of score."""
        with torch.no_grad():
            taught = self._network(clean.to(self._dtype))
        wanted = taught["scores"].float().sigmoid()
        scores = functional.binary_cross_entropy_with_logits(outputs["scores"].float(), wanted, reduction="sum")
        scores = scores - functional.binary_cross_entropy(wanted, wanted, reduction="sum")
        weights = wanted.amax(dim=1)
        image, cell = (weights > 0.05).nonzero(as_tuple=True)
        own, theirs = (
            each["boxes"][image, :, cell].float().unflatten(1, (4, self._bins)).log_softmax(dim=2)
            for each in (outputs, taught)
        )
        boxes = functional.kl_div(own, theirs, reduction="none", log_target=True).sum(dim=2).mean(dim=1)
        total = self._class_gain * scores + _BOX_GAIN * (boxes * weights[image, cell]).sum()
        return total / weights[image, cell].sum().clamp(min=len(clean))


def _take_classes(teacher: Yolo, names: list[str]) -> None:
    """A teacher may know more classes than the data has, and in another order."""
    numbers = {key(name): number for number, name in teacher.names.items()}
    if all(key(name) in numbers for name in names):
        checkpoints.set_classes(teacher, names, [[numbers[key(name)]] for name in names])


def _layout(model: Yolo) -> tuple[object, ...]:
    return list(model.names.values()), model.stride.tolist(), model.model[-1].reg_max
