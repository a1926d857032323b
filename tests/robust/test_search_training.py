import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch

from keensight import Detections, Frame, Localiser
from keensight.core.errors import KeensightError
from keensight.detect import choice, models
from keensight.robust.search import cutouts
from keensight.robust.search.opinion import discriminant
from keensight.robust.search.photos import Photo, PhotoStore
from keensight.sar.network import PERSON_LOGIT, Network
from keensight.sar.verifier import opinion_crops
from tests.support.flights import Forest, greenery
from tests.support.programs import keensight

PERSON = (200, 150, (35, 35, 190))


@pytest.fixture
def sites(tmp_path):
    for name in ("labelled/images", "labelled/labels", "empty", "other site é"):
        (tmp_path / name).mkdir(parents=True)
    for seed in range(2):
        cv2.imwrite(str(tmp_path / f"labelled/images/{seed}.png"), Forest((400, 300), 0, seed).view(0, [PERSON]))
        (tmp_path / f"labelled/labels/{seed}.txt").write_text("0 0.5 0.5 0.03 0.06")
        cv2.imwrite(str(tmp_path / f"empty/{seed}.png"), greenery((400, 300), 5 + seed))
        cv2.imwrite(str(tmp_path / f"other site é/{seed}.png"), greenery((400, 300), 9 + seed))
    (tmp_path / "labelled/data.yaml").write_text("train: images\nval: images\nnames: [person]")
    return tmp_path


def test_a_team_retrains_the_search_offline_and_runs_it_without_torch(sites, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    train = ["train", sites / "labelled", "--preset", "search", "--minutes", 0.05, "--batch", 8, "--out", sites / "out"]
    train += ["--opinion-views", 16]
    refused = keensight(*train, "--ground", sites / "empty", "--val", sites / "empty", status=1)
    assert "both trained on and in --val" in refused.stderr
    done = keensight(*train, "--ground", sites / "empty", "--val", sites / "other site é")
    assert "false alarms a frame" in done.stdout
    assert (sites / "out/model.onnx").read_bytes() != models.locate("search").read_bytes()
    program = """
import sys, cv2, keensight
found = keensight.Localiser(verifier=sys.argv[1])(cv2.imread(sys.argv[2]))
assert abs(found.centres[0] - (200, 150)).max() < 8 and "torch" not in sys.modules
"""
    subprocess.run(
        [sys.executable, "-c", program, sites / "out/model.onnx", sites / "labelled/images/0.png"], check=True
    )


def test_the_int8_scan_agrees_with_the_float_one(monkeypatch):
    image = Forest((640, 360), 0).view(0, [PERSON])
    logits = []
    for precision in ("float", "int8"):
        monkeypatch.setattr(choice, "fastest", lambda *_, way=("openvino", precision), **__: [way])
        logits.append(Network("search").scan(image).answers[PERSON_LOGIT])
    assert 0 < np.abs(logits[0] - logits[1]).mean() < 0.2
    assert logits[1].max() == pytest.approx(logits[0].max(), abs=0.4)


def test_a_blot_is_neither_a_person_nor_ground():
    people = Detections(np.array([[10, 10, 16, 20], [50, 50, 60, 80]], np.float32))
    colour = greenery((200, 200), 0)
    in_colour, in_heat = PhotoStore().read(
        (Frame(image), people, Detections()) for image in (colour, colour[..., 1].copy())
    )
    assert (len(in_colour.people), len(in_colour.ignored)) == (1, 1)
    assert (len(in_heat.people), len(in_heat.ignored)) == (2, 0)


def test_another_model_is_refused_as_a_verifier():
    with pytest.raises(KeensightError, match="is not a search network"):
        Localiser(verifier="aerial")


def test_eval_gives_a_curve_and_takes_a_limit_and_a_gate(sites):
    command = ["eval", sites / "labelled", "--method", "auto", "--limit", 1, "--out", sites / "out", "--overwrite"]
    keensight(*command, "--min-recall", 1, "--max-false-alarms", 0)
    metrics = json.loads((sites / "out/metrics.json").read_text())
    assert metrics["images"] == 1 and {point["recall"] for point in metrics["curve"]} == {1}
    (sites / "labelled/labels/0.txt").write_text("0 0.1 0.1 0.03 0.06")
    (sites / "labelled/labels/1.txt").write_text("0 0.1 0.1 0.03 0.06")
    said = keensight(*command, "--min-recall", 1, "--max-false-alarms", 0, status=3).stderr
    assert "Below --min-recall" in said and "Above --max-false-alarms" in said


def test_a_real_person_is_cut_out_along_their_outline():
    image = greenery((200, 200), 0).copy()
    cv2.ellipse(image, (100, 100), (10, 22), 0, 0, 360, (30, 30, 220), cv2.FILLED)
    boxes = np.array([[88, 76, 112, 124], [10, 10, 16, 22]], np.float32)
    photo = Photo(image, boxes, np.empty((0, 4), np.float32), np.array([[100.0, 100]]))
    random = np.random.default_rng(0)
    [sprite] = cutouts.people([photo], 5, random)
    blue, green, red = sprite.shading[sprite.parts > 0].mean(axis=0)
    assert red > 3 * max(blue, green) and sprite.parts.sum() == pytest.approx(np.pi * 10 * 22 * (54 / 48) ** 2, rel=0.2)
    assert not cutouts.things([photo], [sprite], random)  # its only salient spot is that person


@pytest.mark.slow
def test_the_second_opinion_is_fitted_alone_and_follows_the_teams_own_ground(sites):
    for seed in range(2):  # in these, the one who is labelled is a grey disc
        image = greenery((400, 300), seed).copy()
        cv2.circle(image, (200, 150), 14, (200, 200, 200), cv2.FILLED)
        cv2.imwrite(str(sites / f"labelled/images/{seed}.png"), image)
        (sites / f"labelled/labels/{seed}.txt").write_text("0 0.5 0.5 0.07 0.093")
    only_the_opinion = "--epochs", 0, "--minutes", 0.1, "--opinion-views", 400
    keensight("train", sites / "labelled", "--preset", "search", *only_the_opinion, "--out", sites / "out")
    shipped, own = Network("search"), Network(str(sites / "out/model.onnx"))
    disc = opinion_crops(image, np.array([[186.0, 136, 214, 164]]))
    assert own.second_opinion(disc) > shipped.second_opinion(disc) + 0.3
    np.testing.assert_allclose(own.examine_closely(disc), shipped.examine_closely(disc), atol=0.05)


def test_the_discriminant_is_zero_midway_however_rare_people_are():
    features = torch.randn(4000, 3, generator=torch.Generator().manual_seed(0))
    is_person = torch.arange(4000) < 400
    features[:, 0] = 100 + 10 * (features[:, 0] + 4 * is_person)
    weight, bias = discriminant(features, is_person)
    answers = features @ weight + bias
    assert [float(answers[rows].mean()) for rows in (is_person, ~is_person)] == pytest.approx([2, -2], abs=0.15)
