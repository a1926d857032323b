"""What a model file says about itself."""

from dataclasses import dataclass

DEFAULT_CONF = 0.25
DEFAULT_IOU = 0.7
INPUT = "pixels"
"""The name of a trunk's input."""

Shape = tuple[int, int]
"""Height and width."""


@dataclass(frozen=True)
class ModelInfo:
    names: tuple[str, ...]
    imgsz: int
    stride: int
    traced_shape: Shape | None
    """The input shape of a static export."""
    int8: bool
    oriented: bool
    nms_free: bool
    conf: float
    """The score threshold that suits the model."""
    iou: float
    """The overlap above which two of its boxes are taken for one object. Tiny objects' boxes scatter more."""
    purpose: str
    """What it is for, where its maker has said."""
