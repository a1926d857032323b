"""Training batches. A batch depends only on the seed and its step, so a resumed run sees the same ones."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np
import psutil
import torch
from torch import Tensor

from keensight.core.arrays import Array
from keensight.core.detections import Detections
from keensight.core.frame import Image
from keensight.detect.letterbox import PADDING, Letterbox
from keensight.io.datasets.dataset import Sample
from keensight.robust.batch import Batch, as_pixels
from keensight.robust.data import visible
from keensight.robust.settings import TrainSettings
from keensight.robust.training.corrupt import corrupt

_CACHE_BYTES = 6 << 30
_FULL = 64 << 20
_CLOSEST = 3
_IN_VIEW = 0.4
_HUE = 0.015
_SATURATION = 0.5
_VALUE = 0.35
_GREY = 0.04  # as a mono camera would see it


@dataclass(frozen=True, eq=False)
class Crops:
    """A batch in bytes, as it travels from a worker process to the device."""

    rgb: Tensor
    corrupted: Tensor
    """What the last images of `rgb` become."""
    picture: Tensor
    objects: Sequence[Detections] = field(kw_only=True)
    ignored: Sequence[Detections] = field(kw_only=True)

    def pin_memory(self) -> "Crops":
        """torch's loader calls this."""
        return replace(self, **{name: getattr(self, name).pin_memory() for name in ("rgb", "corrupted", "picture")})

    def batch(self, device: torch.device) -> Batch:
        clean = pixels = as_pixels(self.rgb, device)
        if count := len(self.corrupted):
            pixels = clean.clone()
            pixels[-count:] = as_pixels(self.corrupted, device)
        picture = self.picture.to(device, non_blocking=True)[:, None].float()
        return Batch(pixels, picture, self.objects, self.ignored, uncorrupted=clean)


