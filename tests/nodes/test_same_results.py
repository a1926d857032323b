"""The command, the nodes and the demo run one pipeline, so they find the same."""

import signal
import sys
from itertools import islice

import cv2
import PIL.Image
import pytest

from keensight import Frame, open_source, process
from keensight.core.pose import Pose
from keensight.io.ros import msg_types
from keensight.io.ros.images import encode_image
from keensight.io.ros.msg_types import RosMessage
from keensight.io.sources import DEMO_FLIGHT
from keensight.io.writers import BagFile, VideoWriter
from keensight.sar.journal_reader import read_journal
from tests.support import flights
from tests.support.assets import ROOT
from tests.support.programs import KEENSIGHT, keensight, read_results

pytest.importorskip("tests.support.ros")

FLAGS = ("--imgsz", 640, "--conf", 0.05)


def pictures():
    return [cv2.resize(frame.image, (640, 360)) for frame in islice(open_source(DEMO_FLIGHT), 20, 25)]


def bag(path):
    writer = BagFile(path)
    for number, image in enumerate(pictures()):
        stamp = flights.START + number * 400_000_000
        writer.write(RosMessage("/image", msg_types.IMAGE, encode_image(Frame(image, stamp, "optical"))), stamp)
        for when in (stamp - 30_000_000, stamp + 50_000_000):  # they are recorded after their image
            body = Pose.of((when - flights.START) / 4e8, 0, 50, yaw=number)
            for message in flights.mavros(body, when, lens=flights.Intrinsics.from_fov((640, 360), 60)):
                writer.write(message, when + 40_000_000)
    writer.close()
    return path


def video(path):
    writer = VideoWriter(path.with_suffix(".mp4"))
    for number, image in enumerate(pictures()):
        writer.write(image, number * 400_000_000)
    writer.close()
    path.with_suffix(".srt").write_bytes(DEMO_FLIGHT.with_suffix(".srt").read_bytes())
    return path.with_suffix(".mp4")


def photos(path):
    path.mkdir()
    for number, image in enumerate(pictures()[:3]):
        flights.dji_photo(path / f"{number}.JPG", PIL.Image.fromarray(image[..., ::-1]), seconds_south=number / 30)
    return path


def captures(path):
    flights.write_array_sample(path / "a", 256, lambda step: [(120 + 4 * step, 120, (35, 35, 190))])
    return path


def comparable(hit):
    """A round ellipse's bearing turns with the last digit of a quaternion."""
    if "position" in hit:
        del hit["position"]["ellipse"]["bearing"]
    return hit


def found_in(folder):
    return [[*map(comparable, line["detections"])] for line in read_results(folder)]


def sightings_in(folder, *ignored):
    sightings = map(comparable, read_journal(folder / "sightings.jsonl").sightings)
    return [{name: value for name, value in each.items() if name not in ignored} for each in sightings]


@pytest.mark.parametrize("make", [bag, video, photos, captures])
def test_the_demo_finds_what_the_commands_find(make, ros_domain, tmp_path):
    source = make(tmp_path / "source")
    keensight("sar", source, "--out", tmp_path / "sar")
    keensight("demo", source, "--out", tmp_path / "demo", "--rate", 100, *FLAGS)
    process(source, tmp_path / "python", search=True, imgsz=640, conf=0.05)
    assert read_results(tmp_path / "demo") == read_results(tmp_path / "python")
    assert sightings_in(tmp_path / "demo") == sightings_in(tmp_path / "sar") == sightings_in(tmp_path / "python") != []
    if make is not captures:  # which the detector alone takes for photos
        keensight("detect", source, "--out", tmp_path / "detect", *FLAGS)
        both = [a + b for a, b in zip(found_in(tmp_path / "detect"), found_in(tmp_path / "sar"), strict=True)]
        assert found_in(tmp_path / "demo") == both and all("position" in each for boxes in both for each in boxes)
        assert any("track" in each for boxes in both for each in boxes) == (make is not photos)


@pytest.mark.parametrize("make", [bag, video, photos])
def test_live_nodes_that_hear_only_topics_find_the_same_and_save_it(make, ros_domain, spawn, tmp_path):
    source = make(tmp_path / "source")
    nodes = spawn(*KEENSIGHT, "run", "uav", "--out", tmp_path / "live", "--max-rate", 0, *FLAGS)
    process(source, tmp_path / "python", search=True, imgsz=640, conf=0.05)
    settings = [f"source:={source}", "outputs:='detections,sar/detections'", "rate:=0.25"]
    replay = spawn(
        sys.executable, ROOT / "scripts/replay", "--ros-args", *(w for each in settings for w in ("-p", each))
    )
    assert replay.wait(90) == 0
    nodes.send_signal(signal.SIGINT)
    assert nodes.wait(60) == 0 and "Report:" in nodes.log.read_text()
    assert found_in(tmp_path / "live") == found_in(tmp_path / "python")
    names = ("source", "stamp", "first_stamp", "key")  # a topic has no file names, and a photo no stamp
    assert sightings_in(tmp_path / "live", *names) == sightings_in(tmp_path / "python", *names) != []
    assert len(list(open_source(tmp_path / "live/annotated.mp4"))) == len(found_in(tmp_path / "live"))
