import json

import cv2
import numpy as np
import pytest
import torch

from keensight import KeensightError
from keensight.dta.fitting import fit, score
from keensight.dta.network import STAGE_DTN, Dtn, render
from keensight.dta.repaints import open_repaints
from keensight.dta.settings import BagSettings, FitSettings
from tests.support.programs import keensight

CPU = torch.device("cpu")


def write_folders(root, count, seed, suffix=".png"):
    """A grey slab with a window, and a second vehicle whose paint does not change."""
    random = np.random.default_rng(seed)
    for number in range(count):
        reference, light = np.zeros((60 + number, 90, 3), np.uint8), random.uniform(0.6, 1.2)
        reference[20:44, 25:70], reference[24:32, 35:55], reference[2:8, 2:10] = 128 * light, 30, 128
        texture = reference.any(axis=2, keepdims=True) * random.integers(1, 210, 3, np.uint8)
        rendered = reference.copy()
        rendered[20:44, 25:70], rendered[24:32, 35:55] = texture[30, 30] * light, 30
        for name, image in {"reference": reference, "Texture": texture, "rendered": rendered}.items():
            (root / name).mkdir(parents=True, exist_ok=True)
            (root / name / f"vue é{number}{suffix}").write_bytes(cv2.imencode(".png", image)[1].tobytes())
    return root


def test_the_formula_is_the_papers():
    maps = torch.tensor([0.2, 0.1, 2.0, -0.3]).repeat_interleave(3)[:, None, None]
    assert render(maps, torch.tensor([0.0, 0.5, 1.0])[:, None, None]).flatten().tolist() == pytest.approx([0, 0.5, 1.5])


def test_it_learns_and_reports_the_error_of_the_images_that_it_writes(tmp_path):
    train, val, out = (
        write_folders(tmp_path / "train", 24, 0),
        write_folders(tmp_path / "val", 4, 1, ".PNG"),
        tmp_path / "o",
    )
    keensight("dta", "fit", train, "--val", val, "--epochs", 16, "--batch", 4, "--out", out)
    errors, wholes = [], []
    for file in (val / "rendered").iterdir():
        true, guess = (cv2.imread(str(each)) / 255 for each in (file, out / "val" / f"{file.stem}.png"))
        assert (guess[2:8, 2:10] == true[2:8, 2:10]).all()
        errors += [np.square(guess - true)[true.any(axis=2)]]
        wholes += [np.square(guess - true).mean()]
    reported = json.loads((out / "metrics.json").read_text())["val"]
    assert reported["vehicle_mse"] == pytest.approx(np.concatenate(errors).mean(), rel=0.01)
    assert reported["image_mse"] == pytest.approx(np.mean(wholes), rel=0.01) and reported["vehicle_mse"] < 0.006
    assert "already exists" in keensight("dta", "fit", train, "--out", out, status=1).stderr


@pytest.mark.parametrize("variant", ["plain", "residual", "dense"])
def test_the_held_out_views_change_no_weight(variant, repaints, tmp_path):
    settings = FitSettings(variant=variant, epochs=1, batch=4, device="cpu")
    fit([repaints], tmp_path / "a", settings)
    fit([repaints], tmp_path / "b", settings, write_folders(tmp_path / "val", 1, 1))
    first, second = (Dtn.load(tmp_path / name, CPU) for name in "ab")
    assert first.variant == variant
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


def test_the_shipped_dtn_is_small_and_knows_the_stage(repaints):
    assert STAGE_DTN.stat().st_size < 2e6
    assert score(Dtn.load(STAGE_DTN, CPU), open_repaints(repaints, BagSettings()))["vehicle_mse"] < 0.003


def test_bad_data_and_bad_networks_are_named(tmp_path):
    data = write_folders(tmp_path / "data", 2, 0)
    with pytest.raises(KeensightError, match="--val names the data"):
        fit([data], tmp_path / "out", FitSettings(), data)
    (data / "rendered/vue é1.png").unlink()
    with pytest.raises(KeensightError, match="rendered lacks the image vue é1"):
        fit([data], tmp_path / "out", FitSettings())

    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"weights": Trap()}, tmp_path / "dtn.pt")
    with pytest.raises(KeensightError, match="is not a DTN"):
        Dtn.load(tmp_path, CPU)
    assert not (tmp_path / "ran").exists()
