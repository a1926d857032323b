"""SiLU without its exponential, which takes much of an int8 network's time on x86.

It is a hard swish whose input is bent at two knees. OpenVINO runs all of these steps inside the convolution's kernel.
"""

import numpy as np
import onnx
from onnx import NodeProto, helper

from keensight.detect.graph import add_constant

STEPS = (
    ("Add", -1.9),
    ("LeakyRelu", 0.8138),
    ("Add", 2.66),
    ("LeakyRelu", 0.3633),
    ("Mul", 1.8392),
    ("Add", -1.8043),
    ("HardSwish", 0),
    ("Mul", 0.568),
    ("Add", -0.0662),
)
"""Fitted by least squares, mostly between -3 and 3. There its error is about as small as int8's own rounding."""


def replace_silus(trunk: onnx.GraphProto) -> None:
    """Only those that follow a convolution."""
    makers = {node.output[0]: node for node in trunk.node}
    for product in [node for node in trunk.node if node.op_type == "Mul"]:
        sources = [makers[name] for name in product.input if name in makers]
        if [node.op_type for node in sources] != ["Conv", "Sigmoid"] or sources[1].input[0] != product.input[0]:
            continue
        place = list(trunk.node).index(product)
        for node in reversed(_steps(trunk, product.input[0], product.output[0])):
            trunk.node.insert(place, node)
        trunk.node.remove(sources[1])
        trunk.node.remove(product)


def _steps(trunk: onnx.GraphProto, source: str, result: str) -> list[NodeProto]:
    tensors = [source, *(f"{result}_step{number}" for number in range(1, len(STEPS))), result]
    nodes = []
    for (operator, value), before, after in zip(STEPS, tensors, tensors[1:], strict=False):
        node = helper.make_node(operator, [before], [after])
        if operator == "LeakyRelu":
            node.attribute.append(helper.make_attribute("alpha", value))
        elif operator != "HardSwish":
            node.input.append(add_constant(trunk, f"{after}_constant", np.float32(value)))
        nodes.append(node)
    return nodes
