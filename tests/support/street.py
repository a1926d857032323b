"""A street of solid boxes, and what a vehicle's sensors measure in it."""

import numpy as np

from keensight import Detections
from keensight.core.box3d import Box3D
from keensight.core.camera import Intrinsics
from keensight.core.pose import OPTICAL, Pose

LENS = Intrinsics.from_fov((640, 360), 80)
CAMERA = Pose.of(1.5, 0, 1.6) @ OPTICAL
LIDAR = Pose.of(1, 0, 1.9, yaw=90)


def car(x, y, yaw=0, size=(4.1, 1.72, 1.52)):
    return Box3D("base_link", np.array([x, y, size[2] / 2]), np.array(size), np.radians(yaw))


def distances(solids, sensor, rays):
    """To the nearest solid or the ground, in lengths of each ray."""
    rays = rays @ sensor.rotation.T
    with np.errstate(divide="ignore", invalid="ignore"):
        nearest = np.where(rays[:, 2] < 0, -sensor.position[2] / rays[:, 2], np.inf)
        for solid in solids:
            start, local = solid.pose.inverse().apply(sensor.position), rays @ solid.pose.rotation
            ends = np.sort([(side * solid.size / 2 - start) / local for side in (-1, 1)], axis=0)
            enters, leaves = ends[0].max(axis=1), ends[1].min(axis=1)
            nearest = np.where((enters > 0) & (enters < leaves), np.minimum(nearest, enters), nearest)
    return nearest


def sweep(solids):
    across, up = np.meshgrid(np.radians(np.arange(0, 360, 0.3)), np.radians(np.linspace(-24, 2, 48)))
    rays = np.stack([np.cos(across), np.sin(across), np.tan(up)], axis=-1).reshape(-1, 3)
    with np.errstate(invalid="ignore"):
        return (rays * distances(solids, LIDAR, rays)[:, None]).astype(np.float32)


def depth_image(solids):
    pixels = np.stack(np.meshgrid(*(np.arange(side) + 0.5 for side in LENS.size)), axis=-1)
    return distances(solids, CAMERA, LENS.rays(pixels)).reshape(LENS.size[::-1]).astype(np.float32)


def detections(cars):
    corners = CAMERA.inverse().apply([each.corners() for each in cars])
    corners[..., 2] = corners[..., 2].clip(0.1)
    pixels = LENS.project(corners).reshape(-1, 8, 2).clip(0, LENS.size)
    boxes = np.concatenate([pixels.min(axis=1), pixels.max(axis=1)], axis=1).astype(np.float32)
    return Detections(boxes, np.ones(len(cars), np.float32), np.full(len(cars), "car", object))
