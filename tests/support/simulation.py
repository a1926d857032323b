"""A small rig, and reading a simulator's messages as a user would."""

import numpy as np

from keensight.core.telemetry import Telemetry
from keensight.io.ros import cdr, msg_types
from keensight.io.ros.msg_types import RosMessage
from tests.support.flights import lens_in, samples_of

_CAMERA = {
    "spawn_point": {"x": 1.0, "y": 0.2, "z": 2.4, "pitch": 8, "yaw": -10},
    "image_size_x": 320,
    "image_size_y": 200,
}
_LIDAR = {"spawn_point": {"x": 1.0, "y": 0.2, "z": 2.4, "yaw": 25}, "range": 40, "points_per_second": 200_000}
RIG = {
    "objects": [
        {"type": "sensor.pseudo.actor_list", "id": "actor_list"},
        {
            "type": "vehicle.tesla.model3",
            "id": "ego_vehicle",
            "sensors": [
                {"type": "sensor.camera.rgb", "id": "rgb", **_CAMERA},
                {"type": "sensor.camera.depth", "id": "depth", **_CAMERA},
                {"type": "sensor.camera.semantic_segmentation", "id": "semantic", **_CAMERA},
                {"type": "sensor.camera.instance_segmentation", "id": "instance", **_CAMERA},
                {
                    "type": "sensor.camera.rgb",
                    "id": "slow",
                    "sensor_tick": 0.45,
                    "image_size_x": 32,
                    "image_size_y": 32,
                },
                {"type": "sensor.lidar.ray_cast", "id": "lidar", **_LIDAR},
                {"type": "sensor.other.gnss", "id": "gnss"},
                {"type": "sensor.other.imu", "id": "imu"},
                {"type": "sensor.pseudo.odom", "id": "odometry"},
                {"type": "sensor.pseudo.objects", "id": "objects"},
                {"type": "sensor.pseudo.tf", "id": "tf"},
            ],
        },
    ]
}


def pixels_of(message):
    kind = {"32FC1": "<f4", "bgra8": "4u1"}[message.encoding]
    flat = np.frombuffer(message.data, kind)
    return flat.reshape(message.height, message.width, *flat.shape[1:])


def pose_in(transforms, child, parent="map"):
    data = bytes(cdr.typestore().serialize_cdr(transforms, msg_types.TF))
    return Telemetry(samples_of([RosMessage("/tf_static", msg_types.TF, data)])).transforms.lookup(child, parent, 0, 1)


def camera_points(topics, camera):
    """Each pixel of a depth camera in the map, by its camera_info and TF."""
    depth, lens = pixels_of(topics[f"{camera}/image"][0]), lens_in(topics[f"{camera}/camera_info"][0])
    rays = lens.rays(np.indices(depth.shape)[::-1].reshape(2, -1).T + 0.5)
    return pose_in(topics["/tf"][0], camera).apply(rays * depth.reshape(-1, 1)).reshape(*depth.shape, 3)
