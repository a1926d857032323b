import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from keensight.core.errors import SettingsError
from keensight.detect import checkpoints
from keensight.detect.export import export
from keensight.io.sources import open_source
from keensight.robust.attacks.victim import Goal, Victim
from keensight.robust.batch import letterboxed
from keensight.robust.compute import seeded
from keensight.robust.evaluation import Evaluation
from keensight.robust.perturbations import attack_names, is_bounded
from keensight.robust.settings import EvalSettings
from keensight.robust.splits import patch_folds
from keensight.robust.trials import Trial, build
from tests.support.browser import inspect
from tests.support.datasets import street_photos
from tests.support.programs import keensight, read_results


@pytest.fixture(scope="module")
def evaluation(street, coco_pt):
    values = {"attack": "all", "imgsz": 320, "steps": 20, "queries": 40, "patch_steps": 40, "c": 2, "eps": "6/255"}
    return Evaluation(street, EvalSettings.parse({"model": str(coco_pt), **values}))


@pytest.fixture(scope="module")
def batch(evaluation):
    return next(
        letterboxed(
            evaluation.dataset.samples, evaluation.evaluated_models[0].fit, 4, evaluation.evaluated_models[0].device
        )
    ).batch


def damage_to_all(perturb, evaluation):
    """One patch serves every image, and may give up some to harm the others."""
    evaluated, total = evaluation.evaluated_models[0], 0
    for group in letterboxed(evaluation.dataset.samples, evaluated.fit, 4, evaluated.device):
        goal = Goal(evaluated.exact_victim, group.batch)
        total += sum(goal.damage(perturb(group.batch, seeded(evaluated.device, n))).sum() for n in range(4))
    return total


def test_the_attacked_network_is_the_model(coco_pt, batch):
    model = checkpoints.load(coco_pt)
    victim = Victim(model, {"person": "p", "bus": "b"}, batch.pixels.device, torch.float32)
    with torch.no_grad():
        wanted = model(batch.pixels.cpu() / 255)[0][:, [4, 9]].transpose(1, 2)
    torch.testing.assert_close(victim(batch.pixels).sigmoid().cpu(), wanted, atol=1e-3, rtol=0)


@pytest.mark.parametrize("attack", attack_names())
def test_each_attack_keeps_its_rules_and_does_harm(attack, evaluation, batch):
    evaluated = evaluation.evaluated_models[0]
    trial = next(trial for trial in evaluation.attacks if trial.name == attack)
    before = batch.pixels.clone()
    run = build(trial, evaluated, evaluation.settings, evaluation.dataset)
    pixels, again = (run(batch, seeded(evaluated.device, 1)) for _ in range(2))
    change = (pixels - before).abs()
    assert torch.equal(batch.pixels, before) and (torch.equal(pixels, again) or pixels.is_cuda)
    assert torch.equal(pixels, pixels.round().clamp(0, 255))
    assert batch.picture.min() == 0 and not (change * (1 - batch.picture)).any()
    if is_bounded(attack):
        assert change.max() == 6
    goal = Goal(evaluated.exact_victim, batch)
    if attack == "patch":
        assert 0.02 < (change.amax(dim=1) > 30).float().mean() < 0.12
        control = build(Trial("random-patch", trial.budget), evaluated, evaluation.settings, evaluation.dataset)
        assert not torch.equal(pixels, run(batch, seeded(evaluated.device, 2)))  # each time it is turned and lit anew
        assert damage_to_all(run, evaluation) > damage_to_all(control, evaluation) + 1
    elif attack == "cw":
        scores = [goal.object_logits(goal.victim(each), smooth=False).sigmoid().mean() for each in (pixels, before)]
        assert scores[0] < 0.5 * scores[1] and change.mean() < 2
    elif trial.needs_gradients:
        control = build(evaluation.attacks[0], evaluated, evaluation.settings, evaluation.dataset)(
            batch, seeded(evaluated.device, 1)
        )
        assert goal.damage(pixels).sum() > goal.damage(control).sum()


