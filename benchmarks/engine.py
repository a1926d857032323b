"""Image to boxes, from Python: python -m benchmarks.engine [VGA] [1080p] [4K]

Each contestant has a process of its own, since Ultralytics changes thread settings. They take turns.
"""

import multiprocessing
import sys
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
CONTESTANTS = {
    "Ultralytics .pt": lambda shape: _peer(coco_checkpoint(), 640),
    "Ultralytics OpenVINO": lambda shape: _peer(common.peer_openvino(shape, int8=False), shape),
    "Ultralytics OpenVINO int8": lambda shape: _peer(common.peer_openvino(shape, int8=True), shape),
    "Keensight": lambda shape: Detector(common.our_model()),
    "Keensight int8": lambda shape: Detector(common.our_model(int8=True)),
    "Keensight on ONNX Runtime": lambda shape: Detector(common.our_model(), backend="onnxruntime"),
    "Keensight int8 on ONNX Runtime": lambda shape: Detector(common.our_model(int8=True), backend="onnxruntime"),
}


def _peer(path, imgsz):
    model = common.ultralytics_yolo(path)
    return lambda image: model.predict(image, imgsz=imgsz, device="cpu", verbose=False)[0].boxes


@cache
def _prepared(name, size):
    return CONTESTANTS[name](Letterbox.rectangular(size[::-1], 640, 32).shape), common.road_frames(size, 20)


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


def main():
    print(common.machine())
    medians = {}
    for label in sys.argv[1:] or common.SIZES:
        size = common.SIZES[label]
        with ExitStack() as stack:
            context = multiprocessing.get_context("spawn")
            pools = {name: stack.enter_context(ProcessPoolExecutor(1, context)) for name in CONTESTANTS}
            rounds = [
                {n: pool.submit(one_round, n, size).result() for n, pool in pools.items()} for _ in range(ROUNDS + 1)
            ]
        medians[label] = {name: np.median([times[name] for times in rounds[1:]]) for name in CONTESTANTS}
    rows = [[name, *(f"{column[name]:.1f}" for column in medians.values())] for name in CONTESTANTS]
    for peer, ours in [("Ultralytics .pt", "Keensight"), ("Ultralytics OpenVINO int8", "Keensight int8")]:
        rows.append([f"{ours} against {peer}", *(f"{column[peer] / column[ours]:.2f}×" for column in medians.values())])
    common.table(["Median, ms", *medians], rows)


if __name__ == "__main__":
    main()
