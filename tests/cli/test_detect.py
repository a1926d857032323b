import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from keensight import Frame, open_source
from tests.support.assets import PHOTOS, photo
from tests.support.bags import START, write_rosbag2
from tests.support.browser import inspect
from tests.support.programs import KEENSIGHT, keensight, read_results


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    image = photo("zidane", (320, 180))
    frames = [Frame(np.roll(image, index, axis=1), START + index * 5 * 10**7, "<cam>") for index in range(12)]
    return write_rosbag2(tmp_path_factory.mktemp("flight") / "bag", frames)


def test_a_bag_gives_four_results_that_agree(flight, coco_onnx, tmp_path):
    done = keensight("detect", flight, "--out", tmp_path, "--model", coco_onnx)
    assert "12/12" in done.stderr and str(tmp_path / "report.html") in done.stdout
    lines = read_results(tmp_path)
    assert [(line["stamp"], line["frame_id"]) for line in lines] == [(f.stamp, "<cam>") for f in open_source(flight)]
    assert list(lines[0]["detections"][0]) == ["box", "score", "label"] and lines[-1]["detections"][0]["track"]
    with AnyReader([tmp_path / "bag"]) as reader:  # from the bag's own definitions, as Foxglove reads it
        connections = [each for each in reader.connections if each.topic == "/detections"]
        arrays = [reader.deserialize(data, each.msgtype) for each, _, data in reader.messages(connections)]
    labels = [[item.results[0].hypothesis.class_id for item in array.detections] for array in arrays]
    assert labels == [[item["label"] for item in line["detections"]] for line in lines]
    assert len(list(open_source(tmp_path / "bag"))) == len(list(open_source(tmp_path / "annotated.mp4"))) == 12


def test_the_demo_gives_over_dds_what_detect_gives(flight, coco_onnx, tmp_path, ros_domain):
    pytest.importorskip("tests.support.ros")
    for source in (flight, PHOTOS):
        for command, *flags in (["detect"], ["demo", "--preset", "detector"]):
            keensight(command, source, "--out", tmp_path / command, "--model", coco_onnx, "--overwrite", *flags)
        for direct, live in zip(read_results(tmp_path / "detect"), read_results(tmp_path / "demo"), strict=True):
            boxes = [[item.pop("box") for item in line["detections"]] for line in (direct, live)]
            assert direct == live and direct["detections"]
            np.testing.assert_allclose(*boxes, atol=0.011)


def test_results_are_never_overwritten_unasked(coco_onnx, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    keensight("detect", PHOTOS, "--out", tmp_path, "--model", coco_onnx)
    before = read_results(tmp_path)
    assert [(line["source"], line["stamp"]) for line in before] == [("bus.jpg", 0), ("zidane.jpg", 0)]
    for source, flags, message in [
        (PHOTOS, ["--model", coco_onnx], "--overwrite"),
        (PHOTOS, ["--model", "missing.onnx", "--overwrite"], "no model file"),
        (tmp_path / "bag", ["--model", coco_onnx, "--overwrite"], "both an input and a result"),
    ]:
        assert message in keensight("detect", source, "--out", tmp_path, *flags, status=1).stderr
        assert read_results(tmp_path) == before
    keensight("detect", PHOTOS / "bus.jpg", "--out", tmp_path, "--model", coco_onnx, "--overwrite", "--tile")
    assert len(read_results(tmp_path)) == 1 and (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_keeps_what_it_wrote(stop, coco_onnx, tmp_path, spawn):
    photos, out = tmp_path / "photos", tmp_path / "out"
    photos.mkdir()
    for number in range(2000):
        (photos / f"{number}.jpg").symlink_to(PHOTOS / "zidane.jpg")
    run = spawn(*KEENSIGHT, "detect", photos, "--out", out, "--model", coco_onnx)
    while not (out / "detections.jsonl").exists() or (out / "detections.jsonl").read_text().count("\n") < 80:
        assert run.poll() is None
        time.sleep(0.05)
    run.send_signal(stop)
    status, count = run.wait(30), len(read_results(out))
    assert ("The run was interrupted" in run.log.read_text()) == (stop != signal.SIGKILL)
    kept = [len(list(open_source(out / name))) for name in ("bag", "annotated.mp4")]
    assert 80 <= count < 2000
    if stop == signal.SIGKILL:
        assert min(kept) > count - 45
    else:
        assert status == 128 + stop and kept == [count, count]
        assert "was interrupted" in (out / "report.html").read_text()


def test_the_report_shows_names_as_text_in_a_browser(coco_onnx, tmp_path):
    name = '"><img src=x id=injected>.JPG'
    shutil.copy(PHOTOS / "bus.jpg", tmp_path / name)
    keensight("detect", tmp_path / name, "--out", tmp_path / "out", "--model", coco_onnx)
    page = inspect(tmp_path / "out/report.html")
    assert name in page["text"] and "injected" not in page["ids"]
    assert page["image_widths"] == [810] and page["video_widths"] == [810]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--confi", "0.5"], 2, "Did you mean --conf?"),
        (["--conf", "25"], 1, "less than or equal to 1"),
        (["--classes", "cars"], 1, "Did you mean 'car'?"),
        (["--topic", "/image"], 1, "not a bag"),
    ],
)
def test_a_wrong_flag_names_the_remedy_and_writes_nothing(flags, status, message, coco_onnx, tmp_path):
    done = keensight("detect", PHOTOS, "--out", tmp_path / "out", "--model", coco_onnx, *flags, status=status)
    assert message in done.stderr and not (tmp_path / "out").exists()


def test_a_missing_extra_gives_the_install_command(coco_pt, tmp_path):
    hide = "import sys; sys.modules.update(torch=None, rclpy=None); from keensight.cli import main; sys.exit(main())"
    shutil.copy(coco_pt, tmp_path / "new.pt")
    for extra, arguments in [("train", ["export", "new.pt", "--out", "b.pt"]), ("ros", ["run", "detector"])]:
        done = subprocess.run([KEENSIGHT[0], "-c", hide, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 1 and f'pip install ".[{extra}]"' in done.stderr
