"""Image to boxes, from Python: python -m benchmarks.engine [coco] [shipped]

Each contestant has a process of its own, since Ultralytics changes thread settings. They take turns.
"""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache

import numpy as np

from benchmarks import common
from keensight import Detector
from keensight.detect.letterbox import Letterbox
from tests.support.assets import coco_checkpoint

ROUNDS = 10
COCO = {
    "Ultralytics .pt": lambda shape: _peer(coco_checkpoint(), 640),
    "Ultralytics OpenVINO": lambda shape: _peer(common.peer_openvino(shape, int8=False), shape),
    "Ultralytics OpenVINO int8": lambda shape: _peer(common.peer_openvino(shape, int8=True), shape),
    "Keensight": lambda shape: Detector(common.our_model()),
    "Keensight int8": lambda shape: Detector(common.our_model(int8=True)),
    "Keensight on ONNX Runtime": lambda shape: Detector(common.our_model(), backend="onnxruntime"),
    "Keensight int8 on ONNX Runtime": lambda shape: Detector(common.our_model(int8=True), backend="onnxruntime"),
}
SHIPPED = {
    "Ultralytics OpenVINO int8 of aerial": lambda shape: _peer(common.peer_openvino(shape, True, "aerial"), shape),
    **{name: lambda shape, name=name: Detector(name) for name in ("aerial", "aerial-int8", "aerial-fast")},
}


def _peer(path, imgsz):
    model = common.ultralytics_yolo(path)
    return lambda image: model.predict(image, imgsz=imgsz, device="cpu", verbose=False)[0].boxes


@cache
def _prepared(name, size):
    shape = Letterbox.rectangular(size[::-1], 640 if name in COCO else 1280, 32).shape
    return (COCO | SHIPPED)[name](shape), common.road_frames(size, 20)


def one_round(name, size):
    detect, frames = _prepared(name, size)
    assert len(detect(frames[0])) > 3
    times = []
    for frame in frames:
        start = time.perf_counter()
        detect(frame)
        times.append(1000 * (time.perf_counter() - start))
    time.sleep(0.2)  # lets this runtime's threads fall asleep before the next one's turn
    return times


def race(contestants, pairs, labels=tuple(common.SIZES)):
    medians = {}
    for label in labels:
        size = common.SIZES[label]
        with ExitStack() as stack:
            context = multiprocessing.get_context("spawn")
            pools = {name: stack.enter_context(ProcessPoolExecutor(1, context)) for name in contestants}
            rounds = [
                {n: pool.submit(one_round, n, size).result() for n, pool in pools.items()} for _ in range(ROUNDS + 1)
            ]
        medians[label] = {name: np.median([times[name] for times in rounds[1:]]) for name in contestants}
    rows = [[name, *(f"{column[name]:.1f}" for column in medians.values())] for name in contestants]
    for peer, ours in pairs:
        rows.append([f"{ours} against {peer}", *(f"{column[peer] / column[ours]:.2f}×" for column in medians.values())])
    common.table(["Median, ms", *medians], rows)


def coco():
    race(COCO, [("Ultralytics .pt", "Keensight"), ("Ultralytics OpenVINO int8", "Keensight int8")])


def shipped():
    race(SHIPPED, [("Ultralytics OpenVINO int8 of aerial", name) for name in ("aerial-int8", "aerial-fast")], ["1080p"])


if __name__ == "__main__":
    common.run_parts(coco, shipped)
