"""A stand-in for the user's ordinary data, where the loop is given none: a recording's views, model-labelled."""

from collections import deque
from pathlib import Path

import numpy as np
import yaml

from keensight.core.frame import Frame, Image
from keensight.detect.detector import Detector
from keensight.dta.recording import Recording
from keensight.dta.settings import BagSettings
from keensight.io.atomic import write_atomically
from keensight.io.outputs import OutputFolder
from keensight.io.pixels import to_jpeg


def write_ordinary(bag: Path, out: Path, model: str, imgsz: int) -> None:
    with OutputFolder(out, "dta loop", ("data.yaml", "images", "labels"), overwrite=True) as folder:
        folder.check()
        folder.begin()
        _write_views(bag, folder.work, model, imgsz)
        folder.commit()


def _write_views(bag: Path, folder: Path, model: str, imgsz: int) -> None:
    """In the YOLO layout. Views that are meant for a smaller `imgsz` are laid side by side, to keep their scale."""
    detector = Detector(model, warmup=())
    across = max(1, detector.imgsz // (imgsz or detector.imgsz))
    views = deque[Image](maxlen=across**2)
    for number, view in enumerate(Recording(bag, BagSettings.parse({})).views()):
        paints = list(view.repaints.values()) or [view.rgb]
        views.append(paints[number % len(paints)])
        rows = [[views[(row * across + column) % len(views)] for column in range(across)] for row in range(across)]
        frame = Frame(np.vstack([np.hstack(row) for row in rows]), order="rgb")
        found = detector(frame)
        boxes = np.column_stack([found.centres, found.sizes]) / (*frame.size, *frame.size)
        labels = zip(map(detector.info.names.index, found.labels), *boxes.T, strict=True)
        text = "".join(f"{' '.join(map(str, label))}\n" for label in labels)
        write_atomically(folder / f"images/{number}.jpg", to_jpeg(frame.bgr(), 95))
        write_atomically(folder / f"labels/{number}.txt", text.encode())
    write_atomically(
        folder / "data.yaml", yaml.safe_dump({"names": [*detector.info.names], "train": "images"}).encode()
    )
