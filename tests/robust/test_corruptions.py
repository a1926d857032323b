import json

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keensight.core.errors import SettingsError
from keensight.robust.perturbations import PERTURBATIONS, corruption_names
from keensight.robust.settings import EvalSettings
from tests.support.assets import photo
from tests.support.browser import inspect
from tests.support.programs import keensight

PHOTO = photo("bus", (405, 540))


def corrupted(name, image, strength, seed=0):
    return PERTURBATIONS[name].load()(image, strength, np.random.default_rng(seed))


@pytest.mark.parametrize("name", corruption_names())
def test_each_grows_with_its_strength_repeats_and_moves_nothing(name):
    before = PHOTO.copy()
    images = [corrupted(name, PHOTO, strength) for strength in (1, 2, 3)]
    errors = [np.abs(image.astype(float) - PHOTO).mean() for image in images]
    assert 0.5 < errors[0] < errors[1] < errors[2]
    assert np.array_equal(images[1], corrupted(name, PHOTO, 2)) and np.array_equal(PHOTO, before)
    greys = [cv2.GaussianBlur(image[..., 1].astype(np.float32), (0, 0), 2) for image in (PHOTO, images[1])]
    edges = [cv2.Laplacian(grey, -1) for grey in greys]
    shifts = [(x, y) for x in range(-3, 4) for y in range(-3, 4)]
    assert max(shifts, key=lambda shift: (edges[0] * np.roll(edges[1], shift, (0, 1))).sum()) == (0, 0)


@settings(max_examples=100)
@given(st.sampled_from(corruption_names()), st.integers(1, 70), st.integers(1, 70), st.floats(0, 3))
def test_any_size_and_strength_gives_an_image_of_that_size(name, width, height, strength):
    result = corrupted(name, np.ascontiguousarray(PHOTO[:height, :width]), strength)
    assert result.shape == (height, width, 3) and result.dtype == np.uint8


def test_names_are_checked():
    assert EvalSettings.parse({"corruption": "Motion_Blur,haze"}).corruption == ("motion-blur", "haze")
    with pytest.raises(SettingsError, match="Did you mean 'haze'"):
        EvalSettings.parse({"corruption": "hase"})


def test_the_command_scores_each_at_three_strengths_and_gates_on_them(street, coco_onnx, tmp_path):
    flags = ["--model", coco_onnx, "--imgsz", 192, "--corruption", "all", "--min-map50", 0.75]
    done = keensight("eval", street, "--out", tmp_path, *flags, status=3)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert len(metrics["corruptions"]) == 27 and metrics["attacks"] == []
    kept = metrics["kept_by_strength"]
    assert kept["1"]["mean"] > kept["3"]["mean"] > kept["3"]["worst"]
    severe = {entry["corruption"]: entry["map50"] for entry in metrics["corruptions"] if entry["strength"] == 3}
    assert severe[kept["3"]["worst_corruption"]] == pytest.approx(kept["3"]["worst"] * metrics["clean"]["map50"])
    assert "Corruptions of strength 2" in done.stdout
    assert all(name in inspect(tmp_path / "report.html")["text"] for name in ("dirty-lens", "kept at strength 2"))
