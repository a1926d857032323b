"""What a model file says about itself."""

from dataclasses import dataclass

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
