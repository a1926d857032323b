"""The model that training starts from."""

import logging
import re
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from keensight.core.errors import SettingsError
from keensight.detect import checkpoints, models
from keensight.detect.checkpoints import Yolo
from keensight.detect.info import DEFAULT_CONF
from keensight.robust.classes import ClassMap
from keensight.robust.settings import TrainSettings
from keensight.robust.training.fast import cut_fast_model

log = logging.getLogger(__name__)

_ARCHITECTURE = re.compile(r"yolo(v8|11|12|26)[nsmlx](-obb)?")
_DEFAULT_IMGSZ = 640


def starting_model(settings: TrainSettings) -> Yolo:
    torch.manual_seed(settings.seed)
    if settings.fast:
        name = settings.model if "model" in settings.given() else settings.teacher
        if settings.scratch or settings.teacher in ("", "itself"):
            raise SettingsError(
                "The fast network is cut from a trained YOLO11 and learns from it. Give --teacher MODEL."
            )
        model = cut_fast_model(checkpoints.load(models.locate(name)), name)
        model.conf = DEFAULT_CONF
    elif not settings.scratch:
        model = checkpoints.load(models.locate(settings.model))
        model.conf = DEFAULT_CONF  # a threshold suits only the weights that it was chosen for
    elif _ARCHITECTURE.fullmatch(settings.model):
        model = checkpoints.create(settings.model, ["?"], _DEFAULT_IMGSZ)
    else:
        raise SettingsError(f"With --scratch, --model names an architecture such as yolo11n, not '{settings.model}'.")
    model.imgsz = settings.imgsz or model.imgsz
    return model


def fit_classes(model: Yolo, settings: TrainSettings, class_map: ClassMap, names: Sequence[str]) -> Yolo:
    """A model of the data's classes. What it knew of a class of the same name is kept."""
    if settings.scratch:
        return _expecting_small_boxes(
            checkpoints.create(settings.model, names, model.imgsz, relu=settings.activation == "relu")
        )
    own = list(model.names.values())
    shared = class_map.shared(own, names)
    if sorted(shared.values()) == sorted(names) and len(own) == len(names):
        names = [shared[name] for name in own]  # the same classes keep their numbers
    origins = [[number for number, old in enumerate(own) if shared.get(old) == name] for name in names]
    checkpoints.set_classes(model, names, origins)
    log.info("%d of the data's %d classes start from the model's own.", sum(map(bool, origins)), len(names))
    return model


def _expecting_small_boxes(model: Yolo) -> Yolo:
    """Stock boxes start 15 cells wide. They overlap small objects so little that those teach next to nothing."""
    head = model.model[-1]
    if head.reg_max > 1:
        for branch in head.cv2:
            branch[-1].bias.data = -0.6 * torch.arange(head.reg_max).repeat(4)  # about 2.5 cells
    return model


@torch.no_grad()
def unfold_batch_norms(model: Yolo, images: Tensor) -> None:
    """A model that came through ONNX has batch norms that only add a bias; normalising a batch would wreck it.

    This gives each the statistics of `images`, and the scale and shift that leave its output as it was.
    """

    def unfold(norm: nn.Module, inputs: tuple[Tensor]) -> None:
        assert isinstance(norm, nn.BatchNorm2d)
        variance, mean = torch.var_mean(inputs[0], dim=(0, 2, 3))
        norm.weight.mul_((variance + norm.eps).sqrt())
        norm.bias.add_(mean)
        norm.get_buffer("running_mean").copy_(mean)
        norm.get_buffer("running_var").copy_(variance)

    hooks = [module.register_forward_pre_hook(unfold) for module in model.modules() if _is_folded(module)]
    if hooks:
        model.eval()(images)
    for hook in hooks:
        hook.remove()


def _is_folded(module: nn.Module) -> bool:
    if not isinstance(module, nn.BatchNorm2d) or module.get_buffer("running_mean").any():
        return False
    return bool(module.get_buffer("running_var").eq(1 - module.eps).all())
