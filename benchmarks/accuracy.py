"""mAP on 128 COCO images beside Ultralytics, every model scored by pycocotools: python -m benchmarks.accuracy"""

import numpy as np

from benchmarks import common
from keensight import Detector
from keensight.io.datasets.layouts import open_dataset
from keensight.robust.metrics import MAP_CONF, score
from tests.support.reference import pycocotools_map


def main():
    dataset = open_dataset(common.COCO, "val")
    detectors = {"Ultralytics predict": common.ultralytics_detector(MAP_CONF)}
    for backend in ("openvino", "onnxruntime"):
        for int8 in (False, True):
            detector = Detector(common.our_model(int8), conf=MAP_CONF, backend=backend, warmup=())
            detectors[f"Keensight{' int8' if int8 else ''} on {backend}"] = detector
    rows = []
    for name, detect in detectors.items():
        answers = [detect(sample.read()) for sample in dataset.samples]
        ours, theirs = score(dataset, answers, 0.25), pycocotools_map(dataset, answers)
        gap = np.abs(np.subtract(theirs, (ours["map50"], ours["map50_95"]))).max()
        rows.append([name, *(f"{value:.3f}" for value in theirs), f"{gap:.6f}"])
    print(common.machine())
    common.table(["", "mAP50", "mAP50-95", "Our metric's gap from pycocotools"], rows)


if __name__ == "__main__":
    main()
