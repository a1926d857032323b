"""What the stage's sensors read, given where everything is."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pymap3d

from keensight.core.arrays import Array
from keensight.core.camera import Intrinsics
from keensight.core.detections import Detections
from keensight.core.errors import SettingsError
from keensight.core.pose import OPTICAL, Pose
from keensight.core.settings import as_colour
from keensight.io.files import user_path
from keensight.sim import labels
from keensight.sim.pattern import PLANES, Pattern
from keensight.sim.plans import Light, Paint
from keensight.sim.rig import Sensor
from keensight.sim.settings import StageSettings, is_colour
from keensight.sim.stage import cars, shapes, textures, tracer
from keensight.sim.stage.scenery import Figure, Scenery
from keensight.sim.stage.shapes import POINT, Part, linear
from keensight.sim.topics import POINT as LIDAR_POINT
from keensight.sim.topics import Motion, Reading

ORIGIN = (47.0, 11.0, 800.0)
"""Latitude, longitude and height above the ellipsoid of the map's origin."""
_FAR = 1000.0  # CARLA's depth of the sky
_GRAVITY = np.array([0, 0, 9.81])
_LIDAR_PIXELS = 768  # across each quarter of a turn


class Studio:
    def __init__(self, settings: StageSettings, scenery: Scenery, samples: int) -> None:
        tracer.choose_variant()
        self._settings = settings
        self._scenery = scenery
        self._samples = settings.samples or samples
        self._paint, period = _paint(settings)
        self._vehicle = _vehicle(settings, period)
        panoramas = textures.read_panoramas(settings.skies)
        self._sky = lru_cache(1)(lambda light: textures.sky(light, panoramas))
        self._tracer = tracer.Tracer([])
        self.places: dict[int, Array] = {}
        self.objects = Detections.in_space([])

    def arrange(self, x: float, seconds: float, vehicles: Sequence[Pose]) -> None:
        parts, figures = self._scenery.around(x, seconds)
        for number, pose in enumerate(vehicles, 1):
            parts += [part.placed(pose, labels.instance_pixel(labels.Tag.CAR, number)) for part in self._vehicle]
            figures.append(Figure.of(number, "car", self._vehicle, pose))
        self.places = {each.number: each.place for each in figures}
        self.objects = Detections.in_space([(each.number, each.label, each.box) for each in figures])
        self._tracer = tracer.Tracer(parts)

    def read(
        self,
        sensors: Sequence[Sensor],
        motions: Mapping[str, Motion],
        light: Light,
        paints: Sequence[Paint],
        seed: int,
        *,
        seconds: float = 0.05,
        accelerations: Mapping[str, Array] = {},
    ) -> list[list[Reading]]:
        """The readings under each paint, over a step of `seconds`."""
        shared: list[Reading] = []
        painted: list[list[Reading]] = [[] for _ in paints]
        surfaces: dict[bytes, tuple[Array, Array]] = {}
        for sensor in sensors:
            motion = motions.get(sensor.carrier, Motion(Pose()))
            pose = motion.pose @ sensor.mount
            if sensor.is_camera:
                optical = pose @ OPTICAL
                lens = sensor.lens
                key = b"".join(each.tobytes() for each in (optical.position, optical.rotation, lens.matrix))
                depth, instances = surfaces[key] = surfaces.get(key) or self._tracer.surfaces(optical, lens)
                if sensor.kind == "colour":
                    for readings, image in zip(
                        painted, self._pictures(optical, lens, light, paints, seed), strict=True
                    ):
                        readings.append(Reading(sensor, pose, tracer.developed(image)))
                data = {"depth": np.minimum(depth, _FAR), "semantic": labels.tags_of(instances)}.get(
                    sensor.kind, instances
                )
                shared.append(Reading(sensor, pose, data, truth=sensor.kind == "colour"))
            elif sensor.kind == "lidar":
                shared.append(Reading(sensor, pose, self._sweep(sensor, pose, seconds)))
            elif sensor.kind == "gnss":
                shared.append(
                    Reading(sensor, pose, [float(each) for each in pymap3d.enu2geodetic(*pose.position, *ORIGIN)])
                )
            elif sensor.kind == "imu":
                force = _GRAVITY + accelerations.get(sensor.carrier, 0)
                shared.append(Reading(sensor, pose, (motion.spin @ pose.rotation, force @ pose.rotation)))
        return [shared + readings for readings in painted]

    def _pictures(
        self, pose: Pose, lens: Intrinsics, light: Light, paints: Sequence[Paint], seed: int
    ) -> Iterator[Array]:
        paints = [self._paint] if self._paint is not None and len(paints) == 1 else paints
        # One shape for all, since another would rebuild the scene. Mitsuba's least texture is 2×2.
        shape = np.max([(2, 2, 3), *(np.shape(paint) for paint in paints if np.ndim(paint) == 3)], axis=0)

        def under(reflectance: Array | float) -> Array:
            pattern = np.broadcast_to(reflectance, shape).astype(np.float32)
            return self._tracer.radiance(pose, lens, self._sky(light), pattern, self._samples, seed)

        flat = sum(np.ndim(paint) == 1 for paint in paints)
        basis = [under(reflectance) for reflectance in (0, 0.5, 1)] if flat > 3 else None
        for paint in map(linear, paints):
            yield tracer.repainted(basis[0], basis[1], basis[2], paint) if basis and paint.ndim == 1 else under(paint)

    def _sweep(self, lidar: Sensor, pose: Pose, seconds: float) -> Array:
        """A whole turn at each step. Each beam takes the nearest ray of four depth images, so its point is exact."""
        channels = int(lidar.number("channels", 32))
        reach = lidar.number("range", 10)
        limits = np.radians([lidar.number("upper_fov", 10), lidar.number("lower_fov", -30)]).clip(-1.2, 1.2)
        beams = max(1, round(lidar.number("points_per_second", 56_000) * seconds / channels / 4))
        across, up = np.meshgrid(
            (np.arange(beams) + 0.5) / beams * np.pi / 2 - np.pi / 4, np.linspace(limits[0], limits[1], channels)
        )
        height = 2 * math.ceil(_LIDAR_PIXELS * 0.71 * math.tan(np.abs(limits).max())) + 2
        lens = Intrinsics.from_fov((_LIDAR_PIXELS, height), 90)
        aims = np.column_stack([np.tan(across).ravel(), (-np.tan(up) / np.cos(across)).ravel(), np.ones(up.size)])
        columns, rows = lens.project(aims).astype(int).clip(0, np.subtract(lens.size, 1)).T
        rays = lens.rays(np.column_stack([columns, rows]) + 0.5)
        quarters = []
        for view in (Pose.of(yaw=yaw) @ OPTICAL for yaw in (0, 90, 180, 270)):
            depth = self._tracer.surfaces(pose @ view, lens)[0][rows, columns]
            quarters.append(view.apply(rays * np.minimum(depth, 10 * reach)[:, None]))
        points = np.concatenate(quarters)
        distance = np.linalg.norm(points, axis=1)
        cloud = np.column_stack([points, np.exp(-0.004 * distance)])[distance <= reach]  # CARLA's attenuation
        return np.ascontiguousarray(cloud, np.float32).view(LIDAR_POINT)[:, 0]


