"""A stand-in for the user's ordinary data, where the loop is given none: a recording's views, model-labelled."""

from pathlib import Path

import cv2
import numpy as np
import yaml

from keensight.detect.detector import Detector
from keensight.dta.recording import Recording
from keensight.dta.settings import BagSettings
from keensight.frame import Frame
from keensight.io.files import write_atomically


def write_ordinary(bag: Path, folder: Path, model: str, imgsz: int) -> None:
    """In the YOLO layout."""
    detector = Detector(model, imgsz=imgsz, warmup=())
    for number, view in enumerate(Recording(bag, BagSettings.parse({})).views()):
        paints = list(view.repaints.values()) or [view.rgb]
        frame = Frame(paints[number % len(paints)], order="rgb")
        found = detector(frame)
        boxes = np.column_stack([found.centres, found.sizes]) / (*frame.size, *frame.size)
        rows = zip(map(detector.info.names.index, found.labels), *boxes.T, strict=True)
        write_atomically(folder / f"images/{number}.png", cv2.imencode(".png", frame.bgr())[1].tobytes())
        write_atomically(folder / f"labels/{number}.txt", "".join(f"{' '.join(map(str, r))}\n" for r in rows).encode())
    write_atomically(
        folder / "data.yaml", yaml.safe_dump({"names": [*detector.info.names], "train": "images"}).encode()
    )
