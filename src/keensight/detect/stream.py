"""One camera's frames through the detector. The node and the command both call this."""

from keensight.detect.detector import Detector
from keensight.detect.settings import DetectorSettings, StreamSettings
from keensight.detect.tracking import Tracker
from keensight.detections import Detections
from keensight.frame import Frame


def load_detector(settings: StreamSettings) -> Detector:
    return Detector(**settings.given(DetectorSettings))


class Stream:
    def __init__(self, detector: Detector, settings: StreamSettings) -> None:
        self._detector = detector
        self.tracker = Tracker() if settings.track else None

    def __call__(self, frame: Frame) -> Detections:
        found = self._detector(frame)
        return self.tracker(found, frame) if self.tracker else found
