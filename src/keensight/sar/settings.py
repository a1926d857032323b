"""The settings of the person localiser."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field, field_validator

from keensight.core.settings import LIVE, Settings, as_colour
from keensight.sar.method_table import METHODS

if TYPE_CHECKING:
    MethodName = str
else:
    MethodName = Literal[tuple(METHODS)]


class LocaliserSettings(Settings):
    method: MethodName = Field(
        "auto", description="How people are found. course is colour with the course's own steps."
    )
    min_score: float = Field(
        0.5,
        gt=0,
        lt=1,
        description="Lowest score that is reported. Lower finds fainter people.",
        json_schema_extra=LIVE,
    )
    max_hits: int = Field(50, ge=1, le=1000, description="Most hits in a frame.", json_schema_extra=LIVE)
    clothing: str = Field("", description="A colour that the person is known to wear, such as orange or #ff7f00.")
    person_pixels: float = Field(
        0, ge=0, le=1000, description="A person's width in pixels. 0 takes it from the pose, or finds it."
    )
    grey_is_thermal: bool = Field(True, description="auto takes grey frames for a thermal camera's.")
    black_hot: bool | None = Field(
        None, description="The thermal camera shows warm things dark. Unset, auto finds out."
    )
    palette: Literal["auto", "colour", "none"] = Field(
        "auto", description="Whether colour frames are a thermal camera's, in a colour palette."
    )
    window: int = Field(6, ge=0, le=30, description="Earlier views of a moving camera that are integrated. 0 is off.")
    align: Literal["auto", "images"] = Field(
        "auto", description="How those are aligned. auto uses poses where there are some; choose images if they jitter."
    )
    focus: float = Field(0, ge=0, description="A posed capture's distance to the ground, in metres. 0 is its own.")
    verifier: str = Field("search", description="The network that tells auto which proposals are people.")
    helper: str = Field("aerial-fast", description="The detector that auto consults on colour images, or none.")
    autoencoder: str = Field("", description="A trained autoencoder's file. Without one, `sar` trains it on SOURCE.")

    @field_validator("clothing")
    @classmethod
    def _colour(cls, clothing: str) -> str:
        if clothing:
            as_colour(clothing)
        return clothing

    @field_validator("person_pixels")
    @classmethod
    def _visible(cls, width: float) -> float:
        if 0 < width < 2:
            raise ValueError("give at least 2 pixels, or 0")
        return width
