"""A recording plan in CARLA, about the map's first spawn point."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import carla
import numpy as np

from keensight.core.errors import KeensightError, SettingsError
from keensight.core.frame import Image
from keensight.core.pose import Pose
from keensight.core.settings import as_colour
from keensight.sim.carla import convert
from keensight.sim.carla.actors import Actors
from keensight.sim.carla.server import Changes, Server, talking
from keensight.sim.plans import TARGET, Colour, Script, Shot
from keensight.sim.settings import BridgeSettings, is_colour
from keensight.sim.topics import Motion, Step

_OBEDIENT = "vehicle.tesla.model3"  # some blueprints ignore their colour
_SETTLING_STEPS = 4  # for streaming, shadows and temporal anti-aliasing after a jump
_HALF_LANE = 2.0
_STAGE_ONLY = ("body", "pattern_size", "skies", "slope", "trees", "samples")


class CarlaDirector:
    def __init__(self, script: Script) -> None:
        self._script = script
        settings = script.settings
        for name in _STAGE_ONLY:
            if name in settings.given():
                raise SettingsError(f"--{name.replace('_', '-')} applies only to the stage. Leave it out, or --carla.")
        if settings.paint and (script.plan == "repaint" or not is_colour(settings.paint)):
            raise SettingsError("In CARLA, --paint takes only a flat colour, and not in a repaint. Leave it out.")
        host, _, port = settings.carla.rpartition(":")
        self._bridge = BridgeSettings.parse({"host": host, "port": port, "timeout": settings.timeout})
        self._blueprint = settings.vehicle if "vehicle" in settings.given() else _OBEDIENT
        self._paint: Colour | None = None
        self._first_picture: Image | None = None
        with talking(self._bridge):
            self._actors = Actors(Server(self._bridge, Changes()), self._bridge)
        try:
            with talking(self._bridge):
                self._set_up()
        except BaseException:
            self.close()
            raise

    def shoot(self, shot: Shot) -> Iterator[Step]:
        actors = self._actors
        light = shot.light
        turn = self._origin.rotation
        with talking(self._bridge):
            sun = {"sun_azimuth_angle": -light.azimuth % 360, "sun_altitude_angle": light.elevation}
            actors.server.set_weather(carla.WeatherParameters(cloudiness=100 * light.cloud, **sun))
            motion = Motion(self._origin @ shot.motion.pose, turn @ shot.motion.velocity, turn @ shot.motion.spin)
            actors.fly(self._script.camera.name, motion)
            for stamp, paint in zip(shot.stamps, shot.paints, strict=True):
                if not self._script.travels:
                    self._repaint(as_colour(self._script.settings.paint) if self._script.settings.paint else paint)
                for _ in range(_SETTLING_STEPS):
                    list(actors.step())
                for step in actors.step():
                    if len(step.readings) >= sum(
                        "pseudo" not in each.blueprint for each in self._script.camera.sensors
                    ):
                        self._check_paint(step, shot, paint)
                        yield replace(step, stamp=stamp)
                        break
                else:
                    raise KeensightError("CARLA's sensors missed a step. Run the command again to resume.")

    def close(self) -> None:
        with suppress(RuntimeError):
            self._actors.close()

    def _set_up(self) -> None:
        server = self._actors.server
        camera = self._script.camera
        server.take_over()
        server.changes.weather = server.world.get_weather()
        self._points = [convert.to_pose(point) for point in server.world.get_map().get_spawn_points()] or [Pose()]
        self._origin = Pose(self._points[0].position) @ Pose.of(yaw=self._points[0].degrees[2])
        if not self._script.flight:
            self._origin = self._landed()
        if self._script.travels:
            self._populate()
        # Automatic exposure would differ between paints.
        fixed = {"exposure_mode": "manual", "motion_blur_intensity": "0"}
        sensors = [replace(s, attributes=s.attributes | fixed) if s.kind == "colour" else s for s in camera.sensors]
        self._actors.add(replace(camera, sensors=sensors))

    def _landed(self) -> Pose:
        """Spawn points float above the road."""
        server = self._actors.server
        if not (probe := server.spawn(self._blueprint, self._origin, {})):
            raise KeensightError("Another actor stands on the map's first spawn point. Remove it.")
        for _ in range(30):
            server.world.tick()
        pose = convert.to_pose(probe.get_transform())
        server.remove([probe.id])
        return pose

    def _repaint(self, paint: Colour) -> None:
        """A vehicle's colour is fixed when it is spawned."""
        actors = self._actors
        if paint != self._paint:
            if TARGET in actors.actors:
                actors.server.remove([actors.actors.pop(TARGET).id])
            actors.server.world.tick()
            attributes = {"color": ",".join(map(str, paint)), "role_name": TARGET}
            if not (vehicle := actors.server.spawn(self._blueprint, self._points[0], attributes)):
                raise KeensightError("Another actor stands on the map's first spawn point. Remove it.")
            vehicle.set_simulate_physics(False)
            vehicle.set_transform(convert.to_transform(self._origin))
            actors.actors[TARGET] = vehicle
            self._paint = paint

    def _check_paint(self, step: Step, shot: Shot, paint: Colour) -> None:
        if len(shot.paints) > 1 and paint in (shot.paints[1], shot.paints[-1]):  # black, then white
            picture = next(each.data for each in step.readings if each.sensor.kind == "colour" and not each.truth)
            if paint == shot.paints[1]:
                self._first_picture = picture.astype(np.int16)
            elif (picture - self._first_picture > 40).mean() < 1e-4:
                raise SettingsError(f"{self._blueprint} looks the same in black and white. Use --vehicle {_OBEDIENT}.")

    def _populate(self) -> None:
        """Vehicles on the spawn points under the line, and people about them."""
        server = self._actors.server
        settings = self._script.settings
        random = np.random.default_rng(settings.seed)
        walkers = sorted(each.id for each in server.blueprints.filter("walker.pedestrian.*"))
        for point in self._points:
            x, y, _ = self._origin.inverse().apply(point.position)
            is_in_the_way = self._script.drive and abs(y) < _HALF_LANE
            if -15 < x < self._script.length + 15 and abs(y) < 30 and not is_in_the_way:
                server.spawn(self._blueprint, point, {})
                for _ in range(random.poisson(settings.people / 20) if walkers else 0):
                    beside = Pose.of(*random.uniform((-8, 3, 1), (8, 7, 1)) * (1, int(random.choice((-1, 1))), 1))
                    server.spawn(walkers[random.integers(len(walkers))], point @ beside, {})
