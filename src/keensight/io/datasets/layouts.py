"""Recognising a data set's layout and choosing its split."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path

from keensight.core.errors import SourceError
from keensight.io.datasets import aerial, bag, coco, voc, yolo
from keensight.io.datasets.dataset import Dataset, Part
from keensight.io.files import user_path

log = logging.getLogger(__name__)

_SPLIT_WORDS = {"train": {"train", "training"}, "val": {"val", "valid", "validation"}, "test": {"test", "testing"}}
_DEPTH = 3


def open_dataset(path: Path, split: str) -> Dataset:
    """The split of that name, or the only one that there is."""
    parts = _parts(path)
    matches = _matching(parts, split)
    if not matches and len(parts) == 1:
        warning = f"{path} has no '{split}' split, so its only one is used: {parts[0].name}."
        if split != "train":
            warning += " A model that was trained on these images scores better here than it will in use."
        log.warning("%s", warning)
        matches = parts
    if len(matches) != 1:
        listing = ", ".join(part.name for part in parts)
        raise SourceError(f"{path} has {len(matches) or 'no'} splits named '{split}'. Choose with --split: {listing}.")
    return _read(matches[0], path)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """What reading a data set warns of, for its results to repeat."""
    handler = BufferingHandler(sys.maxsize)
    handler.setLevel(logging.WARNING)
    warnings: list[str] = []
    logging.getLogger("keensight.io").addHandler(handler)
    try:
        yield warnings
    finally:
        logging.getLogger("keensight.io").removeHandler(handler)
        warnings += [record.getMessage() for record in handler.buffer]


def other_split(path: Path, split: str) -> Dataset | None:
    """The split of that name, if the data set has it beside another."""
    parts = _parts(path)
    matches = _matching(parts, split)
    return _read(matches[0], path) if len(matches) == 1 and len(parts) > 1 else None


def _parts(path: Path) -> list[Part]:
    root = Path(os.path.abspath(user_path(path)))  # noqa: PTH100 (resolve() would follow a link out of the set)
    if not root.exists():
        raise SourceError(f"{path} does not exist. Pass a data set's folder, or its YAML or JSON file.")
    folders = level = [root] if root.is_dir() else []
    for _ in range(_DEPTH):
        level = sorted(Path(e) for up in level for e in os.scandir(up) if e.is_dir() and not e.name.startswith("."))
        folders = folders + level
    # The aerial layouts go first: converters leave a YAML file beside them, and lose the ignored regions.
    for layout in (bag, aerial, yolo, coco, voc):
        if parts := list(layout.find(root, folders)):
            return parts
    raise SourceError(
        f"{path} is not a data set in a known layout. Expected images/ beside annotations/ (VisDrone) or labelTxt/ "
        "(DOTA), a YAML file with 'names' (YOLO), a JSON file (COCO), XML files (VOC), or a bag with ground truth."
    )


def _matching(parts: list[Part], split: str) -> list[Part]:
    if exact := [part for part in parts if part.name == split]:
        return exact
    words = _SPLIT_WORDS.get(split.lower(), {split.lower()})
    # The data set's own folder counts only when it is the split itself.
    names = [part.name.partition("/")[2] or part.name if len(parts) > 1 else part.name for part in parts]
    return [part for part, name in zip(parts, names, strict=True) if words & set(re.findall("[a-z]+", name.lower()))]


def _read(part: Part, path: Path) -> Dataset:
    dataset = part.read()
    if not any(sample.objects for sample in dataset.samples):
        raise SourceError(
            f"{path} ({part.name}) has {len(dataset.samples)} usable images and no labelled object. "
            "Check that images and label files have the same names."
        )
    return dataset
