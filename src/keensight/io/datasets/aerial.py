"""VisDrone and DOTA: a folder of images beside a folder of text files."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from keensight.io.datasets.dataset import ANY_CLASS, Dataset, Labels, Part, files_in, lines, with_labels
from keensight.io.files import image_files, reading

VISDRONE_CLASSES = (
    *("pedestrian", "people", "bicycle", "car", "van"),
    *("truck", "tricycle", "awning-tricycle", "bus", "motor"),
)
_VISDRONE_ROW = "x,y,width,height,used,class,truncation,occlusion with a class from 0 to 11"
_DOTA_ROW = "x1 y1 x2 y2 x3 y3 x4 y4 class difficult"


def find(root: Path, folders: Sequence[Path]) -> Iterator[Part]:
    seen = set()
    for folder in folders:
        name = folder.name.lower()
        # DOTA's downloads unpack to labelTxt or labelTxt-v1.0/labelTxt. The first version found is taken.
        home = folder.parent.parent if folder.parent.name.lower().startswith("labeltxt") else folder.parent
        is_dota = name.startswith("labeltxt")
        if not (is_dota or name == "annotations") or home in seen or not (home / "images").is_dir():
            continue
        if label_files := files_in(folder, ".txt"):
            seen.add(home)
            yield Part(str(home.relative_to(root.parent)), partial(_dota if is_dota else _visdrone, home, label_files))


def _visdrone(home: Path, label_files: Sequence[Path]) -> Dataset:
    samples = []
    for image, label_file in with_labels(image_files(home / "images"), label_files):
        labels = Labels()
        for place, line in lines(label_file):
            with reading(place, _VISDRONE_ROW):
                x, y, width, height, used, category, _, _ = map(float, line.rstrip(",").split(","))
                if category not in range(12):
                    raise ValueError(f"there is no class {category:g}")
                # 0 marks a region to ignore, and 11 is "others".
                label = ANY_CLASS if category in (0, 11) else VISDRONE_CLASSES[int(category) - 1]
                labels.add((x, y, x + width, y + height), label, place, ignored=label == ANY_CLASS or not used)
        samples.append(labels.sample(image))
    return Dataset(home.name, "VisDrone", VISDRONE_CLASSES, samples)


def _dota(home: Path, label_files: Sequence[Path]) -> Dataset:
    samples = []
    names = set()
    for image, label_file in with_labels(image_files(home / "images"), label_files):
        labels = Labels(oriented=True)
        for place, line in lines(label_file):
            if line.startswith(("imagesource:", "gsd:")):
                continue
            with reading(place, _DOTA_ROW):
                fields = line.split()
                if len(fields) not in (9, 10):
                    raise ValueError(f"the row has {len(fields)} fields")
                difficult = len(fields) == 10 and int(fields[9]) != 0
                labels.add_polygon([float(field) for field in fields[:8]], fields[8], place, ignored=difficult)
                names.add(fields[8])
        samples.append(labels.sample(image))
    return Dataset(home.name, "DOTA", tuple(sorted(names)), samples)
