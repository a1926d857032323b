"""The settings of 3D boxes."""

from pydantic import Field

from keensight.io.settings import NO_RANGES, RangeSettings


class Box3DSettings(RangeSettings):
    boxes_3d: bool = Field(True, description="Give 3D boxes, where there is lidar, depth or a road vehicle's TF.")
    vehicle_frame: str = Field("", description="The frame of 3D boxes. Empty is base_link, or what carries the camera.")
    range_timeout: float = Field(
        0.15, gt=0, le=10, description="Seconds from the nearest cloud or depth image after which it is stale."
    )

    @property
    def ranges(self) -> RangeSettings:
        return RangeSettings.parse(self.given(RangeSettings)) if self.boxes_3d else NO_RANGES
