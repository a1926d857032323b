"""CARLA as a running world. It connects when it can, and again after the server has been away."""

import logging
from collections.abc import Iterator
from contextlib import suppress

import carla

from keensight.io.ros.control import Control
from keensight.io.ros.msg_types import RosMessage
from keensight.sim import topics
from keensight.sim.carla.actors import Actors, existing_carriers
from keensight.sim.carla.server import Changes, Server, talking
from keensight.sim.rig import UAV, Carrier
from keensight.sim.settings import BridgeSettings
from keensight.sim.topics import Motion
from keensight.sim.world import ServerAwayError

log = logging.getLogger(__name__)


class CarlaWorld:
    """With no carriers, it attaches to the vehicles that have the settings' roles."""

    def __init__(self, settings: BridgeSettings, carriers: list[Carrier], *, autopilot: bool) -> None:
        self.carriers = carriers
        self._settings = settings
        self._attaches = not carriers
        self._changes = Changes()
        self._all_on_autopilot = autopilot
        self._autopilots: dict[str, bool] = {}
        self._actors: Actors | None = None
        self._began: int | None = None
        self._clock = 0

    def step(self) -> Iterator[RosMessage]:
        try:
            with talking(self._settings):
                actors = self._actors or self._connect()
                seconds = self._settings.fixed_delta_seconds
                flown = 0 if self._began is None else (self._clock - self._began) / 1e9
                for carrier in self.carriers:
                    if carrier.blueprint == UAV:
                        actors.fly(
                            carrier.name, Motion.between(carrier.flown(flown), carrier.flown(flown + seconds), seconds)
                        )
                for step in actors.step():
                    if step.stamp > self._clock:
                        self._clock = step.stamp
                        self._began = step.stamp if self._began is None else self._began
                        yield topics.clock(step.stamp)
                    yield from topics.packets(step, self.carriers)
        except ServerAwayError:
            self._disconnect()
            raise

    def control(self, vehicle: str, control: Control) -> None:
        if self._actors and isinstance(actor := self._actors.actors.get(vehicle), carla.Vehicle):
            with suppress(RuntimeError):  # the next step finds out why
                actor.apply_control(carla.VehicleControl(**control._asdict()))

    def autopilot(self, vehicle: str, enabled: bool) -> None:
        self._autopilots[vehicle] = enabled
        if self._actors and isinstance(actor := self._actors.actors.get(vehicle), carla.Vehicle):
            try:
                self._actors.server.set_autopilot(actor.id, enabled)
            except (RuntimeError, ServerAwayError) as error:
                log.warning("CARLA's traffic manager did not take %s: %s", vehicle, error)

    def close(self) -> None:
        self._disconnect()
        if self._changes.actors or self._changes.settings:
            log.warning("The CARLA server did not answer, so its actors and settings were left as they are.")

    def _connect(self) -> Actors:
        server = Server(self._settings, self._changes)
        actors = self._actors = Actors(server, self._settings)
        if self._attaches:
            self.carriers = existing_carriers(server.world, self._settings.ego_vehicle_role_name)
            if not self.carriers:
                roles = " or ".join(self._settings.ego_vehicle_role_name)
                raise ServerAwayError(f"No actor has the role {roles} yet. Spawn one, or set ego_vehicle_role_name.")
        server.take_over()
        for carrier in self.carriers:
            actors.add(carrier)
            if self._autopilots.get(carrier.name, self._all_on_autopilot):
                self.autopilot(carrier.name, True)
        self._began = None
        self._clock = 0
        return actors

    def _disconnect(self) -> None:
        actors = self._actors
        self._actors = None
        if actors:
            with suppress(RuntimeError):
                actors.close()
