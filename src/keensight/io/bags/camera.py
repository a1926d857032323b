"""One camera of a bag: its pictures, each with the samples that tell about it."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from keensight.core.arrays import Array
from keensight.core.errors import FrameError, SourceError
from keensight.core.frame import Frame, channels
from keensight.core.samples import Paint, Sample, SideImage
from keensight.core.synchroniser import Arrival, FrameArrival, Patience, Synchroniser
from keensight.io.bags.bag import Bag
from keensight.io.bags.storage import Message
from keensight.io.ros import cdr, msg_types
from keensight.io.ros.camera_topics import content_by_name, is_same_topic
from keensight.io.ros.image_decoder import ImageDecoder, Picture, peek_frame_id
from keensight.io.ros.images import decode_depth, decode_image
from keensight.io.ros.msg_types import RosMessage
from keensight.io.ros.range_decoder import RangeDecoder
from keensight.io.ros.republish import Recorded
from keensight.io.ros.telemetry_decoder import TelemetryDecoder
from keensight.io.ros.telemetry_topics import telemetry_topics
from keensight.io.settings import NO_RANGES, NONE, RangeSettings, TelemetrySettings

PAINT = "paint"


@dataclass(frozen=True)
class BagPicture:
    number: int
    """Of its message on the topic, from 1."""
    picture: Picture


class BagCamera:
    def __init__(self, bag: Bag, path: Path, topic: str, ranges: RangeSettings = NO_RANGES) -> None:
        self.bag = bag
        self.image_topics = [name for name, msg_type in bag.msg_types.items() if msg_type in msg_types.IMAGE_TYPES]
        self.topic = self._choose(path, topic)
        self.details = bag.topics[self.topic]
        if self.details.encoding not in ("cdr", "ros1"):
            raise SourceError(f"{self.topic} is stored as '{self.details.encoding}'. Only ROS 1 and ROS 2 are read.")
        self.telemetry_topics = telemetry_topics(bag.msg_types, self.topic)
        self._ranges = RangeDecoder(ranges)
        self.range_topics = self._range_topics(path, ranges)
        self.pictureless = 0
        """How many video packets of the last reading gave no picture."""

    def read(
        self,
        settings: TelemetrySettings,
        on_damage: Callable[[int, FrameError], None],
        *,
        beside: Mapping[str, str] = {},
        patience: Patience = Patience(),  # noqa: B008 (it cannot change)
        keep_messages: bool = False,
    ) -> Iterator[tuple[BagPicture, tuple[Sample, ...]]]:
        """`beside` names further topics, and what each holds: a `SideImage`'s content, or PAINT."""
        telemetry = TelemetryDecoder(settings)
        if self.telemetry_topics:
            telemetry.set_camera(self.topic, self._frame_id())
            telemetry.add_topics(self.telemetry_topics)

        def samples_of(stored: Message) -> list[Sample]:
            try:
                message = self._as_ros2(stored)
                if stored.topic in beside:
                    return [_side_sample(message, beside[stored.topic])]
                if stored.topic in self.range_topics:
                    samples = self._ranges.decode(message)
                else:
                    samples = [*telemetry.decode(message), *telemetry.flush()]
            except FrameError:  # the frame will say what it lacks
                return []
            return [*samples, Recorded(stored.time, message)] if keep_messages else samples

        arrivals = self._arrivals([*self.telemetry_topics, *self.range_topics, *beside], samples_of, on_damage)
        sensors = [name for name, msg_type in self.range_topics.items() if msg_type != msg_types.CAMERA_INFO]
        return Synchroniser(settings.delay_ns).pair(arrivals, [*telemetry.chosen, *sensors, *beside], patience)

    def first_frame(self, topic: str) -> Frame | None:
        msg_type, encoding, _ = self.bag.topics[topic]
        if first := self._first_message(topic):
            with contextlib.suppress(FrameError):
                for picture in ImageDecoder(ros1=encoding == "ros1").decode(first.data, msg_type):
                    return picture.frame()
        return None

    def _arrivals(
        self,
        others: list[str],
        samples_of: Callable[[Message], list[Sample]],
        on_damage: Callable[[int, FrameError], None],
    ) -> Iterator[Arrival | FrameArrival[BagPicture]]:
        decoder = ImageDecoder(ros1=self.details.encoding == "ros1")
        number = self.pictureless = 0

        def arrivals_of(pictures: list[Picture]) -> list[FrameArrival[BagPicture]]:
            self.pictureless -= len(pictures)
            return [FrameArrival(each.time, each.stamp, BagPicture(number, each)) for each in pictures]

        for message in self.bag.messages([self.topic, *others]):
            if message.topic != self.topic:
                yield Arrival(message.time, samples_of(message))
                continue
            number += 1
            try:
                pictures = decoder.decode(message.data, self.details.msg_type, message.time)
            except FrameError as error:
                on_damage(number, error)
                continue
            self.pictureless += 1
            yield from arrivals_of(pictures)
        yield from arrivals_of(decoder.finish())

    def _range_topics(self, path: Path, settings: RangeSettings) -> dict[str, str]:
        for topic, msg_type in self._ranges.worth_hearing(self.bag.msg_types, self.topic).items():
            if msg_type != msg_types.CLOUD and (first := self._first_message(topic)):
                with contextlib.suppress(FrameError):
                    self._ranges.decode(self._as_ros2(first))
        topics = self._ranges.worth_hearing(self.bag.msg_types, self.topic)
        for name, wanted in settings.given(RangeSettings).items():
            if wanted not in ("", NONE) and not any(is_same_topic(topic, wanted) for topic in topics):
                listing = ", ".join(t for t, kind in self.bag.msg_types.items() if kind in msg_types.LARGE_TYPES)
                raise SourceError(f"{path} has no {wanted} that can be its {name}. Choose from: {listing}.")
        return topics

    def _as_ros2(self, message: Message) -> RosMessage:
        msg_type, encoding, _ = self.bag.topics[message.topic]
        data = cdr.from_ros1(message.data, msg_type) if encoding == "ros1" else message.data
        return RosMessage(message.topic, msg_type, data, message.time)

    def _frame_id(self) -> str:
        first = self._first_message(self.topic)
        return peek_frame_id(first.data, self.details.msg_type, ros1=self.details.encoding == "ros1") if first else ""

    def _first_message(self, topic: str) -> Message | None:
        with contextlib.closing(self.bag.messages([topic])) as messages:
            return next(messages, None)

    def _choose(self, path: Path, wanted: str) -> str:
        topics = self.bag.topics
        cameras = self.image_topics
        if not cameras:
            others = ", ".join(f"{name} ({each.msg_type}, {each.messages})" for name, each in topics.items()) or "none"
            raise SourceError(f"{path} has no image messages. Record an image topic. Its topics: {others}.")
        if wanted:
            matches = [name for name in cameras if is_same_topic(name, wanted)]
        elif len(cameras) == 1:
            matches = cameras
        else:
            matches = [name for name in cameras if self._shows_pictures(name)]
        if len(matches) == 1:
            return matches[0]
        problem = f"has no images on {wanted}" if wanted else "has several image topics"
        listing = "".join(f"\n  {name} ({topics[name].messages} frames)" for name in cameras)
        raise SourceError(f"{path} {problem}. Choose one with --topic:{listing}")

    def _shows_pictures(self, topic: str) -> bool:
        """A depth camera has a colour camera too, under a like name. Depth never has three bytes a pixel."""
        content = content_by_name(topic)
        if content != "depth":
            return content == "pictures"
        frame = self.first_frame(topic)
        return frame is not None and frame.image.itemsize == 1 and channels(frame.image) == 3


def _side_sample(message: RosMessage, content: str) -> Sample:
    if content == PAINT:  # it has no header, and is recorded at its frame's stamp
        colour = cdr.decode(message.data, message.msg_type)
        rgb = tuple(round(255 * part) for part in (colour.r, colour.g, colour.b))
        return Paint(message.sent, rgb, origin=message.topic)
    decode = partial(decode_depth if content == "depth" else _decode_labels, message.data, message.msg_type)
    return SideImage(cdr.peek_stamp(message.data), content, decode, origin=message.topic)


def _decode_labels(data: bytes, msg_type: str) -> tuple[str, Array]:
    frame = decode_image(data, msg_type)
    return frame.frame_id, frame.bgr()
