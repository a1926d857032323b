"""Reading an Ultralytics ONNX file: its metadata, its convolutions and the parts of its head."""

import ast
import copy
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import NodeProto, numpy_helper

from keensight.core.arrays import Array
from keensight.core.errors import ModelError
from keensight.detect import half
from keensight.detect.info import DEFAULT_CONF, DEFAULT_IOU, ModelInfo

BOX, CLASS, ANGLE = "2", "3", "4"  # Ultralytics calls the head's branches cv2, cv3 and cv4
CONF_KEY = "keensight_conf"
IOU_KEY = "keensight_iou"
FAST_SILU_KEY = "keensight_fast_silu"
"""Marks an int8 model that was found to agree with its float form under `fast_silu`."""
PURPOSE_KEY = "keensight_purpose"
_HEAD_CONV = re.compile(r"model\.\d+\.(?P<nms_free>one2one_)?cv(?P<branch>[234])\.(?P<level>\d+)\.2")
_EXPORT_AGAIN = "Export it again from its .pt file with `keensight export`."


class Graph:
    def __init__(self, data: bytes, name: str) -> None:
        self.name = name
        try:
            self.model = onnx.load_model_from_string(data)
        except DecodeError:
            raise ModelError(f"{name} is damaged or not an ONNX file. Copy or export it again.") from None
        graph = self.model.graph
        if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in _tensors(graph)):
            raise ModelError(f"{name} keeps its weights in other files, which are never read. {_EXPORT_AGAIN}")
        half.widen_weights(graph)
        _sort_nodes(graph, name)
        self.nodes = list(graph.node)
        self.constants = {tensor.name: tensor for tensor in graph.initializer}
        self.constants |= {n.output[0]: n.attribute[0].t for n in self.nodes if n.op_type == "Constant"}
        self.producers = {output: node for node in self.nodes for output in node.output}
        self.convs = {self._module_name(node): node for node in self.nodes if node.op_type == "Conv"}
        self.metadata = {entry.key: entry.value for entry in self.model.metadata_props}
        self._head = {
            (match["branch"], int(match["level"])): match for match in map(_HEAD_CONV.fullmatch, self.convs) if match
        }
        task = self.metadata.get("task", "detect")
        if task not in ("detect", "obb"):
            raise ModelError(f"{name} is a '{task}' model. Use a detection model.")
        if (BOX, 0) not in self._head or (CLASS, 0) not in self._head:
            raise ModelError(f"{name} has no Ultralytics YOLO detection head. {_EXPORT_AGAIN}")

    @cached_property
    def info(self) -> ModelInfo:
        dims = [dim.dim_value for dim in self.model.graph.input[0].type.tensor_type.shape.dim]
        if len(dims) != 4 or dims[1] != 3:
            raise ModelError(f"{self.name} does not take three-channel images. Use a colour model.")
        try:
            names = ast.literal_eval(self.metadata["names"])
            return ModelInfo(
                names=tuple(str(names[index]) for index in range(len(self.weight(self.head(CLASS)[0])))),
                imgsz=int(np.max(ast.literal_eval(self.metadata["imgsz"]))),
                stride=int(self.metadata["stride"]),
                traced_shape=(dims[2], dims[3]) if dims[2] and dims[3] else None,
                int8=any(node.op_type == "QuantizeLinear" for node in self.nodes),
                oriented=(ANGLE, 0) in self._head,
                nms_free=bool(self._head[BOX, 0]["nms_free"]),
                conf=float(self.metadata.get(CONF_KEY, DEFAULT_CONF)),
                iou=float(self.metadata.get(IOU_KEY, DEFAULT_IOU)),
                purpose=self.metadata.get(PURPOSE_KEY, ""),
            )
        except (LookupError, SyntaxError, TypeError, ValueError):
            raise ModelError(f"{self.name} has lost its class names or input size. {_EXPORT_AGAIN}") from None

    def head(self, branch: str) -> list[NodeProto]:
        """A branch's last convolution at each level, finest level first."""
        return [self.convs[match[0]] for (kind, _), match in sorted(self._head.items()) if kind == branch]

    def branch(self, branch: str, level: int) -> list[NodeProto]:
        """The three convolutions of a box or angle branch."""
        stem = self._head[branch, level][0].removesuffix(".2")
        return [self.convs[f"{stem}.{part}"] for part in ("0.conv", "1.conv", "2")]

    def activation(self, conv: NodeProto) -> str:
        """'silu', 'relu', or '' for none or another."""
        after = {node.op_type for node in self.nodes if conv.output[0] in node.input}
        return "silu" if after == {"Sigmoid", "Mul"} else "relu" if after == {"Relu"} else ""

    def depth(self, tensor: str) -> int:
        """The channels of an activated convolution's output; 0 for any other tensor."""
        node = self.producers[tensor]
        while node.op_type in ("Mul", "Sigmoid", "Relu") and node.input[0] in self.producers:
            node = self.producers[node.input[0]]
        return len(self.weight(node)) if node.op_type == "Conv" else 0

    def weight(self, conv: NodeProto) -> Array:
        return self.value(conv.input[1]).astype(np.float32)

    def bias(self, conv: NodeProto) -> Array:
        if len(conv.input) < 3:
            return np.zeros(len(self.weight(conv)), np.float32)
        return self.value(conv.input[2]).astype(np.float32)

    def value(self, tensor: str) -> Array:
        """A constant, seen through the nodes that exporters and quantisers put in front of it."""
        if tensor in self.constants:
            return numpy_helper.to_array(self.constants[tensor])
        node = self.producers[tensor]
        stored = self.value(node.input[0])
        if node.op_type != "DequantizeLinear":
            return stored
        scale, *zero = (self.value(name).reshape(-1, *[1] * (stored.ndim - 1)) for name in node.input[1:])
        return (stored.astype(np.float32) - sum(zero)) * scale

    def needed_for(self, tensors: Iterable[str]) -> list[NodeProto]:
        """The nodes that compute `tensors`, in order."""
        wanted = set(tensors)
        nodes = []
        for node in reversed(self.nodes):
            if wanted.intersection(node.output):
                wanted.update(filter(None, node.input))
                nodes.append(node)
        return nodes[::-1]

    def edited(
        self, removed: Iterable[NodeProto], added: Iterable[NodeProto], constants: Mapping[str, Array]
    ) -> "Graph":
        """A copy with other nodes, which may come in any order, and with further constants."""
        gone = {node.output[0] for node in removed}
        nodes = [*(node for node in self.nodes if node.output[0] not in gone), *added]
        tensors = [*self.model.graph.initializer, *(numpy_helper.from_array(v, name) for name, v in constants.items())]
        used = {name for node in nodes for name in node.input}
        nodes = [node for node in nodes if node.op_type != "Constant" or node.output[0] in used]
        model = copy.deepcopy(self.model)
        for field in ("node", "initializer", "value_info"):
            model.graph.ClearField(field)
        model.graph.node.extend(nodes)
        model.graph.initializer.extend(tensor for tensor in tensors if tensor.name in used)
        return Graph(model.SerializeToString(), self.name)

    def _module_name(self, conv: NodeProto) -> str:
        tensor = conv.input[1]
        while ".weight" not in tensor and tensor in self.producers and self.producers[tensor].input:
            tensor = self.producers[tensor].input[0]
        return tensor.partition(".weight")[0]


def add_constant(graph: onnx.GraphProto, name: str, value: np.typing.ArrayLike) -> str:
    graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return name


def _sort_nodes(graph: onnx.GraphProto, name: str) -> None:
    """Each after those that it reads. Converters to half precision add their casts at the end."""
    nodes = list(graph.node)
    makers = {output: number for number, node in enumerate(nodes) for output in node.output if output}
    needs = {number: [makers[each] for each in node.input if each in makers] for number, node in enumerate(nodes)}
    if all(earlier < number for number, own in needs.items() for earlier in own):
        return
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError:
        raise ModelError(f"{name} is damaged: its layers form a circle. {_EXPORT_AGAIN}") from None
    del graph.node[:]
    graph.node.extend(nodes[number] for number in order)


def _tensors(graph: onnx.GraphProto) -> list[onnx.TensorProto]:
    return [*graph.initializer, *(node.attribute[0].t for node in graph.node if node.op_type == "Constant")]