@pytest.mark.parametrize("objective", ["loss", "class", "box"])
def test_pgd_on_the_training_loss_does_harm_with_merged_classes(objective, street, coco_pt, tmp_path):
    (tmp_path / "map.yaml").write_text("truck: bus")
    values = {"attack": "pgd", "objective": objective, "imgsz": 192, "steps": 8, "eps": "8/255"}
    evaluation = Evaluation(street, EvalSettings(model=str(coco_pt), class_map=str(tmp_path / "map.yaml"), **values))
    metrics = evaluation.run()
    assert metrics["attacks"][0]["objective"] == objective
    assert metrics["worst_case"]["map50"] < 0.5 * metrics["clean"]["map50"]


def test_a_patch_is_never_scored_on_an_image_that_it_was_optimised_on(evaluation):
    samples = evaluation.dataset.samples
    folds = patch_folds(evaluation.dataset, evaluation.dataset)
    assert sorted(index for fold in folds for index in fold.scored) == list(range(len(samples)))
    assert all(samples[index] not in fold.training.samples for fold in folds for index in fold.scored)
    with pytest.raises(SettingsError, match="train split"):
        patch_folds(replace(evaluation.dataset, samples=samples[:1]), None)


def test_the_command_scores_attacks_compares_models_and_gates(street, coco_pt, coco_onnx, tmp_path):
    export(str(coco_onnx), tmp_path / "<int8>.onnx", calibration=open_source(street / "images"), imgsz=320)
    flags = ["--out", tmp_path, "--model", coco_pt, tmp_path / "<int8>.onnx", "--imgsz", 320, "--steps", 6]
    done = keensight("eval", street, *flags, "--min-map50", 0.5, status=3)
    assert "Below --min-map50" in done.stderr
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    scores = {entry["attack"]: entry["map50"] for entry in metrics["attacks"]}
    assert metrics["clean"]["map50"] > 0.9 and scores["noise"] > 0.85  # matched by name, since the numbers differ
    assert metrics["worst_case"]["map50"] == min(scores.values()) < 0.1 and metrics["flags"] == []
    (pgd,) = (entry for entry in metrics["attacks"] if entry["attack"] == "pgd")
    assert list(pgd["map50_by_objective"]) == ["scores", "loss", "class", "box"]
    assert pgd["map50"] == min(pgd["map50_by_objective"].values())
    (int8,) = metrics["other_models"]
    assert int8["clean"]["map50"] > 0.85 and int8["worst_case"] is None and int8["worst_transfer"]["map50"] < 0.3
    assert len(read_results(tmp_path)) == 4

    assert "--overwrite" in keensight("eval", street, *flags, status=1).stderr
    keensight("eval", street, *flags, "--overwrite", "--attack", "none", "--min-map50", 0.5, "--out", tmp_path / "b")
    page = inspect(tmp_path / "report.html")
    assert "<int8>.onnx" in page["text"] and len(page["image_widths"]) == 24 and all(page["image_widths"])


def test_masked_gradients_are_flagged(street, coco_pt, monkeypatch):
    forward = Victim.features
    monkeypatch.setattr(Victim, "features", lambda victim, pixels: forward(victim, pixels.round()))
    values = {"model": str(coco_pt), "attack": "pgd", "imgsz": 320, "steps": 2}
    metrics = Evaluation(street, EvalSettings.parse(values)).run()
    assert metrics["worst_case"]["map50"] > 0.8
    assert "huge_budget_leaves_map" in [flag["check"] for flag in metrics["flags"]]


def test_unknown_class_names_need_a_table(tmp_path, detector, coco_onnx):
    data = street_photos(tmp_path / "data", detector, names=("cravate", "autobus", "piéton"))
    values = {"model": str(coco_onnx), "attack": "none", "imgsz": 320}
    with pytest.raises(SettingsError, match="--class-map"):
        Evaluation(data, EvalSettings.parse(values))
    (tmp_path / "map.yaml").write_text("piéton: person")
    metrics = Evaluation(data, EvalSettings.parse(values | {"class_map": str(tmp_path / "map.yaml")})).run()
    assert list(metrics["clean"]["classes"]) == ["person"] and metrics["dataset"]["unscored_classes"] == [
        "cravate",
        "autobus",
    ]
    np.testing.assert_allclose(metrics["clean"]["map50"], 1, atol=0.1)
