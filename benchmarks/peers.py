"""Beside Ultralytics' fastest export, with no flags: python -m benchmarks.peers [PART ...]

Parts: python, accuracy, video, node, uav.
"""

import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks import common, engine
from benchmarks.overview import new_camera
from keensight import Detector, open_source
from keensight.core.boxes import one_box_each
from keensight.detect import offline
from keensight.detect.letterbox import Letterbox
from keensight.io.datasets.layouts import open_dataset
from keensight.io.ros import msg_types
from keensight.robust.metrics import MAP_CONF, score
from tests.support.assets import coco_checkpoint
from tests.support.programs import KEENSIGHT, measured
from tests.support.video import write_video

FULL_HD = common.SIZES["1080p"]
YOLO = "import sys; sys.modules['openvino_telemetry'] = None; from ultralytics.cfg import entrypoint; entrypoint()"


class Contest(NamedTuple):
    name: str
    export: Path
    """The peer's."""
    shape: str
    model: Path | str
    """Ours. `aerial` needs no flag."""
    data: Path
    checkpoint: Callable[[], Path]
    """The same weights as a .pt."""

    @property
    def flags(self):
        return [] if self.model == "aerial" else ["--model", self.model]


def contests():
    export = common.peer_openvino((384, 640), True)
    yield Contest("COCO", export, "384,640", common.our_model(int8=True), common.COCO, coco_checkpoint)
    export = common.peer_openvino((736, 1280), True, "aerial")
    checkpoint = partial(common.shipped_checkpoint, "aerial")
    yield Contest("aerial", export, "736,1280", "aerial", common.DATA / "visdrone", checkpoint)


def python():
    for pair in (("Ultralytics OpenVINO int8", "Keensight int8"), ("Ultralytics OpenVINO int8 of aerial", "aerial")):
        engine.race([*pair, *["aerial-fast"] * (pair[1] == "aerial")], [pair], ["1080p"])


def accuracy():
    """Each image is fitted into a 1080p frame, since the peer's exports take only that shape."""
    rows = []
    for contest in contests():
        dataset = open_dataset(contest.data, "val")
        ours = Detector(contest.model, conf=MAP_CONF)
        peer = common.ultralytics_detector(MAP_CONF, contest.export, [int(side) for side in contest.shape.split(",")])
        answers = defaultdict(list)
        for sample in dataset.samples:
            letterbox = Letterbox.within(sample.size[::-1], FULL_HD[::-1])
            frame = np.empty((*letterbox.shape, 3), np.uint8)
            letterbox.fill(frame, sample.read(), "rgb")  # which leaves the channels in their order
            theirs = peer(frame)
            for key, found in enumerate([theirs, one_box_each(theirs, ours.iou, len(theirs)), ours(frame)]):
                answers[key].append(letterbox.to_source(found))
        rows.append([contest.name, *(f"{score(dataset, each, 0.25)['map50']:.3f}" for each in answers.values())])
    common.table(["mAP50", "Peer", "Peer, with one box for each object", "Keensight"], rows)


def video():
    offline.prepare_ultralytics()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "road.mp4")
        write_video(file, [cv2.resize(frame.image, FULL_HD) for frame in islice(open_source(common.VIDEO), 240)])
        for contest in contests():
            ours = [*KEENSIGHT, "detect", file, "--out", f"{folder}/ours", "--overwrite", *contest.flags]
            peer = ["predict", f"model={contest.export}", f"source={file}", f"imgsz={contest.shape}"]
            peer += ["device=cpu", f"project={folder}"]
            theirs = measured(sys.executable, "-c", YOLO, *peer)[0]
            own = min(measured(*ours)[0] for _ in range(2))  # the first may fill the cache
            rows.append([contest.name, f"{theirs:.1f}", f"{own:.1f}", f"{theirs / own:.2f}×"])
    common.table(["240 frames of 1080p H.264, seconds", "yolo predict", "keensight detect", ""], rows)


def node():
    """The variable YOLO_ROS may give the command of yolo_ros's own node, whose messages must then be importable."""
    camera, rows = new_camera("detections"), []
    camera.load(FULL_HD)
    if "YOLO_ROS" in os.environ:
        from yolo_msgs.msg import DetectionArray

        camera.listen("yolo/detections", DetectionArray)
    for contest in contests():
        commands = {
            "Keensight": [*KEENSIGHT, "run", "detector", *contest.flags],
            "A node around the export": [sys.executable, "-m", "benchmarks.peer_node", contest.export, contest.shape],
        }
        if "YOLO_ROS" in os.environ:
            commands["yolo_ros"] = yolo_ros(contest.checkpoint(), contest.shape)
        times = {each: [] for each in commands}
        for each, command in list(commands.items()) * 2:
            with camera.serving(command):
                times[each].extend(camera.play(1.5, 10)[2:] if each == "yolo_ros" else camera.play(5, 30)[5:])
        medians = {each: np.nanmedian(own) for each, own in times.items()}
        ours = medians["Keensight"]
        rows += [[contest.name, each, f"{ms:.1f}", f"{ms / ours:.2f}×"] for each, ms in medians.items()]
    camera.probe.close()
    common.table(["Publish to detections", "", "ms", "Against Keensight"], rows)


def yolo_ros(checkpoint, shape):
    """It takes only a .pt file."""
    height, width = shape.split(",")
    values = {"model": checkpoint, "device": "cpu", "imgsz_height": height, "imgsz_width": width}
    values |= {"threshold": 0.25, "image_reliability": 1}
    command = [os.environ["YOLO_ROS"], "--ros-args", "-r", "image_raw:=image", "-r", "detections:=yolo/detections"]
    return command + [word for name, value in values.items() for word in ("-p", f"{name}:={value}")]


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
    common.run_parts(python, accuracy, video, node, uav)
