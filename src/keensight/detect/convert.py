"""Converts between .pt and .onnx and checks the result. Run as a child process by `models.convert`."""

import copy
import sys
from pathlib import Path

import numpy as np
import torch

from keensight.core.errors import KeensightError, ModelError
from keensight.detect import checkpoints, offline, trunk
from keensight.detect.checkpoints import Yolo
from keensight.detect.graph import ANGLE, BOX, CLASS, CONF_KEY, IOU_KEY, Graph
from keensight.detect.info import DEFAULT_CONF, DEFAULT_IOU, INPUT
from keensight.detect.tracing import traced

_TOLERANCE = 0.002  # of an output's largest value


def to_onnx(model: Yolo) -> bytes:
    """An ordinary Ultralytics export that takes any input shape."""
    model = copy.deepcopy(model).eval().requires_grad_(False).fuse(verbose=False)
    for module in model.modules():
        if hasattr(module, "forward_split"):  # as Ultralytics exports them: one Split, and not slices by shape
            module.forward = module.forward_split
    head = model.model[-1]
    head.export = True
    head.dynamic = True
    head.format = "onnx"
    stride = max(int(model.stride.max()), 32)
    names = model.names if isinstance(model.names, dict) else dict(enumerate(model.names))
    metadata = {
        "task": checkpoints.task_of(model),
        "names": names,
        "imgsz": [model.imgsz, model.imgsz],
        "stride": stride,
        "batch": 1,
        "channels": 3,
        "end2end": model.end2end,
        "args": {"dynamic": True},
        CONF_KEY: getattr(model, "conf", DEFAULT_CONF),
        IOU_KEY: getattr(model, "iou", DEFAULT_IOU),
    }
    axes = {"images": {0: "batch", 2: "height", 3: "width"}, "output0": {0: "batch", 2: "anchors"}}
    return traced(model, torch.zeros(1, 3, 8 * stride, 10 * stride), axes, metadata)


def check_agreement(model: Yolo, graph: Graph) -> None:
    """Raise unless torch and ONNX Runtime give the same head outputs, on a shape that the export was not traced at."""
    convs = [conv for branch in (CLASS, BOX, ANGLE) for conv in graph.head(branch)]
    outputs = [conv.output[0] for conv in convs]
    stride = graph.info.stride
    shape = graph.info.traced_shape or (6 * stride, 12 * stride)
    blocks = np.random.default_rng(0).integers(0, 256, (1, shape[0] // 8, shape[1] // 8, 3), np.uint8)
    pixels = blocks.repeat(8, axis=1).repeat(8, axis=2)
    session = offline.onnxruntime().InferenceSession(
        trunk.build_trunk(graph, outputs, shape), providers=["CPUExecutionProvider"]
    )
    expected: dict[str, torch.Tensor] = {}
    for name, node in graph.convs.items():
        if node.output[0] in outputs:
            model.get_submodule(name).register_forward_hook(
                lambda _module, _input, result, key=node.output[0]: expected.update({key: result})
            )
    with torch.no_grad():
        model(torch.tensor(pixels).permute(0, 3, 1, 2) / 255)
    for output, actual in zip(outputs, session.run(None, {INPUT: pixels}), strict=True):
        wanted = expected[output].permute(0, 2, 3, 1).numpy()
        if not np.abs(actual - wanted).max() <= _TOLERANCE * np.abs(wanted).max():
            raise ModelError(f"The converted {graph.name} disagrees with its source. Use the source model as it is.")


def convert(source: Path, target: Path) -> None:
    model = checkpoints.load(source)
    if target.suffix == ".onnx":
        target.write_bytes(to_onnx(model))
        check_agreement(model, Graph(target.read_bytes(), source.name))
    else:
        checkpoints.save(model, target)
        data = source.read_bytes() if source.suffix.lower() == ".onnx" else to_onnx(model)
        check_agreement(checkpoints.load(target), Graph(data, source.name))


if __name__ == "__main__":
    source_path, target_path, refusal_path = map(Path, sys.argv[1:])
    try:
        convert(source_path, target_path)
    except KeensightError as refusal:
        refusal_path.write_text(str(refusal))
