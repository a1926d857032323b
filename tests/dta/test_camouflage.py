import json
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from keensight import Detections, KeensightError
from keensight.core.errors import ModelError
from keensight.detect import checkpoints
from keensight.dta import scores
from keensight.dta.canvas import Shader
from keensight.dta.detectors import VehicleFinder
from keensight.dta.evaluation import Evaluation
from keensight.dta.gallery import Gallery, Layout
from keensight.dta.hardening import Camouflage
from keensight.dta.optimize import optimize
from keensight.dta.recording import Recording
from keensight.dta.settings import BagSettings, EvaluateSettings, OptimizeSettings
from keensight.io.datasets.dataset import Dataset, Sample
from keensight.robust import metrics
from keensight.robust.batch import Batch
from keensight.robust.settings import TrainSettings
from keensight.sim.pattern import Pattern
from tests.support import browser
from tests.support.bridge import write_bridge_bag
from tests.support.programs import keensight

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def quick(coco_pt):
    return OptimizeSettings(model=str(coco_pt), imgsz=256, batch=2, iterations=6, device="cpu")


@pytest.fixture(scope="module")
def optimised(repaints, quick, tmp_path_factory):
    out = tmp_path_factory.mktemp("pattern")
    optimize(repaints, out, quick.changed(iterations=150, batch=4, texels=32, lr=0.12))
    return out


def test_a_pattern_hides_the_car_in_the_true_renderer(optimised, tmp_path):
    keensight("dta", "evaluate", optimised, "--out", tmp_path, "--frames", 8, "--transfer", "aerial")
    rows = json.loads((tmp_path / "metrics.json").read_text())["rows"]
    assert [(row["detector"], row["vehicle"], row["renderer"], row["transfer"]) for row in rows] == [
        ("yolo11n.pt", "sedan", "stage", False),
        ("aerial", "sedan", "stage", True),
        ("yolo11n.pt", "sedan", "predicted", False),
        ("yolo11n.pt", "suv", "stage", True),
    ]
    assert rows[0]["plain"]["rate"] >= 0.75 and rows[0]["optimised"]["rate"] <= rows[0]["plain"]["rate"] / 2
    assert [group["distance"] for group in rows[0]["random"]["by_distance"]] == [6, 9]
    page = browser.inspect(tmp_path / "report.html")
    assert {"orbit", "polar", "loss"} <= set(page["ids"]) and page["image_widths"] == [3 * 192, 32]


def test_a_pattern_file_keeps_its_size(optimised):
    assert Pattern.read(optimised / "pattern.png").metres == 3 and Pattern.read(optimised / "preview.png").metres == 1


@pytest.mark.parametrize("method", ["dta", "triplanar"])
def test_a_stopped_run_resumes_to_the_same_pattern(method, repaints, quick, tmp_path):
    settings = quick.changed(method=method)

    def stop(progress, _):
        if progress and progress.share >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        optimize(repaints, tmp_path / "a", settings, watch=stop)
    with pytest.raises(KeensightError, match="whose lr is"):
        optimize(repaints, tmp_path / "a", settings.changed(lr=0.5))
    shares = []
    resumed = optimize(
        repaints, tmp_path / "a", settings, watch=lambda progress, _: progress and shares.append(progress)
    )
    assert (
        len(shares) == 3 and resumed["pattern_sha256"] == optimize(repaints, tmp_path / "b", settings)["pattern_sha256"]
    )


def test_a_carla_bag_is_scored_on_held_out_views_and_marked_as_predicted(repaints, quick, tmp_path):
    bag = write_bridge_bag(tmp_path / "bag", repaints, without=["depth"], laps=2)
    with pytest.raises(KeensightError, match=r"no depth images.*sensor\.camera\.depth"):
        optimize(bag, tmp_path / "out", quick.changed(target="parked", method="triplanar"))
    result = optimize(bag, tmp_path / "out", quick.changed(target="parked"))
    assert (result["method"], result["shading"], result["views"]) == ("dta", "shipped DTN", 14)
    scored = Evaluation(tmp_path / "out", EvaluateSettings(transfer="none")).run()
    assert [(row["renderer"], row["plain"]["views"]) for row in scored["rows"]] == [("predicted", 2)]
    assert any("less exact" in note for note in scored["notes"])


