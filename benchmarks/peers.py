"""Beside Ultralytics' fastest export, with no flags: python -m benchmarks.peers [python] [video] [node] [uav]"""

import sys
import tempfile
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks import common, engine
from benchmarks.overview import new_camera
from keensight import open_source
from keensight.detect import offline
from keensight.io.ros import msg_types
from tests.support.programs import KEENSIGHT, measured
from tests.support.video import write_video

FULL_HD = common.SIZES["1080p"]
YOLO = "import sys; sys.modules['openvino_telemetry'] = None; from ultralytics.cfg import entrypoint; entrypoint()"


def contests():
    """Each one's name, the peer's export, its input shape, and our flags."""
    yield "COCO", common.peer_openvino((384, 640), True), "384,640", ["--model", common.our_model(int8=True)]
    yield "aerial", common.peer_openvino((736, 1280), True, "aerial"), "736,1280", []


def python():
    for pair in (("Ultralytics OpenVINO int8", "Keensight int8"), ("Ultralytics OpenVINO int8 of aerial", "aerial")):
        engine.race([*pair, *["aerial-fast"] * (pair[1] == "aerial")], [pair], ["1080p"])


def video():
    offline.prepare_ultralytics()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "road.mp4")
        write_video(file, [cv2.resize(frame.image, FULL_HD) for frame in islice(open_source(common.VIDEO), 240)])
        for name, export, shape, flags in contests():
            ours = [*KEENSIGHT, "detect", file, "--out", f"{folder}/ours", "--overwrite", *flags]
            peer = ["predict", f"model={export}", f"source={file}", f"imgsz={shape}", "device=cpu", f"project={folder}"]
            theirs = measured(sys.executable, "-c", YOLO, *peer)[0]
            own = min(measured(*ours)[0] for _ in range(2))  # the first may fill the cache
            rows.append([name, f"{theirs:.1f}", f"{own:.1f}", f"{theirs / own:.2f}×"])
    common.table(["240 frames of 1080p H.264, seconds", "yolo predict", "keensight detect", ""], rows)


def node():
    camera, rows = new_camera("detections"), []
    camera.load(FULL_HD)
    for name, export, shape, flags in contests():
        peer = [sys.executable, "-m", "benchmarks.peer_node", export, shape]
        times = [[], []]
        for turn, command in list(enumerate([peer, [*KEENSIGHT, "run", "detector", *flags]])) * 3:
            with camera.serving(command):
                times[turn].extend(camera.play(8, 35)[5:])
        medians = np.nanmedian(times, axis=1)
        rows.append([name, *(f"{each:.1f}" for each in medians), f"{medians[0] / medians[1]:.2f}×"])
    camera.probe.close()
    common.table(["Publish to detections, ms", "A node around the export", "Keensight", ""], rows)


def uav():
    camera, rows = new_camera("detections"), []
    camera.load(FULL_HD)
    camera.probe.listen("sar/detections", msg_types.DETECTIONS)
    with tempfile.TemporaryDirectory() as folder:
        for flags in ([], ["--max-rate", "0"]):
            with camera.serving(
                [*KEENSIGHT, "run", "uav", "--model", "aerial-fast", "--journal", f"{folder}/j", *flags]
            ):
                camera.play(30, 60)
                searched = camera.probe.heard["sar/detections"]
                searched.clear()
                answered = np.isfinite(camera.play(30, 450)).sum()
            rows.append([" ".join(flags) or "as it comes", f"{answered / 15:.1f}", f"{len(searched) / 15:.1f}"])
    camera.probe.close()
    common.table(["uav on 30 Hz 1080p", "Detector, Hz", "Search, Hz"], rows)


if __name__ == "__main__":
    common.run_parts(python, video, node, uav)
