"""The COCO layout: a JSON file for each split."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from keensight.core.errors import SourceError
from keensight.io.datasets.dataset import Dataset, Labels, Part, files_in
from keensight.io.files import reading

log = logging.getLogger(__name__)

_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")
_PEEK_BYTES = 1 << 16


def find(root: Path, folders: Sequence[Path]) -> Iterator[Part]:
    files = [root] if root.is_file() else [file for folder in folders for file in files_in(folder, ".json")]
    for file in files:
        if file.suffix.lower() == ".json" and not file.name.startswith(_OTHER_TASKS):
            with file.open("rb") as stream:
                start = stream.read(_PEEK_BYTES)
            if b'"file_name"' in start or b'"category_id"' in start or b'"categories"' in start:
                yield Part(str(file.relative_to(root.parent)), partial(_read, file))


def _read(file: Path) -> Dataset:
    with reading(str(file), "COCO JSON with 'images', 'annotations' and 'categories'"):
        document = json.loads(file.read_bytes())
        names = {category["id"]: str(category["name"]) for category in document["categories"]}
        images = {image["id"]: image["file_name"].replace("\\", "/") for image in document["images"]}
        annotations = list(document["annotations"])
    labels: dict[object, Labels] = defaultdict(Labels)
    for number, annotation in enumerate(annotations, 1):
        place = f"{file}, annotation {number}"
        with reading(place, "a listed image_id and category_id, and bbox as [x, y, width, height]"):
            x, y, width, height = map(float, annotation["bbox"])
            if annotation["image_id"] not in images:
                raise ValueError(f"there is no image {annotation['image_id']!r}")
            box = (x, y, x + width, y + height)
            label = names[annotation["category_id"]]
            labels[annotation["image_id"]].add(box, label, place, ignored=bool(annotation.get("iscrowd")))
    folder = _image_folder(file, list(images.values()))
    present = {key: folder / name for key, name in images.items() if (folder / name).is_file()}
    if len(present) < len(images):
        log.warning("%d images of %s are not in %s and are left out.", len(images) - len(present), file.name, folder)
    samples = [labels[key].sample(path) for key, path in present.items()]
    return Dataset(file.stem, "COCO", tuple(dict.fromkeys(names.values())), samples)


def _image_folder(file: Path, names: Sequence[str]) -> Path:
    split = file.stem.rpartition("_")[2]
    places = [home / inner for home in (file.parent, file.parent.parent) for inner in (split, f"images/{split}")]
    places += [home / inner for home in (file.parent, file.parent.parent) for inner in ("", "images", "data")]
    for place in places:
        if any((place / name).is_file() for name in names):
            return place
    raise SourceError(f"The images of {file} are not beside it. Put them in {file.parent.parent / 'images'}.")
