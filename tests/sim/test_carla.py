"""The real client library against tests/support/carla_server.py, which is not a real server."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np
import pymap3d
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keensight import open_source
from keensight.core.pose import Pose
from keensight.io.bags.bag import Bag
from keensight.io.ros import cdr, msg_types
from keensight.io.ros.images import decode_image
from tests.support import carla_server
from tests.support.assets import ROOT
from tests.support.carla_server import SETTINGS, SPAWN_POINTS, CarlaServer
from tests.support.flights import truths_of
from tests.support.programs import KEENSIGHT, keensight
from tests.support.simulation import RIG, camera_points, pixels_of, pose_in

EGO = "/carla/ego_vehicle"
KINDS = {"/tf": msg_types.TF, "/clock": msg_types.CLOCK, f"{EGO}/lidar": msg_types.CLOUD, f"{EGO}/gnss": msg_types.FIX}
KINDS |= {
    f"{EGO}/objects": msg_types.DETECTIONS_3D,
    f"{EGO}/imu": msg_types.IMU,
    f"{EGO}/odometry": msg_types.ODOMETRY,
    f"{EGO}/rgb/ground_truth": msg_types.DETECTIONS,
}
KINDS |= {f"{EGO}/{name}/image": msg_types.IMAGE for name in ("rgb", "depth", "semantic", "instance")}
KINDS |= {f"{EGO}/depth/camera_info": msg_types.CAMERA_INFO}


@pytest.fixture
def server():
    with closing(CarlaServer()) as running:
        yield running


@pytest.fixture
def bridge(tmp_path, spawn, ros_domain):
    def start(port, *flags, rig=RIG):
        (tmp_path / "objects.json").write_text(json.dumps(rig))
        (tmp_path / "bridge.yaml").write_text(
            "simulator:\n  ros__parameters:\n    simulator: carla\n    timeout: 2.0\n"
        )
        address = ["--host", "127.0.0.1", "--port", port, "--objects-definition-file", tmp_path / "objects.json"]
        return spawn(*KEENSIGHT, "run", tmp_path / "bridge.yaml", *address, *flags)

    return start


def one_step(probe, kinds):
    """Each topic's message for one stamp."""
    for topic, kind in kinds.items():
        probe.listen(topic, kind)

    def complete():
        steps = defaultdict(dict)
        for topic, kind in kinds.items():
            for message in (cdr.decode(data, kind) for data in probe.heard[topic][-4:]):
                header = message.transforms[0].header if kind == msg_types.TF else getattr(message, "header", None)
                stamp = header.stamp if header else message.clock
                steps[stamp.sec, stamp.nanosec][topic.removeprefix("/carla/")] = [message]
        return next((step for step in steps.values() if len(step) == len(kinds)), None)

    return probe.until(complete)


@given(st.lists(st.floats(-85, 85), min_size=6, max_size=6))
def test_poses_are_carlas_own_in_a_mirror(values):
    from keensight.sim.carla import convert

    transform = convert.to_transform(pose := Pose.of(*values))
    mirrored = np.diag([1, -1, 1, 1]) @ transform.get_matrix() @ np.diag([1, -1, 1, 1])
    np.testing.assert_allclose(mirrored[:3], np.column_stack([pose.rotation, pose.position]), atol=1e-4)
    np.testing.assert_allclose(convert.to_pose(transform).rotation, pose.rotation, atol=1e-5)


def test_raw_buffers():
    from keensight.sim.carla import convert

    raw = np.random.default_rng(0).integers(0, 256, (30, 40, 4), np.uint8)
    np.testing.assert_allclose(
        convert.depth(raw.tobytes(), 40, 30), raw @ (65536, 256, 1, 0) * 1000 / (2**24 - 1), 1e-6
    )
    assert convert.lidar(np.array([1, 2, 3, 0.5], "<f4").tobytes()).tolist() == [(1, -2, 3, 0.5)]
    assert convert.legend().paint(np.array([[14, 12, 1]], np.uint8)).tolist() == [
        [[142, 0, 0, 255], [60, 20, 220, 255], [128, 64, 128, 255]]
    ]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP])
