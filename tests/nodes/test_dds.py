import os
import subprocess
import sys
import time

import pytest

from keensight.core.errors import SettingsError
from keensight.nodes import dds
from keensight.nodes.dds_profile import profile_text, write_profile
from tests.support.assets import ROOT
from tests.support.hosts import lose_packets, with_own_shm
from tests.support.programs import KEENSIGHT, keensight

PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"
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


def test_an_exported_local_profile_is_a_request_to_stay_local():
    assert not dds.wants_network({PROFILE: str(write_profile(network=False, radio=False)), RANGE: "SYSTEM_DEFAULT"})


def test_the_profile_uses_the_tags_of_its_fast_dds(monkeypatch):
    for distribution, tag in (("jazzy", "<heartbeatPeriod>"), ("kilted", "<heartbeat_period>")):
        monkeypatch.setenv("ROS_DISTRO", distribution)
        assert tag in profile_text(network=True)


def situation(name, folder):
    """The variables under which 0.4.0 listened on every interface."""
    exported, own = folder / "keensight-local-0.xml", folder / "mine.xml"
    if name == "emptied":
        exported.touch()
    elif name == "new variable":
        exported.write_text(profile_text(network=False))
    own.write_text(profile_text(network=False))
    (folder / "DEFAULT_FASTRTPS_PROFILES.xml").write_text(profile_text(network=True).replace('"keensight"', '"a"'))
    return {
        "deleted": {PROFILE: exported},
        "emptied": {PROFILE: exported},
        "new variable": {"FASTDDS_DEFAULT_PROFILES_FILE": exported},
        "network profile": {PROFILE: write_profile(network=True, radio=False)},
        "own loopback profile": {PROFILE: own},
        "no cache": {"KEENSIGHT_CACHE": "/proc/none", "XDG_DATA_HOME": "/proc/none"},
        "localhost only": {"ROS_LOCALHOST_ONLY": "1"},
        "localhost range": {RANGE: "LOCALHOST"},
        "ros2 run": {RANGE: "SUBNET", "ROS_DISTRO": "jazzy"},
    }[name]


def test_no_socket_is_beyond_loopback_however_it_is_started(plain_ros, hosts, spawn, tmp_path):
    names = ["deleted", "emptied", "new variable", "network profile", "own loopback profile", "no cache"]
    for name in [*names, "localhost only", "localhost range", "ros2 run"]:
        (folder := tmp_path / name).mkdir()
        variables = [f"{key}={value}" for key, value in situation(name, folder).items()]
        command = [*KEENSIGHT, "run", "detector", "--no-autostart"]
        if name == "ros2 run":
            command = [sys.executable, ROOT / "scripts/detector", "--ros-args", "-p", "autostart:=false"]
        node = spawn(*hosts[0], "env", *variables, *command, cwd=folder)
        while "Not active" not in node.log.read_text():
            assert node.poll() is None, name
            time.sleep(0.05)
        sockets = subprocess.check_output([*hosts[0], "ss", "-Hlnut"], text=True).splitlines()
        assert sockets and all(line.split()[4].startswith("127.0.0.1:") for line in sockets), name
        node.terminate()
        node.wait()


def test_another_middleware_needs_the_network_flag(monkeypatch):
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_cyclonedds_cpp")
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", "1")
    with pytest.raises(SettingsError, match="--network"), dds.configured(network=False):
        pass
    with dds.configured(network=dds.opens_network(True)):
        assert os.environ["ROS_LOCALHOST_ONLY"] == "1"  # ROS's own variables are then in charge


def test_a_set_up_that_cannot_stay_local_is_refused(plain_ros, hosts, spawn, tmp_path):
    (tmp_path / "open.xml").write_text(profile_text(network=True))
    # It looks local, and Fast DDS discards it for its unknown tag.
    (tmp_path / "odd.xml").write_text(profile_text(network=False).replace("<rtps>", "<rtps><odd/>"))
    for variable, message in [
        (f"{PROFILE}={tmp_path}/open.xml", "cannot keep DDS on this machine"),
        (f"{PROFILE}={tmp_path}/odd.xml", "it listens on 0.0.0.0"),
    ]:
        node = spawn(*hosts[0], "env", variable, *KEENSIGHT, "run", "detector")
        assert node.wait(60) == 1 and message in node.log.read_text() and "--network" in node.log.read_text()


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
    monkeypatch.setenv(PROFILE, keensight("dds", "--radio").stdout.strip())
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
