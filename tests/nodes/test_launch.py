"""These run wherever ROS's launch packages are installed and the package is built and sourced."""

import itertools

import pytest

launch_pytest = pytest.importorskip("launch_pytest", reason="ROS's launch packages are not installed")

from ament_index_python import get_package_share_directory  # noqa: E402
from launch.actions import IncludeLaunchDescription  # noqa: E402

from keensight.io import wire  # noqa: E402
from launch import LaunchDescription  # noqa: E402
from tests.support.assets import PHOTOS, photo  # noqa: E402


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
    labels = itertools.chain(*(wire.decode_detections(data)[2].labels for data in probe.heard["detections"]))
    assert set(labels) == {"bus", "tie"}
