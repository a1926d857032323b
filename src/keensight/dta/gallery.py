"""A recording's canvases, and batches of them under a pattern and random transformations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from keensight.core.arrays import Array
from keensight.core.frame import Image
from keensight.detect.letterbox import PADDING
from keensight.dta import projection
from keensight.dta.canvas import Canvas, Shader
from keensight.dta.recording import Recording
from keensight.io.cache import DiskList
from keensight.robust.batch import Batch

_CONTEXT = 48  # of the detector's pixels, on each side of the vehicle
_SIDE_STEP = 64  # few input shapes, since each has kernels to compile
_NEIGHBOURS = 0.08
_ZOOM = 0.12
_BRIGHTNESS = 0.06
_CONTRAST = 0.12
_NOISE = 0.012
_MAIN_COLOURS = 4
_COLOUR_SAMPLES = 20_000


@dataclass(frozen=True)
class Layout:
    """How a pattern lies on the vehicle."""

    metres: float
    triplanar: bool
    shift: float = 0
    """The most that it is moved at random, as a share of its side."""


class Gallery:
    def __init__(
        self, recording: Recording, shader: Shader, imgsz: int, views: int, on_view: Callable[[], None] = lambda: None
    ) -> None:
        self._imgsz = imgsz
        sizes = []
        backgrounds = []
        labels = []

        def prepared(canvas: Canvas) -> Canvas:
            on_view()
            sizes.append(canvas.truth.sizes[0] * self._scale(canvas))
            labels.append(canvas.truth.labels[0])
            behind = np.ones(canvas.rgb.shape[:2], bool)
            behind[canvas.window] = ~canvas.mask
            pixels = canvas.rgb[behind]
            backgrounds.append(pixels[:: 1 + len(pixels) * min(views, recording.poses) // _COLOUR_SAMPLES].copy())
            return canvas

        stream = tqdm(recording.views(held_out=False), "reading", unit="view")
        self.canvases = DiskList(prepared(shader(view.shrunk(imgsz))) for view in stream)
        self.label = max(set(labels), key=labels.count)
        self.sizes = np.array(sizes)
        """Width and height of the vehicle in each view, in the detector's pixels."""
        self._by_size = np.argsort(self.sizes.prod(axis=1), kind="stable")
        self._backgrounds = np.concatenate(backgrounds)

    def main_colours(self) -> Tensor:
        """Of the backgrounds, as (colour, channel)."""
        cv2.setRNGSeed(0)
        pixels = self._backgrounds.astype(np.float32) / 255
        criteria = (cv2.TERM_CRITERIA_MAX_ITER, 20, 0)
        start = np.zeros((len(pixels), 1), np.int32)
        return torch.tensor(cv2.kmeans(pixels, _MAIN_COLOURS, start, criteria, 1, cv2.KMEANS_PP_CENTERS)[2])

    def similar(self, count: int, random: np.random.Generator) -> tuple[list[int], tuple[int, int]]:
        """Views of about one size, and a window that holds them. The detector then skips most of the background."""
        ranks = np.abs(random.random() + random.uniform(-_NEIGHBOURS, _NEIGHBOURS, count))
        chosen = self._by_size[(np.minimum(ranks, 2 - ranks - 1e-9) * len(self._by_size)).astype(int)]
        sides = self.sizes[chosen].max(axis=0) * (1 + _ZOOM) + 2 * _CONTEXT
        width, height = np.ceil(np.minimum(sides, self._imgsz) / _SIDE_STEP).astype(int) * _SIDE_STEP
        return chosen.tolist(), (int(height), int(width))

    def batch(
        self,
        chosen: Sequence[int],
        shape: Sequence[int],
        patterns: Sequence[Tensor],
        layouts: Sequence[Layout],
        random: np.random.Generator,
    ) -> Batch:
        """Each view under its own pattern. One texel is flat paint."""
        rows = []
        truths = []
        others = []
        for index, pattern, layout in zip(chosen, patterns, layouts, strict=True):
            canvas = self.canvases[index]
            scale = self._scale(canvas) * (1 + _ZOOM * random.uniform(-1, 1))
            scale = min(scale, *(np.array(shape[::-1]) / canvas.truth.sizes[0]))
            room = np.subtract(shape[::-1], canvas.truth.sizes[0] * scale)
            corner = room * random.uniform(0.3, 0.7, 2) - canvas.truth.boxes[0, :2] * scale
            slack = np.subtract(shape[::-1], np.multiply(canvas.lens.size, scale))
            corner = corner.clip(np.minimum(slack, 0), np.maximum(slack, 0))  # no more padding than is needed
            view = _painted(canvas, pattern, layout, random)
            gain = 1 + _CONTRAST * random.uniform(-1, 1) + 0.02 * random.normal(size=(3, 1, 1))
            view = (view - 0.5) * torch.tensor(gain).to(view) + 0.5 + _BRIGHTNESS * random.uniform(-1, 1)
            view = view + torch.tensor(random.standard_normal(view.shape[1:], np.float32)).to(view) * _NOISE
            rows.append(_placed(255 * view[None].clamp(0, 1), scale, corner, shape))
            truths.append(canvas.truth.scaled(scale, scale).moved(*corner))
            others.append(canvas.others.scaled(scale, scale).moved(*corner))
        pixels = torch.cat(rows).contiguous(memory_format=torch.channels_last)
        return Batch(pixels, torch.ones_like(pixels[:, :1]), truths, others)

    def _scale(self, canvas: Canvas) -> float:
        return self._imgsz / max(canvas.lens.size)


@torch.no_grad()
def predicted(canvas: Canvas, pattern: Tensor, metres: float) -> Image:
    """The view under a pattern with no jitter, as 8-bit RGB. The stage lays patterns out this way too."""
    places = torch.tensor(canvas.places(np.random.default_rng(0), triplanar=True), device=pattern.device)
    image = canvas.painted(projection.sampled(pattern, places, metres, projection.pixel_grid(4).to(places)))
    return (255 * image).round().byte().permute(1, 2, 0).contiguous().cpu().numpy()


def _painted(canvas: Canvas, pattern: Tensor, layout: Layout, random: np.random.Generator) -> Tensor:
    if pattern.numel() == 3:
        return canvas.painted(pattern.reshape(3, 1))
    places = torch.tensor(canvas.places(random, triplanar=layout.triplanar), device=pattern.device)
    places *= 1 + 0.1 * layout.shift * random.uniform(-1, 1)
    places[0] += torch.tensor(layout.shift * layout.metres * random.uniform(-0.5, 0.5, 2)).to(places)
    return canvas.painted(
        projection.sampled(pattern, places, layout.metres, projection.pixel_grid(2, random).to(places))
    )


def _placed(views: Tensor, scale: float, corner: Array, shape: Sequence[int]) -> Tensor:
    """Scaled, with their top left at `corner`, on the detector's padding."""
    sources = [
        (torch.arange(side, device=views.device) + 0.5 - float(start)) * (2 / (scale * whole)) - 1
        for side, start, whole in zip(shape[::-1], corner, views.shape[:1:-1], strict=True)
    ]
    grid = torch.stack(torch.meshgrid(*sources, indexing="xy"), dim=2).expand(len(views), -1, -1, -1)
    return functional.grid_sample(views - PADDING, grid, align_corners=False) + PADDING
