"""Frames from a bag, a video, an image or a folder."""

import contextlib
import logging
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import av
import numpy as np

from keensight.errors import FrameError, SourceError
from keensight.frame import Frame, Image, Packet, check_size
from keensight.io import companions, dji, pixels, wire
from keensight.io.bags.bag import Bag, storage_files
from keensight.io.bags.storage import Message
from keensight.io.files import IMAGE_SUFFIXES, image_files, readable

log = logging.getLogger(__name__)

DEMO_FLIGHT = Path(__file__).parents[1] / "demo" / "flight.mp4"
PHOTO_INTERVAL_NS = 500_000_000
_MAX_WARNINGS = 20
_LOOK_AHEAD_NS, _LOOK_AHEAD_FRAMES = 300_000_000, 10


class Source(ABC):
    """Iterating gives each readable frame in order. What could not be read is logged and kept in `warnings`."""

    length: int | None = None
    stamped = True
    """Whether frames carry stamps of their own. Photos do not."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.warnings: list[str] = []
        self.skipped = 0
        self.companions: dict[str, str] = {}
        """The name and type of each topic that its frames' companions may be on."""

    def __iter__(self) -> Iterator[Frame]:
        empty = True
        for frame in self._frames():
            empty = False
            yield frame
        if empty:
            raise SourceError(f"{self.path} gave no readable frame. {' '.join(self.warnings[:2])}")

    @abstractmethod
    def _frames(self) -> Iterator[Frame]: ...

    def _warn(self, text: str) -> None:
        log.warning("%s", text)
        self.warnings.append(text)

    def _skip(self, name: str, error: Exception) -> None:
        self.skipped += 1
        if self.skipped <= _MAX_WARNINGS:
            self._warn(f"Skipped {name}: {error}")


def open_source(source: str | PathLike[str], topic: str = "") -> Source:
    path = Path(source).expanduser()
    if not path.exists():
        raise SourceError(f"{path} does not exist. Pass a bag, a video, an image or a folder of images.")
    if storage_files(path):
        return BagSource(path, topic)
    if (path / "metadata.yaml").exists():
        raise SourceError(f"{path} has a bag's metadata.yaml but no .mcap or .db3 file. Copy the whole bag.")
    if topic:
        raise SourceError(f"{path} is not a bag, so it has no topics. Leave out --topic.")
    if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        return PhotoSource(path)
    return VideoSource(path)


class PhotoSource(Source):
    stamped = False

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._root, self._files = (path, image_files(path)) if path.is_dir() else (path.parent, [path])
        self.length, self.companions = len(self._files), dji.TOPICS
        if not self._files:
            raise SourceError(f"{path} holds no images or bag. For a video, pass the file itself.")

    def _frames(self) -> Iterator[Frame]:
        for number, file in enumerate(self._files, 1):
            name = readable(file.relative_to(self._root))
            try:
                frame = read_photo(file, name, number * PHOTO_INTERVAL_NS)
            except (FrameError, OSError) as error:
                self._skip(name, error)
            else:
                yield frame


def read_photo(file: Path, name: str, play_time: int) -> Frame:
    data = file.read_bytes()
    frame, record = Frame(pixels.from_file(data), source=name, play_time=play_time), dji.from_photo(data)
    return replace(frame, sequential=False, companions=tuple(record.packets(play_time, frame.size)) if record else ())


