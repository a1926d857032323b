"""A recording plan on the stage."""

import math
from collections.abc import Iterator, Sequence
from itertools import cycle

from keensight.core.errors import SettingsError
from keensight.core.pose import Pose
from keensight.sim.plans import TARGET, Paint, Script, Shot
from keensight.sim.stage.scenery import Scenery
from keensight.sim.stage.studio import Studio
from keensight.sim.topics import Motion, Step

_LEAST_CLEARANCE = 18.0  # above the ground, for the tallest tree
_ONCOMING_START = 50.0
_ONCOMING_SPEED = 6.0


class StageDirector:
    def __init__(self, script: Script) -> None:
        self._script = script
        settings = script.settings
        if script.plan == "repaint" and settings.paint:
            raise SettingsError("A repaint has its own nine paints. Leave out --paint, or record an orbit.")
        if script.flight:
            in_view = settings.height * math.tan(math.radians(min(settings.fov, 100) / 2))
            scenery = Scenery(settings, street=False, reach=max(30, in_view))
            if settings.height - scenery.ground(script.length) < _LEAST_CLEARANCE:
                raise SettingsError("This flight would end in the slope. Lower --slope or --frames, or raise --height.")
        elif script.drive:
            scenery = Scenery(settings, street=True, reach=72)
        else:
            scenery = Scenery(settings, street=True, clearing=max(settings.distances) + 1, reach=96)
        self._studio = Studio(settings, scenery, 6 if script.travels else 16)
        if not script.travels:
            self._studio.arrange(0, 0, [Pose()])

    def shoot(self, shot: Shot, paints: Sequence[Paint] = ()) -> Iterator[Step]:
        """`paints` take the place of the shot's own."""
        script = self._script
        motions = {self._script.camera.name: shot.motion}
        if script.travels:
            oncoming = Pose.of(_ONCOMING_START - _ONCOMING_SPEED * shot.seconds, 3.5, yaw=180)
            self._studio.arrange(shot.motion.pose.position[0], shot.seconds, [oncoming] if script.drive else [])
        else:
            motions[TARGET] = Motion(Pose())
        seed = script.settings.seed + shot.number
        frames = self._studio.read(script.camera.sensors, motions, shot.light, paints or shot.paints, seed)
        for stamp, readings in zip(cycle(shot.stamps), frames):
            yield Step(stamp, motions, readings, places=self._studio.places, objects=self._studio.objects)

    def close(self) -> None:
        """Nothing outlives the process."""
