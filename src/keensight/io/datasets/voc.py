"""The Pascal VOC layout: an XML file for each image."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from keensight.errors import SourceError
from keensight.io.datasets.dataset import ANY_CLASS, Dataset, Labels, Part, files_in, lines, with_labels
from keensight.io.files import image_files, reading


def find(root: Path, folders: Sequence[Path]) -> Iterator[Part]:
    for folder in folders:
        if not (label_files := files_in(folder, ".xml")):
            continue
        home = folder.parent
        image_folder = next((home / name for name in ("JPEGImages", "images") if (home / name).is_dir()), folder)
        listings = [
            path for split in ("train", "val", "test") if (path := home / f"ImageSets/Main/{split}.txt").exists()
        ]
        name = folder.relative_to(root.parent)
        for listing in listings:
            yield Part(str(name / listing.stem), partial(_read, image_folder, label_files, listing))
        if not listings:
            yield Part(str(name), partial(_read, image_folder, label_files, None))


def _read(image_folder: Path, label_files: Sequence[Path], listing: Path | None) -> Dataset:
    images = image_files(image_folder)
    if listing:
        stems = {line for _, line in lines(listing)}
        images = [image for image in images if image.stem in stems]
    samples, names = [], set()
    for image, label_file in with_labels(images, label_files):
        try:
            document = ElementTree.parse(label_file)
        except ElementTree.ParseError as error:
            raise SourceError(f"{label_file}:{error.position[0]}: this is not valid XML. Mend or delete it.") from None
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
