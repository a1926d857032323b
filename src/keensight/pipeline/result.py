"""What the stages find out about one frame."""

from dataclasses import dataclass, field
from typing import Any

from keensight.core.detections import Detections
from keensight.core.frame import Frame
from keensight.core.position import NoPosition, Position
from keensight.core.samples import Sample
from keensight.core.telemetry import Telemetry
from keensight.geo.camera_pose import CameraPose
from keensight.sar.sighting import Sighting
from keensight.track.range_finder import RangeState


@dataclass(eq=False)
class FrameResult:
    frame: Frame
    telemetry: Telemetry
    arrived_at: float
    """On the monotonic clock."""
    samples: tuple[Sample, ...] = ()
    """Those that are new since the frame before."""
    camera: CameraPose | NoPosition | None = None
    """None if nothing tells of a pose at all."""
    outputs: dict[str, Detections] = field(default_factory=dict)
    sightings: list[Sighting] = field(default_factory=list)
    """Those that are new, or have news."""
    ranges: RangeState | None = None
    """None where nobody expects 3D boxes."""
    stored_camera: dict[str, Any] | None = None
    """A searched frame's pose as results keep it, so that a reviewer can locate what the search has missed."""
    recognised: str = ""
    """What kind of picture the search took the frame for, unless an ordinary colour one."""
    seconds: float = 0
    """From its arrival to the end of the last stage."""

    @property
    def found(self) -> Detections:
        """The boxes of all outputs."""
        return Detections.join([Detections(), *self.outputs.values()])

    @property
    def no_position(self) -> NoPosition | None:
        """Why nothing in this frame has a position, where there is telemetry."""
        if not isinstance(self.camera, CameraPose):
            return self.camera
        if isinstance(self.camera.origin, NoPosition):
            return self.camera.origin
        positions = [each for found in self.outputs.values() if found.positions is not None for each in found.positions]
        if positions and not any(isinstance(each, Position) for each in positions):
            return positions[0]
        return None
