"""The Differentiable Transformation Network (Suryanto et al. 2022): from a view of a vehicle to how any paint looks."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import get_args

import torch
from torch import Tensor, nn
from torch.nn import functional

from keensight.core.errors import ModelError
from keensight.core.frame import Image
from keensight.detect.models import MAX_MODEL_BYTES, SHIPPED
from keensight.dta.settings import Variant
from keensight.robust.job import save_tensors

FORMAT_VERSION = 1
FILE = "dtn.pt"
STAGE_DTN = SHIPPED / "dtn-stage.pt"
_GRID = (64, 96)
_WIDTHS = (32, 48, 64, 96)
_FINE = 16


def render(maps: Tensor, texture: Tensor) -> Tensor:
    """DTA's formula. `maps` holds S, A, M and F, three channels each. Colours run from 0 to 1."""
    subtractor, adder, multiplier, final = maps.split(3, dim=-3)
    return (((texture - subtractor).relu() + adder) * multiplier + final).relu()


def planes(image: Image, device: torch.device) -> Tensor:
    """8-bit (..., row, column, channel) as (..., channel, row, column) from 0 to 1."""
    return torch.tensor(image, device=device).movedim(-1, -3) / 255


class _Conv(nn.Sequential):
    def __init__(self, before: int, after: int, size: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(before, after, size, stride, size // 2, bias=False)
        self.bn = nn.BatchNorm2d(after)
        self.activation = nn.SiLU()


class _Block(nn.Module):
    def __init__(self, variant: Variant, width: int) -> None:
        super().__init__()
        self._variant = variant
        growth = width // 2
        if variant == "dense":
            self.layers = nn.ModuleList(_Conv(width + number * growth, growth) for number in range(2))
            self.transition = _Conv(width + 2 * growth, width, 1)
        else:
            self.layers = nn.ModuleList(_Conv(width, width) for _ in range(2))

    def forward(self, features: Tensor) -> Tensor:
        value = features
        for layer in self.layers:
            value = torch.cat([value, layer(value)], dim=1) if self._variant == "dense" else layer(value)
        if self._variant == "dense":
            return self.transition(value)
        return features + value if self._variant == "residual" else value


class Dtn(nn.Module):
    """Four levels see the vehicle stretched to one size, so that near and far views teach the same thing.

    A thin head then works at the view's own size, where the edges of windows are.
    """

    def __init__(self, variant: Variant) -> None:
        super().__init__()
        self.variant = variant
        self.stem = nn.Sequential(_Conv(6, _FINE))
        self.down = nn.ModuleList(
            nn.Sequential(_Conv(before, after, stride=2), _Block(variant, after))
            for before, after in pairwise((_FINE, *_WIDTHS))
        )
        levels = list(pairwise((_FINE, *_WIDTHS)))[::-1]
        self.narrow = nn.ModuleList(_Conv(deep, shallow, 1) for shallow, deep in levels)
        self.up = nn.ModuleList(_Conv(shallow, shallow) for shallow, _ in levels)
        self.overall = nn.Linear(_WIDTHS[-1], _WIDTHS[-1])
        self.head = nn.Sequential(
            nn.Conv2d(_FINE + 4, _FINE, 3, padding=1),
            nn.SiLU(),
            nn.Conv2d(_FINE, 2 * _FINE, 1),
            nn.SiLU(),
            nn.Conv2d(2 * _FINE, 12, 1),
        )
        for parameter in self.head[-1].parameters():
            parameter.data.mul_(0.1)
        self.to(memory_format=torch.channels_last)

    def forward(self, references: Sequence[Tensor], masks: Sequence[Tensor]) -> list[Tensor]:
        """Each view's maps, from its crop as (3, row, column) and its mask as (1, row, column)."""
        views = [
            torch.cat([(4 * reference - 2) * mask, mask])[None].contiguous(memory_format=torch.channels_last)
            for reference, mask in zip(references, masks, strict=True)
        ]
        value = torch.cat([functional.interpolate(view, _GRID, mode="bilinear", antialias=True) for view in views])
        where = torch.stack(torch.meshgrid(*(torch.linspace(-1, 1, side) for side in _GRID), indexing="ij")).to(value)
        value = torch.cat([value, where.expand(len(value), -1, -1, -1)], dim=1)
        skips = [self.stem(value.contiguous(memory_format=torch.channels_last))]
        for level in self.down:
            skips.append(level(skips[-1]))
        value = skips.pop()
        value = value + self.overall(value.mean(dim=(2, 3)))[..., None, None]  # the light is the same all over
        for narrow, level in zip(self.narrow, self.up, strict=True):
            value = level(functional.interpolate(narrow(value), scale_factor=2) + skips.pop())
        maps = []
        for features, view, reference in zip(value.split(1), views, references, strict=True):
            features = functional.interpolate(features.float(), view.shape[2:], mode="bilinear")
            with torch.autocast(view.device.type, enabled=False):  # every size would compile kernels of its own
                knee, adder, gain, change = self.head(torch.cat([features, view], dim=1))[0].split(3)
            # Mid grey starts out as the reference itself.
            subtractor = (knee - 1).sigmoid()
            multiplier = functional.softplus(4 * gain - 1)
            maps.append(torch.cat([subtractor, adder - (0.5 - subtractor).relu(), multiplier, reference + change]))
        return maps

    def save(self, path: Path) -> None:
        weights = {
            name: value.cpu().half() if value.ndim > 1 else value.cpu() for name, value in self.state_dict().items()
        }
        save_tensors(path, {"format_version": FORMAT_VERSION, "variant": self.variant, "weights": weights})

    @staticmethod
    def load(path: Path, device: torch.device) -> "Dtn":
        """From its file, or from the folder of `keensight dta fit`."""
        path = path / FILE if path.is_dir() else path
        if not path.is_file() or path.stat().st_size > MAX_MODEL_BYTES:
            raise ModelError(f"There is no DTN at {path}. Make one with `keensight dta fit`, or leave out --dtn.")
        try:
            stored = torch.load(path, map_location="cpu", weights_only=True)
            if stored["format_version"] > FORMAT_VERSION or stored["variant"] not in get_args(Variant):
                raise ModelError(f"{path} is from a later Keensight. Upgrade to use it.")
            network = Dtn(stored["variant"])
            network.load_state_dict(stored["weights"])
        except ModelError:
            raise
        except Exception as error:  # a damaged pickle can raise anything
            raise ModelError(f"{path} is damaged, or is not a DTN. Make one with `keensight dta fit`.") from error
        return network.to(device).eval().requires_grad_(False)
