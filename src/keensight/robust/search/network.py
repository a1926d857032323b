"""The `search` network in torch: MobileNetV4's small backbone down to stride 16, and a thin head at stride 8."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from keensight.core.errors import ModelError
from keensight.detect import offline
from keensight.detect.half import narrow_weights, widen_weights
from keensight.detect.tracing import traced
from keensight.sar.network import CHANNELS, EMBEDDING, PERSON_LOGIT

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
_MEAN = (0.406, 0.456, 0.485)  # ImageNet's, as blue, green, red
_DEVIATION = 0.226


class _Conv(nn.Sequential):
    def __init__(self, before: int, after: int, size: int = 1, groups: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(before, after, size, padding=size // 2, groups=groups, bias=False)
        self.bn = nn.BatchNorm2d(after)
        self.activation = nn.ReLU(inplace=True)


class SearchNetwork(nn.Module):
    def __init__(self, *, pretrained: bool) -> None:
        super().__init__()
        offline.huggingface_hub()
        import timm

        try:
            whole: Any = timm.create_model(BACKBONE, pretrained=pretrained)
        except Exception as error:  # the hub client lets its HTTP library's errors through
            raise ModelError(
                f"Cannot download timm/{BACKBONE} ({type(error).__name__}). Leave out --scratch."
            ) from error
        whole.conv_stem.weight.data = whole.conv_stem.weight.flip(1)  # frames are BGR
        self.fine = nn.Sequential(whole.conv_stem, whole.bn1, *whole.blocks[:2])
        self.coarse = whole.blocks[2]
        self.from_coarse = _Conv(96, 64)
        self.head = nn.Sequential(
            _Conv(64, 64, 3, groups=64), _Conv(64, 64), _Conv(64, 64, 3, groups=64), _Conv(64, EMBEDDING)
        )
        self.last = nn.Conv2d(EMBEDDING, CHANNELS, 1)
        assert self.last.bias is not None
        self.last.bias.data[PERSON_LOGIT] = -4
        self.register_buffer("mean", 255 * torch.tensor(_MEAN).view(1, 3, 1, 1), persistent=False)

    def forward(self, bgr: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From bytes as (image, row, column, channel): the answers, the embedding and the backbone's features."""
        fine = self.fine((bgr.float().permute(0, 3, 1, 2) - self.get_buffer("mean")) * (1 / (255 * _DEVIATION)))
        coarse = self.coarse(fine)
        embedding = self.head(fine + functional.interpolate(self.from_coarse(coarse), scale_factor=2))
        return self.last(embedding), embedding, coarse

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
        }
        example = torch.zeros(1, 64, 64, 3, dtype=torch.uint8)
        model = onnx.load_model_from_string(traced(self.cpu().eval(), example, axes, metadata))
        narrow_weights(model.graph)
        return model.SerializeToString()

    def _convolutions(self) -> Iterator[tuple[nn.Conv2d, nn.BatchNorm2d | None]]:
        layers = [module for module in self.modules() if isinstance(module, (nn.Conv2d, nn.BatchNorm2d))]
        for layer, following in zip(layers, [*layers[1:], None], strict=True):
            if isinstance(layer, nn.Conv2d):
                yield layer, following if isinstance(following, nn.BatchNorm2d) else None
