"""Seeded recording plans. A shot depends only on the seed and its number, so that a recording can resume."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from keensight.core.frame import Image
from keensight.core.pose import Pose
from keensight.sim.rig import KINDS, UAV, Carrier, Sensor
from keensight.sim.settings import Plan, RecordSettings
from keensight.sim.topics import Motion

Colour = tuple[int, ...]
Paint = Colour | Image
"""A flat colour, or a pattern's RGB pixels."""

TARGET = "ego_vehicle"
GREY: Colour = (128, 128, 128)
REPAINTS: tuple[Colour, ...] = (GREY, *itertools.product((0, 255), repeat=3))
"""Grey, then the corners of the RGB cube."""
COMMON_PAINTS: tuple[Colour, ...] = (
    (235, 235, 232), (170, 174, 178), (160, 25, 28), (30, 62, 135), (30, 31, 34), (96, 100, 106), (40, 86, 60),
)  # fmt: skip
_START_NS = 10**9
_AIM_HEIGHT = 0.8
_FRAME_NS = 200_000_000
_DRIVE_FRAME_NS = 100_000_000
_SIZES = {"flight": "1280x720", "drive": "960x540"}
_LIDAR = {
    "range": "80",
    "channels": "64",
    "points_per_second": "1200000",
    "rotation_frequency": "20",
    "upper_fov": "2",
    "lower_fov": "-24.8",
}


@dataclass(frozen=True)
class Light:
    azimuth: float
    """Of the sun, in degrees from east toward north."""
    elevation: float
    cloud: float
    """From 0 to 1."""
    pick: int
    """Chooses among the user's skies, and seeds the clouds."""

    @staticmethod
    def drawn(random: np.random.Generator, lowest: float = 15) -> "Light":
        azimuth, elevation, cloud = random.uniform((0, lowest, 0), (360, 70, 1)).tolist()
        return Light(azimuth, elevation, cloud, int(random.integers(1 << 30)))


@dataclass(frozen=True, eq=False)
class Shot:
    """One pose of the camera. It gives a frame for each paint."""

    number: int
    stamps: list[int]
    motion: Motion
    light: Light
    paints: tuple[Colour, ...]
    seconds: float = 0
    """How far the scene has moved on."""


class Script:
    def __init__(self, plan: Plan, settings: RecordSettings) -> None:
        self.plan = plan
        self.settings = settings
        self.flight = plan == "flight"
        self.drive = plan == "drive"
        self.travels = self.flight or self.drive
        self.frame_ns = _DRIVE_FRAME_NS if self.drive else _FRAME_NS
        self.shots = settings.frames or (60 if self.travels else 108)
        self.frames_a_shot = len(REPAINTS) if plan == "repaint" else 1
        self.length = settings.speed * self.shots * self.frame_ns / 1e9
        """Of a flight or a drive, in metres."""
        self.camera = self._rig()

    def _rig(self) -> Carrier:
        settings = self.settings
        width, height = (settings.size or _SIZES.get(self.plan, "320x320")).split("x")
        lens = {"image_size_x": width, "image_size_y": height, "fov": str(settings.fov)}
        blueprints = {kind: blueprint for blueprint, kind in KINDS.items()}
        name = TARGET if self.drive else UAV
        mount = Pose.of(x=1.5, z=1.6) if self.drive else Pose.of(pitch=90 if self.flight else 0)
        cameras = ("colour", "depth") if self.drive else ("colour", "depth", "semantic", "instance")
        sensors = [
            Sensor(blueprints[kind], f"{name}/{'rgb' if kind == 'colour' else kind}", mount, lens) for kind in cameras
        ]
        if self.travels:
            sensors += [Sensor(blueprints[kind], f"{name}/{kind}") for kind in ("gnss", "imu", "odometry")]
        if self.drive:
            sensors.append(Sensor(blueprints["lidar"], f"{name}/lidar", Pose.of(z=1.9), _LIDAR))
            sensors.append(Sensor(blueprints["objects"], f"{name}/objects"))
        return Carrier(UAV, name, sensors)

    def shot(self, number: int) -> Shot:
        first = number * self.frames_a_shot
        stamps = [_START_NS + (first + frame) * self.frame_ns for frame in range(self.frames_a_shot)]
        seed = self.settings.seed
        if self.travels:
            seconds = number * self.frame_ns / 1e9
            path = self._on_lane if self.drive else self._on_line
            motion = Motion.between(path(seconds - 0.01), path(seconds), 0.01)
            return Shot(number, stamps, motion, Light.drawn(np.random.default_rng(seed), 40), (GREY,), seconds)
        random = np.random.default_rng([seed, number])
        light = Light.drawn(random)
        paints = REPAINTS if self.plan == "repaint" else (COMMON_PAINTS[random.integers(len(COMMON_PAINTS))],)
        return Shot(number, stamps, Motion(self._on_orbit(number)), light, paints)

    def _on_orbit(self, number: int) -> Pose:
        """Each ring of distance and pitch in turn, so that a short recording covers them all."""
        rings = list(itertools.product(self.settings.distances, self.settings.pitches))
        lap, ring = divmod(number, len(rings))
        distance, pitch = rings[ring]
        phase = np.random.default_rng([self.settings.seed, ring, 1]).uniform(0, 360)
        aim = Pose.of(z=_AIM_HEIGHT, pitch=pitch, yaw=phase + 360 * lap / math.ceil(self.shots / len(rings)))
        return aim @ Pose.of(x=-distance)

    def _on_line(self, seconds: float) -> Pose:
        """Eastward, swaying a little as in a breeze."""
        phases = np.random.default_rng([self.settings.seed, 2]).uniform(0, math.tau, 5)
        sway = np.sin(np.array([0.5, 0.7, 1.1, 0.9, 0.4]) * seconds + phases) * (0.3, 0.2, 1.5, 1.5, 2)
        return Pose.of(self.settings.speed * seconds, sway[0], self.settings.height + sway[1], *sway[2:])

    def _on_lane(self, seconds: float) -> Pose:
        """Eastward, weaving within the lane."""
        x = self.settings.speed * seconds
        angle = x / 8 + np.random.default_rng([self.settings.seed, 2]).uniform(0, math.tau)
        return Pose.of(x, 0.5 * math.sin(angle), yaw=math.degrees(math.atan(0.5 * math.cos(angle) / 8)))
