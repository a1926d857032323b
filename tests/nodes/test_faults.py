"""What goes wrong in flight. Nodes carry on or stop with a reason, and what was written still opens."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.support.ros import figures

# isort: split
from sensor_msgs.msg import Image

from keensight import Frame, open_source
from keensight.io.ros.images import encode_image
from keensight.io.sources import DEMO_FLIGHT
from keensight.sar.journal_reader import read_journal
from tests.support import flights
from tests.support.assets import ROOT
from tests.support.hosts import with_own_disk
from tests.support.programs import KEENSIGHT, keensight, read_results

OUTPUTS = ("detections", "sar/detections")
FOREST = flights.Forest((640, 360), 0)
VIEW = FOREST.view(0, [(300, 200, (35, 35, 190))])
CAMERA = """
import numpy as np
from keensight import Frame
from keensight.io.ros.images import encode_image
from tests.support.ros import Probe
probe, noise = Probe(), np.random.default_rng()
camera = probe.camera()
frame = lambda: Frame(noise.integers(0, 9, (90, 160), np.uint8), next(probe.stamps))
probe.wait(25, repeat=lambda: camera.publish(encode_image(frame())))
"""


@pytest.fixture
def uav(spawn, probe, tmp_path):
    for topic in OUTPUTS:
        probe.listen(topic)

    def start(*prefix, journal=tmp_path / "sightings.jsonl"):
        return spawn(*prefix, *KEENSIGHT, "run", "uav", "--imgsz", 320, "--stale-after", 1, "--journal", journal)

    return start


def sees_the_person(probe, camera, image=VIEW, **options):
    """Both nodes answer, and SAR finds the person at their place in this image."""
    probe.detect(camera, image, **options)
    found = probe.detect(camera, image, "sar/detections", **options)
    return np.abs(found.centres * 640 / image.shape[1] - (300, 200)).max(axis=1, initial=0).min(initial=99) < 6


def test_a_killed_camera_is_reported_and_heard_again(uav, probe, spawn):
    node = uav()
    for _ in range(2):
        probe.heard["detections"].clear(), probe.heard["sar/detections"].clear()
        camera = spawn(sys.executable, "-c", CAMERA, cwd=ROOT)
        probe.until(lambda: all(len(probe.heard[topic]) > 3 for topic in OUTPUTS))
        camera.kill()
        assert probe.status("Stale camera").level == b"\2"
    assert node.poll() is None


def test_size_encoding_and_time_change_mid_stream(uav, probe):
    node, camera = uav(), probe.camera()
    large = cv2.resize(VIEW, (1280, 720))
    for image in (VIEW, large, cv2.cvtColor(VIEW, cv2.COLOR_BGR2BGRA), VIEW):
        assert sees_the_person(probe, camera, image)
    for image in (VIEW[..., 0].astype(np.uint16) * 90, VIEW[:201, :77], VIEW[:1, :1], VIEW[..., 1].copy()):
        for topic in OUTPUTS:
            probe.detect(camera, image, topic)
    for stamp in (2 * 10**18, 5, 10**18, 10**18 - 10**8):
        assert sees_the_person(probe, camera, stamp=stamp)
    assert node.poll() is None and "failed" not in node.log.read_text()


def test_a_thousand_malformed_frames_get_no_answer_and_end_nothing(uav, probe):
    node, camera, random = uav(), probe.camera(), np.random.default_rng(0)
    assert sees_the_person(probe, camera)
    probe.wait(1)
    probe.heard["detections"].clear(), probe.heard["sar/detections"].clear()
    good = encode_image(Frame(VIEW[:20, :20], 7))
    kinds = [
        lambda: good[: random.integers(8, len(good) - 8)],
        lambda: good[:4] + random.bytes(int(random.integers(4, 300))),
        lambda: Image(height=int(random.integers(99, 2**32)), width=20, encoding="bgr8", step=60, data=bytes(600)),
        lambda: Image(height=4, width=4, encoding="<b>%s\n", step=12, data=bytes(48)),
        lambda: Image(encoding="mono8"),
    ]

    def counted():
        named = [probe.statuses.get(f"{name}: /image") for name in ("detector", "sar")]
        return all(status and int(figures(status)["bad"]) >= 1000 for status in named)

    probe.until(counted, repeat=lambda: camera.publish(kinds[random.integers(5)]()), period=0.002, timeout=60)
    assert not any(probe.heard[topic] for topic in OUTPUTS) and sees_the_person(probe, camera)
    assert len(node.log.read_text().splitlines()) < 40


def test_a_search_outlives_a_full_disk_and_then_catches_up(uav, probe, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    node, camera = uav(*with_own_disk(disk, "256k"), journal=disk / "sightings.jsonl"), probe.camera()
    probe.detect(camera, FOREST.view(0), "sar/detections")
    inside = Path(f"/proc/{node.pid}/root", *disk.parts[1:])
    (inside / "filler").write_bytes(bytes(shutil.disk_usage(inside).free))
    assert sees_the_person(probe, camera) and "The disk is full" in probe.status("not saved").message
    assert sees_the_person(probe, camera)
    assert [each["crop"] for each in read_journal(inside / "sightings.jsonl").sightings][:1] == [None]  # in its reserve
    (inside / "filler").unlink()
    probe.status("Saving sightings", repeat=lambda: probe.detect(camera, FOREST.view(0), "sar/detections"))
    assert read_journal(inside / "sightings.jsonl").sightings[0]["crop"]


@pytest.mark.slow
def test_a_command_stops_at_a_full_disk_and_its_files_open(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    then_copy = ["sh", "-c", f'"$@"; status=$?; cp -r "{disk}/out" "{tmp_path}"; exit $status', "sh"]
    command = [*with_own_disk(disk, "5m"), *then_copy, *KEENSIGHT, "sar", DEMO_FLIGHT, "--out", disk / "out"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1 and "The disk is full" in done.stderr and "Traceback" not in done.stderr
    assert "Report:" not in done.stdout
    assert_all_opens(tmp_path / "out")


def test_what_was_written_before_kill_9_opens(ros_domain, spawn, tmp_path):
    demo, lines = spawn(*KEENSIGHT, "demo", "--rate", 10, "--out", tmp_path / "out"), tmp_path / "out/detections.jsonl"
    while not lines.exists() or lines.read_text().count("\n") < 36:
        assert demo.poll() is None
        time.sleep(0.01)
    demo.kill()
    demo.wait()
    assert_all_opens(tmp_path / "out")
    assert len(list(open_source(tmp_path / "out/annotated.mp4"))) >= 20


def assert_all_opens(folder):
    frames = len(read_results(folder))
    assert 5 < frames < 45 and frames - 8 <= len(list(open_source(folder / "bag"))) <= frames
    assert len(list(open_source(folder / "annotated.mp4"))) >= frames - 8
    assert "sightings." in keensight("sightings", folder, "--out", folder / "maps").stdout
    assert read_journal(folder / "sightings.jsonl").sightings


def test_nodes_start_on_a_corrupt_cache(uav, probe, tmp_path, monkeypatch):
    monkeypatch.setenv("KEENSIGHT_CACHE", str(tmp_path / "cache"))
    camera = probe.camera()
    for _ in range(2):
        node = uav()
        probe.until(lambda: camera.get_subscription_count() == 2, timeout=150)  # it times and compiles afresh
        assert sees_the_person(probe, camera)
        node.terminate()
        assert node.wait(20) == 0
        probe.until(lambda: not camera.get_subscription_count())
        files = [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]
        assert len(files) > 2
        for file in files:
            file.write_bytes(file.read_bytes()[::-2])
