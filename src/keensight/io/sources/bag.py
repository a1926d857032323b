"""One camera of a bag, with the messages that tell about it."""

import contextlib
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from keensight.errors import FrameError, SourceError
from keensight.frame import COLOUR_LOST, Frame, Packet, channels
from keensight.io import companions, wire
from keensight.io.bags.bag import Bag
from keensight.io.bags.storage import Message
from keensight.io.image_messages import ImageDecoder, Picture
from keensight.io.sources.source import Source

_LOOK_AHEAD_NS, _LOOK_AHEAD_FRAMES = 300_000_000, 10


class BagSource(Source):
    def __init__(self, path: Path, topic: str) -> None:
        super().__init__(path)
        self._bag = Bag(path, self.warn)
        self.topic = choose_camera(self._bag, path, topic)
        self._details = self._bag.topics[self.topic]
        self.length = self._details.messages
        if self._details.encoding not in ("cdr", "ros1"):
            raise SourceError(f"{self.topic} is stored as '{self._details.encoding}'. Only ROS 1 and ROS 2 are read.")
        kinds = {name: topic.kind for name, topic in self._bag.topics.items() if topic.messages}
        self.companions = companions.companions(kinds, self.topic)
        passed_over = [name for name in _image_topics(self._bag) if name != self.topic]
        if passed_over and not topic:
            self.warn(f"Not searched, as they seem to hold depth, labels or drawn boxes: {', '.join(passed_over)}.")
        if self._details.kind == wire.COMPRESSED_IMAGE and (first := _first_frame(self._bag, self.topic)):
            self.colour_lost = first.colour_lost
        if self.colour_lost:
            self.warn(f"{self.topic}: {COLOUR_LOST}")

    def _frames(self) -> Iterator[Frame]:
        packets: list[Packet] = []
        for number, picture in self._pictures(packets):
            try:
                frame = picture.frame()
            except FrameError as error:
                self._skip(f"message {number} on {self.topic}", error)
            else:
                yield replace(frame, source=self.topic, play_time=picture.time, companions=tuple(packets))
                packets.clear()

    def _pictures(self, packets: list[Packet]) -> Iterator[tuple[int, Picture]]:
        decoder = ImageDecoder(ros1=self._details.encoding == "ros1")
        number = explained = 0
        for number, message in enumerate(self._images(packets), 1):
            try:
                pictures = decoder.decode(message.data, self._details.kind, message.time)
            except FrameError as error:
                self._skip(f"message {number} on {self.topic}", error)
                explained += 1
                continue
            explained += len(pictures)
            yield from ((number, picture) for picture in pictures)
        last = decoder.finish()
        yield from ((number, picture) for picture in last)
        if lost := number - explained - len(last):
            self.warn(f"{lost} video packets on {self.topic} gave no picture, as happens before the first key frame.")

    def _images(self, packets: list[Packet]) -> Iterator[Message]:
        """Each is held back a moment, for the poses after it. Those are added to `packets`."""
        held: deque[Message] = deque()
        for message in self._bag.messages([self.topic, *self.companions]):
            while held and (message.time - held[0].time > _LOOK_AHEAD_NS or len(held) > _LOOK_AHEAD_FRAMES):
                yield held.popleft()
            if message.topic != self.topic:
                kind, encoding, _ = self._bag.topics[message.topic]
                with contextlib.suppress(FrameError):  # the frame will say that its pose is missing
                    data = wire.from_ros1(message.data, kind) if encoding == "ros1" else message.data
                    packets.append(Packet(message.topic, kind, data))
            elif self.companions:
                held.append(message)
            else:
                yield message
        yield from held


def choose_camera(bag: Bag, path: Path, wanted: str) -> str:
    topics, cameras = bag.topics, _image_topics(bag)
    if not cameras:
        others = ", ".join(f"{name} ({topic.kind}, {topic.messages})" for name, topic in topics.items()) or "none"
        raise SourceError(f"{path} has no image messages. Record an image topic. Its topics: {others}.")
    if wanted:
        matches = [name for name in cameras if name.strip("/") == wanted.strip("/")]
    elif len(cameras) == 1:
        matches = cameras
    else:
        matches = [name for name in cameras if _shows_pictures(bag, name)]
    if len(matches) == 1:
        return matches[0]
    problem = f"has no images on {wanted}" if wanted else "has several image topics"
    listing = "".join(f"\n  {name} ({topics[name].messages} frames)" for name in cameras)
    raise SourceError(f"{path} {problem}. Choose one with --topic:{listing}")


def _image_topics(bag: Bag) -> list[str]:
    return [name for name, topic in bag.topics.items() if topic.kind in wire.IMAGE_TYPES and topic.messages]


def _shows_pictures(bag: Bag, topic: str) -> bool:
    """A depth camera has a colour camera too, under a name of the same kind. Depth never has three bytes a pixel."""
    content = companions.content_by_name(topic)
    if content != "depth":
        return content == "pictures"
    frame = _first_frame(bag, topic)
    return frame is not None and frame.image.itemsize == 1 and channels(frame.image) == 3


def _first_frame(bag: Bag, topic: str) -> Frame | None:
    kind, encoding, _ = bag.topics[topic]
    with contextlib.suppress(FrameError), contextlib.closing(bag.messages([topic])) as messages:
        for message in messages:
            pictures = ImageDecoder(ros1=encoding == "ros1").decode(message.data, kind)
            return pictures[0].frame() if pictures else None
    return None
