"""These run wherever ROS's launch packages are installed and the package is built and sourced."""

import itertools
import time

import psutil
import pytest

launch_pytest = pytest.importorskip("launch_pytest", reason="ROS's launch packages are not installed")

from ament_index_python import get_package_share_directory  # noqa: E402
from launch.actions import IncludeLaunchDescription  # noqa: E402

from keensight.io.ros.detections import decode_detections  # noqa: E402
from launch import LaunchDescription  # noqa: E402
from tests.support.assets import PHOTOS, photo  # noqa: E402
from tests.support.flights import Forest  # noqa: E402


def description(name, **arguments):
    path = f"{get_package_share_directory('keensight')}/launch/{name}.launch.py"
    include = IncludeLaunchDescription(path, launch_arguments=[(key, str(value)) for key, value in arguments.items()])
    return LaunchDescription([include, launch_pytest.actions.ReadyToTest()])


@launch_pytest.fixture
def live(ros_domain, coco_onnx):
    return description("camera", config="vehicle", model=coco_onnx, image="/cam/image_raw", namespace="car")


@launch_pytest.fixture
def replay(ros_domain, coco_onnx):
    return description("replay", model=coco_onnx, source=PHOTOS, loop="true", classes="bus,tie", conf=0.3)


@pytest.mark.launch(fixture=live)
def test_the_camera_launch_file_applies_its_preset(probe):
    probe.listen("/car/detections")
    found = probe.detect(probe.camera("/cam/image_raw"), photo("zidane"), "/car/detections")
    assert list(found.labels) == ["person", "person"]  # the preset leaves out the tie


@pytest.mark.launch(fixture=replay)
def test_the_replay_launch_file_plays_its_source(probe):
    probe.listen()
    probe.until(lambda: len(probe.heard["detections"]) >= 4)
    labels = itertools.chain(*(decode_detections(data)[2].labels for data in probe.heard["detections"]))
    assert set(labels) == {"bus", "tie"}


@launch_pytest.fixture
def search(ros_domain, tmp_path):
    return description("sar", method="anomaly", mount="0,0,0,0,90,0", journal=tmp_path / "sightings.jsonl")


@launch_pytest.fixture
def simulation(ros_domain, coco_onnx):
    return description("carla", simulator="stage", model=coco_onnx, fixed_delta_seconds=0.1)


@pytest.mark.launch(fixture=search)
def test_the_sar_launch_file_finds_a_person(probe):
    probe.listen("sar/detections")
    image = Forest((640, 360), 0).view(0, [(300, 200, (35, 35, 190))])
    assert probe.detect(probe.camera(), image, "sar/detections").centres.tolist() == [pytest.approx([300, 200], abs=3)]


@pytest.mark.launch(fixture=simulation)
def test_the_carla_launch_file_feeds_the_detector(probe):
    probe.listen(topic := "/carla/ego_vehicle/rgb_front/detections")
    assert "car" in decode_detections(probe.until(lambda: probe.heard[topic], timeout=120)[0])[2].labels


@pytest.mark.parametrize("exists", [True, False])
def test_the_dta_launch_file_ends_with_its_nodes_status(exists, ros_domain, coco_onnx, request, spawn, tmp_path):
    pytest.importorskip("torch")
    source = request.getfixturevalue("repaints") if exists else tmp_path / "missing"
    launch = ros2_launch(spawn, "dta", f"source:={source}", f"out:={tmp_path}", f"model:={coco_onnx}", "iterations:=2")
    assert (launch.wait(180) == 0) == exists == (tmp_path / "pattern.png").exists()


def ros2_launch(spawn, name, *arguments):
    return spawn("ros2", "launch", "keensight", f"{name}.launch.py", *arguments)


def node_process(launch, name):
    return next((p for p in psutil.Process(launch.pid).children(True) if f"__node:={name}" in p.cmdline()), None)


def test_a_live_launch_stays_on_loopback_and_respawns_a_crashed_node(spawn, probe):
    launch = ros2_launch(spawn, "camera", "config:=uav", "imgsz:=320", "mount:=0,0,0.1,0,90,0")
    probe.listen()
    probe.detect(camera := probe.camera(), photo("bus"))
    sar, detector = node_process(launch, "sar"), node_process(launch, "detector")
    assert {each.laddr.ip for each in detector.net_connections()} == {"127.0.0.1"}
    detector.kill()
    time.sleep(1)
    probe.detect(camera, photo("bus"))
    assert sar.is_running() and launch.poll() is None
    launch.send_signal(2)
    assert launch.wait(30) == 0


def test_a_misspelt_argument_or_a_lost_node_fails_a_replay(spawn, ros_domain):
    for argument, message in (("rtae:=2", "Did you mean 'rate'"), ("model:=none.onnx", "no model file")):
        launch = ros2_launch(spawn, "replay", f"source:={PHOTOS}", argument)
        assert launch.wait(60) == 1 and message in launch.log.read_text()
    assert ros2_launch(spawn, "replay", f"source:={PHOTOS}", "config:=uav", "imgsz:=320").wait(90) == 0
