"""Small labelled sets for the tests."""

import cv2
import numpy as np
import yaml

from tests.support.assets import photo


def write_yolo(root, names, splits):
    """`splits` maps a split's name to pairs of an image and its rows of (class number, x1, y1, x2, y2)."""
    for split, items in splits.items():
        for folder in ("images", "labels"):
            (root / folder / split).mkdir(parents=True)
        for number, (image, rows) in enumerate(items):
            size = np.array(image.shape[1::-1] * 2)
            cv2.imwrite(str(root / f"images/{split}/{number}.png"), image)
            boxes = [
                (c, np.array([(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1]) / size) for c, x1, y1, x2, y2 in rows
            ]
            text = "".join(f"{c} {' '.join(map(str, box))}\n" for c, box in boxes)
            (root / f"labels/{split}/{number}.txt").write_text(text)
    (root / "data.yaml").write_text(yaml.safe_dump({"names": names} | {split: f"images/{split}" for split in splits}))
    return root


def street_photos(root, detector, names=("tie", "bus", "Person")):
    """Two photos and their mirror images, model-labelled at full size. The class numbers are not COCO's."""
    items = []
    for name, size in (("bus", (240, 320)), ("zidane", (320, 180))):
        for image in (photo(name), photo(name)[:, ::-1]):
            found = detector(image).scaled(size[0] / image.shape[1], size[1] / image.shape[0])
            found = found[found.scores > 0.5]
            rows = [
                (["tie", "bus", "person"].index(label), *box)
                for label, box in zip(found.labels, found.boxes, strict=True)
            ]
            items.append((cv2.resize(image, size, interpolation=cv2.INTER_AREA), rows))
    return write_yolo(root, list(names), {"val": items})


def shapes(root, count=32, side=96):
    """Discs and slabs on noise: a task that is learnt in seconds."""
    rng = np.random.default_rng(0)

    def scene():
        image, rows = rng.integers(60, 120, (side, side, 3), np.uint8), []
        for kind, x in enumerate(rng.permutation([side // 4, 3 * side // 4]).tolist()):
            y, radius = int(rng.integers(20, side - 20)), int(rng.integers(10, 18))
            if kind:
                cv2.rectangle(image, (x - radius, y - radius), (x + radius, y + radius), (255, 200, 0), -1)
            else:
                cv2.circle(image, (x, y), radius, (0, 0, 255), -1)
            rows.append((kind, x - radius, y - radius, x + radius + 1, y + radius + 1))
        return image, rows

    splits = {"train": [scene() for _ in range(count)], "val": [scene() for _ in range(8)]}
    return write_yolo(root, ["disc", "slab"], splits)