def test_the_bridge_publishes_takes_control_and_cleans_up(server, bridge, probe, ending):
    other = server.add("vehicle.tesla.model3", SPAWN_POINTS[1])
    node = bridge(server.port)
    probe.listen(f"{EGO}/slow/image", msg_types.IMAGE)
    topics = one_step(probe, KINDS)
    assert server.settings[:3] == [True, False, [True, 0.05]]
    [truth] = topics["ego_vehicle/rgb/ground_truth"][0].detections
    car = pixels_of(topics["ego_vehicle/instance/image"][0])[..., 2] == 14
    assert (truth.id, truth.results[0].hypothesis.class_id, truth.bbox.size_x * truth.bbox.size_y) == (
        str(other),
        "car",
        car.sum(),
    )
    assert (pixels_of(topics["ego_vehicle/rgb/image"][0])[car, :3] == (0, 0, 200)).all()
    assert (pixels_of(topics["ego_vehicle/semantic/image"][0])[car, :3] == (142, 0, 0)).all()
    # The other car is at (22, 26) in CARLA. A pixel there is 0.08 m.
    assert camera_points(topics, "ego_vehicle/depth")[car].mean(axis=0) == pytest.approx((22, -26, 0), abs=0.08)
    point = topics["ego_vehicle/lidar"][0].data.view("<f4")[:3]
    assert pose_in(topics["/tf"][0], "ego_vehicle/lidar").apply(point) == pytest.approx((22, -26, 0), abs=0.001)
    imu, twist = topics["ego_vehicle/imu"][0], topics["ego_vehicle/odometry"][0].twist.twist
    assert (imu.angular_velocity.x, imu.angular_velocity.y, imu.linear_acceleration.y) == pytest.approx((-0.1, 0.2, -2))
    assert (twist.linear.x, twist.linear.y, twist.angular.z) == pytest.approx((4.598, -1.964, -np.pi / 2), abs=0.001)
    fix = topics["ego_vehicle/gnss"][0]
    east, north, _ = pymap3d.geodetic2enu(fix.latitude, fix.longitude, 0, *carla_server.ORIGIN)
    assert (east, north) == pytest.approx((10, -20), abs=0.2)
    [seen] = topics["ego_vehicle/objects"][0].detections
    centre = seen.bbox.center.position
    assert (seen.id, centre.x, centre.y, seen.bbox.size.x) == (str(other), 22, -26, 2)
    probe.until(lambda: len(probe.heard[f"{EGO}/slow/image"]) > 3)
    stamps = [decode_image(data, msg_types.IMAGE).stamp for data in probe.heard[f"{EGO}/slow/image"]]
    assert np.diff(stamps) == pytest.approx(0.45e9, abs=1000)

    [ego] = [actor for actor in server.actors.values() if actor.attributes["role_name"] == "ego_vehicle"]
    pedals = probe.camera(f"{EGO}/vehicle_control_cmd", msg_types.VEHICLE_CONTROL)
    command = cdr.serialize(msg_types.VEHICLE_CONTROL, cdr.header(0, ""), 7.0, -0.5, 0.0, False, True, 0, False)
    assert probe.until(lambda: ego.controls, repeat=lambda: pedals.publish(command))[0] == [
        1,
        -0.5,
        0,
        False,
        True,
        False,
        0,
    ]
    node.send_signal(ending)
    assert node.wait(20) == 0 and list(server.actors) == [other] and server.settings == SETTINGS


def test_it_survives_a_late_a_stalled_and_a_restarted_server(bridge, probe):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    node = bridge(port, "--town", "Town03")
    probe.status("No CARLA server answers")
    with closing(CarlaServer(port)) as first:
        probe.status("Stepping")
        spawned = set(first.actors)
        first.answering.clear()
        probe.status("CARLA server")
        first.answering.set()
        probe.status("Stepping")
        assert first.town == "Town03" and len(first.actors) == len(spawned)
    probe.status("CARLA server")
    with closing(CarlaServer(port)) as second:
        probe.status("Stepping")
        assert len(second.actors) == len(spawned)
        node.terminate()
        assert node.wait(20) == 0 and not second.actors and second.settings == SETTINGS


def test_it_attaches_to_another_clients_actors_and_leaves_them(server, bridge, probe):
    node = bridge(server.port, "--objects-definition-file", "none", "--passive")
    probe.status("No actor has the role")
    with server._lock:
        hero = server.add("vehicle.tesla.model3", SPAWN_POINTS[0], role_name="hero")
        server.add(
            "sensor.camera.rgb",
            [[1.0, 0, 2], [0, 10.0, 0]],
            hero,
            role_name="front",
            image_size_x=200,
            image_size_y=100,
        )
        server.add("vehicle.tesla.model3", SPAWN_POINTS[1])
    before = list(server.actors)
    topics = one_step(
        probe, {"/carla/hero/front/image": msg_types.IMAGE, "/carla/hero/front/ground_truth": msg_types.DETECTIONS}
    )
    columns = np.nonzero(pixels_of(topics["hero/front/image"][0])[..., 2] == 200)[1]
    assert topics["hero/front/ground_truth"][0].detections[0].bbox.center.position.x == columns.mean() + 0.5
    assert server.settings == SETTINGS
    node.terminate()
    assert node.wait(20) == 0 and list(server.actors) == before


