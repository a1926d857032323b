"""The Pascal VOC layout: an XML file for each image."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from keensight.core.errors import SourceError
from keensight.io import pixels
from keensight.io.datasets.dataset import ANY_CLASS, Dataset, Labels, Part, files_in, image_size, lines, with_labels
from keensight.io.files import image_files, reading

log = logging.getLogger(__name__)


def find(root: Path, folders: Sequence[Path]) -> Iterator[Part]:
    for folder in folders:
        if not (label_files := files_in(folder, ".xml")):
            continue
        home = folder.parent
        image_folder = _image_folder(folder)
        listings = [
            path for split in ("train", "val", "test") if (path := home / f"ImageSets/Main/{split}.txt").exists()
        ]
        name = folder.relative_to(root.parent)
        for listing in listings:
            yield Part(str(name / listing.stem), partial(_read, image_folder, label_files, listing))
        if not listings:
            yield Part(str(name), partial(_read, image_folder, label_files, None))


def _image_folder(labels: Path) -> Path:
    """Beside the labels' folder, or that folder itself, or else the one above it, as in DAWN."""
    for name in ("JPEGImages", "images"):
        if (labels.parent / name).is_dir():
            return labels.parent / name
    return labels if image_files(labels) else labels.parent


def _read(image_folder: Path, label_files: Sequence[Path], listing: Path | None) -> Dataset:
    images = image_files(image_folder)
    if listing:
        stems = {line for _, line in lines(listing)}
        images = [image for image in images if image.stem in stems]
    samples = []
    names = set()
    for image, label_file in with_labels(images, label_files):
        try:
            document = ElementTree.parse(label_file)
        except ElementTree.ParseError as error:
            raise SourceError(f"{label_file}:{error.position[0]}: this is not valid XML. Mend or delete it.") from None
        _check_size(document, image, label_file)
        labels = Labels()
        for number, item in enumerate(document.findall("object"), 1):
            place = f"{label_file}, object {number}"
            with reading(place, "a name, and a bndbox with xmin, ymin, xmax and ymax"):
                box = [float(item.findtext(f"bndbox/{edge}", "")) for edge in ("xmin", "ymin", "xmax", "ymax")]
                if not (label := item.findtext("name", "").strip()):
                    raise ValueError("the object has no name")
                label = ANY_CLASS if label.casefold() == "dontcare" else label
                labels.add(
                    box, label, place, ignored=label == ANY_CLASS or item.findtext("difficult", "").strip() == "1"
                )
                names.add(label)
        samples.append(labels.sample(image))
    name = image_folder.parent.name + (f"/{listing.stem}" if listing else "")
    return Dataset(name, "VOC", tuple(sorted(names - {ANY_CLASS})), samples)


def _check_size(document: "ElementTree.ElementTree[Any]", image: Path, label_file: Path) -> None:
    """Some tools draw boxes on the photo as its EXIF turns it, and others on the stored pixels."""
    size = image_size(image)
    with image.open("rb") as file:
        if not pixels.is_turned(file):
            return
    stated = tuple(document.findtext(f"size/{side}", "").strip() for side in ("width", "height"))
    remedy = "Save the photo upright without that tag, and check its boxes."
    if size[0] != size[1] and stated == (str(size[1]), str(size[0])):
        raise SourceError(
            f"{image} is turned by its EXIF orientation to {size[0]}×{size[1]}, but {label_file.name} is for "
            f"{size[1]}×{size[0]}. Tools differ on which way such boxes lie. {remedy}"
        )
    log.warning("%s is turned by its EXIF orientation, and its boxes are taken to be too. %s", image, remedy)
