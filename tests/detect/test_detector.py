import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from ultralytics import YOLO

from keensight import Detections, Detector, Frame, Tracker
from keensight.core.boxes import iou, same_label
from keensight.core.errors import FrameError, ModelError, SettingsError
from keensight.detect import backends, choice
from keensight.detect.graph import CLASS, Graph
from tests.support.assets import photo

BACKENDS = ["onnxruntime", *(["openvino"] if platform.machine() == "x86_64" else [])]


def best_overlaps(wanted, found):
    return (iou(wanted, found) * same_label(wanted, found)).max(axis=1, initial=0)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", ["bus", "zidane"])
def test_finds_what_ultralytics_finds(coco_pt, coco_onnx, backend, name):
    peer = YOLO(coco_pt).predict(photo(name), device="cpu")[0]
    labels = np.array([peer.names[int(index)] for index in peer.boxes.cls], object)
    wanted = Detections(peer.boxes.xyxy.numpy(), peer.boxes.conf.numpy(), labels)
    found = Detector(coco_onnx, backend=backend, warmup=())(photo(name))
    assert list(found.labels) == list(wanted.labels)
    exact = backend == "onnxruntime"  # OpenVINO may compute in bf16
    assert best_overlaps(wanted, found).min() > (0.999 if exact else 0.95)
    np.testing.assert_allclose(found.scores, wanted.scores, atol=1e-4 if exact else 0.03)


def test_the_dense_head_for_gpus_agrees_with_the_sparse_one(coco_onnx, monkeypatch):
    sparse = Detector(coco_onnx, backend="onnxruntime", conf=0.002, warmup=())(photo("bus"))
    backend = backends.open_backend("onnxruntime", 0)
    backend.on_cpu = False
    monkeypatch.setattr(backends, "open_backend", lambda *_: backend)
    dense = Detector(coco_onnx, conf=0.002, warmup=())(photo("bus"))
    assert len(sparse) > 30
    np.testing.assert_allclose(dense.boxes, sparse.boxes, atol=0.01)


def test_layout_in_memory_does_not_matter(detector):
    bgr = photo("zidane")
    padded = np.pad(bgr, ((0, 0), (0, 7), (0, 0)))[:, :-7]
    with_alpha = np.dstack([bgr, np.zeros(bgr.shape[:2], np.uint8)])
    wanted = detector(bgr).boxes
    for variant in (padded, with_alpha, Frame(bgr[..., ::-1], order="rgb"), np.asfortranarray(bgr)):
        np.testing.assert_array_equal(detector(variant).boxes, wanted)
    for grey in (bgr[..., 1], bgr[..., 1:2], bgr[..., 1].astype(np.uint16) + 29000):
        assert list(detector(grey).labels[:2]) == ["person", "person"]


@pytest.mark.parametrize("shape", [(1, 1), (3, 4000), (1080, 1920)])
def test_a_blank_image_of_any_shape_is_empty(detector, shape):
    assert detector(np.zeros((*shape, 3), np.uint8)).boxes.shape == (0, 4)


@pytest.mark.parametrize("image", [None, "a.jpg", np.zeros((9, 9, 3)), np.zeros((3, 9, 9), np.uint8)])
def test_what_is_not_an_image_is_refused(detector, image):
    with pytest.raises(FrameError, match="An image must be"):
        detector(image)


def test_threads_can_share_a_detector(detector):
    images = [photo("zidane"), photo("zidane")[:, ::-1]] * 8
    with ThreadPoolExecutor(4) as pool:
        for image, found in zip(images, list(pool.map(detector, images)), strict=True):
            np.testing.assert_array_equal(found.boxes, detector(image).boxes)


def test_thresholds_and_classes_change_but_the_model_does_not(coco_onnx):
    detector = Detector(coco_onnx, classes=["Bus"], warmup=())
    assert list(detector(photo("bus")).labels) == ["bus"]
    detector.adjust(classes="person", max_detections=2)
    for change, message in [({"classes": ["persn"]}, "Did you mean 'person'"), ({"model": "a.pt"}, "is fixed")]:
        with pytest.raises(SettingsError, match=message):
            detector.adjust(**change)
    assert list(detector(photo("bus")).labels) == ["person"] * 2
    detector.adjust(conf=1)
    assert not detector(photo("bus"))


def test_tiles_find_small_people_in_4k_once_each(coco_onnx, detector):
    small = photo("bus", (135, 180))
    people = Detector(coco_onnx, classes="person", conf=0.7, warmup=())(photo("bus"))
    canvas, wanted = np.full((2160, 3840, 3), 110, np.uint8), []
    for left, top in [(100, 100), (570, 480), (1900, 1000), (3690, 1970)]:  # the second lies on two seams
        canvas[top : top + 180, left : left + 135] = small
        wanted.append(Detections(people.boxes / 6, people.scores, people.labels).moved(left, top))
    wanted = Detections.join(wanted)
    found = Detector(coco_onnx, tile=640, warmup=())(canvas)
    assert (best_overlaps(wanted, detector(canvas)) > 0.5).mean() < 0.3
    assert list(((iou(wanted, found) > 0.5) & same_label(wanted, found)).sum(axis=1)) == [1] * len(wanted)


