"""Tracked objects' velocities, from their centres in a frame that is fixed to the ground."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from keensight.core.arrays import Array
from keensight.core.box3d import Box3D
from keensight.core.pose import Pose

_WINDOW_S = 1.2
_LEAST_SPAN_S = 0.25
_LEAST_SAMPLES = 3
_MOST_SAMPLES = 24
_MOST_SIGMA = 3.0  # metres a second, beyond which a velocity says nothing
_CLEARLY_MOVING = 2.0


class Velocities:
    def __init__(self) -> None:
        self._paths: dict[int, deque[tuple[float, float, float, float]]] = {}
        """For each track: seconds, x, y and variance."""
        self._start: int | None = None

    def add(self, boxes: dict[int, Box3D], vehicle: Pose, stamp: int) -> dict[int, Box3D]:
        """`boxes` are by track, and `vehicle` is their frame in the fixed one."""
        self._start = stamp if self._start is None else self._start
        now = (stamp - self._start) / 1e9
        self._paths = {track: path for track, path in self._paths.items() if 0 < now - path[-1][0] <= _WINDOW_S}
        moving = {}
        for track, box in boxes.items():
            path = self._paths.setdefault(track, deque(maxlen=_MOST_SAMPLES))
            x, y, _ = vehicle.apply(box.centre).tolist()
            path.append((now, x, y, float(box.covariance[0, 0] + box.covariance[1, 1])))
            while now - path[0][0] > _WINDOW_S:
                path.popleft()
            velocity = _trend(np.array(path))
            moving[track] = box if velocity is None else _moving_at(box, velocity @ vehicle.rotation[:2])
        return moving


def _trend(path: Array) -> Array | None:
    """The median slope between centres that are far apart in time, which a few wrong boxes do not move."""
    span = path[-1, 0] - path[0, 0]
    if len(path) < _LEAST_SAMPLES or span < _LEAST_SPAN_S:
        return None
    if math.sqrt(path[:, 3].mean() / len(path)) > _MOST_SIGMA * span:
        return None
    steps = (path[:, None, :3] - path[:, :3]).reshape(-1, 3)
    steps = steps[steps[:, 0] >= span / 2]
    return np.sort(steps[:, 1:] / steps[:, :1], axis=0)[len(steps) // 2]


def _moving_at(box: Box3D, velocity: Array) -> Box3D:
    """What moves tells its front from its back."""
    forward = velocity[0] * math.cos(box.yaw) + velocity[1] * math.sin(box.yaw)
    yaw = math.remainder(box.yaw + math.pi, math.tau) if forward < -_CLEARLY_MOVING else box.yaw
    return replace(box, yaw=yaw, velocity=velocity)
