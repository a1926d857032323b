"""The detector's settings."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from keensight.core.detections import MAX_BOXES
from keensight.core.settings import LIVE, Settings, split_commas

DEFAULT_MODEL = "aerial"
DEFAULT_TILE = 640
MAX_INPUT_SIDE = 4096
IOU_MEANING = "Overlap above which the weaker of two boxes is dropped. Unset, the model's own."

Names = Annotated[tuple[str, ...], BeforeValidator(split_commas)]
BackendName = Literal["auto", "openvino", "onnxruntime", "cuda", "tensorrt"]


class DetectorSettings(Settings):
    model: str = Field(DEFAULT_MODEL, min_length=1, description="A shipped or hub name, or a .pt or .onnx file.")
    imgsz: int = Field(
        0, ge=0, le=MAX_INPUT_SIDE, description="Long side of the network's input, in pixels. 0 is the model's own."
    )
    conf: float | None = Field(
        None, ge=0, le=1, description="Lowest score that is reported. Unset, the model's own.", json_schema_extra=LIVE
    )
    iou: float | None = Field(None, ge=0, le=1, description=IOU_MEANING, json_schema_extra=LIVE)
    classes: Names = Field((), description="Class names to report. Empty means all.", json_schema_extra=LIVE)
    max_detections: int = Field(300, ge=1, le=MAX_BOXES, description="Most boxes in a frame.", json_schema_extra=LIVE)
    tile: int = Field(
        0,
        ge=0,
        le=MAX_INPUT_SIDE,
        description="Also search overlapping tiles of this side, in source pixels, for small objects. 0 is off.",
        json_schema_extra={"bare_flag": DEFAULT_TILE},
    )
    backend: BackendName = Field("auto", description="Inference runtime. auto takes this machine's fastest.")
    precision: Literal["auto", "float", "int8"] = Field(
        "auto", description="Which form of a shipped model runs. auto takes this machine's faster one."
    )
    threads: int = Field(0, ge=0, le=256, description="CPU threads for inference. 0 lets the runtime choose.")
    warmup: Names = Field(
        ("1920x1080", "640x480"),
        description="Frame sizes to prepare before the first frame. Other aspect ratios are prepared on arrival.",
    )

    @field_validator("imgsz", "tile")
    @classmethod
    def _large_enough(cls, side: int) -> int:
        if 0 < side < 64:
            raise ValueError("give at least 64 pixels, or 0")
        return side

    @field_validator("warmup")
    @classmethod
    def _frame_sizes(cls, sizes: tuple[str, ...]) -> tuple[str, ...]:
        for size in sizes:
            width, _, height = size.partition("x")
            if not all(side.isdecimal() and 0 < int(side) <= 11_000 for side in (width, height)):
                raise ValueError("write each size as WIDTHxHEIGHT, such as 1920x1080")
        return sizes


class ExportSettings(Settings):
    imgsz: int = Field(0, ge=0, le=MAX_INPUT_SIDE, description="The input size that the .onnx file will carry.")
    conf: float = Field(0, ge=0, lt=1, description="The score threshold that it will carry.")
    iou: float = Field(0, ge=0, le=1, description="The overlap threshold that it will carry.")
    purpose: str = Field("", max_length=200, description="What the model is for. Start-up logs it.")
    half: bool = Field(False, description="Store float weights as float16. It halves the file and runs as fast.")
    overwrite: bool = Field(False, description="Replace FILE if it exists.")
