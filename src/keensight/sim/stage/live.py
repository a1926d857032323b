"""The stage as a running world, with a rig's vehicles and UAVs in it."""

import math
from collections.abc import Iterator

import numpy as np

from keensight.core.pose import Pose
from keensight.io.ros.control import Control
from keensight.io.ros.msg_types import RosMessage
from keensight.sim import topics
from keensight.sim.plans import COMMON_PAINTS, Light
from keensight.sim.rig import UAV, Carrier, Sensor
from keensight.sim.settings import SimulatorSettings
from keensight.sim.stage.scenery import Scenery
from keensight.sim.stage.studio import Studio
from keensight.sim.topics import Motion, Step

_WHEELBASE = 2.8
_FULL_LOCK = math.radians(35)
_CRUISE = 8.0
_THRUST = 4.0
_BRAKING = 8.0
_DRAG = 0.1


class _Car:
    """A bicycle model. Nothing collides."""

    def __init__(self, start: Pose, autopilot: bool) -> None:
        self.x = float(start.position[0])
        self.y = float(start.position[1])
        self.yaw = math.radians(start.degrees[2])
        self.speed = 0.0
        self.control = Control()
        self.autopilot = autopilot

    def drive(self, seconds: float) -> None:
        control = self.control
        if self.autopilot:  # east along y = 0. Positive steering turns right, as in CARLA.
            off_course = math.remainder(self.yaw + math.atan2(self.y, 10), math.tau)
            control = Control(throttle=float(self.speed < _CRUISE), steer=float(np.clip(2 * off_course, -1, 1)))
        self.speed += (_THRUST * control.throttle * (-1 if control.reverse else 1) - _DRAG * self.speed) * seconds
        braking = _BRAKING * max(control.brake, control.hand_brake) * seconds
        self.speed -= math.copysign(min(braking, abs(self.speed)), self.speed)
        self.yaw -= self.speed * seconds * math.tan(control.steer * _FULL_LOCK) / _WHEELBASE
        self.x += self.speed * seconds * math.cos(self.yaw)
        self.y += self.speed * seconds * math.sin(self.yaw)


class StageWorld:
    def __init__(self, settings: SimulatorSettings, carriers: list[Carrier]) -> None:
        self.carriers = carriers
        self._settings = settings
        driven = [carrier for carrier in carriers if carrier.name and carrier.blueprint != UAV]
        self._cars = {
            carrier.name: _Car(carrier.start or Pose.of(x=-10 * number), settings.autopilot)
            for number, carrier in enumerate(driven)
        }
        scenery = Scenery(settings, street=bool(driven), reach=72 if driven else 48)
        self._studio = Studio(settings, scenery, 6)
        self._light = Light.drawn(np.random.default_rng(settings.seed), 30)
        self._steps = 0
        self._motions = {name: Motion(pose) for name, pose in self._poses().items()}

    def step(self) -> Iterator[RosMessage]:
        seconds = self._settings.fixed_delta_seconds
        before = self._motions
        self._steps += 1
        for car in self._cars.values():
            car.drive(seconds)
        motions = self._motions = {
            n: Motion.between(before[n].pose, pose, seconds) for n, pose in self._poses().items()
        }
        sensors = [sensor for carrier in self.carriers for sensor in carrier.sensors if self._due(sensor)]
        x = next((motion.pose.position[0] for motion in motions.values()), 0)
        self._studio.arrange(x, self._steps * seconds, [motions[name].pose for name in self._cars])
        changes = {name: (motion.velocity - before[name].velocity) / seconds for name, motion in motions.items()}
        [readings] = self._studio.read(
            sensors, motions, self._light, COMMON_PAINTS[2:3], self._steps, seconds=seconds, accelerations=changes
        )
        stamp = round(self._steps * seconds * 1e9)
        yield topics.clock(stamp)
        numbers = {name: number for number, name in enumerate(self._cars, 1)}
        step = Step(stamp, motions, readings, places=self._studio.places, objects=self._studio.objects, numbers=numbers)
        yield from topics.packets(step, self.carriers)

    def control(self, vehicle: str, control: Control) -> None:
        self._cars[vehicle].control = control

    def autopilot(self, vehicle: str, enabled: bool) -> None:
        self._cars[vehicle].autopilot = enabled

    def close(self) -> None:
        """Nothing outlives the process."""

    def _due(self, sensor: Sensor) -> bool:
        every = math.ceil(sensor.number("sensor_tick", 0) / self._settings.fixed_delta_seconds - 1e-6)
        return (self._steps - 1) % max(every, 1) == 0

    def _poses(self) -> dict[str, Pose]:
        seconds = self._steps * self._settings.fixed_delta_seconds
        poses = {name: Pose.of(car.x, car.y, yaw=math.degrees(car.yaw)) for name, car in self._cars.items()}
        return poses | {carrier.name: carrier.flown(seconds) for carrier in self.carriers if carrier.blueprint == UAV}
