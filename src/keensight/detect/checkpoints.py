"""Ultralytics models in torch: loaded without running their code, rebuilt from ONNX, and saved."""

import copy
import io
import itertools
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from keensight.detect import offline

offline.prepare_ultralytics()

import torch  # noqa: E402
import ultralytics  # noqa: E402
from torch import nn  # noqa: E402
from ultralytics.cfg import get_cfg as get_cfg  # noqa: E402
from ultralytics.nn import tasks  # noqa: E402
from ultralytics.nn.modules import Conv  # noqa: E402
from ultralytics.utils.loss import v8DetectionLoss as v8DetectionLoss  # noqa: E402
from ultralytics.utils.loss import v8OBBLoss as v8OBBLoss  # noqa: E402

from keensight.core.errors import ModelError  # noqa: E402
from keensight.detect.graph import CLASS, Graph  # noqa: E402
from keensight.io.atomic import write_atomically  # noqa: E402
from keensight.io.yaml_files import read_yaml  # noqa: E402

# The environment variable comes too late if the calling program imported Ultralytics first.
tasks.SAFE_LOAD = True

Yolo = Any
"""An Ultralytics DetectionModel or OBBModel."""

FAST = "-fast"
"""Ends the name of our own architecture, as in yolo11n-fast."""
_FAMILIES = ("yolo11{}", "yolov8{}", "yolo26{}", "yolo12{}", "yolov5{}", "yolov8{}-p2", "yolo26{}-p2", "yolo11{}-fast")


def load(path: Path) -> Yolo:
    """A .pt or float .onnx model, in float32 and ready to infer, with `imgsz` set."""
    if path.suffix.lower() == ".onnx":
        return _from_graph(Graph(path.read_bytes(), path.name))
    if not tasks._SafeLoad.SUPPORTED:
        raise ModelError("This torch cannot load a checkpoint safely. Run: pip install 'torch>=2.6'")
    try:
        with tasks._SafeLoad.loading(path):
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        model: Yolo = checkpoint.get("ema") or checkpoint["model"]
    except Exception as error:  # a damaged pickle can raise anything
        raise ModelError(
            f"{path} is damaged, or holds something other than an Ultralytics model's layers and weights "
            f"({type(error).__name__}). Code in a checkpoint is never run. Download or save the model again."
        ) from error
    if type(model) not in (tasks.DetectionModel, tasks.OBBModel):
        raise ModelError(f"{path} holds a {type(model).__name__}. Use an Ultralytics detection model.")
    imgsz = (checkpoint.get("train_args") or {}).get("imgsz", 640)
    model.imgsz = max(imgsz) if isinstance(imgsz, (list, tuple)) else int(imgsz)
    return model.float().eval()


def create(architecture: str, names: Sequence[str], imgsz: int, *, relu: bool = False) -> Yolo:
    """A model with random weights, such as 'yolo11n' or 'yolo11n-obb'."""
    kind = tasks.OBBModel if architecture.endswith("-obb") else tasks.DetectionModel
    config = _config(architecture) | ({"activation": "nn.ReLU()"} if relu else {})
    with _own_activation():
        model = kind(config, nc=len(names), verbose=False)
    model.names = dict(enumerate(names))
    model.imgsz = imgsz
    return model.eval()


def has_layers_of(model: Yolo, architecture: str) -> bool:
    if not re.fullmatch(f"yolo11[nsmlx]({FAST})?", architecture):
        return False
    config = _config(architecture)
    wanted = [layer[2].removeprefix("nn.") for layer in config["backbone"] + config["head"]]
    return [type(layer).__name__ for layer in model.model] == wanted and not model.end2end


def set_classes(model: Yolo, names: Sequence[str], origins: Sequence[Sequence[int]]) -> None:
    """Give the model other classes. Each starts as the mean of the old classes in `origins`, or else as unseen."""
    head = model.model[-1]
    for branch in [*(head.cv3 or []), *(getattr(head, "one2one_cv3", None) or [])]:
        old = branch[-1]
        new = branch[-1] = nn.Conv2d(old.in_channels, len(names), 1)
        for row, sources in enumerate(map(list, origins)):
            new.weight.data[row] = old.weight.data[sources or slice(None)].mean(dim=0)
            new.get_parameter("bias").data[row] = old.bias.data[sources or slice(None)].mean()
    head.no += len(names) - head.nc
    head.nc = model.nc = model.yaml["nc"] = len(names)
    model.names = dict(enumerate(names))


