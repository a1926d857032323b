"""A torch module as an ONNX file."""

import io
import warnings
from collections.abc import Mapping

import onnx
import torch


def traced(
    module: torch.nn.Module, example: torch.Tensor, axes: dict[str, dict[int, str]], metadata: Mapping[str, object]
) -> bytes:
    """`axes` names the one input and then the outputs, each with the axes that may have any length."""
    file = io.BytesIO()
    source, *results = axes
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            (example,),
            file,  # type: ignore[arg-type]
            opset_version=17,
            input_names=[source],
            output_names=results,
            dynamic_axes=axes,
            dynamo=False,
        )
    model = onnx.load_model_from_string(file.getvalue())
    onnx.helper.set_model_props(model, {"keensight_format": "1"} | {key: str(value) for key, value in metadata.items()})
    return model.SerializeToString()
