"""The `search` network in torch: a small part that scans frames, and a larger one that looks closely."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from keensight.core.errors import ModelError
from keensight.detect import offline
from keensight.sar.network import CHANNELS, EMBEDDING, PERSON_LOGIT

SCAN_BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
CLOSE_BACKBONE = "mobilenetv3_large_100.ra_in1k"
_MEAN = (0.406, 0.456, 0.485)  # ImageNet's, as blue, green, red
_DEVIATION = 0.226


class _Conv(nn.Sequential):
    def __init__(self, before: int, after: int, size: int = 1, groups: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(before, after, size, padding=size // 2, groups=groups, bias=False)
        self.bn = nn.BatchNorm2d(after)
        self.activation = nn.ReLU(inplace=True)


class _Head(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _Conv(width, width, 3, groups=width),
            _Conv(width, width),
            _Conv(width, width, 3, groups=width),
            _Conv(width, EMBEDDING),
        )
        self.last = nn.Conv2d(EMBEDDING, CHANNELS, 1)
        assert self.last.bias is not None
        self.last.bias.data[PERSON_LOGIT] = -4

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        embedding = self.layers(features)
        return self.last(embedding), embedding


class _Scanner(nn.Module):
    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.fine = nn.Sequential(backbone.conv_stem, backbone.bn1, *backbone.blocks[:2])
        self.coarse = backbone.blocks[2]
        self.from_coarse = _Conv(96, 64)
        self.head = _Head(64)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine = self.fine(pixels)
        coarse = self.coarse(fine)
        answers, embedding = self.head(fine + _doubled(self.from_coarse(coarse)))
        return answers, embedding, coarse


class _CloseLook(nn.Module):
    """Its layers are declared in the order in which they run, which `load_onnx` relies on."""

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.fine = nn.Sequential(backbone.conv_stem, backbone.bn1, *backbone.blocks[:3])
        self.middle = nn.Sequential(*backbone.blocks[3:5])
        self.coarse = backbone.blocks[5][:2]
        self.from_coarse = _Conv(160, 112)
        self.from_middle = _Conv(112, 96)
        self.from_fine = _Conv(40, 96)
        self.head = _Head(96)

    def forward(self, pixels: Tensor) -> Tensor:
        fine = self.fine(pixels)
        middle = self.middle(fine)
        context = self.from_middle(middle + _doubled(self.from_coarse(self.coarse(middle))))
        return self.head(_doubled(context) + self.from_fine(fine))[0]


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2)


def backbone_named(name: str, *, pretrained: bool) -> Any:
    offline.huggingface_hub()
    import timm

    try:
        backbone: Any = timm.create_model(name, pretrained=pretrained)
    except Exception as error:  # the hub client lets its HTTP library's errors through
        raise ModelError(f"Cannot download timm/{name} ({type(error).__name__}). Leave out --scratch.") from error
    backbone.conv_stem.weight.data = backbone.conv_stem.weight.flip(1)  # frames are BGR
    return backbone


class SearchNetwork(nn.Module):
    def __init__(self, *, pretrained: bool) -> None:
        super().__init__()
        self.scanner = _Scanner(backbone_named(SCAN_BACKBONE, pretrained=pretrained))
        self.close_look = _CloseLook(backbone_named(CLOSE_BACKBONE, pretrained=pretrained))
        self.register_buffer("mean", 255 * torch.tensor(_MEAN).view(1, 3, 1, 1), persistent=False)

    def forward(self, bgr: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The scanner's answers, embedding and backbone's features; and the close look's answers."""
        pixels = self.normalised(bgr)
        answers, embedding, features = self.scanner(pixels)
        return answers, embedding, features, self.close_look(pixels)

    def normalised(self, bgr: Tensor) -> Tensor:
        """From bytes as (image, row, column, channel)."""
        return (bgr.float().permute(0, 3, 1, 2) - self.get_buffer("mean")) * (1 / (255 * _DEVIATION))
