"""The detector node."""

from typing import Any

from keensight.detect.detector import Detector
from keensight.detect.stream import DetectorStream, Stream, load_detector
from keensight.nodes.camera_node import CameraNode
from keensight.nodes.settings import OUTPUTS, DetectorNodeSettings


class DetectorNode(CameraNode[DetectorNodeSettings]):
    output = OUTPUTS["detector"]

    def __init__(self, **options: Any) -> None:
        self._detector: Detector | None = None
        super().__init__("detector", DetectorNodeSettings, **options)

    def _load(self, cameras: int) -> tuple[list[Stream], str]:
        detector = self._detector = load_detector(self.settings)
        self._config.show({"conf": detector.conf, "iou": detector.iou})
        return [DetectorStream(detector, self.settings) for _ in range(cameras)], detector.description

    def _unload(self) -> None:
        self._detector = None

    def _adjust(self, changes: dict[str, Any]) -> None:
        if self._detector:
            self._detector.adjust(**changes)