def _vehicle(settings: StageSettings, period: float) -> list[Part]:
    if settings.vehicle in cars.STYLES:
        parts = cars.car(settings.vehicle)
    elif (path := user_path(settings.vehicle)).is_file():
        from keensight.sim.stage.meshes import load_vehicle

        parts = load_vehicle(path, settings.body)
    else:
        raise SettingsError(f"'{settings.vehicle}' is neither a mesh file nor one of {', '.join(cars.STYLES)}.")
    return [_projected(part, period) if part.finish == "paint" else part for part in parts]


def _projected(part: Part, period: float) -> Part:
    """Each face takes the pattern along the axis that it faces most."""
    faces = part.faces.copy()
    axes = np.array(PLANES)[np.abs(shapes.face_normals(faces[..., POINT])).argmax(axis=1)]
    faces[..., 6:8] = np.take_along_axis(faces[..., POINT], axes[:, None], axis=2) * (1, -1) / period
    return replace(part, faces=faces)


def _paint(settings: StageSettings) -> tuple[Paint | None, float]:
    """The paint that the user has asked for, and the metres after which patterns repeat."""
    if not settings.paint or is_colour(settings.paint):
        return as_colour(settings.paint) if settings.paint else None, settings.pattern_size
    path = user_path(settings.paint)
    if not path.is_file():
        raise SettingsError(f"--paint {path} is neither a colour such as red or #c0392b, nor an image file.")
    pattern = Pattern.read(path, settings.given().get("pattern_size", 0))
    return pattern.rgb, pattern.metres