def test_another_models_pattern_counts_as_transfer(optimised, coco_onnx):
    settings = EvaluateSettings(model=str(coco_onnx), frames=1, transfer="none", other_vehicle="none")
    assert all(row["transfer"] for row in Evaluation(optimised, settings).run()["rows"])


def test_detr_sees_the_plain_car(repaints):
    try:
        finder = VehicleFinder("detr", 0, (), CPU)
    except ModelError:
        pytest.skip("the model hub does not serve DETR here")
    view = next(Recording(repaints, BagSettings()).views())
    assert scores.Outcome.of(finder(view.rgb, "car"), view.truth, view.others).score > 0.5


@given(st.integers(0, 10_000), st.integers(1, 12))
def test_ap_is_cocos(seed, count):
    random, truth = np.random.default_rng(seed), np.array([[20, 20, 60, 50]], np.float32)
    car = Detections(truth, np.ones(1), np.array(["car"], object))
    answers = [
        Detections(truth + random.normal(0, 6, (n, 1)), -np.sort(-random.random(n)), np.full(n, "car", object))
        for n in random.integers(0, 4, count)
    ]
    result = scores.summary([scores.Outcome.of(found, car, Detections()) for found in answers], 0.25)
    data = Dataset("cars", "YOLO", ("car",), [Sample(Path(), (99, 99), car, Detections())] * count)
    assert result["ap50"] == pytest.approx(metrics.score(data, answers, 0.25)["map50"] if any(answers) else 0, abs=1e-6)
    assert result["rate_interval"][0] - 1e-9 <= result["rate"] <= result["rate_interval"][1] + 1e-9


def test_a_transformed_views_box_lies_on_its_paint(repaints):
    gallery = Gallery(Recording(repaints, BagSettings()), Shader("", True, CPU), 384, 8)
    black, white = (
        gallery.batch(
            range(8), (256, 320), [torch.full((3, 1, 1), level)] * 8, [Layout(1, True)] * 8, np.random.default_rng(0)
        )
        for level in (0.0, 1.0)
    )
    for row, truth in enumerate(white.objects):
        rows, columns = ((white.pixels[row] - black.pixels[row]).amax(dim=0) > 20).nonzero().T
        left, top, right, bottom = truth.boxes[0]
        assert left - 4 <= columns.min() and columns.max() <= right + 4 and top - 4 <= rows.min()
        assert rows.max() <= bottom + 4 and columns.max() - columns.min() > 0.85 * (right - left)


def test_hardening_mixes_repainted_views_into_each_batch(optimised, coco_pt):
    settings, model = TrainSettings(camouflage=str(optimised), pattern_life=4), checkpoints.load(coco_pt)
    adversary, generator = Camouflage(settings, model, CPU, None), torch.Generator()
    blank = Batch.of(np.zeros((6, 192, 192, 3), np.uint8), np.ones((6, 192, 192), bool), *[[Detections()] * 6] * 2, CPU)
    for _ in range(5):
        lesson, pixels = adversary(model, blank, 0.5, generator)
    assert [list(each.labels) for each in lesson.objects] == [[]] * 3 + [["car"]] * 3
    assert lesson.rendered == 3 and not pixels[:3].any()
    assert pixels[3:].flatten(1).std(dim=1).min() > 10
    again = Camouflage(settings, model, CPU, None)
    again.restore(adversary.state())
    lessons = [each(model, blank, 0.6, torch.Generator().manual_seed(1))[1] for each in (adversary, again)]
    assert len(again.state()["patterns"]) == 2 and torch.equal(*lessons)


def test_one_command_runs_the_loop_from_the_air_and_repeats_no_step(tmp_path):
    flags = "dta", "loop", "--out", tmp_path, "--frames", 3, "--minutes", 0.02, "--no-transfer"
    assert keensight(*flags).stdout.count("$ keensight") == 6
    row = json.loads((tmp_path / "fresh-score/metrics.json").read_text())["rows"][0]
    assert (row["detector"], row["transfer"]) == ("hardened/model.pt", False)
    again = keensight(*flags).stdout
    assert "$ keensight" not in again and "Hardened: AP50" in again
