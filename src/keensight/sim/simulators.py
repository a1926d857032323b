"""Starting the simulator that the settings name."""

from keensight.core.errors import SettingsError, require_extra
from keensight.sim.rig import read_rig
from keensight.sim.settings import SimulatorSettings
from keensight.sim.world import World

ATTACH = "none"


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
