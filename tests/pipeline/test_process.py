import cv2
import pytest

import keensight
from tests.support.flights import Forest
from tests.support.programs import read_results


@pytest.fixture
def photo(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), Forest((640, 360), 0).view(0, [(300, 200, (35, 35, 190))]))
    return tmp_path / "a.png"


def test_a_search_says_what_it_found_and_by_which_method(photo, tmp_path):
    outcome = keensight.process(photo, tmp_path / "out", method="anomaly", video=False)
    [hit] = read_results(tmp_path / "out")[0]["detections"]
    assert (outcome.frames, outcome.detections, outcome.sightings, outcome.left_out) == (1, 1, 1, [])
    assert outcome.report.is_file() and not (tmp_path / "out/annotated.mp4").exists()
    assert list(hit["evidence"]) == ["anomaly"] and 0.5 < hit["evidence"]["anomaly"] <= hit["score"]


def test_by_default_it_only_detects(photo, tmp_path):
    keensight.process(photo, str(tmp_path / "out"), imgsz=320)
    assert len(read_results(tmp_path / "out")) == 1 and not (tmp_path / "out/sightings.jsonl").exists()


def test_a_wrong_keyword_is_refused_before_anything_is_written(photo, tmp_path):
    with pytest.raises(keensight.KeensightError, match="Did you mean 'clothing'"):
        keensight.process(photo, tmp_path / "out", search=True, clothes="red")
    assert not (tmp_path / "out").exists()
