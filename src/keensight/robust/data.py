"""Preparing a data set for scoring or training."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from keensight.core.boxes import areas, intersections
from keensight.core.detections import Detections
from keensight.detect.tiling import tile_starts
from keensight.io.datasets.dataset import Dataset, Sample
from keensight.io.sampling import spread
from keensight.robust.classes import ClassMap
from keensight.robust.settings import CommonSettings

_WHOLE_ENOUGH = 0.7


def prepare(dataset: Dataset, classes: ClassMap, settings: CommonSettings, *, oriented: bool) -> Dataset:
    """Renamed, tiled, thinned out, and with upright boxes unless `oriented`."""
    dataset = classes.renamed(dataset)
    samples = list(dataset.samples)
    if dataset.layout == "DOTA":
        samples = [tile for sample in samples for tile in _tiles(sample, settings.scene_tile)]
    if settings.limit:
        samples = list(spread(samples, settings.limit))
    if not oriented:
        samples = [replace(each, objects=each.objects.upright(), ignored=each.ignored.upright()) for each in samples]
    return replace(dataset, samples=samples)


def visible(objects: Detections, ignored: Detections, box: list[int], enough: float) -> tuple[Detections, Detections]:
    """The objects and ignored regions within `box`. An object with less than `enough` of it in view is ignored."""
    window = Detections(np.array([box], np.float32), np.ones(1, np.float32), np.array([""], object))
    shares = intersections(objects, window)[:, 0] / areas(objects)
    regions = [ignored[intersections(ignored, window)[:, 0] > 0], objects[(shares > 0) & (shares < enough)]]
    parts = objects[shares >= enough], Detections.join(regions)
    if objects.angles is not None:
        return parts
    low, high = np.array(box[:2] * 2, np.float32), np.array(box[2:] * 2, np.float32)
    return replace(parts[0], boxes=parts[0].boxes.clip(low, high)), replace(
        parts[1], boxes=parts[1].boxes.clip(low, high)
    )


def _tiles(scene: Sample, side: int) -> Iterator[Sample]:
    width, height = size = min(side, scene.size[0]), min(side, scene.size[1])
    if size == scene.size:
        yield scene
        return
    for top in tile_starts(scene.size[1], side):
        for left in tile_starts(scene.size[0], side):
            parts = visible(scene.objects, scene.ignored, [left, top, left + width, top + height], _WHOLE_ENOUGH)
            objects, ignored = (part.moved(-left, -top) for part in parts)
            yield Sample(scene.path, size, objects, ignored, (left, top))
