"""split(activation(conv(x))) as two smaller convolutions. In int8 that saves a copy, which would be made in float."""

from collections.abc import Iterable, Mapping

import numpy as np
from onnx import NodeProto, helper

from keensight.detect.graph import Graph


def with_halves_apart(graph: Graph, nodes: Iterable[NodeProto]) -> Graph:
    """The same model, without the splits among `nodes` that can be spared."""
    removed = []
    added = []
    constants = {}
    for split in (node for node in nodes if node.op_type == "Split" and len(node.output) == 2):
        layer = _layer_before(graph, split)
        if not layer:
            continue
        conv, *activation = layer
        for half, output in enumerate(split.output):
            names = {node.output[0]: f"{node.output[0]}_{half}" for node in layer} | {split.input[0]: output}
            weight = f"{conv.input[1]}_{half}"
            bias = f"{output}_bias"
            constants[weight] = np.split(graph.weight(conv), 2)[half]
            constants[bias] = np.split(graph.bias(conv), 2)[half]
            part = _renamed(conv, names)
            part.input[1:] = [weight, bias]
            added += [part, *(_renamed(node, names) for node in activation)]
        removed += [split, *layer]
    return graph.edited(removed, added, constants)


def _layer_before(graph: Graph, split: NodeProto) -> list[NodeProto]:
    """The convolution and its ReLU or SiLU, in order. Empty unless they feed only this split, and it is even."""
    last = graph.producers[split.input[0]]
    layer = [*(graph.producers[name] for name in last.input if name in graph.producers), last]
    if [node.op_type for node in layer] not in (["Conv", "Relu"], ["Conv", "Sigmoid", "Mul"]):
        return []
    made = {node.output[0] for node in layer}
    readers = [node for node in graph.nodes if made.intersection(node.input)]
    sizes = [graph.value(name) for name in split.input[1:] if name in graph.constants]
    is_even = len(sizes) == len(split.input) - 1 and not np.ptp(sizes or 0)
    return layer if len(readers) == len(layer) and is_even else []


def _renamed(node: NodeProto, names: Mapping[str, str]) -> NodeProto:
    inputs, outputs = ([names.get(name, name) for name in tensors] for tensors in (node.input, node.output))
    copy = helper.make_node(node.op_type, inputs, outputs, name=outputs[0])
    copy.attribute.extend(node.attribute)
    return copy
