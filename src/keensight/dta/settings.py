"""The settings of `keensight dta` and its node. Nothing here needs torch."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, field_validator, model_validator

from keensight.core.settings import Settings, as_paths
from keensight.detect.settings import DEFAULT_MODEL, MAX_INPUT_SIDE, Names
from keensight.geo.settings import Numbers
from keensight.robust.settings import ComputeSettings
from keensight.sim.plans import TARGET
from keensight.sim.settings import MAX_METRES

Variant = Literal["plain", "residual", "dense"]
Method = Literal["dta", "triplanar"]
DETR = "detr"
_BY_METHOD: dict[str, dict[str, Any]] = {
    "dta": {"texels": 16, "pattern_size": 2.0, "shift": 1.0, "smoothness": 0, "blending": 0, "persistence": 0},
    "triplanar": {
        "texels": 64,
        "pattern_size": 3.0,
        "shift": 0.01,
        "smoothness": 0.25,
        "blending": 0.25,
        "persistence": 0.5,
    },
}
"""What each method takes for the settings that are left unset."""


class BagSettings(Settings):
    topic: str = Field("", description="The colour camera's topic, where the bag has several.")
    semantic_topic: str = Field("", description="Its semantic camera's topic. Empty finds it by name.")
    depth_topic: str = Field("", description="Its depth camera's topic. Empty finds it by name.")
    target: str = Field(TARGET, min_length=1, description="The TF frame of the vehicle to paint.")
    extent: Numbers = Field((5.2, 2.3, 2.2), description="Length, width and height of a box that holds it, in metres.")
    views: int = Field(1000, ge=1, le=100_000, description="Most views to use, evenly spread over a bag.")

    @field_validator("extent")
    @classmethod
    def _extent(cls, extent: tuple[float, ...]) -> tuple[float, ...]:
        if len(extent) != 3 or not all(0.3 <= side <= 30 for side in extent):
            raise ValueError("give length, width and height, each from 0.3 to 30 m")
        return extent


class JobSettings(ComputeSettings, BagSettings):
    minutes: float = Field(10, gt=0, le=100_000, description="Time budget. The schedule is shortened to end within it.")
    checkpoint_seconds: float = Field(30, ge=0, description="Time between checkpoints.")


class FitSettings(JobSettings):
    variant: Variant = Field("residual", description="The network's blocks. DTA's paper has dense ones.")
    epochs: int = Field(300, ge=1, description="Most passes over the views.")
    batch: int = Field(8, ge=2, le=1024, description="Views in a step.")
    lr: float = Field(0.004, gt=0, le=1, description="Peak learning rate.")


class DetectorChoice(Settings):
    model: str = Field("yolo11n", min_length=1, description="The detector under test: a name, a .pt or an .onnx.")
    imgsz: int = Field(0, ge=0, le=MAX_INPUT_SIDE, description="Long side of its input. 0 is the model's own.")
    classes: Names = Field((), description="Its names for the vehicle. Empty finds them: car, and van if it has that.")
    dtn: str = Field("", description="A fitted DTN. Empty uses the bag's repaints, or else the shipped DTN.")


class OptimizeSettings(JobSettings, DetectorChoice):
    method: Literal["auto", Method] = Field("auto", description="auto is triplanar where the bag has depth, else dta.")
    iterations: int = Field(2000, ge=1, description="Most gradient steps.")
    batch: int = Field(4, ge=1, le=1024, description="Views in a step.")
    lr: float = Field(0.08, gt=0, le=1, description="Peak learning rate.")
    texels: int | None = Field(None, ge=2, le=512, description="The pattern's side. Unset: 16 for dta, else 64.")
    pattern_size: float | None = Field(
        None, gt=0, le=MAX_METRES, description="Metres after which it repeats. Unset: 2 for dta, else 3."
    )
    shift: float | None = Field(
        None, ge=0, le=1, description="Its random shift, as a share of its side. Unset: 1 for dta, else 0.01."
    )
    smoothness: float | None = Field(
        None, ge=0, le=100, description="Weight of smoothness. Unset: 0 for dta, else 0.25."
    )
    blending: float | None = Field(
        None, ge=0, le=100, description="Weight of matching the background's colours. Unset: 0 for dta, else 0.25."
    )
    persistence: float | None = Field(
        None,
        ge=0,
        le=100,
        description="Weight of pushing low scores on to 0.001, where AP ends. Unset: 0 for dta, else 0.5.",
    )

    def option(self, name: str, method: Method) -> Any:
        return _BY_METHOD[method][name] if getattr(self, name) is None else getattr(self, name)


class EvaluateSettings(ComputeSettings, BagSettings, DetectorChoice):
    """What is left unset is taken from the pattern's optimisation."""

    bag: str = Field("", description="Predict the scores on this bag's views, for a vehicle that the stage lacks.")
    stage: bool = Field(False, description="Render on the stage, even a pattern that was made from a CARLA bag.")
    frames: int = Field(108, ge=1, le=10_000, description="Poses to score.")
    vehicle: str = Field("sedan", description="On the stage: sedan, hatchback, suv or a mesh file.")
    other_vehicle: str = Field("auto", description="A second vehicle for transfer. auto picks one; none leaves it out.")
    transfer: Annotated[tuple[str, ...], BeforeValidator(as_paths)] = Field(
        (DETR,), description="Other detectors: detr, a folder of a transformers model, a model as for --model; or none."
    )
    pattern_size: float = Field(0, ge=0, le=MAX_METRES, description="Metres after which it repeats. 0 is its file's.")
    conf: float = Field(0.25, gt=0, lt=1, description="Score from which the vehicle counts as detected.")

    @model_validator(mode="after")
    def _one_renderer(self) -> "EvaluateSettings":
        if self.bag and self.stage:
            raise ValueError("Give either --bag or --stage")
        return self


class LoopSettings(Settings):
    model: str = Field(DEFAULT_MODEL, min_length=1, description="The detector to test and harden.")
    classes: Names = Field((), description="Its names for a car. Empty finds them.")
    view: Literal["auto", "air", "ground"] = Field("auto", description="auto is from the air for a shipped model.")
    data: str = Field("", description="A labelled data set of ordinary images, whose accuracy hardening must keep.")
    frames: int = Field(108, ge=1, le=10_000, description="Poses to record, and to score.")
    minutes: float = Field(5, gt=0, le=10_000, description="For each optimisation. Hardening takes twice that.")
    transfer: bool = Field(True, description="Also score the first pattern on DETR.")


class Progress(NamedTuple):
    share: float
    line: dict[str, float]
    """The log's latest."""