class VideoSource(Source):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        # Only the file protocol, so that a playlist posing as a video cannot reach the network.
        self._open = lambda: av.open(str(path.absolute()), options={"protocol_whitelist": "file"})
        try:
            with self._open() as container:
                stream = container.streams.video[0]
                self.length = stream.frames or None
                check_size(stream.width or 1, stream.height or 1)
        except (av.FFmpegError, IndexError):
            raise SourceError(
                f"{path} is not a readable video, image or bag. Check that it was copied whole."
            ) from None
        self._subtitles = dji.subtitles_of(path)
        self.companions = dji.TOPICS if self._subtitles else {}

    def _frames(self) -> Iterator[Frame]:
        cues, told = self._cues(), -1
        for frame in self._pictures():
            packets: list[Packet] = []
            while told <= frame.stamp and (cue := next(cues, None)):  # up to the first cue after the frame
                told = cue[0]
                packets += cue[1].packets(told, frame.size)
            yield replace(frame, companions=tuple(packets))

    def _cues(self) -> Iterator[tuple[int, dji.Record]]:
        try:
            yield from dji.from_subtitles(self._subtitles) if self._subtitles else ()
        except (SourceError, OSError) as error:
            self._warn(f"{error} Detections get no positions.")

    def _pictures(self) -> Iterator[Frame]:
        name, count, packets = readable(self.path.name), 0, 0
        with self._open() as container:
            stream = container.streams.video[0]
            stream.thread_type = "AUTO"
            interval = 1 / (stream.average_rate or 25)
            for packet in self._until_damage(container.demux(stream)):
                packets += packet.size > 0
                try:
                    pictures = packet.decode()
                except av.FFmpegError as error:
                    self._skip(f"a damaged frame of {name}", error)
                    continue
                for picture in pictures:
                    timed = picture.pts is not None and picture.time_base is not None
                    seconds = picture.pts * picture.time_base if timed else count * interval  # type: ignore[operator]
                    stamp = max(0, round(seconds * 10**9))
                    deep = picture.format.name.startswith("gray16")
                    image: Image = picture.to_ndarray(format="gray16le" if deep else "bgr24")
                    if turns := round(picture.rotation / 90) % 4:  # as a player would show it
                        image = np.ascontiguousarray(np.rot90(image, turns))
                    count += 1
                    yield Frame(image, stamp, source=name, play_time=stamp)
        if self.length and packets < self.length:
            self._warn(f"{name} is cut short (truncated): it lists {self.length} frames and holds {count}.")

    def _until_damage(self, packets: Iterator[Any]) -> Iterator[Any]:
        try:
            yield from packets
        except av.FFmpegError as error:
            self._warn(f"{self.path} is damaged or cut short ({error.strerror}). The frames after that are missing.")


class BagSource(Source):
    def __init__(self, path: Path, topic: str) -> None:
        super().__init__(path)
        self._bag = Bag(path, self._warn)
        self.topic = choose_camera(self._bag, path, topic)
        self._details = self._bag.topics[self.topic]
        self.length = self._details.messages
        if self._details.encoding not in ("cdr", "ros1"):
            raise SourceError(f"{self.topic} is stored as '{self._details.encoding}'. Only ROS 1 and ROS 2 are read.")
        kinds = {name: topic.kind for name, topic in self._bag.topics.items() if topic.messages}
        self.companions = companions.companions(kinds, self.topic)

    def _frames(self) -> Iterator[Frame]:
        packets: list[Packet] = []
        for number, message in enumerate(self._images(packets), 1):
            try:
                frame = wire.decode_image(message.data, self._details.kind, ros1=self._details.encoding == "ros1")
            except FrameError as error:
                self._skip(f"message {number} on {self.topic}", error)
            else:
                yield replace(frame, source=self.topic, play_time=message.time, companions=tuple(packets))
                packets.clear()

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
    topics = bag.topics
    cameras = [name for name, topic in topics.items() if topic.kind in wire.IMAGE_TYPES and topic.messages]
    if not cameras:
        others = ", ".join(f"{name} ({topic.kind}, {topic.messages})" for name, topic in topics.items()) or "none"
        raise SourceError(f"{path} has no image messages. Record an image topic. Its topics: {others}.")
    named = [name for name in cameras if name.strip("/") == wanted.strip("/")]
    matches = named if wanted else companions.pictures(cameras)
    if len(matches) == 1:
        return matches[0]
    problem = f"has no images on {wanted}" if wanted else "has several image topics"
    listing = "".join(f"\n  {name} ({topics[name].messages} frames)" for name in cameras)
    raise SourceError(f"{path} {problem}. Choose one with --topic:{listing}")
