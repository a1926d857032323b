"""The demo's drive through each interface."""

import json
import os
import socket
import time

import numpy as np
import pytest

from keensight.io.bags.bag import Bag
from keensight.io.ros import cdr, msg_types
from keensight.io.ros.boxes3d import decode_boxes3d
from keensight.io.sources import DEMO_DRIVE
from tests.support.programs import KEENSIGHT, keensight

EGO = "/carla/ego_vehicle"


def lines(folder):
    return [json.loads(line)["detections"] for line in (folder / "detections.jsonl").read_text().splitlines()]


def test_the_demo_and_the_command_give_the_same_3d_boxes(coco_onnx, ros_domain, tmp_path):
    keensight("demo", "--preset", "vehicle", "--model", coco_onnx, "--out", tmp_path / "demo")
    classes = "person,bicycle,car,motorcycle,bus,truck,traffic light,stop sign"
    keensight("detect", DEMO_DRIVE, "--model", coco_onnx, "--classes", classes, "--out", tmp_path / "command")
    frames = lines(tmp_path / "demo")
    assert frames == lines(tmp_path / "command")
    cars = [each["box3d"] for frame in frames for each in frame if each["label"] == "car" and "box3d" in each]
    speeds = {True: [], False: []}
    for box in (box for box in cars if "velocity" in box and box["range_from"] == "lidar"):
        speeds[2 < box["centre"][1] < 5].append(box["velocity"][0])
    assert np.median(speeds[True]) == pytest.approx(-6, abs=0.4) and np.median(np.abs(speeds[False])) < 0.3
    assert {box["frame"] for box in cars} == {"ego_vehicle"}
    assert "The 3D boxes from above" in (tmp_path / "demo/report.html").read_text()
    assert Bag(tmp_path / "demo/bag", print).topics["/detections_3d"].messages == len(frames)


def test_a_live_node_finds_its_lidar_and_names_its_silence(coco_onnx, probe, spawn):
    spawn(*KEENSIGHT, "run", "vehicle", "--model", coco_onnx, "--topic", f"{EGO}/rgb/image")
    outputs = {"detections_3d": msg_types.DETECTIONS_3D, "obstacles": msg_types.CLOUD}
    for topic, kind in (outputs | {"detections_3d/markers": msg_types.MARKERS}).items():
        probe.listen(topic, kind)
    bag = Bag(DEMO_DRIVE, print)
    topics = ["/tf", f"{EGO}/lidar", f"{EGO}/rgb/camera_info", f"{EGO}/rgb/image/compressed"]
    publishers = {topic: probe.camera(topic, bag.topics[topic].msg_type) for topic in topics}
    messages = list(bag.messages(topics))

    def publish(step, without=""):
        for message in messages[4 * step : 4 * step + 4]:
            if message.topic != without:
                publishers[message.topic].publish(message.data)

    probe.status("Range from lidar", repeat=lambda: publish(0), period=0.3)
    probe.wait(1, repeat=lambda: publish(0), period=0.3)
    boxes = [box for _, box in decode_boxes3d(probe.heard["detections_3d"][-1])[1].with_box3d()]
    truths = decode_boxes3d(next(bag.messages([f"{EGO}/objects"])).data)[1].with_box3d()
    nearest = min(boxes, key=lambda box: box.centre[0])
    assert min(np.linalg.norm(nearest.centre - true.centre) for _, true in truths) < 2  # it starts near the origin
    outline = cdr.decode(probe.heard["obstacles"][-1], msg_types.CLOUD).data.view("<f4").reshape(-1, 3)
    assert np.linalg.norm(outline[:, :2] - nearest.corners()[0, :2], axis=1).min() < 0.06
    markers = cdr.decode(probe.heard["detections_3d/markers"][-1], msg_types.MARKERS).markers
    assert sum(marker.ns == "boxes" for marker in markers) == len(boxes)
    status = probe.status(f"{EGO}/lidar is stale", repeat=lambda: publish(10, without=f"{EGO}/lidar"), period=0.3)
    assert "Range from ground" in status.message


def test_a_bag_is_a_data_set(coco_pt, coco_onnx, tmp_path):
    keensight("eval", DEMO_DRIVE, "--model", coco_onnx, "--attack", "none", "--limit", 4, "--out", tmp_path / "scores")
    metrics = json.loads((tmp_path / "scores/metrics.json").read_text())
    assert metrics["clean"]["map50"] > 0.2 and metrics["tracks"]["hota"] > 0.3 and metrics["tracks"]["frames"] == 30
    assert metrics["boxes3d"]["median_error"] < 0.5
    assert "Tracks and 3D boxes" in (tmp_path / "scores/report.html").read_text()
    flags = ["--model", coco_pt, "--epochs", 1, "--imgsz", 64, "--batch", 16, "--out", tmp_path / "trained"]
    keensight("train", DEMO_DRIVE, *flags)
    assert (tmp_path / "trained/model.pt").is_file()


def test_an_unreachable_hub_is_named_at_once(coco_pt, ros_domain, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        closed = f"http://127.0.0.1:{free.getsockname()[1]}"
    environment = os.environ | {"HF_ENDPOINT": closed, "KEENSIGHT_CACHE": str(tmp_path)}
    start = time.monotonic()
    said = keensight("run", "vehicle", status=1, env=environment).stderr
    assert "--model yolo11n.pt" in said and "Retrying" not in said and time.monotonic() - start < 20
