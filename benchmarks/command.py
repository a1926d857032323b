"""The command on a video, and tiling in 4K: python -m benchmarks.command"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import common
from keensight import Detector
from keensight.detect import offline
from keensight.detect.tiling import detect_tiled
from tests.support.assets import coco_checkpoint
from tests.support.programs import KEENSIGHT, measured


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def command_seconds(command):
    return measured(*command)[0]


def main():
    offline.prepare_ultralytics()
    rows = []
    with tempfile.TemporaryDirectory() as out:
        for label, source in [("450 frames of 1024×540 video", common.VIDEO)]:
            ours = [*KEENSIGHT, "detect", source, "--model", coco_checkpoint(), "--out", out, "--overwrite"]
            peer = [Path(sys.executable).with_name("yolo"), "predict", f"model={coco_checkpoint()}", f"source={source}"]
            command_seconds(ours)  # fills the cache
            rows.append([label, command_seconds([*peer, "device=cpu", f"project={out}"]), command_seconds(ours)])

    frames = common.road_frames(common.SIZES["4K"], 3)
    detector = Detector(common.our_model(), tile=640)
    ours = np.median([seconds(lambda frame=frame: detector(frame)) for frame in frames])
    predict = common.ultralytics_detector(conf=0.25)
    peer = np.median([seconds(lambda frame=frame: detect_tiled(predict, frame, 640, 0.7, 300)) for frame in frames])
    rows.append(["A 4K frame in 640 px tiles, from Python", peer, ours])
    print(common.machine())
    common.table(
        ["Seconds", "Ultralytics", "Keensight", ""], [[n, f"{p:.2f}", f"{o:.2f}", f"{p / o:.1f}×"] for n, p, o in rows]
    )


if __name__ == "__main__":
    main()
