"""The YOLO layout: images/ and labels/, described by a YAML file or by classes.txt."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from keensight.core.errors import SourceError
from keensight.io.datasets.dataset import Dataset, Labels, Part, files_in, image_size, lines
from keensight.io.files import IMAGE_SUFFIXES, image_files, reading
from keensight.io.yaml_files import read_yaml

log = logging.getLogger(__name__)

_ROW = "a class number, then x y width height or a polygon, as fractions of the image"
_SLACK = 0.5  # oriented boxes and careless tools reach past the edge, but never as far as pixel values do


def find(root: Path, folders: Sequence[Path]) -> Iterator[Part]:
    descriptions = [root] if root.is_file() else [*files_in(root, ".yaml"), *files_in(root, ".yml")]
    for path in descriptions:
        if path.suffix.lower() in (".yaml", ".yml") and isinstance(table := read_yaml(path), dict) and "names" in table:
            for split in ("train", "val", "test"):
                if table.get(split):
                    yield Part(split, partial(_described, path, table, split))
            return
    for listing in (root / "classes.txt", root / "labels/classes.txt"):
        if listing.is_file() and (root / "images").is_dir():
            names = {number: line for number, (_, line) in enumerate(lines(listing))}
            splits = [folder for folder in folders if folder.parent == root / "images"] or [root / "images"]
            yield from (Part(split.name, partial(_read, root.name, names, image_files(split))) for split in splits)
            return


def _described(path: Path, table: dict[str, Any], split: str) -> Dataset:
    with reading(str(path), "'names' as a list, or as a table from class numbers to names"):
        pairs = table["names"].items() if not isinstance(table["names"], list) else enumerate(table["names"])
        names = {int(number): str(name) for number, name in pairs}
    home = path.parent
    images = []
    for entry in map(str, table[split] if isinstance(table[split], list) else [table[split]]):
        entry = entry.replace("\\", "/")
        # `path` is often where the author kept it, and Roboflow's entries climb one folder too many.
        places = (home / str(table.get("path") or "") / entry, home / entry, home / entry.removeprefix("../"))
        place = next((place for place in places if place.exists()), None)
        if place is None:
            raise SourceError(f"{path} puts '{split}' at {entry}, which does not exist. Mend that line.")
        if place.is_dir():
            images += image_files(place)
        elif place.suffix.lower() in IMAGE_SUFFIXES:
            images.append(place)
        else:
            images += [_listed_image(line, [place.parent, home], row) for row, line in lines(place)]
    if split != "train" and table[split] == table.get("train"):
        log.warning("%s gives the training images as its '%s' split, so scores on it flatter a model.", path, split)
    return _read(f"{home.name}/{split}", names, images, has_keypoints="kpt_shape" in table)


def _listed_image(line: str, homes: Sequence[Path], place: str) -> Path:
    """Lists name the folders that held the set where it was made, as CVAT's data/ does. Those are dropped in turn."""
    parts = Path(line.replace("\\", "/")).parts
    for start in range(max(1, len(parts) - 1)):
        for home in homes:
            if home.joinpath(*parts[start:]).is_file():
                return home.joinpath(*parts[start:])
    raise SourceError(f"{place}: there is no image {line}. Mend or delete that line.")


def _read(name: str, names: dict[int, str], images: Sequence[Path], *, has_keypoints: bool = False) -> Dataset:
    listings: dict[Path, dict[str, Path]] = {}
    rows = []
    fields_used = 5 if has_keypoints else None  # the class and the box
    for image in images:
        folder = _label_folder(image)
        if folder not in listings:
            listings[folder] = {file.stem: file for file in files_in(folder, ".txt")} if folder.is_dir() else {}
        file = listings[folder].get(image.stem)  # an image without one shows only background
        rows.append([(place, line.split()[:fields_used]) for place, line in lines(file)] if file else [])
    oriented = {len(fields) for image_rows in rows for _, fields in image_rows} == {9}
    samples = []
    for image, image_rows in zip(images, rows, strict=True):
        labels = Labels(oriented=oriented)
        size = image_size(image)
        for place, fields in image_rows:
            with reading(place, _ROW):
                _add(labels, place, [float(field) for field in fields], names, size)
        samples.append(labels.sample(image, size))
    return Dataset(name, "YOLO", tuple(dict.fromkeys(names[number] for number in sorted(names))), samples)


def _add(labels: Labels, place: str, row: list[float], names: dict[int, str], size: tuple[int, int]) -> None:
    number, *fractions = row
    if len(fractions) < 4 or len(fractions) % 2:
        raise ValueError(f"the row has {len(row)} fields")
    if number not in names:
        raise ValueError(f"there is no class {number:g}")
    if not all(-_SLACK <= fraction <= 1 + _SLACK for fraction in fractions):
        raise ValueError("a coordinate lies far outside 0 to 1")
    values = [fraction * size[index % 2] for index, fraction in enumerate(fractions)]
    if len(values) > 4:
        labels.add_polygon(values, names[int(number)], place)
    else:
        x, y, width, height = values
        labels.add((x - width / 2, y - height / 2, x + width / 2, y + height / 2), names[int(number)], place)


def _label_folder(image: Path) -> Path:
    before, images, after = f"{image.parent}/".rpartition("/images/")
    folder = Path(f"{before}/labels/{after}")
    return folder if images and folder.is_dir() else image.parent
