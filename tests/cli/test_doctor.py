import shutil
from contextlib import closing
from dataclasses import replace

import pytest

from keensight import Frame
from keensight.cli.doctor import machine
from keensight.core.pose import Pose
from keensight.detect import models
from keensight.io.ros import msg_types
from keensight.io.ros.images import encode_image
from keensight.io.ros.msg_types import RosMessage
from keensight.io.writers import BagFile
from tests.support import bags, flights
from tests.support.hosts import with_own_shm
from tests.support.models import lively_model
from tests.support.programs import KEENSIGHT, keensight

ONE_MODEL = ("--model", "aerial-int8")


def test_a_sound_machine_and_bag_pass(ros_domain, tmp_path):
    with closing(BagFile(tmp_path / "bag")) as bag:
        for frame in (replace(each, frame_id="optical") for each in bags.noise_frames(5, (640, 480))):
            for packet in flights.mavros(Pose.of(z=40), frame.stamp):
                bag.write(packet, frame.stamp)
            bag.write(RosMessage("/image", msg_types.IMAGE, encode_image(frame)), frame.stamp)
    said = keensight("doctor", tmp_path / "bag").stdout
    for line in ("back end", "encoding: 5 frames read as 640×480 bgr8, at 10.0 Hz", "stamps", "intrinsics", "poses"):
        assert f"ok    {line}" in said
    assert said.count("cars in a known view") == 6 and "Found 0" not in said


def test_each_fault_of_a_bag_and_a_model_gets_its_remedy(ros_domain, tmp_path):
    bag = bags.write_rosbag2(tmp_path / "bag", [replace(frame, stamp=0) for frame in bags.noise_frames(3)])
    (tmp_path / "broken.onnx").write_text("no")
    said = keensight("doctor", bag, "--model", tmp_path / "broken.onnx", status=1).stdout
    assert "warn  stamps: All are zero" in said and "publish camera_info" in said and "broken.onnx is damaged" in said


def test_a_shipped_model_that_runs_but_sees_nothing_fails(tmp_path, monkeypatch):
    from keensight.detect import checkpoints

    checkpoints.save(lively_model("yolo11n", ["car"]), tmp_path / "blind.pt")
    for name in models.FORMS["aerial"].values():
        shutil.copy(models.SHIPPED / f"{name}.onnx", tmp_path)
    (tmp_path / "blind.onnx").write_bytes(models.onnx_bytes(tmp_path / "blind.pt"))
    monkeypatch.setattr(models, "SHIPPED", tmp_path)
    assert [each.part for each in machine.check_models([], "auto") if each.level == "FAIL"] == ["model blind"]


def test_a_live_camera_is_checked_as_the_detector_would_hear_it(request, spawn):
    ros = pytest.importorskip("tests.support.ros")
    probe, image = request.getfixturevalue("probe"), bags.noise_frames(1)[0].image
    camera = probe.camera("/cam/image_raw", qos=ros.BEST_EFFORT)

    def said(topic):
        doctor = spawn(*KEENSIGHT, "doctor", topic, *ONE_MODEL)
        frame = lambda: camera.publish(encode_image(Frame(image, next(probe.stamps))))  # noqa: E731
        probe.until(lambda: doctor.poll() is not None, repeat=frame, timeout=60)
        return doctor.returncode, doctor.log.read_text()

    status, text = said("/cam/image_raw")
    assert status == 0 and "ok    ROS" in text and "is best effort" in text and "behind this machine's clock" in text
    status, text = said("/camera/image")
    assert status == 1 and "Image topics that exist: /cam/image_raw" in text


def test_small_shared_memory_is_named(plain_ros, hosts, spawn):
    doctor = spawn(*hosts[0], *with_own_shm("64m"), *KEENSIGHT, "doctor", *ONE_MODEL)
    assert doctor.wait(60) == 0 and "warn  shared memory: /dev/shm has only 6" in doctor.log.read_text()
