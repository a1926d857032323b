"""One camera's frames to detections with ground positions and a score. Nodes and commands both call this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

from keensight.detect.detector import Detector
from keensight.detect.matching import Scorecard
from keensight.detect.settings import DetectorSettings, StreamSettings
from keensight.detect.tracking import Tracker
from keensight.detections import Detections
from keensight.frame import Frame, Packet
from keensight.geo.locator import Locator
from keensight.geo.settings import GeoSettings
from keensight.geo.view import View


def load_detector(settings: StreamSettings) -> Detector:
    return Detector(**settings.given(DetectorSettings))


class Stream(ABC):
    def __init__(self, settings: GeoSettings, labels: Callable[[], Iterable[str]], least_iou: float) -> None:
        self.locator, self.scorecard = Locator(settings), Scorecard(labels, least_iou)
        self.omitted = 0
        """How many boxes of the last frame were cut off."""
        self._camera = 0, ""

    def feed(self, packet: Packet) -> None:
        """Take a live message about the camera. A source's come with its frames."""
        self.locator.feed(packet)
        self.scorecard.feed(packet)

    def __call__(self, frame: Frame) -> Detections:
        for packet in frame.companions:
            self.scorecard.feed(packet)
        if self._camera != (frame.recording, frame.frame_id):
            self._camera = frame.recording, frame.frame_id
            self.restart()
        found = self._find(frame, self.locator.view(frame))
        self.omitted = found.omitted
        self.scorecard.add(frame.stamp, found)
        return found

    @abstractmethod
    def restart(self) -> None:
        """Time has jumped: forget the frames before."""

    @abstractmethod
    def _find(self, frame: Frame, view: View | str) -> Detections: ...


class DetectorStream(Stream):
    def __init__(self, detector: Detector, settings: StreamSettings) -> None:
        super().__init__(settings, lambda: detector.labels, 0.5)
        self._detector = detector
        self._tracker = Tracker() if settings.track else None

    def restart(self) -> None:
        if self._tracker:
            self._tracker.reset()

    def _find(self, frame: Frame, view: View | str) -> Detections:
        found = self._detector(frame)
        return self.locator.locate(self._tracker(found, frame) if self._tracker else found, view)
