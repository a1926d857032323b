import logging

import pytest
import torch

from keensight import Detections, Detector, open_source
from keensight.core.boxes import iou
from keensight.detect import checkpoints, models
from keensight.detect.export import export
from keensight.io.sources import DEMO_FLIGHT
from keensight.robust.evaluation import Evaluation
from keensight.robust.settings import EvalSettings
from tests.support.assets import photo

FLOAT = ["aerial", "aerial-fast-float", "aerial-robust"]
INT8 = ["aerial-int8", "aerial-fast", "aerial-robust-int8"]
NAMES = FLOAT + INT8
THRESHOLDS = {"aerial": 0.3, "aerial-fast": 0.25, "aerial-robust": 0.15}


def test_they_fit_in_35_mb_and_have_cards():
    files = sorted(models.SHIPPED.glob("*.onnx"))
    assert {file.stem for file in files} == {*NAMES, "search"}
    assert sum(file.stat().st_size for file in files) < 35e6
    assert all("non-commercial" in (models.SHIPPED / f"{name}.md").read_text() for name in [*THRESHOLDS, "search"])


@pytest.mark.parametrize("name", NAMES)
def test_each_brings_its_size_threshold_and_purpose(name, caplog):
    with caplog.at_level(logging.INFO, "keensight"):
        detector = Detector(name, warmup=(), precision="int8" if name in INT8 else "float")
    assert (detector.imgsz, len(detector.info.names), detector.info.int8) == (1280, 10, name in INT8)
    assert "from the air" in caplog.text and (detector.conf, detector.iou) == (
        THRESHOLDS[name.removesuffix("-int8").removesuffix("-float")],
        0.55,
    )
    found = Detections.join([detector(frame) for _, frame in zip(range(12), open_source(DEMO_FLIGHT), strict=False)])
    assert "car" in found.labels and found.scores.min() >= detector.info.conf


@pytest.mark.parametrize("name", FLOAT)
def test_training_can_start_from_one(name):
    model = checkpoints.load(models.locate(name))
    assert model.imgsz == 1280 and all(weight.dtype == torch.float32 for weight in model.parameters())


def test_the_robust_one_keeps_more_under_attack(shared_data):
    attack = {"attack": "pgd", "objective": "class", "steps": 5}
    settings = EvalSettings.parse({"model": ["aerial", "aerial-robust"], "imgsz": 640, "limit": 3, "batch": 1} | attack)
    plain = Evaluation(shared_data / "visdrone", settings).run()
    assert plain["other_models"][0]["worst_case"]["map50"] > 3 * plain["worst_case"]["map50"] + 0.02


def test_an_export_carries_its_threshold_in_half_the_size(coco_onnx, detector, tmp_path):
    export(str(coco_onnx), tmp_path / "half.onnx", half=True, conf=0.7, purpose="For buses.")
    assert (tmp_path / "half.onnx").stat().st_size < 0.55 * coco_onnx.stat().st_size
    half, wanted = Detector(tmp_path / "half.onnx", warmup=()), detector(photo("bus"))
    assert (
        (iou(half(photo("bus")), wanted[wanted.scores > 0.7]).diagonal() > 0.9).sum()
        == len(half(photo("bus")))
        < len(wanted)
    )
    assert len(Detector(tmp_path / "half.onnx", conf=0.25, warmup=())(photo("bus"))) == len(wanted)
    export(str(tmp_path / "half.onnx"), tmp_path / "back.pt")
    assert Detector(tmp_path / "back.pt", warmup=()).conf == 0.7


def test_an_export_carries_its_overlap_threshold(coco_onnx, detector, tmp_path):
    export(str(coco_onnx), tmp_path / "keeps all.onnx", iou=1)
    export(str(tmp_path / "keeps all.onnx"), tmp_path / "back.pt")
    usual, crowded = len(detector(photo("bus"))), Detector(tmp_path / "back.pt", warmup=())
    assert len(crowded(photo("bus"))) > 3 * usual
    crowded.adjust(iou=0.7)
    assert len(crowded(photo("bus"))) == usual
