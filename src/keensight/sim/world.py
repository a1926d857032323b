"""A running simulator, as the node sees it."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from keensight.errors import KeensightError, SettingsError, require_extra
from keensight.frame import Packet
from keensight.sim.rig import Carrier, read_rig
from keensight.sim.settings import SimulatorSettings

ATTACH = "none"


class ServerAwayError(KeensightError):
    """The simulator is not there now. It may come back."""


class Control(NamedTuple):
    throttle: float = 0
    steer: float = 0
    brake: float = 0
    hand_brake: bool = False
    reverse: bool = False
    gear: int = 0
    manual_gear_shift: bool = False


class World(Protocol):
    carriers: list[Carrier]

    def step(self) -> Iterable[Packet]: ...

    def control(self, vehicle: str, control: Control) -> None: ...

    def autopilot(self, vehicle: str, enabled: bool) -> None: ...

    def close(self) -> None: ...


def open_world(settings: SimulatorSettings) -> World:
    attach = settings.objects_definition_file == ATTACH
    carriers = [] if attach else read_rig(settings.objects_definition_file)
    if settings.simulator == "carla":
        require_extra("carla", "The CARLA bridge")
        from keensight.sim.carla.bridge import CarlaWorld

        return CarlaWorld(settings, carriers, autopilot=settings.autopilot)
    if attach:
        raise SettingsError("The stage has no actors to attach to. Give objects_definition_file a rig.")
    require_extra("sim", "The stage")
    from keensight.sim.stage.live import StageWorld

    return StageWorld(settings, carriers)
