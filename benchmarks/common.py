"""What the benchmarks share: the models, the frames and the table."""

import itertools
import os
import shutil
import subprocess
import sys
import time
import timeit
from pathlib import Path

import cv2
import numpy as np
import yaml
from platformdirs import user_cache_path

from keensight import Detections, open_source
from keensight.core.program import run_program
from keensight.detect import offline
from keensight.detect.export import export
from keensight.io.files import image_files
from keensight.nodes.dds_profile import PROFILE_VARIABLES, write_profile
from tests.support.assets import DATA, coco_checkpoint
from tests.support.programs import KEENSIGHT

WORK = user_cache_path("keensight-benchmarks", ensure_exists=True)
COCO = DATA / "coco_val128"
VIDEO = DATA / "video/uavdt_road.mp4"
SIZES = {"VGA": (640, 480), "1080p": (1920, 1080), "4K": (3840, 2160)}


def machine():
    fields = dict(line.split(":", 1) for line in Path("/proc/cpuinfo").read_text().splitlines() if ":" in line)
    fields = {name.strip(): value.strip() for name, value in fields.items()}
    flags = sorted({"avx2", "avx512_vnni", "avx512_bf16", "amx_int8"}.intersection(fields.get("flags", "").split()))
    cores = int(fields["processor"]) + 1
    return f"{fields.get('model name')} (family {fields.get('cpu family')}), {cores} cores, {', '.join(flags)}"


def table(header, rows):
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def road_frames(size, count=30):
    """Drone video with about 18 vehicles in view."""
    return [cv2.resize(frame.image, size) for frame in itertools.islice(open_source(VIDEO), 0, 10 * count, 10)]


def ultralytics_yolo(path):
    offline.prepare_ultralytics()
    offline.openvino()
    from ultralytics import YOLO

    return YOLO(path, task="detect")


def ultralytics_detector(conf, path=None, imgsz=640):
    model = ultralytics_yolo(path or coco_checkpoint())
    names = np.array(list(model.names.values()), object)

    def detect(image):
        boxes = model.predict(image, conf=conf, imgsz=imgsz, device="cpu", verbose=False)[0].boxes.numpy()
        return Detections(boxes.xyxy, boxes.conf, names[boxes.cls.astype(int)])

    return detect


def calibration_images():
    """Neither the frames that are timed nor the images that are scored."""
    folder = WORK / "calibration/images"
    if not folder.exists():
        folder.mkdir(parents=True)
        for name in ("carla_street", "visdrone/VisDrone2019-DET-train", "carla_scenes"):
            for file in image_files(DATA / name)[:33]:
                shutil.copyfile(file, folder / f"{len(list(folder.iterdir()))}{file.suffix}")
    return folder


def our_model(int8=False):
    path = WORK / ("int8.onnx" if int8 else "float.onnx")
    if not path.exists():
        export(str(coco_checkpoint()), path, calibration=open_source(calibration_images()) if int8 else None)
    return path


def shipped_checkpoint(name):
    export(name, path := WORK / f"{name}.pt", overwrite=True)
    return path


def peer_openvino(shape, int8, shipped=""):
    """Ultralytics' own export of COCO's weights or of a shipped model, at the input shape that we use."""
    name = f"peer{shipped}_{shape[0]}x{shape[1]}"
    path = WORK / f"{name}{'_int8' if int8 else ''}_openvino_model"
    if not path.exists():
        checkpoint = shipped_checkpoint(shipped) if shipped else coco_checkpoint()
        model = ultralytics_yolo(shutil.copyfile(checkpoint, WORK / f"{name}.pt"))
        images, data = str(calibration_images()), WORK / "calibration.yaml"
        data.write_text(yaml.safe_dump({"train": images, "val": images, "names": model.names}))
        options = {"int8": True, "data": str(data)} if int8 else {}
        model.export(format="openvino", imgsz=list(shape), **options)
    return path


def recording(plan, name, *flags, fresh=False):
    """A stage bag, made once, and the seconds that its command took if it ran."""
    path, start = WORK / name, time.perf_counter()
    if fresh or not path.exists():
        command = [*KEENSIGHT, "sim", "record", plan, "--out", path, "--overwrite", *flags]
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return path, time.perf_counter() - start


def export_local_dds_profile():
    """For the benchmark's own camera, and every program that it starts."""
    os.environ[PROFILE_VARIABLES[0]] = str(write_profile(network=False, radio=False))
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SYSTEM_DEFAULT"


def median_ms(work, repeats):
    return 1000 * float(np.median(timeit.repeat(work, number=1, repeat=repeats)))


def run_parts(*parts):
    """Those that the command line names, or all."""

    def body():
        print(machine(), flush=True)
        for part in parts:
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part()

    raise SystemExit(run_program(body))