def test_tiles_do_not_break_up_large_objects(coco_onnx, detector):
    image = photo("zidane", (1920, 1080))
    found = Detector(coco_onnx, tile=640, classes="person", conf=0.5, warmup=())(image)
    assert len(found) == 2
    assert best_overlaps(found, detector(image)).min() > 0.9


def test_tracks_are_confirmed_kept_and_never_reused(detector):
    tracker, image = Tracker(), photo("zidane")

    def ids(step):
        frame = Frame(np.roll(image, 4 * step, axis=1), step * 10**8)
        found = tracker(detector(frame), frame)[:2]
        return list(found.tracks[np.argsort(found.boxes[:, 0])])

    first = [ids(step) for step in range(1, 8)]
    assert first[:2] == [[0, 0]] * 2 and first[2:] == [first[2]] * 5 and len({0, *first[2]}) == 3
    looped = [ids(step) for step in range(1, 4)]
    assert looped[0] == [0, 0] and min(looped[2]) > max(first[2])


def test_a_model_that_gives_nan_is_an_error_and_not_an_empty_scene(coco_onnx, tmp_path):
    graph = Graph(coco_onnx.read_bytes(), "nan.onnx")
    bias = graph.constants[graph.head(CLASS)[0].input[2]]
    bias.CopyFrom(onnx.numpy_helper.from_array(np.full(80, np.nan, np.float32), bias.name))
    onnx.save(graph.model, tmp_path / "nan.onnx")
    with pytest.raises(ModelError, match="not numbers"):
        Detector(tmp_path / "nan.onnx")


def test_a_gpu_that_does_not_start_is_passed_over_or_reported(coco_onnx, monkeypatch, caplog):
    if backends.candidates("auto")[0] == "tensorrt":
        pytest.skip("this machine has the GPU build")
    with pytest.raises(ModelError, match="onnxruntime-gpu"):
        Detector(coco_onnx, backend="cuda")
    monkeypatch.setattr(backends, "candidates", lambda *_, **__: ["cuda", "onnxruntime"])
    monkeypatch.setattr(choice, "timed_ways", list)
    assert "ONNX Runtime on the CPU" in Detector(coco_onnx, warmup=()).description
    assert "Passing over cuda" in caplog.text


def test_the_cache_is_reused_and_a_damaged_one_is_rebuilt(coco_onnx, tmp_path, monkeypatch):
    monkeypatch.setenv("KEENSIGHT_CACHE", str(tmp_path))
    wanted = Detector(coco_onnx, warmup=())(photo("zidane")).boxes
    inodes = {entry: entry.stat().st_ino for entry in tmp_path.rglob("*.val")}
    Detector(coco_onnx, warmup=["1280x720"])
    assert {entry: entry.stat().st_ino for entry in tmp_path.rglob("*.val")} == inodes and len(inodes) == 2
    for entry in inodes:
        entry.write_bytes(entry.read_bytes()[:-100_000] + bytes(100_000))
    np.testing.assert_array_equal(Detector(coco_onnx, warmup=())(photo("zidane")).boxes, wanted)
    assert not any(entry.read_bytes().endswith(bytes(100_000)) for entry in tmp_path.rglob("*.val"))


def test_a_warm_start_does_not_import_onnx(coco_onnx):
    script = "import sys, keensight; keensight.Detector(sys.argv[1]); print('onnx' in sys.modules)"
    assert [subprocess.check_output([sys.executable, "-c", script, coco_onnx]) for _ in range(2)][1].strip() == b"False"


@pytest.mark.parametrize("backend", BACKENDS)
def test_detecting_needs_no_torch_and_leaves_no_telemetry(coco_onnx, tmp_path, backend):
    script = f"""
import sys
sys.addaudithook(lambda event, _: event.startswith(("socket.connect", "socket.getaddr")) and print(event))
import keensight
keensight.Detector(sys.argv[1], backend="{backend}")
print([name for name in ("torch", "ultralytics", "openvino_telemetry") if sys.modules.get(name)])
"""
    environment = {k: v for k, v in os.environ.items() if k not in ("CI", "ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME")}
    output = subprocess.check_output([sys.executable, "-c", script, coco_onnx], env=environment | {"HOME": tmp_path})
    assert output.strip() == b"[]"
    assert not list(tmp_path.iterdir())  # where both runtimes would keep a client id
