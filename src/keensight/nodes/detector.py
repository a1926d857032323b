"""The detector node."""

from typing import Any

from keensight.detect.detector import Detector
from keensight.nodes.camera_node import CameraNode
from keensight.nodes.settings import DetectorNodeSettings
from keensight.pipeline.pipeline import Detecting, Pipeline, load_detector
from keensight.pipeline.settings import DETECTIONS


class DetectorNode(CameraNode[DetectorNodeSettings]):
    output = DETECTIONS

    def __init__(self, **options: Any) -> None:
        self._detector: Detector | None = None
        super().__init__("detector", DetectorNodeSettings, **options)

    def _load(self, cameras: int) -> list[Pipeline]:
        detector = self._detector = load_detector(self.settings)
        self._config.show({"conf": detector.conf, "iou": detector.iou})
        return [Pipeline(self.settings, Detecting(detector, self.settings)) for _ in range(cameras)]

    def _unload(self) -> None:
        self._detector = None

    def _adjust(self, changes: dict[str, Any]) -> None:
        if self._detector:
            self._detector.adjust(**changes)
