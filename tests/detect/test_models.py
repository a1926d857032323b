import http.server
import os
import threading
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator
from ultralytics import YOLO

from keensight import Detections, Detector, Frame
from keensight.core.boxes import iou, same_label
from keensight.core.errors import KeensightError, ModelError
from keensight.detect import checkpoints, convert, fast_silu, quantize
from keensight.detect.export import export
from keensight.detect.fast_silu import replace_silus
from keensight.detect.graph import FAST_SILU_KEY, Graph
from keensight.detect.trunk import build_trunk, split_head
from tests.support.assets import PHOTOS, photo
from tests.support.models import lively_model
from tests.support.programs import keensight

NAMES = ["barque à voile", "it's <b>", "3"]


def assert_decodes_as_torch_does(model, path, shape=(192, 256)):
    """The best candidates of the whole network in torch are ours too."""
    image = photo("zidane", shape[::-1])
    model.end2end = False
    with torch.no_grad():
        rows = model(torch.tensor(image[None, ..., ::-1].copy()).permute(0, 3, 1, 2) / 255)[0][0].T.numpy()
    rows = rows[np.argsort(-rows[:, 4:7].max(axis=1))[:20]]
    found = Detector(path, backend="onnxruntime", conf=0, iou=1, max_detections=40, warmup=())(image)
    boxes = np.concatenate([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2], axis=1)
    angles = rows[:, 7] if rows.shape[1] > 7 else None
    if angles is None:
        boxes = boxes.clip(0, shape[::-1] * 2)
    wanted = Detections(boxes, rows[:, 4:7].max(axis=1), np.array(NAMES, object)[rows[:, 4:7].argmax(axis=1)], angles)
    assert (iou(wanted, found) * same_label(wanted, found)).max(axis=1).min() > 0.99
    np.testing.assert_allclose(found.scores[:20], wanted.scores, rtol=2e-3)


@pytest.mark.parametrize("architecture", ["yolo11s", "yolov8n", "yolo12n", "yolo26n", "yolo11n-obb", "yolo11n relu"])
@pytest.mark.slow
def test_other_architectures_convert_both_ways(architecture, tmp_path):
    model = lively_model(architecture.split()[0], NAMES, relu="relu" in architecture)
    for name, parameter in model.named_parameters():
        if architecture == "yolo26n" and "cv2" in name and name.endswith(".2.bias"):
            parameter.data += 2
    checkpoints.save(model, tmp_path / "a.pt")
    convert.convert(tmp_path / "a.pt", tmp_path / "a.onnx")
    convert.convert(tmp_path / "a.onnx", tmp_path / "b.pt")
    assert_decodes_as_torch_does(model, tmp_path / "a.onnx")
    stock = YOLO(tmp_path / "b.pt")
    assert list(stock.names.values()) == NAMES
    assert_decodes_as_torch_does(stock.model, tmp_path / "a.onnx")


@pytest.mark.parametrize(("architecture", "shape"), [("yolo11n", (160, 256)), ("yolo12n", (256, 256))])
@pytest.mark.slow
def test_a_stock_static_export_runs_and_on_a_rectangle_where_it_can(architecture, shape, tmp_path):
    model = lively_model(architecture, NAMES)
    checkpoints.save(model, tmp_path / "a.pt")
    exported = YOLO(tmp_path / "a.pt").export(format="onnx", imgsz=256, simplify=False, device="cpu")
    assert_decodes_as_torch_does(model, exported, shape)


def test_the_command_converts_both_ways_and_ultralytics_reads_both(coco_onnx, tmp_path):
    keensight("export", coco_onnx, "--out", tmp_path / "back.pt")
    for path in (coco_onnx, tmp_path / "back.pt"):
        result = YOLO(path).predict(photo("bus"), device="cpu")[0]
        assert sorted(result.names[int(index)] for index in result.boxes.cls) == ["bus"] + ["person"] * 4
    assert "--overwrite" in keensight("export", coco_onnx, "--out", tmp_path / "back.pt", status=1).stderr


def test_a_conversion_that_changes_the_model_is_noticed():
    model = lively_model("yolo11n", NAMES)
    graph = Graph(convert.to_onnx(model), "a.onnx")
    model.model[2].cv1.bn.bias.data += 0.5
    with pytest.raises(ModelError, match="disagrees"):
        convert.check_agreement(model, graph)


def test_int8_finds_the_same_objects(coco_onnx, detector, tmp_path):
    keensight("export", coco_onnx, "--out", tmp_path / "int8.onnx", "--int8", "--calibrate", PHOTOS)
    assert (tmp_path / "int8.onnx").stat().st_size < 0.6 * coco_onnx.stat().st_size
    wanted = detector(photo("bus"))[:4]
    for backend in ("auto", "onnxruntime"):
        int8 = Detector(tmp_path / "int8.onnx", backend=backend, warmup=())
        assert int8.info.int8
        assert iou(wanted, int8(photo("bus"))).max(axis=1).min() > 0.9
    graph = Graph((tmp_path / "int8.onnx").read_bytes(), "int8")
    outputs, _ = split_head(graph, sparse=True)
    trunks = (
        onnx.load_model_from_string(build_trunk(graph, outputs, (64, 64), fused=True, fast_silu=each))
        for each in (False, True)
    )
    exact, fast = (Counter(node.op_type for node in trunk.graph.node) for trunk in trunks)
    assert exact["Split"] == 1  # the attention's
    assert (fast["HardSwish"], fast["Sigmoid"]) == (exact["Sigmoid"], 0)


