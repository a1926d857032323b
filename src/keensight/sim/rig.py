"""Actors and their sensors, as carla_ros_bridge's objects.json gives them: in ROS's handedness, metres and degrees."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from keensight.core.camera import Intrinsics
from keensight.core.errors import SettingsError
from keensight.core.pose import Pose
from keensight.io.yaml_files import MAX_YAML_BYTES, find_preset
from keensight.sim.settings import MAX_SIDE

log = logging.getLogger(__name__)

UAV = "uav"
KINDS = {
    "sensor.camera.rgb": "colour",
    "sensor.camera.depth": "depth",
    "sensor.camera.semantic_segmentation": "semantic",
    "sensor.camera.instance_segmentation": "instance",
    "sensor.lidar.ray_cast": "lidar",
    "sensor.other.gnss": "gnss",
    "sensor.other.imu": "imu",
    "sensor.pseudo.objects": "objects",
    "sensor.pseudo.odom": "odometry",
    "sensor.pseudo.speedometer": "speed",
}
_ALWAYS_ON = ("sensor.pseudo.tf", "actor.pseudo.control")


@dataclass(frozen=True, eq=False)
class Sensor:
    blueprint: str
    name: str
    """Its frame: 'vehicle id/sensor id'."""
    mount: Pose = field(default_factory=Pose)
    attributes: dict[str, str] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return KINDS[self.blueprint]

    @property
    def is_camera(self) -> bool:
        return ".camera." in self.blueprint

    @property
    def carrier(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def lens(self) -> Intrinsics:
        size = int(self.number("image_size_x", 800)), int(self.number("image_size_y", 600))
        return Intrinsics.from_fov(size, self.number("fov", 90))

    def number(self, attribute: str, default: float) -> float:
        return float(self.attributes.get(attribute, default))


@dataclass(frozen=True, eq=False)
class Carrier:
    """A vehicle, a walker or a UAV. With no name, it stands for the map, and holds fixed sensors."""

    blueprint: str
    name: str
    sensors: list[Sensor]
    start: Pose | None = None
    attributes: dict[str, str] = field(default_factory=dict)
    waypoints: list[Pose] = field(default_factory=list)
    speed: float = 5

    def flown(self, seconds: float) -> Pose:
        """A UAV's pose on its round of the waypoints."""
        poses = [*self.waypoints, *self.waypoints[:1]] or [self.start or Pose.of(z=30)] * 2
        ends = np.cumsum([0, *np.linalg.norm(np.diff([pose.position for pose in poses], axis=0), axis=1)])
        if not ends[-1]:
            return poses[0]
        flown = seconds * self.speed % ends[-1]
        leg = int(np.searchsorted(ends, flown, "right")) - 1
        return poses[leg].toward(poses[leg + 1], (flown - ends[leg]) / (ends[leg + 1] - ends[leg]))


class _Point(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
    x: float = 0
    y: float = 0
    z: float = 0
    roll: float = 0
    pitch: float = 0
    yaw: float = 0

    def pose(self) -> Pose:
        return Pose.of(**self.model_dump())


class _Object(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False)
    type: str
    id: str = Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    spawn_point: _Point | None = None
    sensors: list["_Object"] = Field([], max_length=64)
    attached_objects: list[Any] = []
    waypoints: list[_Point] = []
    speed: float = Field(5, ge=0, le=100)
    image_size_x: int = Field(800, ge=1, le=MAX_SIDE)
    image_size_y: int = Field(600, ge=1, le=MAX_SIDE)
    fov: float = Field(90, gt=0, lt=180)
    sensor_tick: float = Field(0, ge=0)
    range: float = Field(10, gt=0)
    channels: int = Field(32, ge=1, le=512)
    points_per_second: int = Field(56_000, ge=1, le=20_000_000)
    upper_fov: float = Field(10, gt=-90, lt=90)
    lower_fov: float = Field(-30, gt=-90, lt=90)

    def attributes(self) -> dict[str, str]:
        structure = {"type", "id", "spawn_point", "sensors", "attached_objects", "waypoints", "speed"}
        given = self.model_dump(exclude=structure, exclude_unset=True)
        return {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in given.items()}


class _File(BaseModel):
    objects: list[_Object] = Field(max_length=256)


def read_rig(name: str) -> list[Carrier]:
    path = find_preset(name, "config/objects", "json")
    if path.stat().st_size > MAX_YAML_BYTES:
        raise SettingsError(f"{path} is larger than {MAX_YAML_BYTES >> 20} MiB, so it is not an objects.json.")
    try:
        objects = _File.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace")).objects
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "the file"
        raise SettingsError(f"{path}: {place}: {problem['msg']}. Mend it.") from None
    carriers = [Carrier("", "", list(_sensors([each for each in objects if each.type.startswith("sensor.")], "")))]
    for each in objects:
        if each.type == UAV or each.type.startswith(("vehicle.", "walker.")):
            start = each.spawn_point.pose() if each.spawn_point else None
            waypoints = [w.pose() for w in each.waypoints]
            sensors = list(_sensors(each.sensors, f"{each.id}/"))
            carriers.append(Carrier(each.type, each.id, sensors, start, each.attributes(), waypoints, each.speed))
        elif not each.type.startswith("sensor."):
            raise SettingsError(f"{path}: '{each.type}' is not a vehicle.*, a walker.*, a sensor.* or a {UAV}.")
    names = [name for carrier in carriers for name in (carrier.name, *(each.name for each in carrier.sensors))]
    if twice := {name for name in names if names.count(name) > 1}:
        raise SettingsError(f"{path} uses the id '{twice.pop()}' twice. Give each object its own.")
    return carriers


def _sensors(objects: list[_Object], prefix: str) -> Iterator[Sensor]:
    for each in objects:
        if each.type in KINDS and (prefix or KINDS[each.type] not in ("odometry", "speed")):
            yield Sensor(each.type, prefix + each.id, (each.spawn_point or _Point()).pose(), each.attributes())
        elif each.type not in _ALWAYS_ON:
            log.warning("%s%s is left out: Keensight does not publish %s.", prefix, each.id, each.type)
