import json
import re
import signal
import subprocess
import time

import numpy as np
import pytest

from keensight import KeensightError, process
from tests.support.assets import photo
from tests.support.bags import noise_frames, write_rosbag2
from tests.support.programs import KEENSIGHT, keensight
from tests.support.video import write_video

pytestmark = pytest.mark.slow
QUICK = {"model": "aerial-fast", "imgsz": 128, "conf": 0.01}
FLAGS = [f"--{name}={value}" for name, value in QUICK.items()]


def videos(folder, count, frames=3):
    folder.mkdir(parents=True)
    for number in range(count):
        images = [np.roll(photo("bus")[::8, ::8][:128, :96], 9 * number + step, 1) for step in range(frames)]
        write_video(folder / f"flight {number}.mp4", images)
    return folder


def states(out):
    return {each["name"]: each["state"] for each in json.loads((out / "index.json").read_bytes())["recordings"]}


def results(out):
    return {file.parent.name: file.read_text() for file in out.glob("*/detections.jsonl")}


def test_a_bad_recording_stops_no_other_and_the_same_command_carries_on(tmp_path):
    folder, out = videos(tmp_path / "día", 2), tmp_path / "out"
    write_rosbag2(folder / "bag", noise_frames(2))
    (folder / "<b>.mp4").write_bytes(b"damaged")
    first = keensight("detect", folder, "--out", out, *FLAGS, status=1)
    assert "3 of 4 recordings" in first.stdout and "NOT searched: <b>" in first.stdout
    assert states(out) == {"<b>": "failed", "flight 0": "done", "flight 1": "done", "bag": "done"}
    page = (out / "index.html").read_text()
    assert "<td>&lt;b&gt;</td>" in page and 'href="flight%200/report.html"' in page
    written = (out / "flight 0/detections.jsonl").stat().st_mtime_ns
    (folder / "<b>.mp4").write_bytes((folder / "flight 1.mp4").read_bytes())
    write_video(folder / "flight 1.mp4", [np.zeros((64, 64, 3), np.uint8)] * 5)
    keensight("detect", folder, "--out", out, *FLAGS)
    assert set(states(out).values()) == {"done"} and len(results(out)["flight 1"].splitlines()) == 5
    assert (out / "flight 0/detections.jsonl").stat().st_mtime_ns == written
    assert "other settings" in keensight("detect", folder, "--out", out, status=1).stderr


def test_each_gets_what_it_would_get_alone_under_a_name_of_its_own(tmp_path):
    sources = [videos(tmp_path / day, 1) / "flight 0.mp4" for day in ("monday", "tuesday")]
    outcome = process(sources, tmp_path / "out", **QUICK)
    assert outcome.recordings == {"flight 0": "done", "tuesday-flight 0": "done"} and outcome.frames == 6
    process(sources[1], tmp_path / "single/alone", **QUICK)
    assert results(tmp_path / "out")["tuesday-flight 0"] == results(tmp_path / "single")["alone"]


def test_results_of_another_run_and_a_users_index_are_not_replaced(tmp_path):
    folder, out = videos(tmp_path / "in", 2), tmp_path / "out"
    process(folder / "flight 1.mp4", out / "flight 0", **QUICK)
    before = results(out)
    for _ in range(2):
        assert process(folder, out, **QUICK).recordings == {"flight 0": "failed", "flight 1": "done"}
    assert results(out)["flight 0"] == before["flight 0"]
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(KeensightError, match="not written by Keensight"):
        process(folder, tmp_path, overwrite=True, **QUICK)


def test_a_killed_search_carries_on_and_the_station_opens_all_of_it(tmp_path, spawn):
    from keensight.sar.journal_reader import find_journals

    folder, out = videos(tmp_path / "in", 4, frames=20), tmp_path / "out"
    command = ["sar", folder, "--out", out, "--method", "anomaly"]
    child = spawn(*KEENSIGHT, *command)
    while not (out / "flight 1/detections.jsonl").exists():
        assert child.poll() is None
        time.sleep(0.005)
    child.kill()
    child.wait()
    keensight(*command)
    assert [len(text.splitlines()) for text in results(out).values()] == [20] * 4
    assert len(find_journals(out)) == 4


def test_a_cluster_keeps_to_loopback_and_outlives_a_worker(tmp_path, spawn, hosts):
    pytest.importorskip("ray")
    import psutil

    folder, out = videos(tmp_path / "in", 4, frames=60), tmp_path / "ray"
    child = spawn(*hosts[0], *KEENSIGHT, "detect", folder, "--out", out, *FLAGS, "--ray")
    deadline, busy = time.monotonic() + 120, []
    while not busy:
        assert child.poll() is None and time.monotonic() < deadline
        time.sleep(0.02)
        if results(out):
            family = psutil.Process(child.pid).children(recursive=True)
            busy = [each for each in family if each.name().startswith("ray::_on_one")]
    busy[0].send_signal(signal.SIGKILL)
    listening = subprocess.run([*hosts[0], "ss", "-Hltun"], capture_output=True, text=True, check=True).stdout
    assert child.wait(120) == 0
    assert all(re.search(r"127\.0\.0\.1|\[::1\]", line.split()[4]) for line in listening.splitlines()), listening
    process(folder, tmp_path / "plain", **QUICK)
    assert listening and results(out) == results(tmp_path / "plain")


def test_an_evaluation_on_a_cluster_gives_the_same_figures(street, coco_pt, hosts, tmp_path):
    pytest.importorskip("ray")
    flags = ["eval", street, "--model", coco_pt, "--imgsz", 160, "--attack", "fgsm", "--corruption", "haze", "--out"]
    keensight(*flags, tmp_path / "plain")
    subprocess.run([*hosts[0], *KEENSIGHT, *map(str, flags), tmp_path / "ray", "--ray"], check=True, timeout=280)
    plain, spread = (json.loads((tmp_path / name / "metrics.json").read_bytes()) for name in ("plain", "ray"))
    for kind in ("attacks", "corruptions"):
        assert [each["map50"] for each in spread[kind]] == pytest.approx([e["map50"] for e in plain[kind]], abs=0.02)
