"""A bag's camera as frames."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from keensight.core.errors import FrameError
from keensight.core.frame import COLOUR_LOST, Frame
from keensight.core.samples import Sample
from keensight.io.bags.bag import Bag, storage_files
from keensight.io.bags.camera import BagCamera
from keensight.io.files import user_path
from keensight.io.ros import msg_types
from keensight.io.ros.msg_types import RosMessage
from keensight.io.ros.republish import recorded_messages
from keensight.io.settings import SourceSettings
from keensight.io.sources.source import Source


class BagSource(Source):
    def __init__(self, path: Path, settings: SourceSettings) -> None:
        super().__init__(path)
        self._settings = settings
        self._camera = BagCamera(Bag(path, self.warn), path, settings.topic, settings)
        self._keep_messages = False
        self.topic = self._camera.topic
        self.length = self._camera.details.messages
        passed_over = [name for name in self._camera.image_topics if name != self.topic]
        if passed_over and not settings.topic:
            self.warn(f"Not searched, as they seem to hold depth, labels or drawn boxes: {', '.join(passed_over)}.")
        if self._camera.details.msg_type == msg_types.COMPRESSED_IMAGE:
            first = self._camera.first_frame(self.topic)
            self.colour_lost = bool(first and first.colour_lost)
        if self.colour_lost:
            self.warn(f"{self.topic}: {COLOUR_LOST}")

    @classmethod
    def open(cls, address: str, settings: SourceSettings) -> Source | None:
        path = user_path(address)
        return cls(path, settings) if path.exists() and storage_files(path) else None

    def prepare_replay(self) -> dict[str, str]:
        self._keep_messages = True
        return self._camera.telemetry_topics | self._camera.range_topics

    def messages_of(self, frame: Frame) -> Iterable[RosMessage]:
        return recorded_messages(frame.samples)

    def _frames(self) -> Iterator[Frame]:
        carried: list[Sample] = []
        for each, samples in self._camera.read(self._settings, self._skip_message, keep_messages=self._keep_messages):
            carried += samples
            try:
                frame = each.picture.frame()
            except FrameError as error:
                self._skip_message(each.number, error)
                continue
            yield replace(frame, source=self.topic, play_time=each.picture.time, samples=tuple(carried))
            carried.clear()
        if lost := self._camera.pictureless:
            self.warn(f"{lost} video packets on {self.topic} gave no picture, as happens before the first key frame.")

    def _skip_message(self, number: int, error: FrameError) -> None:
        self._skip(f"message {number} on {self.topic}", error)
