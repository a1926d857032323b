"""CARLA as a running world. It connects when it can, and again after the server has been away."""

import logging
from collections.abc import Iterator
from contextlib import suppress

import carla

from keensight.frame import Packet
from keensight.sim import topics
from keensight.sim.carla.cast import Cast, existing_carriers
from keensight.sim.carla.server import Changes, Server, talking
from keensight.sim.rig import UAV, Carrier
from keensight.sim.settings import BridgeSettings
from keensight.sim.topics import Motion
from keensight.sim.world import Control, ServerAwayError

log = logging.getLogger(__name__)


class CarlaWorld:
    """With no carriers, it attaches to the vehicles that have the settings' roles."""

    def __init__(self, settings: BridgeSettings, carriers: list[Carrier], *, autopilot: bool) -> None:
        self.carriers, self._settings, self._attaches = carriers, settings, not carriers
        self._changes, self._all_on_autopilot = Changes(), autopilot
        self._autopilots: dict[str, bool] = {}
        self._cast: Cast | None = None
        self._began: int | None = None
        self._clock = 0

    def step(self) -> Iterator[Packet]:
        try:
            with talking(self._settings):
                cast, seconds = self._cast or self._connect(), self._settings.fixed_delta_seconds
                flown = 0 if self._began is None else (self._clock - self._began) / 1e9
                for carrier in (carrier for carrier in self.carriers if carrier.blueprint == UAV):
                    cast.fly(
                        carrier.name, Motion.between(carrier.flown(flown), carrier.flown(flown + seconds), seconds)
                    )
                for step in cast.step():
                    if step.stamp > self._clock:
                        self._clock, self._began = step.stamp, step.stamp if self._began is None else self._began
                        yield topics.clock(step.stamp)
                    yield from topics.packets(step, self.carriers)
        except ServerAwayError:
            self._disconnect()
            raise

    def control(self, vehicle: str, control: Control) -> None:
        if self._cast and isinstance(actor := self._cast.actors.get(vehicle), carla.Vehicle):
            with suppress(RuntimeError):  # the next step finds out why
                actor.apply_control(carla.VehicleControl(**control._asdict()))

    def autopilot(self, vehicle: str, enabled: bool) -> None:
        self._autopilots[vehicle] = enabled
        if self._cast and isinstance(actor := self._cast.actors.get(vehicle), carla.Vehicle):
            try:
                if self._cast.server.ticks:
                    self._cast.server.client.get_trafficmanager().set_synchronous_mode(True)
                actor.set_autopilot(enabled)
            except RuntimeError as error:
                log.warning("CARLA's traffic manager did not take %s: %s", vehicle, error)

    def close(self) -> None:
        self._disconnect()
        if self._changes.actors or self._changes.settings:
            log.warning("The CARLA server did not answer, so its actors and settings were left as they are.")

    def _connect(self) -> Cast:
        server = Server(self._settings, self._changes)
        cast = self._cast = Cast(server, self._settings)
        if self._attaches:
            self.carriers = existing_carriers(server.world, self._settings.ego_vehicle_role_name)
            if not self.carriers:
                roles = " or ".join(self._settings.ego_vehicle_role_name)
                raise ServerAwayError(f"No actor has the role {roles} yet. Spawn one, or set ego_vehicle_role_name.")
        server.take_over()
        for carrier in self.carriers:
            cast.add(carrier)
            if self._autopilots.get(carrier.name, self._all_on_autopilot):
                self.autopilot(carrier.name, True)
        self._began, self._clock = None, 0
        return cast

    def _disconnect(self) -> None:
        cast, self._cast = self._cast, None
        if cast:
            with suppress(RuntimeError):
                cast.close()
