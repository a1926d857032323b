import os
import shutil
import subprocess
import sys

import pytest

from keensight.nodes import dds
from tests.support.assets import ROOT
from tests.support.programs import KEENSIGHT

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


@pytest.fixture
def hosts():
    """Two network namespaces joined by a cable, and nothing else. Gives the command prefix of each."""
    pytest.importorskip("tests.support.ros")
    names = [f"keensight-{os.getpid()}-{side}" for side in "ab"]
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", names[0]], capture_output=True).returncode:
        pytest.skip("network namespaces need root and iproute2")
    steps = [f"netns add {names[1]}", f"-n {names[0]} link add eth0 type veth peer name eth0 netns {names[1]}"]
    for number, name in enumerate(names, 1):
        steps += [f"-n {name} addr add 10.77.0.{number}/24 dev eth0", f"-n {name} link set lo up"]
        steps += [f"-n {name} link set eth0 up", f"-n {name} route add 224.0.0.0/4 dev eth0"]
    try:
        for step in steps:
            subprocess.run(["ip", *step.split()], check=True)
        yield [["ip", "netns", "exec", name] for name in names]
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False)


def with_own_shm(size):
    return ["unshare", "-m", "sh", "-c", f'mount -t tmpfs -o size={size} shm /dev/shm && exec "$@"', "sh"]


@pytest.fixture
def plain_ros(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("ROS_", "FAST")) and name != "ROS_DISTRO"]:
        monkeypatch.delenv(name)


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


def test_dockers_small_shared_memory_still_works(plain_ros, hosts, spawn, coco_onnx, tmp_path):
    from tests.support.assets import PHOTOS

    demo = spawn(*hosts[0], *with_own_shm("64m"), *KEENSIGHT, "demo", PHOTOS, "--model", coco_onnx, "--out", tmp_path)
    assert demo.wait(60) == 0
    assert "--shm-size" in demo.log.read_text() and "in 2 frames" in demo.log.read_text()
