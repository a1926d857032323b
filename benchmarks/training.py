"""Training speed beside Ultralytics' trainer: python -m benchmarks.training

Each run fine-tunes COCO YOLO11n on 144 VisDrone images, 640 px mosaics in batches of 16, in its own process.
Images are cached in memory, and the first steps, which warm up, are not timed.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks import common
from keensight.io.datasets.layouts import open_dataset
from tests.support.assets import DATA, coco_checkpoint
from tests.support.datasets import write_yolo
from tests.support.programs import KEENSIGHT

IMAGES, BATCH = 144, 16


def yolo_copy():
    root = common.WORK / "visdrone"
    if not root.exists():
        dataset = open_dataset(DATA / "visdrone", "val")
        items = []
        for sample in dataset.samples[:IMAGES]:
            scale = 640 / max(sample.size)
            objects = sample.objects.scaled(scale, scale)
            rows = [
                (dataset.names.index(label), *box) for label, box in zip(objects.labels, objects.boxes, strict=True)
            ]
            items.append((cv2.resize(sample.read(), None, fx=scale, fy=scale), rows))
        write_yolo(root, list(dataset.names), {"train": items, "val": items[:1]})
    return root


def peer(threads):
    """Prints the median seconds of a step."""
    model, ends = common.ultralytics_yolo(coco_checkpoint()), []
    import torch

    def on_step(_):
        ends.append(time.perf_counter())
        if threads:
            torch.set_num_threads(threads)
        if len(ends) == 9:
            print(f"\n{np.median(np.diff(ends[2:]))}")
            raise SystemExit

    model.add_callback("on_train_batch_end", on_step)
    options = {
        "epochs": 50,
        "imgsz": 640,
        "batch": BATCH,
        "cache": "ram",
        "device": "cpu",
        "plots": False,
        "val": False,
    }
    model.train(data=str(yolo_copy() / "data.yaml"), project=str(common.WORK / "runs"), exist_ok=True, **options)


def peer_seconds(threads):
    output = subprocess.check_output([sys.executable, "-m", "benchmarks.training", str(threads)], text=True)
    return float(output.split()[-1])


def our_seconds(*flags):
    with tempfile.TemporaryDirectory() as out:
        arguments = [yolo_copy(), "--out", out, "--model", coco_checkpoint(), "--epochs", 3, "--mosaic", 1, *flags]
        subprocess.run([*KEENSIGHT, "train", *map(str, arguments), "--device", "cpu"], check=True, capture_output=True)
        first, second, *_ = map(json.loads, Path(out, "log.jsonl").read_text().splitlines())
    return (second["seconds"] - first["seconds"]) / (second["step"] - first["step"])


def main():
    yolo_copy()
    seconds = {
        "Ultralytics, as it comes": peer_seconds(0),
        "Keensight": our_seconds(),
        "Ultralytics, made to use both cores": peer_seconds(2),
        "Keensight --adversarial fast": our_seconds("--adversarial", "fast"),
    }
    print(common.machine())
    rows = [[name, f"{BATCH / step:.1f}", f"{step / seconds['Keensight']:.2f}×"] for name, step in seconds.items()]
    common.table(["", "Images a second", "Cost of a step against Keensight's"], rows)


if __name__ == "__main__":
    peer(int(sys.argv[1])) if sys.argv[1:] else main()
