"""Cuts a model down to the part that must run on every pixel, and gives that part a byte image as input."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from keensight.detect.branches import Branch, Layer
from keensight.detect.fast_silu import replace_silus
from keensight.detect.graph import ANGLE, BOX, CLASS, FAST_SILU_KEY, Graph, add_constant
from keensight.detect.info import INPUT, Shape


def split_head(graph: Graph, *, sparse: bool) -> tuple[list[str], list[list[Branch]]]:
    """The trunk's output tensors, and for each level the box (and angle) branch that finishes the job.

    The first outputs are the class logits of each level. With `sparse`, the branches' convolutions leave the trunk.
    """
    outputs = [conv.output[0] for conv in graph.head(CLASS)]
    levels: list[list[Branch]] = [[] for _ in outputs]
    for level, branches in enumerate(levels):
        for kind in (BOX, ANGLE) if graph.info.oriented else (BOX,):
            convs = graph.branch(kind, level)
            tensor = convs[-1].output[0]
            zero = 0
            layers: tuple[Layer, ...] = ()
            if sparse and all(graph.activation(conv) for conv in convs[:-1]):
                tensor, scale, zero = _as_stored(graph, convs[0].input[0])
                weights = [graph.weight(convs[0]) * scale, *map(graph.weight, convs[1:])]
                layers = tuple(map(Layer.of, weights, map(graph.bias, convs), map(graph.activation, convs)))
            if tensor not in outputs:
                outputs.append(tensor)
            branches.append(Branch(outputs.index(tensor), layers, zero))
    return outputs, levels


def _as_stored(graph: Graph, tensor: str) -> tuple[str, float, int]:
    """An int8 model's features leave the trunk as bytes, with this scale and zero: only a few need converting."""
    node = graph.producers[tensor]
    if node.op_type != "DequantizeLinear":
        return tensor, 1, 0
    return node.input[0], graph.value(node.input[1]).item(), graph.value(node.input[2]).item()


def _element_type(graph: Graph, tensor: str) -> int:
    node = graph.producers[tensor]
    if node.op_type != "QuantizeLinear":
        return TensorProto.FLOAT
    return helper.np_dtype_to_tensor_dtype(graph.value(node.input[2]).dtype)


def is_resizable(graph: Graph, outputs: Sequence[str]) -> bool:
    """Whether the trunk can take any shape. A static export can, if it bakes sizes only into YOLO11's attention."""
    if graph.info.traced_shape is None:
        return True
    baked = [node for node in graph.needed_for(outputs) if node.op_type == "Reshape"]
    attention_blocks = sum(name.endswith(".attn.qkv.conv") for name in graph.convs)
    return len(baked) == 3 * attention_blocks and all(_in_attention(graph, node) for node in baked)


def build_trunk(
    graph: Graph, outputs: Sequence[str], shape: Shape, *, fused: bool = False, fast_silu: bool = False
) -> bytes:
    """An ONNX model from an RGB byte image (1, height, width, 3) to `outputs`, each with its channels last."""
    source = graph.model.graph
    model = helper.make_model(
        helper.make_graph(
            graph.needed_for(outputs),
            "trunk",
            [helper.make_tensor_value_info(INPUT, TensorProto.UINT8, (1, *shape, 3))],
            [
                helper.make_tensor_value_info(f"out{i}", _element_type(graph, t), [None] * 4)
                for i, t in enumerate(outputs)
            ],
            source.initializer,
        ),
        opset_imports=graph.model.opset_import,
        ir_version=graph.model.ir_version,
    )
    trunk = model.graph
    if graph.info.traced_shape not in (None, shape):
        _resize_attention(graph, trunk, shape)
    if fused:
        _skip_rounding_before_activations(graph, trunk)
    if fast_silu and FAST_SILU_KEY in graph.metadata:
        replace_silus(trunk)
    _take_bytes(graph, trunk)
    _convolve_before_upsampling(graph, trunk)
    trunk.node.extend(
        helper.make_node("Transpose", [tensor], [f"out{i}"], perm=(0, 2, 3, 1)) for i, tensor in enumerate(outputs)
    )
    _widen_half_floats(trunk)
    used = {name for node in trunk.node for name in node.input}
    for unused in [tensor for tensor in trunk.initializer if tensor.name not in used]:
        trunk.initializer.remove(unused)
    return model.SerializeToString()


