"""All parts of the `search` model together, and its ONNX file."""

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import onnx
import torch
from onnx import compose, helper, numpy_helper
from onnx.utils import Extractor
from torch import Tensor, nn

from keensight.core.arrays import Array
from keensight.core.errors import ModelError
from keensight.detect.half import narrow_weights, widen_weights
from keensight.detect.quantize import quantize_convolutions
from keensight.detect.tracing import traced
from keensight.robust.search.network import CLOSE_BACKBONE, SearchNetwork, backbone_named
from keensight.robust.search.opinion import Opinion
from keensight.sar.network import CLOSE_SIDE, INT8, SCAN_OUTPUTS

_CALIBRATED_AT_ONCE = 32


class SearchModel(nn.Module):
    def __init__(self, *, pretrained: bool) -> None:
        super().__init__()
        self.network = SearchNetwork(pretrained=pretrained)
        self.opinion = Opinion(backbone_named(CLOSE_BACKBONE, pretrained=pretrained))

    def forward(self, bgr: Tensor) -> tuple[Tensor, ...]:
        return *self.network(bgr), self.opinion(self.network.normalised(bgr))

    def load_onnx(self, path: Path) -> None:
        """Its batch norms were folded in, so here they only add a bias. `unfold_batch_norms` restores them."""
        graph = onnx.load(path, load_external_data=False).graph
        widen_weights(graph)
        stored = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in graph.initializer}
        nodes = [node for node in graph.node if node.op_type == "Conv" and not node.name.startswith(INT8)]
        try:
            for (conv, norm), node in zip(self._convolutions(), nodes, strict=True):
                conv.weight.data.copy_(stored[node.input[1]])
                bias = conv.bias
                if norm:
                    norm.reset_parameters()
                    norm.get_buffer("running_var").fill_(1 - norm.eps)
                    bias = norm.bias
                assert bias is not None
                bias.data.copy_(stored[node.input[2]])
        except (RuntimeError, LookupError, ValueError):
            raise ModelError(f"{path} is not a search network. Give search, or one that this preset made.") from None

    def to_onnx(self, metadata: Mapping[str, object], crops: Array) -> bytes:
        """The scanner's int8 form is calibrated on `crops`."""
        free = {0: "images", 2: "rows", 3: "columns"}
        axes = {
            "bgr": {0: "images", 1: "height", 2: "width"},
            "answers": free,
            "embedding": free,
            "features": {0: "images", 2: "coarse_rows", 3: "coarse_columns"},
            "close_answers": free,
            "opinion": {0: "images"},
        }
        example = torch.zeros(1, CLOSE_SIDE, CLOSE_SIDE, 3, dtype=torch.uint8)
        model = onnx.load_model_from_string(traced(self.cpu().eval(), example, axes, metadata))
        int8 = _int8_scanner(model, crops)
        narrow_weights(model.graph)
        for field in ("node", "initializer", "output"):
            getattr(model.graph, field).extend(getattr(int8.graph, field))
        return model.SerializeToString()

    def _convolutions(self) -> Iterator[tuple[nn.Conv2d, nn.BatchNorm2d | None]]:
        layers = [module for module in self.modules() if isinstance(module, (nn.Conv2d, nn.BatchNorm2d))]
        for layer, following in zip(layers, [*layers[1:], None], strict=True):
            if isinstance(layer, nn.Conv2d):
                yield layer, following if isinstance(following, nn.BatchNorm2d) else None


def _int8_scanner(model: onnx.ModelProto, crops: Array) -> onnx.ModelProto:
    """It has the model's input, and names of its own for all else."""
    pixels = model.graph.input[0].name
    scanner = Extractor(model).extract_model([pixels], list(SCAN_OUTPUTS))
    batches = (crops[start : start + _CALIBRATED_AT_ONCE] for start in range(0, len(crops), _CALIBRATED_AT_ONCE))
    extra = {"OpTypesToExcludeOutputQuantization": ["Conv"], "QuantizeBias": False}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scanner.onnx")
        quantize_convolutions(scanner, batches, path, extra, reduce_range=True)  # or x86 without VNNI overflows
        int8 = compose.add_prefix(onnx.load(path), INT8)
    int8.graph.node.insert(0, helper.make_node("Identity", [pixels], [INT8 + pixels]))
    return int8