class Augmenter:
    def __init__(self, samples: Sequence[Sample], settings: TrainSettings, imgsz: int, stride: int) -> None:
        self._samples = samples
        self._settings = settings
        self._imgsz = imgsz
        self.side = math.ceil((settings.crop or imgsz) / stride) * stride
        self.steps_per_epoch = math.ceil(len(samples) / settings.batch)
        self._cache: dict[int, Image] = {}
        self._cache_room = min(_CACHE_BYTES, psutil.virtual_memory().available // 3)
        # Every object, for the views that are placed on one.
        self._owners = np.repeat(np.arange(len(samples)), [len(sample.objects) for sample in samples])
        self._centres = np.concatenate([sample.objects.centres / sample.size for sample in samples])
        labels = np.concatenate([sample.objects.labels for sample in samples]).astype(str)
        _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        weights = counts[classes] ** -float(settings.balance)
        self._odds = weights.cumsum() / weights.sum()

    def batch(self, step: int, rows: Sequence[int], device: torch.device) -> Batch:
        return self.crops(step, rows).batch(device)

    def crops(self, step: int, rows: Sequence[int]) -> Crops:
        """The given rows of a step's batch. The last rows are the corrupted ones, since attacks take the first."""
        settings = self._settings
        epoch, position = divmod(step, self.steps_per_epoch)
        order = np.random.default_rng([settings.seed, epoch]).permutation(len(self._samples))
        wide = settings.wide_every and (step + 1) % settings.wide_every == 0
        side, rows = (2 * self.side, rows[::4]) if wide else (self.side, rows)
        rgb = np.full((len(rows), side, side, 3), PADDING, np.uint8)
        picture = np.zeros(rgb.shape[:3], bool)
        corrupted = []
        labels = []
        for slot, row in enumerate(rows):
            random = np.random.default_rng([settings.seed, epoch, position, row + 1])
            first = order[(position * settings.batch + row) % len(order)]
            labels.append(self._compose(rgb[slot], picture[slot], int(first), random))
            if settings.corruption and row + 1 > settings.batch * (1 - settings.corruption_share):
                image = corrupt(rgb[slot], settings.corruption, random)
                corrupted.append(image if picture[slot].all() else np.where(picture[slot, ..., None], image, rgb[slot]))
        objects, ignored = zip(*labels, strict=True)
        tensors = map(torch.from_numpy, (rgb, np.array(corrupted, np.uint8), picture))
        return Crops(*tensors, objects=objects, ignored=ignored)

    def fill_cache(self, threads: int) -> None:
        with ThreadPoolExecutor(threads) as pool:
            for _ in pool.map(lambda index: self._cache_room > _FULL and self._image(index), range(len(self._samples))):
                pass

    def _compose(
        self, rgb: Image, picture: Image, first: int, random: np.random.Generator
    ) -> tuple[Detections, Detections]:
        side = len(rgb)
        cells = [[0, 0, side, side]]
        if random.random() < self._settings.mosaic:
            x, y = random.integers(side // 4, 3 * side // 4, 2).tolist()
            cells = [[0, 0, x, y], [x, 0, side, y], [0, y, x, side], [x, y, side, side]]
        indices = [first, *random.integers(len(self._samples), size=len(cells) - 1).tolist()]
        parts = [self._paste(rgb, picture, cell, index, random) for cell, index in zip(cells, indices, strict=True)]
        return Detections.join([part[0] for part in parts]), Detections.join([part[1] for part in parts])

    def _paste(
        self, rgb: Image, picture: Image, cell: list[int], index: int, random: np.random.Generator
    ) -> tuple[Detections, Detections]:
        """Fill one cell with a random view of one sample, and give the labels in that view."""
        settings = self._settings
        target = None
        if len(self._owners) and random.random() < settings.focus:
            pick = min(int(np.searchsorted(self._odds, random.random())), len(self._owners) - 1)
            index = int(self._owners[pick])
            target = self._centres[pick]
        sample = self._samples[index]
        image = self._image(index)
        zoom = 1 + settings.zoom * random.uniform(-1, 1)
        zoom *= _CLOSEST ** random.random() if random.random() < settings.close_ups else 1
        pose = _Pose(random.random() < 0.5, *(random.random(2) < 0.5) & (random.random() < settings.turn))
        whole = np.maximum(1, np.round(np.array(image.shape[1::-1]) * zoom)).astype(int)
        room = np.subtract(cell[2:], cell[:2])
        view = np.minimum(whole, pose.sides(room))
        start = random.integers(0, whole - view + 1)  # in the zoomed image
        if target is not None:
            start = (target * whole - view * random.uniform(0.15, 0.85, 2)).astype(int).clip(0, whole - view)
        shown = pose.sides(view)
        corner = cell[:2] + random.integers(0, room - shown + 1)  # on the canvas

        scale = whole / image.shape[1::-1]
        shift = (scale - 1) / 2 - start  # OpenCV puts a pixel's centre, not its corner, at whole coordinates
        matrix = np.array([[scale[0], 0, shift[0]], [0, scale[1], shift[1]]])
        patch = cv2.warpAffine(image, matrix, view.tolist(), borderMode=cv2.BORDER_REPLICATE)
        area = slice(corner[1], corner[1] + shown[1]), slice(corner[0], corner[0] + shown[0])
        rgb[area] = _recolour(pose.image(patch), random)
        picture[area] = True

        def place(found: Detections) -> Detections:
            return pose.labels(found.scaled(*(whole / sample.size)).moved(*-start), view).moved(*corner)

        return visible(place(sample.objects), place(sample.ignored), [*corner, *(corner + shown)], _IN_VIEW)

    def _image(self, index: int) -> Image:
        if index in self._cache:
            return self._cache[index]
        image = self._samples[index].read()
        # Scaled as the detector scales it, so that training and flight see the same sharpness.
        image = cv2.resize(image, Letterbox.rectangular(image.shape[:2], self._imgsz, 1).scaled[::-1])
        if image.nbytes <= self._cache_room:
            self._cache[index] = image
            self._cache_room -= image.nbytes
        return image


class _Pose(NamedTuple):
    """One of the eight ways to lay a picture down."""

    mirrored: bool
    upended: bool
    transposed: bool

    def sides(self, size: Array) -> Array:
        return size[::-1] if self.transposed else size

    def image(self, image: Image) -> Image:
        for axis, flipped in enumerate((self.upended, self.mirrored)):
            image = cv2.flip(image, axis) if flipped else image
        return cv2.transpose(image) if self.transposed else image

    def labels(self, found: Detections, size: Array) -> Detections:
        boxes = found.boxes.copy()
        for axis, flipped in enumerate((self.mirrored, self.upended)):
            if flipped:
                boxes[:, [axis, axis + 2]] = size[axis] - found.boxes[:, [axis + 2, axis]]
        angles = None if found.angles is None else found.angles * (-1) ** sum(map(int, self))
        return replace(found, boxes=boxes[:, [1, 0, 3, 2]] if self.transposed else boxes, angles=angles)


def mirrored(batch: Batch) -> Batch:
    pose = _Pose(mirrored=True, upended=False, transposed=False)
    size = np.array(batch.pixels.shape[:1:-1])
    return Batch(
        batch.pixels.flip(3),
        batch.picture.flip(3),
        [pose.labels(each, size) for each in batch.objects],
        [pose.labels(each, size) for each in batch.ignored],
        uncorrupted=batch.clean.flip(3),
    )


def _recolour(bgr: Image, random: np.random.Generator) -> Image:
    """RGB, with random hue, saturation and brightness."""
    hue, saturation, value = random.uniform(-1, 1, 3) * (_HUE, _SATURATION, _VALUE)
    if random.random() < _GREY:
        saturation = -1
    ramp = np.arange(256)
    tables = [(ramp + round(180 * hue)) % 180, ramp * (1 + saturation), ramp * (1 + value)]
    table = np.stack(tables, axis=-1).clip(0, 255).astype(np.uint8)[None]
    return cv2.cvtColor(cv2.LUT(cv2.cvtColor(bgr, cv2.COLOR_BGR2HSV), table), cv2.COLOR_HSV2RGB)