def _take_bytes(graph: Graph, trunk: onnx.GraphProto) -> None:
    """Feed the first convolution unscaled pixels, which every precision holds exactly, and scale its weights."""
    image = graph.model.graph.input[0].name
    readers = [node for node in trunk.node if image in node.input]
    front = [
        helper.make_node("Cast", [INPUT], ["pixels_float"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["pixels_float"], ["pixels_planar"], perm=(0, 3, 1, 2)),
    ]
    if all(node.op_type == "Conv" for node in readers):
        # This changes no value. It stops OpenVINO from moving the cast, after which it would transpose twice.
        front[0].output[0] = "pixels_cast"
        front.insert(1, helper.make_node("Relu", ["pixels_cast"], ["pixels_float"]))
        for conv in readers:
            conv.input[:2] = [
                "pixels_planar",
                add_constant(trunk, f"{conv.output[0]}_weight", graph.weight(conv) / 255),
            ]
    else:
        front.append(
            helper.make_node("Mul", ["pixels_planar", add_constant(trunk, "unit", np.float32(1 / 255))], [image])
        )
    for node in reversed(front):
        trunk.node.insert(0, node)


def _skip_rounding_before_activations(graph: Graph, trunk: onnx.GraphProto) -> None:
    """An int8 file rounds each convolution's result, as ONNX Runtime needs. That would stop a fused kernel."""
    for dequantize in [node for node in trunk.node if node.op_type == "DequantizeLinear"]:
        quantize = graph.producers.get(dequantize.input[0])
        source = graph.producers.get(quantize.input[0]) if quantize and quantize.op_type == "QuantizeLinear" else None
        readers = [node for node in trunk.node if dequantize.output[0] in node.input]
        if quantize and source and source.op_type == "Conv" and all(node.op_type != "Conv" for node in readers):
            for reader in readers:
                reader.input[:] = [source.output[0] if name == dequantize.output[0] else name for name in reader.input]
            trunk.node.remove(dequantize)
            trunk.node.remove(quantize)


def _convolve_before_upsampling(graph: Graph, trunk: onnx.GraphProto) -> None:
    """conv(concat(upsample(a), b)) is upsample(conv(a)) + conv(b) for a 1×1 kernel, with a quarter of a's work."""
    nodes = {node.output[0]: node for node in trunk.node}
    for concat in [node for node in trunk.node if node.op_type == "Concat" and len(node.input) == 2]:
        resize = nodes.get(concat.input[0])
        if not resize or resize.op_type != "Resize" or not any(a.s == b"nearest" for a in resize.attribute):
            continue
        readers = [node for node in trunk.node if {concat.output[0], resize.output[0]}.intersection(node.input)]
        conv = readers[-1]
        depth = graph.depth(resize.input[0])
        if len(readers) != 2 or conv.op_type != "Conv" or not depth or graph.weight(conv).shape[2:] != (1, 1):
            continue
        name = conv.output[0]
        weight = graph.weight(conv)
        coarse_weight = add_constant(trunk, f"{name}_coarse_weight", weight[:, :depth])
        coarse = helper.make_node("Conv", [resize.input[0], coarse_weight], [f"{name}_coarse"])
        resize.input[0] = coarse.output[0]
        conv.input[:2] = [concat.input[1], add_constant(trunk, f"{name}_fine_weight", weight[:, depth:])]
        conv.output[0] = f"{name}_fine"
        trunk.node.remove(concat)
        trunk.node.insert(list(trunk.node).index(resize), coarse)
        total = helper.make_node("Add", [conv.output[0], resize.output[0]], [name])
        trunk.node.insert(list(trunk.node).index(conv) + 1, total)


def _in_attention(graph: Graph, reshape: NodeProto) -> bool:
    return "/attn/" in reshape.name and reshape.input[1] in graph.constants and graph.value(reshape.input[1]).size == 4


def _resize_attention(graph: Graph, trunk: onnx.GraphProto, shape: Shape) -> None:
    """Attention works on the coarsest grid. Its first reshape flattens that grid, and its other two restore it."""
    rows, columns = (side // graph.info.stride for side in shape)
    for node in trunk.node:
        if node.op_type == "Reshape":
            target = graph.value(node.input[1]).copy()
            target[0] = 1
            target[2:] = (target[2], rows * columns) if "/qkv/" in node.input[0] else (rows, columns)
            node.input[1] = add_constant(trunk, f"{node.output[0]}_shape", target)


def _widen_half_floats(trunk: onnx.GraphProto) -> None:
    """Make a half-precision export an ordinary one; each back end picks its own precision."""
    attributes = [(node.op_type, attribute) for node in trunk.node for attribute in node.attribute]
    for tensor in [*trunk.initializer, *(attribute.t for _, attribute in attributes)]:
        if tensor.data_type == TensorProto.FLOAT16:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))
    for operator, attribute in attributes:
        if operator == "Cast" and attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
            attribute.i = TensorProto.FLOAT
