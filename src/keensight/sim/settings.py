"""The settings of the simulators and of `keensight sim record`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from keensight.core.settings import Settings, as_colour, as_paths
from keensight.detect.settings import Names
from keensight.geo.settings import Numbers

Plan = Literal["orbit", "repaint", "flight", "drive"]
MAX_SIDE = 4096
DEFAULT_METRES = 1.0
MAX_METRES = 100


class StageSettings(Settings):
    vehicle: str = Field("sedan", description="sedan, hatchback, suv or a mesh file; in CARLA, a blueprint's name.")
    body: str = Field("", description="The mesh's material that takes paint. Empty finds it.")
    paint: str = Field("", description="A colour such as #c0392b or red, or a pattern's image file. Empty varies.")
    pattern_size: float = Field(
        DEFAULT_METRES, gt=0, le=MAX_METRES, description="Metres after which a pattern repeats, unless its file says."
    )
    skies: Annotated[tuple[str, ...], BeforeValidator(as_paths)] = Field(
        (), description="HDR or EXR panoramas, or folders of them. Empty uses the built-in skies."
    )
    slope: float = Field(0, ge=-30, le=30, description="Degrees by which the search terrain rises to the east.")
    trees: float = Field(200, ge=0, le=600, description="Trees on a hectare of the search terrain.")
    people: float = Field(40, ge=0, le=200, description="People on a hectare of the search terrain.")
    samples: int = Field(0, ge=0, le=1024, description="Light paths for each pixel. 0 is 16, and 6 from the air.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seed of every random choice.")


class RecordSettings(StageSettings):
    frames: int = Field(0, ge=0, le=100_000, description="Poses to record. 0 is 108, and 60 for a flight or a drive.")
    size: str = Field("", description="WIDTHxHEIGHT. Empty is 320x320, 1280x720 for a flight, 960x540 for a drive.")
    fov: float = Field(60, ge=5, le=150, description="Horizontal field of view, in degrees.")
    distances: Numbers = Field((5, 10, 15), min_length=1, description="Of an orbit, in metres.")
    pitches: Numbers = Field((0, 15, 30), min_length=1, description="Of an orbit, in degrees above the horizon.")
    height: float = Field(50, ge=20, le=150, description="Of a flight, in metres above the start.")
    speed: float = Field(5, ge=0, le=30, description="Of a flight or a drive, in metres a second.")
    carla: str = Field("", description="HOST:PORT of a CARLA server to record in. Empty uses the stage.")
    timeout: float = Field(20, gt=0, le=600, description="Seconds to wait for that server.")

    @field_validator("size")
    @classmethod
    def _size(cls, size: str) -> str:
        sides = size.lower().split("x")
        if size and not (len(sides) == 2 and all(side.isdecimal() and 16 <= int(side) <= MAX_SIDE for side in sides)):
            raise ValueError(f"write WIDTHxHEIGHT, such as 1280x720, with sides from 16 to {MAX_SIDE}")
        return size.lower()

    @field_validator("distances")
    @classmethod
    def _distances(cls, distances: tuple[float, ...]) -> tuple[float, ...]:
        if not all(3 <= distance <= 100 for distance in distances):
            raise ValueError("give distances from 3 to 100 m")
        return distances

    @field_validator("pitches")
    @classmethod
    def _pitches(cls, pitches: tuple[float, ...]) -> tuple[float, ...]:
        if not all(0 <= pitch <= 90 for pitch in pitches):
            raise ValueError("give pitches from 0° to 90°")
        return pitches

    @field_validator("carla")
    @classmethod
    def _address(cls, address: str) -> str:
        host, _, port = address.rpartition(":")
        if address and not (host and port.isdecimal() and 0 < int(port) < 65535):
            raise ValueError("write HOST:PORT, such as localhost:2000")
        return address


class BridgeSettings(Settings):
    """Under carla_ros_bridge's names."""

    host: str = Field("localhost", description="The CARLA server.")
    port: int = Field(2000, gt=0, lt=65535, description="Its port.")
    timeout: float = Field(10, gt=0, le=600, description="Seconds to wait for it before connecting afresh.")
    passive: bool = Field(False, description="Another client ticks the world and owns its settings.")
    synchronous_mode: bool = Field(True, description="Step the world, and wait for every sensor at each step.")
    fixed_delta_seconds: float = Field(0.05, gt=0, le=0.5, description="Simulated seconds in a step.")
    town: str = Field("", description="The map to load. Empty keeps the server's.")
    ego_vehicle_role_name: Names = Field(
        ("hero", "ego_vehicle"), description="With objects_definition_file 'none': whose sensors to publish."
    )
    objects_definition_file: str = Field(
        "vehicle", description="vehicle, uav, an objects.json, or none to attach to existing actors."
    )


class SimulatorSettings(StageSettings, BridgeSettings):
    simulator: Literal["stage", "carla"] = Field("stage", description="Where the world runs.")
    autopilot: bool = Field(False, description="Vehicles drive themselves from the start.")
    real_time: bool = Field(True, description="Step no faster than the clock on the wall.")


def is_colour(paint: str) -> bool:
    try:
        as_colour(paint)
    except ValueError:
        return False
    return True
