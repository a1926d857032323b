"""Weights stored as float16, which halves a file. It stays an ordinary ONNX model that computes in float32."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_SUFFIX = ".half"


def narrow_weights(graph: onnx.GraphProto) -> None:
    kernels = {node.input[1] for node in graph.node if node.op_type == "Conv"}
    for tensor in graph.initializer:
        if tensor.name in kernels and tensor.data_type == TensorProto.FLOAT:
            values = numpy_helper.to_array(tensor)
            name = tensor.name
            if np.abs(values).max() < np.finfo(np.float16).max:
                tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), name + _SUFFIX))
                graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT))


def widen_weights(graph: onnx.GraphProto) -> None:
    """Undo `narrow_weights`, so that nothing else needs to know of it."""
    stored = {tensor.name: tensor for tensor in graph.initializer if tensor.name.endswith(_SUFFIX)}
    for cast in [node for node in graph.node if node.op_type == "Cast" and stored.keys() & node.input]:
        tensor = stored[cast.input[0]]
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), cast.output[0]))
        graph.node.remove(cast)
