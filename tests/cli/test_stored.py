"""Files that release 0.4.0 wrote. Users have such files, so none in tests/stored is ever written again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from keensight import Localiser, open_source
from keensight.sar.journal_reader import read_journal
from keensight.sim.pattern import Pattern
from tests.support.programs import keensight, read_results


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "stored", tmp_path / "stored")


def test_a_journal_gives_the_maps_that_it_gave(stored, tmp_path):
    record = read_journal(stored / "search/sightings.jsonl")
    assert [bool(each["crop"]) for each in record.sightings] == [True, True] and record.views and not record.warnings
    keensight("sightings", stored / "search", "--out", tmp_path / "again")
    for name in ("sightings.csv", "sightings.gpx", "sightings.kml"):
        assert (tmp_path / "again" / name).read_bytes() == (stored / "search" / name).read_bytes()


def test_a_result_bag_holds_its_frames(stored):
    stamps = [frame.stamp for frame in open_source(stored / "search/bag")]
    assert stamps == [line["stamp"] for line in read_results(stored / "search")] == [0, 10**8]


def test_results_with_no_record_are_replaced_only_on_request(stored):
    search = stored / "search"
    video = shutil.copy(search / "annotated.mp4", stored / "flight.mp4")
    (search / "bag/notes.txt").write_text("mine")
    command = ["sar", video, "--method", "anomaly", "--out", search]
    assert "--overwrite" in keensight(*command, status=1).stderr
    keensight(*command, "--overwrite")
    assert json.loads((search / "run.json").read_bytes())["complete"]
    assert (search / "bag/notes.txt").read_text() == "mine"


def test_a_pattern_opens_and_is_scored(stored):
    pattern = Pattern.read(stored / "pattern/pattern.png")
    assert pattern.rgb.shape == (8, 8, 3) and np.ptp(pattern.rgb) > 100
    flags = ["--frames", 1, "--other-vehicle", "none", "--transfer", "none", "--out", "scores", "--overwrite"]
    keensight("dta", "evaluate", "pattern", *flags, cwd=stored)
    assert json.loads((stored / "scores/metrics.json").read_bytes())["rows"]


def test_an_autoencoder_searches(stored):
    image = next(iter(open_source(stored / "search/bag"))).bgr().copy()
    image[60:68, 200:208] = (255, 0, 255)
    hits = Localiser("autoencoder", autoencoder=str(stored / "autoencoder.onnx"), min_score=0.05)(image)
    assert hits.centres[0] == pytest.approx((204, 64), abs=4)


def test_a_checkpoint_is_resumed(stored):
    folder = stored / "unfinished-pattern"
    first_line = (folder / "log.jsonl").read_text()
    flags = ["--model", "aerial", "--imgsz", 96, "--iterations", 4, "--texels", 8]
    keensight("dta", "optimize", stored / "repaints", *flags, "--out", folder)
    log = (folder / "log.jsonl").read_text()
    assert log.startswith(first_line) and json.loads(log.splitlines()[-1])["step"] == 4
