"""A rig in a CARLA world: its actors, spawned or adopted, and their steps."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import carla

from keensight.core.errors import KeensightError
from keensight.core.pose import Pose
from keensight.sim.carla import convert
from keensight.sim.carla.feeds import Feed, Feeds
from keensight.sim.carla.objects import Objects
from keensight.sim.carla.sensors import Corrections
from keensight.sim.carla.server import Server
from keensight.sim.rig import KINDS, UAV, Carrier, Sensor
from keensight.sim.settings import BridgeSettings
from keensight.sim.topics import Motion, Reading, Step
from keensight.sim.world import ServerAwayError

log = logging.getLogger(__name__)

_INSTANCE = "sensor.camera.instance_segmentation"
_TRUTH = "_ground_truth"
_SHARED_WITH_TRUTH = ("image_size", "fov", "sensor_tick", "lens_k", "lens_circle", "lens_x", "lens_y")


class Actors:
    def __init__(self, server: Server, settings: BridgeSettings) -> None:
        self.server = server
        self._settings = settings
        self.actors: dict[str, Any] = {}
        self._feeds = Feeds(server.world)
        self._frame = 0
        self._flying: dict[str, Motion] = {}
        self._correct = Corrections(server.world)
        self._objects: Objects | None = None

    def add(self, carrier: Carrier) -> None:
        """An actor that already has the carrier's or a sensor's id as its role is adopted, and outlives the bridge."""
        existing = list(self.server.world.get_actors())
        parent = None
        if carrier.name and carrier.blueprint != UAV:
            parent = self.actors[carrier.name] = _with_role(existing, carrier.name, None) or self._spawn(carrier)
        for sensor in carrier.sensors:
            if sensor.kind == "objects":
                self._objects = Objects(self.server.world)
            if "pseudo" not in sensor.blueprint:
                role = sensor.name.rpartition("/")[2]
                wanted = [(sensor.blueprint, role, sensor.attributes)]
                if sensor.kind == "colour" and self.server.offers(_INSTANCE):
                    lens = {
                        name: value for name, value in sensor.attributes.items() if name.startswith(_SHARED_WITH_TRUTH)
                    }
                    wanted.append((_INSTANCE, role + _TRUTH, lens))
                for blueprint, own_role, attributes in wanted:
                    actor = _with_role(existing, own_role, parent) if parent else None
                    mount = sensor.mount
                    if own_role != role and parent and self._feeds.feeds[-1].actor.id not in self.server.changes.actors:
                        mount = _mount(self._feeds.feeds[-1].actor, parent)
                    actor = actor or self.server.spawn(blueprint, mount, attributes | {"role_name": own_role}, parent)
                    if not actor:
                        raise KeensightError(f"CARLA would not spawn {sensor.name}. Check its attributes.")
                    actual = Sensor(sensor.blueprint, sensor.name, mount, dict(actor.attributes))
                    every_step = actual.number("sensor_tick", 0) <= 0
                    self._feeds.listen(Feed(actual, actor, own_role != role, every_step))

    def fly(self, name: str, motion: Motion) -> None:
        """A UAV has no body in CARLA: its sensors are moved one by one."""
        self._flying[name] = motion
        for feed in self._feeds.feeds:
            if feed.sensor.carrier == name:
                feed.actor.set_transform(convert.to_transform(motion.pose @ feed.sensor.mount))

    def step(self) -> Iterator[Step]:
        """Late readings come first, in steps of their own. A step's images are valid until the next is asked for."""
        timeout = self._settings.timeout
        before = self.server.tick() - 1 if self.server.ticks else self._frame
        if (snapshot := self._feeds.snapshot_after(before, timeout)) is None:
            if self._settings.passive and self.server.answers():  # the client that ticks is taking its time
                return
            raise ServerAwayError("The CARLA server has stopped stepping.")
        self._frame = snapshot.frame
        self._feeds.await_frame(self._frame, timeout)
        for state, arrivals in self._feeds.take(self._frame):
            readings = [
                Reading(f.sensor, convert.to_pose(data.transform), convert.measured(f.sensor.kind, data), f.truth)
                for f, data in arrivals
            ]
            readings = [self._correct(each, self._flying.get(each.sensor.carrier)) for each in readings]
            found = {name: state.find(actor.id) for name, actor in self.actors.items()}
            motions = {name: convert.to_motion(actor) for name, actor in found.items() if actor}
            flying = self._flying if state.frame == self._frame else {}
            for reading in readings:
                if reading.sensor.carrier in self._flying.keys() - flying:
                    motions[reading.sensor.carrier] = Motion(reading.pose @ reading.sensor.mount.inverse())
            step = Step(round(state.timestamp.elapsed_seconds * 1e9), motions | flying, readings, convert.legend())
            numbers = {name: actor.id for name, actor in self.actors.items()}
            yield replace(step, objects=self._objects(state), numbers=numbers) if self._objects else step

    def close(self) -> None:
        self.server.stop_traffic()
        answers = self.server.answers()
        if not answers:
            self.server.client.set_timeout(0.05)  # stopping a sensor also asks the server
        self._feeds.close()
        if answers:
            self.server.restore()

    def _spawn(self, carrier: Carrier) -> Any:
        free = (
            [carrier.start] if carrier.start else map(convert.to_pose, self.server.world.get_map().get_spawn_points())
        )
        for pose in free:
            if actor := self.server.spawn(carrier.blueprint, pose, carrier.attributes | {"role_name": carrier.name}):
                return actor
        raise KeensightError(f"CARLA has no room for {carrier.name}. Change its spawn_point, or leave that out.")


def existing_carriers(world: carla.World, roles: Sequence[str]) -> list[Carrier]:
    """The vehicles with these roles, and the sensors on them."""
    actors: list[carla.Actor] = list(world.get_actors())
    carriers = []
    for role in roles:
        if vehicle := _with_role(actors, role, None):
            sensors = [
                Sensor("sensor.pseudo.odom", f"{role}/odometry"),
                Sensor("sensor.pseudo.objects", f"{role}/objects"),
            ]
            for actor in actors:
                own = actor.attributes.get("role_name", "")
                if (
                    actor.parent
                    and actor.parent.id == vehicle.id
                    and actor.type_id in KINDS
                    and not own.endswith(_TRUTH)
                ):
                    if own.isidentifier() and all(sensor.name != f"{role}/{own}" for sensor in sensors):
                        sensors.append(Sensor(actor.type_id, f"{role}/{own}", attributes=dict(actor.attributes)))
                    else:
                        log.warning("%s on %s is left out. Give it a role_name of its own.", actor.type_id, role)
            carriers.append(Carrier(vehicle.type_id, role, sensors))
    return carriers


def _with_role(actors: Sequence[carla.Actor], role: str, parent: carla.Actor | None) -> Any:
    fitting = (actor for actor in actors if actor.attributes.get("role_name") == role)
    return next((actor for actor in fitting if (actor.parent and actor.parent.id) == (parent and parent.id)), None)


def _mount(sensor: carla.Actor, parent: carla.Actor) -> Pose:
    return convert.to_pose(parent.get_transform()).inverse() @ convert.to_pose(sensor.get_transform())
