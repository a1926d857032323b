"""Every on-board feature through each interface: python -m benchmarks.overview [speeds|starts|length]

The variable ROWS, a regular expression, picks some of the features.
"""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks import common
from benchmarks.aircraft import watch
from benchmarks.node import Camera
from keensight import Detector, Frame, Localiser, open_source
from tests.pipeline.test_live import lines_of, wait_for
from tests.support.aircraft import rtsp_server
from tests.support.assets import PHOTOS, coco_checkpoint
from tests.support.bags import write_rosbag2
from tests.support.programs import KEENSIGHT, measured
from tests.support.video import write_video

OUT, JOURNAL = ("--out", common.WORK / "overview", "--overwrite"), common.WORK / "overview.jsonl"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
FEATURES = {
    # name: (command, node, Python class, settings, frames to time)
    "Detector, `aerial`": ("detect", "detector", Detector, {}, 32),
    "Detector, `aerial-fast`": ("detect", "detector", Detector, {"model": "aerial-fast"}, 32),
    "Detector, 1280 px tiles": ("detect", "detector", Detector, {"tile": 1280}, 8),
    "SAR, `auto`": ("sar", "sar", Localiser, {}, 16),
    "SAR, `anomaly`": ("sar", "sar", Localiser, {"method": "anomaly"}, 16),
    "SAR, `colour`": ("sar", "sar", Localiser, {"method": "colour"}, 16),
    "SAR, `thermal`": ("sar", "sar", Localiser, {"method": "thermal"}, 16),
}


def frames_of(size, count):
    """Road video at 10 Hz."""
    images = (cv2.resize(frame.image, size) for frame in islice(open_source(common.VIDEO), 0, 120, 3))
    return (Frame(image, (number + 1) * 10**8) for number, image in enumerate(islice(cycle(images), count)))


def bag_of(label, count):
    path = common.WORK / f"road-{label}-{count}"
    return path if path.exists() else write_rosbag2(path, frames_of(common.SIZES[label], count))


