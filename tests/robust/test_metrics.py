from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keensight import Detections
from keensight.core.boxes import best
from keensight.core.errors import SettingsError
from keensight.io.datasets.dataset import Dataset, Sample
from keensight.robust import checks
from keensight.robust.classes import ClassMap
from keensight.robust.data import prepare
from keensight.robust.metrics import score
from keensight.robust.settings import EvalSettings, levels
from keensight.robust.trials import Trial
from tests.support.reference import pycocotools_map


def things(*rows, angles=None):
    """Rows of label, x1, y1, x2, y2, best first."""
    boxes = np.array([row[1:] for row in rows], np.float32).reshape(-1, 4)
    angles = None if angles is None else np.array(angles, np.float32)
    return Detections(boxes, np.linspace(0.9, 0.5, len(rows)), np.array([row[0] for row in rows], object), angles)


def one_image(objects, ignored=None, layout="YOLO", size=(500, 500)):
    sample = Sample(Path("a.png"), size, objects, objects[:0] if ignored is None else ignored)
    return Dataset("test", layout, ("car", "van"), [sample])


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_map_equals_pycocotools(seed):
    rng = np.random.default_rng(seed)

    def random(count, names):
        boxes = rng.uniform(5, 150, (count, 2, 2)).cumsum(axis=1).reshape(-1, 4).astype(np.float32)
        return Detections(boxes, rng.random(count).round(2), rng.choice(np.array(names, object), count))

    samples = [
        Sample(Path("a"), (300, 300), random(count, ["a", "b"]), random(1, ["", "a"])) for count in (0, 3, 9, 20)
    ]
    answers = []
    for sample in samples:
        near = replace(sample.objects, boxes=sample.objects.boxes + rng.uniform(-2, 2, (len(sample.objects), 4)))
        answers.append(best(Detections.join([near, random(rng.integers(0, 350), ["a", "b", "c"])]), 400))
    dataset = Dataset("test", "COCO", ("a", "b", "c"), samples)
    figures = score(dataset, answers, 0.25)
    np.testing.assert_allclose((figures["map50"], figures["map50_95"]), pycocotools_map(dataset, answers), atol=1e-9)


def test_counts_sizes_and_ignored_regions():
    truth = things(("car", 0, 0, 10, 10), ("car", 50, 50, 100, 100), ("van", 200, 200, 300, 300))
    found = things(
        ("van", 410, 410, 420, 420), ("car", 50, 50, 100, 100), ("car", 200, 200, 300, 300), ("van", 0, 99, 9, 120)
    )
    figures = score(one_image(truth, things(("", 400, 400, 500, 500))), [found], 0.25)
    assert figures["confusion"]["counts"] == [[1, 0, 1], [1, 0, 0], [0, 1, 0]]
    assert (figures["precision"], figures["recall"], figures["f1"]) == pytest.approx((1 / 3, 1 / 3, 1 / 3))
    assert figures["recall_by_size"] == {"tiny": 0, "small": None, "medium": 1, "large": 0}
    assert score(one_image(truth), [Detections()], 0.25)["map50"] == 0


def test_oriented_boxes_are_scored_by_oriented_overlap():
    bar = ("car", 100, 190, 300, 210)
    dataset = one_image(things(bar, angles=[np.pi / 4]))
    same = things(("car", 190, 100, 210, 300), angles=[3 * np.pi / 4])
    crossed = things(bar, angles=[-np.pi / 4])  # its upright box is the same too
    assert [score(dataset, [found], 0.25)["map50_95"] for found in (same, crossed)] == pytest.approx([1, 0])


def test_a_crowded_image_is_not_capped_at_a_hundred():
    crowd = things(*[("car", x, y, x + 8, y + 8) for x in range(0, 200, 10) for y in range(0, 200, 10)])
    assert score(one_image(crowd), [crowd], 0.25)["map50"] == pytest.approx(1)


def test_a_large_scene_is_tiled_and_cut_objects_are_ignored():
    objects = things(("car", 10, 10, 50, 30), ("van", 1000, 100, 1080, 120), angles=[0.3, 0])
    tiles = prepare(one_image(objects, layout="DOTA", size=(1800, 900)), ClassMap(""), EvalSettings(), oriented=True)
    left, right = tiles.samples
    assert (left.size, right.origin) == ((1024, 900), (776, 0))
    assert [list(part.labels) for part in (left.objects, left.ignored, right.objects)] == [["car"], ["van"], ["van"]]
    assert right.objects.boxes.tolist() == [[224, 100, 304, 120]]


def test_the_users_table_merges_ignores_and_catches_typos(tmp_path):
    (tmp_path / "map.yaml").write_text("Car: vehicle\ntruck: vehicle\nvan: ignore\n", encoding="utf-8-sig")
    table = ClassMap(str(tmp_path / "map.yaml"))
    dataset = table.renamed(one_image(things(("car", 0, 0, 9, 9), ("van", 0, 0, 9, 9))))
    assert dataset.names == ("vehicle",) and list(dataset.samples[0].ignored.labels) == [""]
    assert table.shared(["dog", "truck", "car"], dataset.names) == {"truck": "vehicle", "car": "vehicle"}
    with pytest.raises(SettingsError, match="Did you mean 'trucks'"):
        table.check(["car", "van", "trucks"])


@pytest.mark.parametrize(("text", "wanted"), [("4/255", 4), ("0.1", 25), (0.0157, 4), ("0.01568", 4), ("255/255", 255)])
def test_budgets_never_exceed_what_was_asked(text, wanted):
    assert levels(EvalSettings.parse({"eps": text}).eps[0]) == wanted


@pytest.mark.parametrize(
    ("text", "hint"), [("4", "write 4/255"), (1, "write 1/255"), ("0.001", "less than 1/255"), ("1/0", "4/255")]
)
def test_an_ambiguous_budget_is_refused(text, hint):
    with pytest.raises(SettingsError, match=hint):
        EvalSettings.parse({"eps": text})


@pytest.mark.parametrize(
    ("changes", "huge", "wanted"),
    [
        ({}, (0.5, 0.0), []),
        ({"fgsm": 0.55}, None, ["attack_raises_map"]),
        ({"fgsm": 0.05}, None, ["one_step_beats_many"]),
        ({"square": 0.05}, None, ["black_box_beats_white_box"]),
        ({}, (0.5, 0.2), ["huge_budget_leaves_map"]),
    ],
)
def test_each_sign_of_a_broken_evaluation_is_flagged(changes, huge, wanted):
    scores = {"noise": 0.49, "square": 0.4, "fgsm": 0.3, "pgd": 0.1} | changes
    faults = checks.find_faults(0.5, {Trial(name, "4/255"): value for name, value in scores.items()}, huge)
    assert [fault["check"] for fault in faults] == wanted
