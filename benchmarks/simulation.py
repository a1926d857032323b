"""The stage's realism and speed, and the bridge's. python -m benchmarks.simulation [realism|stage|bridge ...]"""

import ctypes
import json
import os
import struct
import subprocess
from contextlib import closing

import numpy as np

from benchmarks import common
from keensight import Detections, Detector, open_source
from keensight.io.datasets.dataset import Dataset, Sample
from keensight.io.ros import messages, msg_types
from keensight.io.ros.images import encode_pixels
from keensight.robust import metrics
from keensight.sim.carla import convert
from tests.support.carla_server import SPAWN_POINTS, CarlaServer
from tests.support.flights import truths_of
from tests.support.programs import KEENSIGHT

VEHICLES = {name: [] for name in ("sedan", "hatchback", "suv")}
VEHICLES |= {mesh: ["--skies", common.DATA / "skies"] for mesh in sorted(common.DATA.glob("vehicles/*/meshes/*.obj"))}
WIDTH, HEIGHT, POINTS = 1920, 1080, 100_000


def realism():
    detector, rows = Detector(common.our_model(), conf=metrics.MAP_CONF, classes="car"), []
    for seed, (vehicle, flags) in enumerate(VEHICLES.items(), 1):
        name = getattr(vehicle, "name", vehicle)
        path, _ = common.recording(
            "orbit", f"orbit-{name}", "--vehicle", vehicle, "--frames", 54, "--seed", seed, *flags
        )
        frames = list(open_source(path))
        truths = truths_of(frames)
        samples = [Sample(path, frame.size, truths[frame.stamp], Detections()) for frame in frames]
        score = metrics.score(Dataset(name, "stage", ("car",), samples), [detector(frame) for frame in frames], 0.25)
        rows.append([name, f"{score['map50']:.3f}", f"{score['recall']:.2f}"])
    common.table(["COCO YOLO11n, 54 poses", "Car AP50", "Found at 0.25"], rows)


def stage():
    runs = {
        "100 poses in nine paints at 320²": ("repaint", "repaint", "--frames", 100),
        "a 60-frame 720p flight": ("flight", "flight-2", "--seed", 2),
    }
    rows = [[name, f"{common.recording(*run, fresh=True)[1]:.0f} s"] for name, run in runs.items()]
    common.table(["keensight sim record", "Start to exit"], rows)


def bridge():
    from rclpy.serialization import serialize_message
    from sensor_msgs.msg import Image, PointCloud2

    from tests.support.ros import Probe, figures

    rng = np.random.default_rng(0)
    picture, cloud = (
        rng.integers(0, 256, (HEIGHT, WIDTH, 4), np.uint8).tobytes(),
        rng.random(4 * POINTS, np.float32).tobytes(),
    )

    def image_message(pixels):  # as cv_bridge fills it
        message = Image(height=HEIGHT, width=WIDTH, step=4 * WIDTH)
        message.data.frombytes(pixels.tobytes())
        return serialize_message(message)

    def packed_one_by_one():
        points, layout = (
            np.frombuffer(cloud, np.float32).reshape(-1, 4) * np.float32((1, -1, 1, 1)),
            struct.Struct("<4f"),
        )
        packed, message = ctypes.create_string_buffer(len(cloud)), PointCloud2()
        for number, point in enumerate(points):
            layout.pack_into(packed, 16 * number, *point)
        message.data.frombytes(packed.raw)
        return serialize_message(message)

    pixels, scales = convert.bgra(picture, WIDTH, HEIGHT), np.array([65536.0, 256, 1, 0]) * 1000 / (2**24 - 1)
    ways = {
        "colour": (lambda: image_message(pixels), lambda: encode_pixels(pixels, "bgra8", 0, "a")),
        "depth": (
            lambda: image_message(np.dot(pixels, scales).astype(np.float32)),
            lambda: encode_pixels(convert.depth(picture, WIDTH, HEIGHT), "32FC1", 0, "a"),
        ),
        "lidar": (packed_one_by_one, lambda: messages.encode_cloud(convert.lidar(cloud), 0, "a")),
    }
    times = {name: [common.median_ms(way, 9) for way in pair] for name, pair in ways.items()}
    times["all three"] = np.sum(list(times.values()), axis=0)
    rows = [[name, f"{peer:.1f}", f"{ours:.1f}", f"{peer / ours:.1f}×"] for name, (peer, ours) in times.items()]
    common.table(["Raw buffer to message, ms", "carla_ros_bridge's way", "Keensight", ""], rows)

    lens = {"image_size_x": WIDTH, "image_size_y": HEIGHT}
    sensors = [{"type": f"sensor.camera.{kind}", "id": kind, **lens} for kind in ("rgb", "depth")]
    sensors.append({"type": "sensor.lidar.ray_cast", "id": "lidar", "points_per_second": 20 * POINTS})
    rig, config = common.WORK / "objects.json", common.WORK / "bridge.yaml"
    rig.write_text(json.dumps({"objects": [{"type": "vehicle.tesla.model3", "id": "ego", "sensors": sensors}]}))
    config.write_text("simulator: {ros__parameters: {simulator: carla, host: 127.0.0.1, real_time: false}}")
    os.environ.update(ROS_DOMAIN_ID="38", ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
    common.export_local_dds_profile()
    with closing(CarlaServer()) as server, closing(Probe()) as probe:
        server.frozen_pictures = {}
        server.add("vehicle.tesla.model3", SPAWN_POINTS[1])
        heard = dict.fromkeys(("rgb/image", "depth/image", "lidar", "rgb/ground_truth"), 0)
        for topic, kind in zip(
            heard, (msg_types.IMAGE, msg_types.IMAGE, msg_types.CLOUD, msg_types.DETECTIONS), strict=True
        ):
            probe.listen(f"/carla/ego/{topic}", kind, lambda _, topic=topic: heard.update({topic: heard[topic] + 1}))
        node = subprocess.Popen(
            [*KEENSIGHT, "run", config, "--port", str(server.port), "--objects-definition-file", rig]
        )
        try:
            probe.until(lambda: min(heard.values()) > 20)
            before = dict(heard)
            probe.wait(10)
            rows = [[topic, f"{(count - before[topic]) / 10:.1f}"] for topic, count in heard.items()]
            rows.append(["the node's own rate_hz", figures(probe.status("Stepping"))["rate_hz"]])
        finally:
            node.terminate()
            node.wait()
    common.table(["Received from the node", "Hz"], rows)


if __name__ == "__main__":
    common.run_parts(realism, stage, bridge)
