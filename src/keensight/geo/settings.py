"""The settings of geolocation."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from keensight.core.settings import split_commas
from keensight.io.aircraft.record import is_a_fix
from keensight.io.settings import TelemetrySettings

Numbers = Annotated[tuple[float, ...], BeforeValidator(split_commas)]

_FURTHEST = 10_000  # metres


class GeoSettings(TelemetrySettings):
    fov: float = Field(0, ge=0, lt=175, description="Horizontal field of view in degrees. 0 takes it from the source.")
    mount: Numbers = Field(
        (), description="The camera on the body, where TF lacks it: x,y,z,roll,pitch,yaw in m and °. Pitch 90 is down."
    )
    gimbal: bool = Field(True, description="The camera is on the gimbal, if the aircraft reports one.")
    take_off: Numbers = Field((), description="The take-off point as latitude,longitude, where the source lacks it.")
    world_frame: str = Field("map", description="The frame whose axes point east, north and up.")
    pose_timeout: float = Field(0.25, gt=0, le=10, description="Seconds from the nearest pose after which it is stale.")
    terrain: str = Field("", description="A GeoTIFF of ground heights in metres. Without one, the ground is flat.")
    ground_altitude: float = Field(
        0, ge=-_FURTHEST, le=_FURTHEST, description="The flat ground's altitude in metres, above ground_datum."
    )
    ground_datum: Literal["auto", "take-off", "sea-level", "ellipsoid"] = Field(
        "auto", description="What the ground's heights are above. auto is sea-level for a GeoTIFF, else take-off."
    )
    ground_sigma: float = Field(
        1.0, ge=0, le=_FURTHEST, description="Standard deviation of the ground's height, in metres."
    )
    slope_sigma: float = Field(
        0.1, ge=0, le=2, description="What flat ground adds to that for each metre from take-off, up to 30 m."
    )
    position_sigma: float = Field(
        1.5, ge=0, le=_FURTHEST, description="Of the fix, east and north, in metres, unless it says."
    )
    height_sigma: float = Field(
        1.0, ge=0, le=_FURTHEST, description="Of the height above take-off, in metres, unless it says."
    )
    attitude_sigma: float = Field(1.0, ge=0, le=180, description="Of roll and pitch, in degrees, unless odometry says.")
    heading_sigma: float = Field(3.0, ge=0, le=180, description="Of the heading, in degrees, unless odometry says.")
    lens_sigma: float = Field(0.02, ge=0, le=1, description="Of the focal length, as a share of it.")
    mount_sigma: float = Field(0.5, ge=0, le=180, description="Of the camera's angles on the aircraft, in degrees.")
    clock_sigma: float = Field(0.02, ge=0, le=1, description="Of an image's stamp against the telemetry, in seconds.")

    @field_validator("take_off")
    @classmethod
    def _a_place(cls, place: tuple[float, ...]) -> tuple[float, ...]:
        if place and (len(place) != 2 or not is_a_fix(*place)):
            raise ValueError("give latitude,longitude in degrees, such as 47.1,11.4")
        return place

    @field_validator("mount")
    @classmethod
    def _six_numbers(cls, mount: tuple[float, ...]) -> tuple[float, ...]:
        if len(mount) not in (0, 6):
            raise ValueError("give x,y,z,roll,pitch,yaw; a camera that looks straight down is 0,0,0,0,90,0")
        if any(abs(number) > _FURTHEST for number in mount):
            raise ValueError("give metres and degrees")
        return mount