def frozen(model: Yolo) -> Yolo:
    """A copy that only infers, and takes pixels from 0 to 255: those are exact in bfloat16, and fractions are not."""
    model = copy.deepcopy(model).eval().requires_grad_(False).fuse(verbose=False)
    next(model.parameters()).div_(255)
    return model


def task_of(model: Yolo) -> str:
    return "obb" if isinstance(model, tasks.OBBModel) else "detect"


def save(model: Yolo, path: Path) -> None:
    """Write a checkpoint that stock Ultralytics loads."""
    arguments = {"task": task_of(model), "imgsz": model.imgsz}
    buffer = io.BytesIO()  # torch would report a full disk as an obscure RuntimeError
    torch.save({"model": model, "train_args": arguments, "version": ultralytics.__version__, "epoch": -1}, buffer)
    write_atomically(path, buffer.getvalue())


def _config(architecture: str) -> dict[str, Any]:
    config = tasks.yaml_model_load(f"{architecture.removesuffix(FAST)}.yaml")
    return config | read_yaml(Path(__file__).with_name("fast.yaml")) if architecture.endswith(FAST) else config


@contextmanager
def _own_activation() -> Iterator[None]:
    """Ultralytics keeps a config's activation in a global, where the next model would find it."""
    usual = Conv.default_act
    try:
        yield
    finally:
        Conv.default_act = usual


def _from_graph(graph: Graph) -> Yolo:
    """Find the architecture whose convolutions fit, and load them under batch norms that only add the bias."""
    info = graph.info
    if info.int8:
        raise ModelError(f"{graph.name} is an int8 model, which torch cannot take. Use the float model it came from.")
    architecture = next((name for name in _architectures(info.oriented) if _fits(name, graph)), None)
    if architecture is None:
        raise ModelError(f"{graph.name} is not a stock YOLOv5u, v8, 11, 12 or 26 model. Use its original .pt file.")
    relu = graph.activation(graph.convs["model.0.conv"]) == "relu"
    model = create(architecture, [""] * _class_width(graph), info.imgsz, relu=relu)
    set_classes(model, info.names, [[]] * len(info.names))
    modules = dict(model.named_modules())
    with torch.no_grad():
        for name, node in graph.convs.items():
            # A file holds one of a dual head's two halves. Both get its weights, so that either can be selected.
            stem = name.replace("one2one_", "")
            branch = name.replace("one2one_", "").replace(".cv", ".one2one_cv", 1)
            for twin in filter(modules.__contains__, (stem, branch)):
                _load_conv(modules[twin], modules[twin.rpartition(".")[0]], graph, node)
    model.conf = info.conf
    model.iou = info.iou
    if info.nms_free:
        model.end2end = True
    return model


def _load_conv(conv: nn.Conv2d, parent: nn.Module, graph: Graph, node: Any) -> None:
    conv.weight.copy_(torch.tensor(graph.weight(node)))
    norm = getattr(parent, "bn", None)
    bias = torch.tensor(graph.bias(node))
    if isinstance(norm, nn.BatchNorm2d):
        if conv.bias is not None:
            conv.bias.zero_()
        norm.reset_parameters()
        nn.init.constant_(norm.get_buffer("running_var"), 1 - norm.eps)
        norm.bias.copy_(bias)
    elif conv.bias is not None:
        conv.bias.copy_(bias)


def _architectures(oriented: bool) -> Iterator[str]:
    for family, scale in itertools.product(_FAMILIES[:4] if oriented else _FAMILIES, "nsmlx"):
        yield family.format(scale) + ("-obb" if oriented else "")


def _fits(architecture: str, graph: Graph) -> bool:
    config = _config(architecture) | {"nc": _class_width(graph)}
    with torch.device("meta"), _own_activation(), warnings.catch_warnings():  # shapes only: nothing is allocated
        warnings.simplefilter("ignore")
        layers, _ = tasks.parse_model(config, ch=3, verbose=False)
    wanted = {
        name.replace("one2one_", ""): tuple(module.weight.shape)
        for name, module in layers.named_modules(prefix="model")
        if isinstance(module, nn.Conv2d) and ".dfl." not in name
    }
    present = {
        name.replace("one2one_", ""): graph.weight(node).shape
        for name, node in graph.convs.items()
        if ".dfl." not in name
    }
    for name in wanted.keys() & present.keys():
        if re.search(r"\.cv3\.\d+\.2$", name):
            wanted[name] = (len(graph.info.names), *wanted[name][1:])
    return wanted == present


def _class_width(graph: Graph) -> int:
    """A class count that gives the class branch its width. A fine-tuned model keeps the width that it started with."""
    return graph.weight(graph.head(CLASS)[0]).shape[1]
