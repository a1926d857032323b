"""Commands keep what is the user's, and name what they leave out."""

import json
import shutil
import time

import pytest

from keensight.io.sources import DEMO_FLIGHT
from keensight.sar.journal_reader import read_journal
from tests.support.assets import PHOTOS
from tests.support.programs import KEENSIGHT, keensight, read_results

QUICK = ["--method", "anomaly", "--window", 0]


def snapshot(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file() and ".keensight" not in str(file)}


def test_detect_leaves_a_users_files_an_earlier_search_and_its_input(tmp_path):
    shutil.copytree(PHOTOS, tmp_path / "c/bag")
    before = snapshot(tmp_path)
    done = keensight("detect", tmp_path / "c", "--out", tmp_path / "c", "--overwrite", status=1)
    assert "not written by Keensight" in done.stderr and snapshot(tmp_path) == before
    keensight("sar", tmp_path / "c", "--out", tmp_path / "c", "--no-bag", *QUICK)
    (tmp_path / "c/sightings.csv").write_text("my,own")
    kept = {file: data for file, data in snapshot(tmp_path).items() if "sightings" in file.name} | before
    done = keensight("detect", tmp_path / "c", "--out", tmp_path / "c", "--no-bag", "--overwrite", "--imgsz", 64)
    assert "in 2 frames" in done.stdout and "earlier run's results: annotated.mp4" in done.stdout
    assert kept.items() <= snapshot(tmp_path).items()


def test_a_killed_search_keeps_the_old_results_and_the_same_command_finishes(tmp_path, spawn):
    command = ["sar", DEMO_FLIGHT, "--out", tmp_path / "a", *QUICK]

    def kill_once_there_are_sightings(journal, *flags):
        search = spawn(*KEENSIGHT, *command, *flags)
        while not (journal.exists() and b'"sighting"' in journal.read_bytes()):
            assert search.poll() is None
            time.sleep(0.005)
        search.send_signal(19)  # stopped, it still holds the folder
        assert "Another run is writing" in keensight(*command, "--overwrite", status=1).stderr
        search.kill()
        search.wait()

    kill_once_there_are_sightings(tmp_path / "a/sightings.jsonl")
    assert "in 45 frames" in keensight(*command).stdout
    before = snapshot(tmp_path / "a")
    kill_once_there_are_sightings(tmp_path / "a/.keensight/sar/sightings.jsonl", "--overwrite")
    assert snapshot(tmp_path / "a") == before
    assert "sightings of both" in keensight("sightings", tmp_path / "a", "--out", tmp_path / "b").stderr


def test_console_results_and_report_name_what_was_left_out(tmp_path):
    shutil.copytree(PHOTOS, tmp_path / "card")
    (tmp_path / "card/c.HEIC").write_bytes(b"?")
    command = ["sar", tmp_path / "card", *QUICK, "--min-score", 0.4]
    keensight(*command, "--out", tmp_path / "all", "--max-hits", 1000)
    done = keensight(*command, "--out", tmp_path / "few", "--max-hits", 1)
    totals = [len(line["detections"]) for line in read_results(tmp_path / "all")]
    assert [line["omitted"] + 1 for line in read_results(tmp_path / "few")] == totals
    for text in (
        done.stdout,
        str(json.loads((tmp_path / "few/run.json").read_text())["left_out"]),
        str(read_journal(tmp_path / "few/sightings.jsonl").warnings),
        (tmp_path / "few/report.html").read_text(),
    ):
        assert "c.HEIC" in text and f"the weakest {sum(totals) - 2} of 2" in text


def test_boxes_that_overlap_in_unrelated_photos_share_no_track(coco_onnx, tmp_path):
    for number in range(4):
        shutil.copy(PHOTOS / "bus.jpg", tmp_path / f"{number}.jpg")
    keensight("detect", tmp_path, "--out", tmp_path / "out", "--model", coco_onnx, "--max-detections", 3)
    lines = read_results(tmp_path / "out")
    assert [line["omitted"] for line in lines] == [2] * 4
    assert not any("track" in item for line in lines for item in line["detections"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["detect", "~nouser/x", "--out", "a"], "does not exist"),
        (["detect", PHOTOS, "--out", "file"], "is a file"),
        (["detect", PHOTOS, "--out", "file/a"], "where a folder is needed"),
        (["sar", PHOTOS, "--out", "a", "--position-sigma", "1e200"], "less than or equal"),
        (["eval", "data", "--out", "a", "--preset", "file"], "no '['pgd']'"),
    ],
)
def test_bad_input_gets_a_message(words, message, tmp_path):
    (tmp_path / "file").write_text("eval: {attack: [[pgd]]}")
    assert message in keensight(*words, status=1, cwd=tmp_path).stderr
