"""Labelled images as the network takes them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from keensight.core.detections import Detections
from keensight.core.frame import Image
from keensight.detect.letterbox import Fit, Letterbox
from keensight.io.datasets.dataset import Sample


def as_pixels(rgb: Image | Tensor, device: torch.device) -> Tensor:
    """8-bit (image, row, column, channel) as a batch's pixels."""
    return torch.as_tensor(rgb).to(device, non_blocking=True).permute(0, 3, 1, 2).float()


@dataclass(frozen=True, eq=False)
class Batch:
    pixels: Tensor
    """RGB from 0 to 255, as float (image, channel, row, column), stored with channels last."""
    picture: Tensor
    """1 on the picture and 0 on its padding, as (image, 1, row, column)."""
    objects: Sequence[Detections]
    ignored: Sequence[Detections]
    rendered: int = 0
    """How many of the last images have exact labels, which a teacher could only make worse."""
    uncorrupted: Tensor | None = None
    """`pixels` before any corruption."""

    @staticmethod
    def of(
        rgb: Image, picture: Image, objects: Sequence[Detections], ignored: Sequence[Detections], device: torch.device
    ) -> "Batch":
        return Batch(as_pixels(rgb, device), torch.from_numpy(picture).to(device)[:, None].float(), objects, ignored)

    @staticmethod
    def join(parts: Sequence["Batch"]) -> "Batch":
        return Batch(
            torch.cat([part.pixels for part in parts]).contiguous(memory_format=torch.channels_last),
            torch.cat([part.picture for part in parts]),
            [each for part in parts for each in part.objects],
            [each for part in parts for each in part.ignored],
            parts[-1].rendered,
            torch.cat([part.clean for part in parts]).contiguous(memory_format=torch.channels_last),
        )

    @property
    def clean(self) -> Tensor:
        """What a teacher is shown."""
        return self.pixels if self.uncorrupted is None else self.uncorrupted

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, rows: slice) -> "Batch":
        parts = self.pixels[rows], self.picture[rows], self.objects[rows], self.ignored[rows]
        return Batch(*parts, uncorrupted=self.clean[rows])


@dataclass(frozen=True, eq=False)
class Letterboxed:
    """Whole samples, exactly as the detector would feed them to the network."""

    batch: Batch
    indices: Sequence[int]
    letterboxes: Sequence[Letterbox]

    def images(self, pixels: Tensor) -> list[Image]:
        """`pixels` as 8-bit BGR images without their padding."""
        arrays = pixels.to(torch.uint8).permute(0, 2, 3, 1).flip(3).cpu().numpy()
        return [array[letterbox.window] for array, letterbox in zip(arrays, self.letterboxes, strict=True)]


def letterboxed(samples: Sequence[Sample], fit: Fit, size: int, device: torch.device) -> Iterator[Letterboxed]:
    """Batches of up to `size` samples that share an input shape."""
    boxes = [fit(sample.size[::-1]) for sample in samples]
    order = sorted(range(len(samples)), key=lambda index: boxes[index].shape)
    for shape, members in groupby(order, key=lambda index: boxes[index].shape):
        group = list(members)
        for indices in (group[start : start + size] for start in range(0, len(group), size)):
            rgb = np.empty((len(indices), *shape, 3), np.uint8)
            picture = np.zeros((len(indices), *shape), bool)
            for row, index in enumerate(indices):
                boxes[index].fill(rgb[row], samples[index].read(), "bgr")
                picture[row][boxes[index].window] = True
            objects = [boxes[index].to_input(samples[index].objects) for index in indices]
            ignored = [boxes[index].to_input(samples[index].ignored) for index in indices]
            yield Letterboxed(Batch.of(rgb, picture, objects, ignored, device), indices, [boxes[i] for i in indices])


def cell_centres(shape: Sequence[int], strides: Sequence[int], device: torch.device) -> Tensor:
    """x, y and stride of every cell of every level, in the head's order."""
    levels = []
    for stride in strides:
        rows, columns = (torch.arange(side // stride, device=device) * stride + stride / 2 for side in shape)
        y, x = torch.meshgrid(rows, columns, indexing="ij")
        levels.append(torch.stack([x, y, torch.full_like(x, stride)], dim=-1).flatten(0, 1))
    return torch.cat(levels)


def cells_within(found: Detections, cells: Tensor, reach: float = 0) -> Tensor:
    """Whether each cell's centre lies in each box, as (box, cell). A box reaches at least `reach` cells each way."""
    centres, sizes = (torch.tensor(part, device=cells.device).float() for part in (found.centres, found.sizes))
    x, y = cells[:, 0] - centres[:, :1], cells[:, 1] - centres[:, 1:]
    if found.angles is not None:
        angles = torch.tensor(found.angles, device=cells.device).float()[:, None]
        x, y = x * angles.cos() + y * angles.sin(), y * angles.cos() - x * angles.sin()
    least = reach * cells[:, 2]
    return (x.abs() <= torch.maximum(sizes[:, :1] / 2, least)) & (y.abs() <= torch.maximum(sizes[:, 1:] / 2, least))


def joined(images: Sequence[Detections], device: torch.device) -> tuple[Detections, Tensor]:
    """The boxes of all images in one list, and the image of each. A GPU is slow at one image after another."""
    owners = np.repeat(np.arange(len(images)), [len(each) for each in images])
    return Detections.join(images), torch.tensor(owners, device=device)
