"""Splitting a data set by whole clips, since a frame's neighbours would give it away."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from keensight.core.errors import SettingsError
from keensight.io.datasets.dataset import Dataset

_VISDRONE_CLIP_DIGITS = 7
_RUNS = 50
_BAG_RUNS = 20


class Fold(NamedTuple):
    scored: Sequence[int]
    training: Dataset


def split_off(dataset: Dataset, share: float) -> tuple[Dataset, Dataset]:
    """The images to train on, and at most `share` of them to score. The choice depends on their names alone."""
    clips = _clips(dataset)
    room = int(share * len(dataset.samples))
    held: set[int] = set()
    for name in sorted(clips, key=lambda name: zlib.crc32(name.encode(errors="replace"))):
        if len(clips[name]) <= min(room - len(held), max(1, room // 2)):  # no one clip is most of the score
            held.update(clips[name])
    kept = [sample for index, sample in enumerate(dataset.samples) if index not in held]
    return replace(dataset, samples=kept), replace(dataset, samples=[dataset.samples[index] for index in sorted(held)])


def unseen(dataset: Dataset, seen: Dataset) -> Dataset | None:
    """The part of `dataset` whose files are not in `seen`, unless it has no object."""
    files = {sample.path.resolve() for sample in seen.samples}
    samples = [sample for sample in dataset.samples if sample.path.resolve() not in files]
    return replace(dataset, samples=samples) if any(sample.objects for sample in samples) else None


def patch_folds(scored: Dataset, training: Dataset | None) -> list[Fold]:
    """No patch is scored on an image that it was optimised on. Without training images, two halves take turns."""
    if training and (training := unseen(training, scored)):
        return [Fold(range(len(scored.samples)), training)]
    halves: tuple[list[int], list[int]] = [], []
    for clip in _clips(scored).values():
        min(halves, key=lambda half: sum(bool(scored.samples[index].objects) for index in half)).extend(clip)
    parts = [[scored.samples[index] for index in half] for half in halves]
    if not all(any(sample.objects for sample in part) for part in parts):
        raise SettingsError(
            "A patch is optimised on some images and scored on others. Add a train split, or more clips."
        )
    name = "the other half of the scored images"
    return [
        Fold(half, replace(scored, name=name, samples=part)) for half, part in zip(halves, parts[::-1], strict=True)
    ]


def _clips(dataset: Dataset) -> dict[str, list[int]]:
    """Where names do not tell the clip, a run of files that follow each other stands for one."""
    files = list(dict.fromkeys(sample.path for sample in dataset.samples))  # a scene's tiles share a file
    count = _BAG_RUNS if dataset.topic else _RUNS  # a video needs longer runs
    runs = {file: str(number * count // len(files)) for number, file in enumerate(files)}
    clips = defaultdict(list)
    for index, sample in enumerate(dataset.samples):
        clip = sample.path.name[:_VISDRONE_CLIP_DIGITS] if dataset.layout == "VisDrone" else runs[sample.path]
        clips[clip].append(index)
    return clips
