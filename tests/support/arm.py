"""For .ci/arm: python -m tests.support.arm COMMAND…, where COMMAND starts a Python for Arm."""

import json
import os
import subprocess
import sys
import tempfile

import numpy as np

from keensight import Detections, Detector
from keensight.core.boxes import iou, same_label
from keensight.io.known_view import known_view

ON_ARM = """
import json, platform, sys, numpy, keensight
assert platform.machine() == "aarch64"
for backend in ("openvino", "onnxruntime"):
    for precision in ("float", "int8"):
        detector = keensight.Detector(backend=backend, precision=precision, imgsz=256, conf=0.15, warmup=())
        found = detector(numpy.load(sys.argv[1]))
        print(json.dumps([backend, precision, found.boxes.tolist(), found.scores.tolist(), found.labels.tolist()]))
"""

frame, cars = known_view()
left, top = (cars[0, :2] - (100, 50)).astype(int).clip(0, np.subtract(frame.size, (256, 160)))
picture = frame.bgr()[top : top + 160, left : left + 256]
wanted = Detector(backend="onnxruntime", precision="float", imgsz=256, conf=0.35, warmup=())(picture)
assert wanted
with tempfile.TemporaryDirectory() as folder:
    np.save(f"{folder}/picture.npy", picture)
    command = [*sys.argv[1:], "-c", ON_ARM, f"{folder}/picture.npy"]
    answers = subprocess.check_output(command, env=os.environ | {"KEENSIGHT_CACHE": folder}, timeout=600)
for backend, precision, *columns in map(json.loads, answers.splitlines()):
    found = Detections(*map(np.array, columns))
    overlap = (iou(wanted, found) * same_label(wanted, found)).max(axis=1).min()
    print(f"On Arm, {backend} in {precision} overlaps each of x86's {len(wanted)} boxes by {overlap:.3f} or more.")
    assert overlap > 0.9
