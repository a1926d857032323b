"""All parts of the `search` model together, and its ONNX file."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from keensight.core.errors import ModelError
from keensight.detect.half import narrow_weights, widen_weights
from keensight.detect.tracing import traced
from keensight.robust.search.network import CLOSE_BACKBONE, SearchNetwork, backbone_named
from keensight.robust.search.opinion import Opinion
from keensight.sar.network import CLOSE_SIDE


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
        nodes = [node for node in graph.node if node.op_type == "Conv"]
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

    def to_onnx(self, metadata: Mapping[str, object]) -> bytes:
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
        narrow_weights(model.graph)
        return model.SerializeToString()

    def _convolutions(self) -> Iterator[tuple[nn.Conv2d, nn.BatchNorm2d | None]]:
        layers = [module for module in self.modules() if isinstance(module, (nn.Conv2d, nn.BatchNorm2d))]
        for layer, following in zip(layers, [*layers[1:], None], strict=True):
            if isinstance(layer, nn.Conv2d):
                yield layer, following if isinstance(following, nn.BatchNorm2d) else None
