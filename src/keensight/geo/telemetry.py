"""What the messages beside a camera have said lately."""

import math
from bisect import bisect_right
from collections import deque
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from keensight.detections import Array
from keensight.errors import FrameError
from keensight.frame import Packet
from keensight.geo.history import FrameTree, History, NoPositionError
from keensight.io import companions, messages, wire
from keensight.spatial import Intrinsics, Pose


@dataclass(frozen=True, eq=False)
class Fix:
    place: Array
    """Latitude, longitude and height above the ellipsoid."""
    covariance: Array | None
    frame_id: str

    def toward(self, other: "Fix", share: float) -> "Fix":
        step = other.place - self.place
        step[1] = (step[1] + 180) % 360 - 180
        return replace(other, place=self.place + share * step)


@dataclass(frozen=True, eq=False)
class Body:
    pose: Pose
    variances: Array
    """Of x, y, z, roll, pitch and yaw. 0 is unknown."""
    world: str
    frame_id: str

    def toward(self, other: "Body", share: float) -> "Body":
        return replace(other, pose=self.pose.toward(other.pose, share))


def _between(first: float, second: float, share: float) -> float:
    return first + share * (second - first)


_BLENDS: dict[str, Any] = {"fix": Fix.toward, "pose": Body.toward, "gimbal": Pose.toward}
_MOST_WAITING = 1000
_NAMES = {"fix": "GNSS fix", "pose": "pose", "gimbal": "gimbal's attitude"}


class Telemetry:
    def __init__(self) -> None:
        self.topics: dict[str, str] = {}
        self.tree = FrameTree()
        self.lenses: History[Intrinsics | None] = History("camera_info", lambda first, _, __: first)
        self.home: Fix | None = None
        self._histories: dict[str, History[Any]] = {}
        self._arrivals = count(1)
        self._fix_times: deque[tuple[int, int]] = deque(maxlen=_MOST_WAITING)
        """When each fix was sent, and its stamp."""
        self._heights: deque[tuple[int, str, float]] = deque(maxlen=_MOST_WAITING)
        """When each height that still needs a stamp was sent, its topic and its value."""

    def feed(self, packet: Packet) -> None:
        role = companions.role_of(packet.topic, packet.kind)
        if role in ("", "ground_truth"):
            return
        try:
            message = wire.decode(packet.data, packet.kind)
        except FrameError:  # a damaged message is a missing one
            return
        self.topics[packet.topic] = packet.kind
        if role in ("tf", "tf_static"):
            for link in message.transforms:
                if pose := messages.read_pose(link.transform.translation, link.transform.rotation):
                    when = wire.stamp_of(link.header) if role == "tf" else None
                    self.tree.add(link.header.frame_id, link.child_frame_id, pose, when)
            return
        if role == "camera_info":
            self.lenses.add(wire.stamp_of(message.header), messages.read_camera_info(message))
        elif role == "home":
            self.home = _read_fix(message) or self.home
        else:
            sent = packet.sent or next(self._arrivals)
            if role == "fix":
                self._fix_times.append((sent, wire.stamp_of(message.header)))
            if packet.topic not in self._histories:
                name = f"{_NAMES.get(role, 'height')} on {packet.topic}"
                self._histories[packet.topic] = History(name, _BLENDS.get(role, _between))
            value: Any = _read(role, message)
            if value is not None and hasattr(message, "header"):
                self._histories[packet.topic].add(wire.stamp_of(message.header), value)
            elif value is not None:
                self._heights.append((sent, packet.topic, value))

    def passed_over(self, role: str) -> list[str]:
        """Topics of the right type whose names say that they hold something else."""
        return sorted(topic for topic, kind in self.topics.items() if companions.role_of(topic, kind) == role)

    def _stamp_heights(self) -> None:
        """A height has no stamp, and takes that of the last fix that was sent before it, whichever arrived first."""
        fixes = sorted(self._fix_times) if self._heights else []
        for sent, topic, height in sorted(self._heights):
            if before := bisect_right(fixes, (sent, math.inf)):
                self._histories[topic].add(fixes[before - 1][1], height)
        self._heights.clear()

    def history(self, role: str, hint: str, named: str = "") -> History[Any] | None:
        """The topic that fills a role for the camera whose topic and frame id are in `hint`."""
        self._stamp_heights()
        topics = companions.nearest(companions.shortlist(self.topics, role, named, hint), hint)
        if len(topics) > 1:
            remedy = f"Choose one with {role}_topic." if role in ("fix", "pose") else "Publish only one."
            raise NoPositionError(f"Several topics could be this camera's: {', '.join(sorted(topics))}. {remedy}")
        return self._histories[topics[0]] if topics else None


def _read(role: str, message: Any) -> Fix | Body | Pose | float | None:
    if role == "fix":
        return _read_fix(message)
    if role == "gimbal":
        return messages.read_pose(None, message.quaternion)
    if role != "pose":
        return message.data if math.isfinite(message.data) else None
    odometry = hasattr(message, "child_frame_id")
    stated = message.pose.pose if odometry else message.pose
    variances = np.nan_to_num(message.pose.covariance[::7]).clip(0) if odometry else np.zeros(6)
    frame_id = message.child_frame_id if odometry else "base_link"
    pose = messages.read_pose(stated.position, stated.orientation)
    return pose and Body(pose, variances, message.header.frame_id.lstrip("/"), frame_id)


def _read_fix(message: Any) -> Fix | None:
    place = np.array([message.latitude, message.longitude, message.altitude])
    if message.status.status < 0 or not (abs(place[0]) <= 90 and abs(place[1]) <= 180):
        return None
    covariance = np.array(message.position_covariance).reshape(3, 3)
    known = message.position_covariance_type and np.isfinite(covariance).all() and covariance[0, 0] > 0
    return Fix(place, covariance if known else None, message.header.frame_id)