def test_the_fast_silu_is_close_to_the_true_one():
    values = np.linspace(-12, 12, 481, dtype=np.float32).reshape(1, 1, 1, -1)
    graph = onnx.parser.parse_graph(
        "silu (float[1, 1, 1, N] x) => (float[1, 1, 1, N] y) <float[1, 1, 1, 1] one = {1}>"
        "{ same = Conv(x, one) gate = Sigmoid(same) y = Mul(same, gate) }"
    )
    replace_silus(graph)
    [fast] = ReferenceEvaluator(onnx.helper.make_model(graph)).run(None, {"x": values})
    errors = np.abs(fast - values / (1 + np.exp(-values)))
    assert 0.005 < errors[np.abs(values) < 3].mean() < 0.02 and errors.max() < 0.25


def test_a_model_that_the_fast_silu_harms_keeps_the_true_one(coco_onnx, tmp_path, monkeypatch):
    monkeypatch.setattr(fast_silu, "STEPS", [("Mul", 0.0)])
    export(str(coco_onnx), tmp_path / "int8.onnx", calibration=[Frame(photo("bus"))], imgsz=320)
    assert FAST_SILU_KEY not in Graph((tmp_path / "int8.onnx").read_bytes(), "int8").metadata
    assert "bus" in Detector(tmp_path / "int8.onnx", warmup=())(photo("bus")).labels


@pytest.mark.slow
def test_int8_is_refused_when_it_disagrees_or_cannot_be_checked(coco_onnx, tmp_path):
    dark = np.full((360, 640, 3), 3, np.uint8)
    with pytest.raises(ModelError, match="finds nothing"):
        export(str(coco_onnx), tmp_path / "a.onnx", calibration=[Frame(dark)])
    # The frames that are held out for the check are the only ones with anything in them.
    frames = [Frame(dark if index % quantize._HELD_OUT_EVERY else photo("zidane")) for index in range(32)]
    with pytest.raises(ModelError, match="was not written"):
        export(str(coco_onnx), tmp_path / "a.onnx", calibration=frames)
    assert not list(tmp_path.iterdir())


def test_code_in_a_checkpoint_never_runs(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"model": Trap()}, tmp_path / "trap.pt")
    with pytest.raises(ModelError, match="never run"):
        Detector(tmp_path / "trap.pt")
    assert not (tmp_path / "ran").exists()


def test_unusable_model_files_name_the_cause(coco_onnx, tmp_path):
    data = coco_onnx.read_bytes()
    nameless, pose = onnx.load_from_string(data), onnx.load_from_string(data)
    del nameless.metadata_props[:]
    onnx.helper.set_model_props(pose, {"task": "pose"})
    cases = {
        "damaged": data[: len(data) // 2],
        "no Ultralytics YOLO detection head": b"",
        "lost its class names": nameless.SerializeToString(),
        "'pose' model": pose.SerializeToString(),
    }
    for cause, content in cases.items():
        (tmp_path / "A.ONNX").write_bytes(content)
        with pytest.raises(ModelError, match=cause):
            Detector(tmp_path / "A.ONNX")
    with pytest.raises(KeensightError, match="no model file"):
        Detector(tmp_path / "missing.onnx")


def test_a_hub_model_is_fetched_once_and_an_absent_hub_names_the_remedy(coco_pt, tmp_path):
    weights, requests = coco_pt.read_bytes(), []

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            self.send_response(200 if self.path == "/Ultralytics/YOLO11/resolve/main/yolo11n.pt" else 403)
            for header in {"X-Repo-Commit": "a" * 40, "ETag": '"b"', "Content-Length": len(weights)}.items():
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(weights)

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": tmp_path, "NO_PROXY": "127.0.0.1"}
        environment = os.environ | hub | {"KEENSIGHT_CACHE": tmp_path / "cache"}
        first = keensight("detect", PHOTOS, "--out", tmp_path / "a", "--model", "yolo11n", env=environment)
        requests.clear()
        second = keensight("detect", PHOTOS, "--out", tmp_path / "b", "--model", "yolo11n", env=environment)
        assert "Converting" in first.stderr and "Converting" not in second.stderr and not requests
        refused = keensight("export", "yolo11s", "--out", tmp_path / "s.onnx", env=environment, status=1)
        assert "--model yolo11s.pt" in refused.stderr
        server.shutdown()


def test_a_file_whose_nodes_are_out_of_order_runs(coco_onnx, detector, tmp_path):
    model = onnx.load(coco_onnx)
    model.graph.node.reverse()
    onnx.save(model, tmp_path / "a.onnx")
    found = Detector(tmp_path / "a.onnx", warmup=())(photo("bus"))
    assert found.labels.tolist() == detector(photo("bus")).labels.tolist()
