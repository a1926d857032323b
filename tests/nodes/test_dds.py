import subprocess
import sys

import pytest

from keensight.nodes import dds
from tests.support.assets import ROOT
from tests.support.hosts import lose_packets, with_own_shm
from tests.support.programs import KEENSIGHT, keensight

RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"


@pytest.mark.parametrize(
    ("environment", "wanted"),
    [
        ({}, False),
        ({RANGE: "LOCALHOST"}, False),
        ({RANGE: "SUBNET"}, True),
        ({"ROS_LOCALHOST_ONLY": "0"}, True),
        ({RANGE: "SUBNET", "ROS_DISTRO": "jazzy"}, False),
        ({"ROS_LOCALHOST_ONLY": "0", "ROS_DISTRO": "humble"}, False),
        ({"ROS_STATIC_PEERS": "ground", "ROS_DISTRO": "jazzy"}, True),
    ],
)
def test_only_a_request_opens_the_network(environment, wanted):
    assert dds.wants_network(environment) == wanted


@pytest.mark.parametrize("own", [{dds.PROFILE_VARIABLE: "mine.xml"}, {"RMW_IMPLEMENTATION": "rmw_cyclonedds_cpp"}])
def test_the_users_own_dds_set_up_is_kept_and_still_stays_local(own):
    assert dds.variables(own, network=False) == {RANGE: "LOCALHOST"}
    assert dds.variables(own | {"ROS_DISTRO": "humble"}, network=False) == {"ROS_LOCALHOST_ONLY": "1"}
    assert dds.variables(own, network=True) == {}


def test_an_exported_local_profile_is_a_request_to_stay_local():
    environment = {dds.PROFILE_VARIABLE: str(dds.profile(network=False)), RANGE: "SYSTEM_DEFAULT"}
    assert dds.wants_localhost(environment) and not dds.wants_network(environment)


# A camera with ROS's default settings. It says whether its 1080p frames were answered.
CAMERA = """
import sys
from tests.support.assets import photo
from tests.support.ros import Probe
probe = Probe()
probe.listen()
camera = probe.camera()
try:
    probe.until(camera.get_subscription_count, timeout=float(sys.argv[1]))
    print("answered" if probe.detect(camera, photo("zidane", (1920, 1080))) else "empty")
except AssertionError:
    print("alone", [name for name in probe.node.get_node_names() if name != "probe"])
probe.close()
"""


def look(prefix, seconds):
    command = [*prefix, sys.executable, "-c", CAMERA, str(seconds)]
    return subprocess.check_output(command, cwd=ROOT, text=True, timeout=90).strip()


def test_by_default_a_local_camera_is_heard_and_another_host_sees_nothing(plain_ros, hosts, spawn, coco_onnx):
    spawn(*hosts[0], *KEENSIGHT, "run", "detector", "--model", coco_onnx)
    assert look(hosts[0], 30) == "answered"
    assert look([*hosts[1], *with_own_shm("1g")], 5) == "alone []"
    sockets = subprocess.check_output([*hosts[0], "ss", "-Hlnu"], text=True).splitlines()
    assert sockets and all(line.split()[3].startswith("127.0.0.1:") for line in sockets)


def test_the_network_flag_reaches_another_host(plain_ros, hosts, spawn, coco_onnx):
    spawn(*hosts[0], *KEENSIGHT, "run", "detector", "--model", coco_onnx, "--network")
    assert look([*hosts[1], *with_own_shm("1g")], 30) == "answered"


def test_detections_keep_coming_over_a_link_that_loses_5_per_cent(plain_ros, hosts, spawn, monkeypatch):
    for host in hosts:
        lose_packets(host, 5)
    spawn(*hosts[0], *KEENSIGHT, "run", "detector", "--imgsz", 320, "--network")
    monkeypatch.setenv(dds.PROFILE_VARIABLE, keensight("dds", "--radio").stdout.strip())
    camera = [*hosts[1], *with_own_shm("1g"), sys.executable, "-m", "tests.support.radio", "1920", "15", "reliable"]
    counts = list(map(int, subprocess.check_output(camera, cwd=ROOT, timeout=120).split()))
    assert sum(counts) > 75 and all(sum(counts[second : second + 3]) for second in range(3, 13)), counts
    assert "counter packets 0" not in subprocess.check_output([*hosts[0], "nft", "list", "ruleset"], text=True)


def test_dockers_small_shared_memory_still_works(plain_ros, hosts, spawn, coco_onnx, tmp_path):
    from tests.support.assets import PHOTOS

    demo = spawn(*hosts[0], *with_own_shm("64m"), *KEENSIGHT, "demo", PHOTOS, "--model", coco_onnx, "--out", tmp_path)
    assert demo.wait(60) == 0
    assert "--shm-size" in demo.log.read_text() and "in 2 frames" in demo.log.read_text()


def test_security_that_cannot_be_had_is_not_silently_dropped(ros_domain, monkeypatch):
    pytest.importorskip("tests.support.ros")
    monkeypatch.setenv("ROS_SECURITY_ENABLE", "true")
    monkeypatch.setenv("ROS_SECURITY_STRATEGY", "Enforce")
    assert "ROS" in keensight("run", "detector", status=1).stderr