def test_a_uav_flies_its_waypoints(server, bridge, probe):
    camera = {
        "type": "sensor.camera.depth",
        "id": "depth",
        "spawn_point": {"pitch": 90},
        "image_size_x": 400,
        "image_size_y": 400,
    }
    uav = {
        "type": "uav",
        "id": "uav",
        "speed": 2,
        "waypoints": [{"x": 15, "y": -26, "z": 20}, {"x": 30, "y": -26, "z": 20}],
        "sensors": [camera],
    }
    server.add("vehicle.tesla.model3", SPAWN_POINTS[1])
    bridge(server.port, rig={"objects": [uav]})
    kinds = {
        "/tf": msg_types.TF,
        "/carla/uav/depth/image": msg_types.IMAGE,
        "/carla/uav/depth/camera_info": msg_types.CAMERA_INFO,
    }
    topics = one_step(probe, kinds)
    points = camera_points(topics, "uav/depth")
    assert points[points[..., 2] > -1].mean(axis=0) == pytest.approx((22, -26, 0), abs=0.1)
    probe.wait(0.5)
    assert pose_in(one_step(probe, kinds)["/tf"][0], "uav").position[0] > pose_in(topics["/tf"][0], "uav").position[0]


def test_a_wrong_blueprint_ends_the_bridge_cleanly(server, bridge):
    node = bridge(server.port, rig=json.loads(json.dumps(RIG).replace("model3", "model4")))
    assert node.wait(30) == 1 and "Did you mean 'vehicle.tesla.model3'" in node.log.read_text()
    assert not server.actors and server.settings == SETTINGS


def test_plans_record_in_carla(server, tmp_path):
    flags = ["--carla", f"127.0.0.1:{server.port}", "--frames", 2, "--size", "64x64", "--out"]
    keensight("sim", "record", "repaint", *flags, tmp_path / "nine")
    frames = list(open_source(tmp_path / "nine"))
    assert [frame.image[38, 32, 2::-1].tolist() for frame in frames[:3]] == [[128] * 3, [0, 0, 0], [0, 0, 255]]
    assert [list(found.labels) for found in truths_of(frames).values()] == [["car"]] * 18
    keensight("sim", "record", "flight", *flags, tmp_path / "flight", "--height", 20, "--size", "256x256", "--fov", 100)
    assert [len(found) for found in truths_of(open_source(tmp_path / "flight")).values()] == [2, 2]
    refused = keensight(
        "sim", "record", "repaint", *flags, tmp_path / "van", "--vehicle", "vehicle.stubborn.van", status=1
    )
    assert "same in black and white" in refused.stderr
    assert not server.actors and server.settings == SETTINGS and not any(server.weather)


def test_a_carla_without_tesla_or_weather_still_records_a_drive(server, tmp_path):
    server.lacks, server.keeps_weather = {"vehicle.tesla.model3"}, True
    flags = ["--carla", f"127.0.0.1:{server.port}", "--frames", 2, "--size", "64x64", "--out", tmp_path / "drive"]
    said = keensight("sim", "record", "drive", *flags).stderr
    assert "vehicle.lincoln.mkz takes its place" in said and "cannot change its weather" in said
    bag = Bag(tmp_path / "drive", print)
    imu, odometry = (
        cdr.decode(next(bag.messages([f"{EGO}/{name}"])).data, kind)
        for name, kind in (("imu", msg_types.IMU), ("odometry", msg_types.ODOMETRY))
    )
    assert imu.angular_velocity.z == pytest.approx(odometry.twist.twist.angular.z, abs=1e-4)
    assert abs(imu.angular_velocity.z) > 1e-3
    assert bag.topics[f"{EGO}/lidar"].messages == bag.topics[f"{EGO}/objects"].messages == 2


def test_an_aborted_traffic_manager_does_not_end_the_bridge(hosts):
    """The traffic manager listens on every interface, so this runs on a host of its own."""
    script = "from tests.sim.test_carla import abort_traffic; abort_traffic()"
    subprocess.run([*hosts[0], sys.executable, "-c", script], cwd=ROOT, check=True, timeout=120)


def abort_traffic():
    def wait_until_driven():
        server.driven.clear()
        deadline = time.monotonic() + 40
        while not server.driven.intersection(server.actors):
            assert time.monotonic() < deadline and node.poll() is None
            time.sleep(0.1)

    with closing(CarlaServer()) as server, tempfile.NamedTemporaryFile("w", suffix=".yaml") as config:
        print("simulator: {ros__parameters: {simulator: carla, autopilot: true}}", file=config, flush=True)
        with subprocess.Popen([*KEENSIGHT, "run", config.name, "--port", str(server.port)]) as node:
            try:
                wait_until_driven()
                tasks = Path(f"/proc/{node.pid}/task")
                os.kill(int("".join(file.read_text() for file in tasks.glob("*/children"))), signal.SIGABRT)
                time.sleep(0.5)
                wait_until_driven()
            finally:
                node.terminate()
        assert node.returncode == 0 and not server.actors