def python_ms(find, frames):
    return np.median([common.median_ms(partial(find, frame), 1) for frame in frames][len(frames) // 4 :])


def command_ms(command, flags, label, count):
    """For each further frame of a bag."""

    def seconds(frames):
        return measured(*KEENSIGHT, command, bag_of(label, frames), *OUT, *flags)[0]

    seconds(2 + count)  # fills the cache
    return 1000 * (seconds(2 + count) - seconds(2)) / count


def node_command(node, flags):
    JOURNAL.unlink(missing_ok=True)
    return [*KEENSIGHT, "run", node, *flags, *(["--journal", JOURNAL] if node == "sar" else [])]


def new_camera(output):
    os.environ.update(ROS_DOMAIN_ID="36", ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
    common.export_local_dds_profile()
    return Camera(output)


def stream_ms(command, flags, label, rate):
    """From a frame's arrival to its line on the disk. The packets are encoded beforehand, so that costs nothing."""
    file = common.WORK / f"road-{label}.mp4"
    if not file.exists():
        write_video(file, [frame.image for frame in frames_of(common.SIZES[label], 40)])
    stop = threading.Event()

    def send():
        with av.open(file) as source, av.open(address, "w", "rtsp", options={"rtsp_transport": "tcp"}) as link:
            stream = link.add_stream_from_template(source.streams.video[0])
            packets = [(bytes(each), each.is_keyframe) for each in source.demux() if each.size]
            start = time.monotonic()
            for number, (data, is_key) in enumerate(cycle(packets)):
                packet = av.Packet(data)
                packet.is_keyframe = is_key
                packet.stream, packet.time_base = stream, Fraction(1, 1000)
                packet.pts = packet.dts = round(1000 * number / rate)
                link.mux(packet)
                if stop.wait(start + (number + 1) / rate - time.monotonic()):
                    return

    with (
        tempfile.TemporaryDirectory() as folder,
        rtsp_server(Path(folder), "secret") as address,
        ThreadPoolExecutor() as pool,
    ):
        out = Path(folder, "out")
        sending = pool.submit(send)
        with subprocess.Popen([*KEENSIGHT, command, address, "--out", out, *flags], **QUIET) as child:
            try:
                wait_for(lambda: sending.result() if sending.done() else lines_of(out))
                latencies = watch(out, max(3, 6 / rate))
            finally:
                stop.set()
                child.terminate()
        sending.result()
    return np.median(latencies)


def speeds():
    frames, rows = {label: list(frames_of(size, 40)) for label, size in common.SIZES.items()}, []
    checkpoint = common.shipped_checkpoint("aerial")
    predict = partial(common.ultralytics_yolo(checkpoint).predict, conf=0.2, device="cpu", verbose=False)
    peer = [python_ms(lambda frame: predict(frame.image), each[:8]) for each in frames.values()]
    rows.append(["Ultralytics `predict`, the same weights", " / ".join(f"{ms:.0f}" for ms in peer), "", "", ""])
    for name, (command, node, kind, settings, count) in FEATURES.items():
        if not re.search(os.environ.get("ROWS", ""), name):
            continue
        flags, cells = [f"--{key}={value}" for key, value in settings.items()], []
        camera = new_camera("detections" if node == "detector" else "sar/detections")
        for label in common.SIZES:
            python = python_ms(kind(**settings), frames[label][:count])
            cells.append([python, command_ms(command, flags, label, count)])
        camera.load(common.SIZES["VGA"])
        with camera.serving(node_command(node, flags)):
            for cell, size in zip(cells, common.SIZES.values(), strict=True):
                camera.load(size)
                cell.append(np.nanmedian(camera.play(min(10, 500 / cell[0]), max(8, count // 2))[3:]))
        camera.probe.close()
        for cell, label in zip(cells, common.SIZES, strict=True):
            cell.append(stream_ms(command, flags, label, min(10, max(2, 500 / cell[1]))))
        rows.append([name, *(" / ".join(f"{ms:.0f}" for ms in column) for column in zip(*cells, strict=True))])
    common.table(["ms a frame at VGA / 1080p / 4K", "Python", "Command", "Node", "Stream"], rows)


def starts():
    photo, rows = PHOTOS / "zidane.jpg", []
    yolo = [Path(sys.executable).with_name("yolo"), "predict", f"model={coco_checkpoint()}", f"source={photo}"]
    python = "import cv2, keensight, sys; getattr(keensight, sys.argv[1])()(cv2.imread(sys.argv[2]))"
    coco = ["--model", common.our_model()]
    commands = {
        "`yolo predict`, one photo, COCO weights at 640 px": [*yolo, "device=cpu", f"project={OUT[1]}"],
        "Python, `Detector`": [sys.executable, "-c", python, "Detector", photo],
        "Python, `Localiser`": [sys.executable, "-c", python, "Localiser", photo],
        "`detect`, one photo": [*KEENSIGHT, "detect", photo, *OUT],
        "`sar`, one photo": [*KEENSIGHT, "sar", photo, *OUT],
        "`doctor`": [*KEENSIGHT, "doctor"],
        "`demo`, with its 9 s of flight": [*KEENSIGHT, "demo", *OUT],
        "`demo --preset vehicle`, with its 3 s of drive": [*KEENSIGHT, "demo", "--preset=vehicle", *OUT, *coco],
    }
    for name, command in commands.items():
        rows.append([name, f"{min(measured(*command)[0] for _ in range(2)):.2f}"])
    camera = new_camera("detections")
    camera.load(common.SIZES["1080p"])
    for preset in ("detector", "uav"):
        times = []
        for _ in range(3):
            with camera.serving([*KEENSIGHT, "run", preset, *(["--journal", JOURNAL] * (preset == "uav"))]) as (
                _,
                seconds,
            ):
                times.append(seconds)
        rows.append([f"`run {preset}`, to its first detections", f"{np.median(times):.2f}"])
    camera.probe.close()
    common.table(["Start to result, with a warm cache", "Seconds"], rows)


def length():
    runs = {count: measured(*KEENSIGHT, "detect", bag_of("VGA", count), *OUT) for count in (1, 100, 1000)}
    common.table(["Frames", "Seconds", "MB"], [[count, f"{s:.1f}", f"{mb:.0f}"] for count, (s, mb) in runs.items()])


if __name__ == "__main__":
    common.run_parts(speeds, starts, length)
