"""One connection to a CARLA server, and everything done to it that must be undone."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import carla

from keensight.core.errors import KeensightError, SettingsError, suggestion
from keensight.core.pose import Pose
from keensight.sim.carla import convert
from keensight.sim.carla.traffic import Traffic
from keensight.sim.settings import BridgeSettings
from keensight.sim.world import ServerAwayError

log = logging.getLogger(__name__)

_GREETING_S = 2.0
_LOADING_S = 120.0
_LONGEST_SUBSTEPS = 16
_CLIENT_REMEDY = "install the wheel from the server's PythonAPI/carla/dist, on the Python that its name gives."
_STAND_INS = {"vehicle.tesla.model3": "vehicle.lincoln.mkz"}  # in CARLA 0.10


@dataclass
class Changes:
    """It outlives a connection, so that a server that only stalled is tidied when it answers again."""

    episode: int = 0
    actors: list[int] = field(default_factory=list)
    settings: carla.WorldSettings | None = None
    weather: carla.WeatherParameters | None = None


@contextmanager
def talking(settings: BridgeSettings) -> Iterator[None]:
    """The client raises RuntimeError for everything."""
    try:
        yield
    except RuntimeError as error:
        address = f"{settings.host}:{settings.port}"
        if any(sign in str(error).lower() for sign in ("time-out", "timeout", "connect", "expired", "resolve")):
            raise ServerAwayError(f"No CARLA server answers at {address}. Start it, or set host and port.") from None
        raise KeensightError(f"The CARLA server at {address} refused: {error}") from None


class Server:
    def __init__(self, settings: BridgeSettings, changes: Changes) -> None:
        self._settings = settings
        self.changes = changes
        self.client = carla.Client(settings.host, settings.port, 2)
        self.client.set_timeout(min(settings.timeout, _GREETING_S))
        version = self.client.get_server_version()
        own = self.client.get_client_version()
        if version != own:
            log.warning("The server is CARLA %s and the client %s. If that fails, %s", version, own, _CLIENT_REMEDY)
        self.client.set_timeout(settings.timeout)
        self.world = self.client.get_world()
        if changes.episode == self.world.id:
            self.restore()
        changes.actors = []
        changes.settings = None
        changes.weather = None
        if settings.town and not settings.passive and self.world.get_map().name.rpartition("/")[2] != settings.town:
            self.client.set_timeout(_LOADING_S)
            self.world = self.client.load_world(settings.town)
            self.client.set_timeout(settings.timeout)
        changes.episode = self.world.id
        self.blueprints = self.world.get_blueprint_library()
        self.ticks = settings.synchronous_mode and not settings.passive
        self._traffic: Traffic | None = None
        self._keeps_weather = False

    def tick(self) -> int:
        return self._traffic.tick() if self._traffic else self.world.tick(self._settings.timeout)

    def set_autopilot(self, actor: int, enabled: bool) -> None:
        if enabled and not self._traffic:
            self._traffic = Traffic(self._settings, ticks=self.ticks)
        if self._traffic:
            self._traffic.set_autopilot(actor, enabled)

    def stop_traffic(self) -> None:
        if self._traffic:
            self._traffic.close()
            self._traffic = None

    def set_weather(self, weather: carla.WeatherParameters) -> None:
        if not self._keeps_weather:
            self.world.set_weather(weather)
            self._keeps_weather = abs(self.world.get_weather().sun_altitude_angle - weather.sun_altitude_angle) > 0.1
            if self._keeps_weather:
                log.warning("This CARLA cannot change its weather, so every shot has the same light.")

    def take_over(self) -> None:
        if not self._settings.passive:
            self.changes.settings = self.world.get_settings()
            wanted = self.world.get_settings()
            step = self._settings.fixed_delta_seconds
            wanted.synchronous_mode = self.ticks
            wanted.fixed_delta_seconds = step
            if step > wanted.max_substep_delta_time * wanted.max_substeps:  # physics would fall behind
                wanted.max_substeps = _LONGEST_SUBSTEPS
                wanted.max_substep_delta_time = 1.01 * step / _LONGEST_SUBSTEPS
            self.world.apply_settings(wanted)

    def offers(self, blueprint: str) -> bool:
        return bool(len(self.blueprints.filter(blueprint)))

    def spawn(
        self, blueprint: str, pose: Pose, attributes: Mapping[str, str], parent: carla.Actor | None = None
    ) -> Any:
        """None if the place is taken. Attributes that this release lacks are left out."""
        if not self.offers(blueprint) and self.offers(stand_in := _STAND_INS.get(blueprint, blueprint)):
            log.warning("This CARLA has no %s, so %s takes its place.", blueprint, stand_in)
            blueprint = stand_in
        if not self.offers(blueprint):
            family = [each.id for each in self.blueprints.filter(f"{blueprint.partition('.')[0]}.*")]
            raise SettingsError(f"This CARLA server has no '{blueprint}'. {suggestion(blueprint, family)}")
        design = self.blueprints.filter(blueprint)[0]
        for name, value in attributes.items():
            if design.has_attribute(name):
                design.set_attribute(name, value)
            else:
                log.warning("%s has no attribute '%s' on this server, so it is left out.", blueprint, name)
        actor = self.world.try_spawn_actor(design, convert.to_transform(pose), parent)
        if actor:
            self.changes.actors.append(actor.id)
        return actor

    def remove(self, actors: list[int]) -> None:
        self.client.apply_batch_sync([carla.command.DestroyActor(actor) for actor in actors])
        self.changes.actors = [actor for actor in self.changes.actors if actor not in actors]

    def restore(self) -> None:
        """Sensors go before what carries them."""
        self.remove(self.changes.actors[::-1])
        if self.changes.weather:
            self.world.set_weather(self.changes.weather)
        if self.changes.settings:
            self.world.apply_settings(self.changes.settings)
        self.changes.settings = self.changes.weather = None

    def answers(self) -> bool:
        with suppress(RuntimeError):
            self.client.set_timeout(min(self._settings.timeout, _GREETING_S))
            self.client.get_server_version()
            self.client.set_timeout(self._settings.timeout)
            return self.client.get_world().id == self.changes.episode
        return False
