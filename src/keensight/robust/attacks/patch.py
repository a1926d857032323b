"""A printed patch: one picture, stuck on every object, and seen through a camera."""

import math

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn import functional
from torchvision.transforms.functional import gaussian_blur

from keensight.core.arrays import Array
from keensight.core.boxes import areas
from keensight.io.pixels import through_jpeg
from keensight.robust.attacks.victim import Goal, Victim
from keensight.robust.batch import Batch, as_pixels
from keensight.robust.compute import numpy_generator

_TEXELS = 32
_PEAK_RATE = 24.0  # pixel levels a step
_SHIFT = 0.1  # of the object's side
_SCALES = (0.85, 1.15)
_BRIGHTNESS = (0.6, 1.1)
_BLUR_PIXELS = (0.3, 0.9)
_JPEG_QUALITIES = (70, 96)
_BLUR_TEXELS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0)  # each is twice the one before


class PatchOptimiser:
    """Expectation over transformation (Athalye et al. 2018): each step sees the patch as another camera would."""

    def __init__(self, size: float, generator: Generator) -> None:
        self._size = size
        self.picture = random_picture(generator).requires_grad_()
        self.adam = torch.optim.Adam([self.picture], _PEAK_RATE, maximize=True)

    def step(self, victim: Victim, batch: Batch, progress: float, generator: Generator) -> Tensor:
        """Gives the pixels that it tried."""
        self.adam.param_groups[0]["lr"] = _PEAK_RATE * (1 + math.cos(math.pi * progress)) / 2
        self.adam.zero_grad()
        pixels = apply_patch(batch, self.picture, self._size, generator)
        Goal(victim, batch).damage(pixels).sum().backward()
        self.adam.step()
        self.picture.data.clamp_(0, 255)
        return pixels.detach()


def random_picture(generator: Generator) -> Tensor:
    """RGB as (channel, row, column), in blocks. Finer noise would blur to plain grey, which is too easy a control."""
    blocks = 255 * torch.rand(1, 3, 4, 4, generator=generator, device=generator.device)
    return functional.interpolate(blocks, _TEXELS)[0]


def apply_patch(batch: Batch, picture: Tensor, size: float, generator: Generator) -> Tensor:
    """The patch's side is about `size` times the root of each object's area. Turn, light and blur differ for each."""
    random = numpy_generator(generator)
    blurred = torch.stack([gaussian_blur(picture, [_TEXELS - 1] * 2, [sigma] * 2) for sigma in _BLUR_TEXELS], dim=1)
    pixels = _through_jpeg(_stuck_on(batch, blurred, size, random), random)
    return torch.where(batch.picture > 0, pixels, batch.pixels).contiguous(memory_format=torch.channels_last)


def _stuck_on(batch: Batch, blurred: Tensor, size: float, random: np.random.Generator) -> Tensor:
    """`blurred` is the patch as (channel, amount of blur, row, column)."""
    count, _, height, width = batch.pixels.shape
    indices = [np.empty(0, int)]
    places = [np.empty((0, 5), np.float32)]
    for image, objects in enumerate(batch.objects):
        for centre, extent in zip(objects.centres, np.sqrt(areas(objects)), strict=True):
            shifted = centre + _SHIFT * extent * random.uniform(-1, 1, 2)
            covered, values = _footprint(shifted, size * extent * random.uniform(*_SCALES), (height, width), random)
            indices.append(covered + image * height * width)
            places.append(values)
    covered, uppermost = np.unique(np.concatenate(indices), return_index=True)  # where two patches overlap
    device = batch.pixels.device
    grid, opacity, brightness = torch.tensor(np.concatenate(places)[uppermost], device=device).split([3, 1, 1], dim=1)
    colours = functional.grid_sample(blurred[None], grid[None, None, None], padding_mode="border", align_corners=True)
    lit = (colours.reshape(3, len(covered)).T * brightness).clamp(max=255)
    flat = batch.pixels.permute(0, 2, 3, 1).reshape(-1, 3)
    index = torch.tensor(covered, device=device)
    return flat.index_copy(0, index, flat[index].lerp(lit, opacity)).view(count, height, width, 3).permute(0, 3, 1, 2)


def _footprint(centre: Array, side: float, shape: tuple[int, int], random: np.random.Generator) -> tuple[Array, Array]:
    """The pixels under one patch. For each: its x, y and blur in the patch (from -1 to 1), opacity and brightness."""
    angle = random.uniform(0, 2 * math.pi)
    blur = random.uniform(*_BLUR_PIXELS)
    reach = side / math.sqrt(2) + 2 * blur
    left, top = np.floor(centre - reach).astype(int).clip(0, shape[::-1])
    right, bottom = np.ceil(centre + reach).astype(int).clip(0, shape[::-1])
    rows, columns = np.mgrid[top:bottom, left:right].reshape(2, -1)
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    offsets = (np.column_stack([columns, rows]) + 0.5 - centre) @ turn
    opacity = (0.5 + (side / 2 - np.abs(offsets)) / (2.5 * blur)).clip(0, 1).prod(axis=1)
    doublings = math.log2(blur * _TEXELS / side / _BLUR_TEXELS[0])
    values = np.empty((len(rows), 5), np.float32)
    values[:, :2] = 2 * offsets / side
    values[:, 2] = 2 * doublings / (len(_BLUR_TEXELS) - 1) - 1
    values[:, 3] = opacity
    values[:, 4] = random.uniform(*_BRIGHTNESS)
    return (rows * shape[1] + columns)[opacity > 0], values[opacity > 0]


def _through_jpeg(pixels: Tensor, random: np.random.Generator) -> Tensor:
    """Really compressed. The gradient passes as if it were not (Athalye, Carlini and Wagner 2018)."""
    images = pixels.detach().round().byte().permute(0, 2, 3, 1).cpu().numpy()
    decoded = [through_jpeg(rgb, int(random.integers(*_JPEG_QUALITIES))) for rgb in images]
    return as_pixels(np.stack(decoded), pixels.device) + (pixels - pixels.detach())
