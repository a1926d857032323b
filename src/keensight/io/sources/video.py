"""A video file's frames, with the telemetry in its subtitles."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from keensight.core.errors import SourceError
from keensight.core.frame import Frame, Image, check_size
from keensight.core.synchroniser import Arrival, FrameArrival, Synchroniser
from keensight.io.aircraft import subtitles
from keensight.io.aircraft.record import Record, turned
from keensight.io.files import readable, user_path
from keensight.io.settings import SourceSettings
from keensight.io.sources.source import Source

_TS_PACKET_SIZES = (188, 192, 204)
_SLACK_FRAMES = 3  # by which a container's stated length may overshoot


class VideoSource(Source):
    def __init__(self, path: Path, settings: SourceSettings, name: str = "") -> None:
        super().__init__(path)
        self._settings = settings
        self._name = readable(name or path.name)
        self.offset = 0
        """Nanoseconds that are added to its times, to set it after the recordings before it."""
        # Only the file protocol, so that a playlist posing as a video cannot reach the network.
        self._open = lambda: av.open(str(path.absolute()), options={"protocol_whitelist": "file"})
        try:
            with self._open() as container:
                stream = container.streams.video[0]
                self.length = stream.frames or None
                self.created_at = container.metadata.get("creation_time", "")
                self._start = round((stream.start_time or 0) * stream.time_base * 10**9)
                self._has_track = bool(container.streams.subtitles)
                check_size(stream.codec_context.width or 1, stream.codec_context.height or 1)
        except (av.FFmpegError, IndexError):
            raise SourceError(
                f"{path} is not a readable video, image or bag. Check that it was copied whole."
            ) from None
        self._subtitles = subtitles.subtitles_of(path)
        self.quarters = 0
        """By how many quarter turns its pictures are set upright."""

    @classmethod
    def open(cls, address: str, settings: SourceSettings) -> Source | None:
        """FFmpeg is asked about any file."""
        path = user_path(address)
        return cls(path, settings) if path.exists() else None

    def _frames(self) -> Iterator[Frame]:
        for frame, samples in Synchroniser(self._settings.delay_ns).pair(self._arrivals()):
            yield replace(frame, samples=samples)

    def _arrivals(self) -> Iterator[Arrival | FrameArrival[Frame]]:
        """Subtitles are read ahead, so that no decoded frame has to wait."""
        cues = self._cues()
        read_to = -math.inf
        for frame in self._pictures():
            while read_to <= frame.stamp - self._settings.delay_ns and (cue := next(cues, None)):
                read_to, record = cue
                sensor = frame.size[::-1] if self.quarters % 2 else frame.size
                samples = record.samples(int(read_to) + self.offset, sensor)
                yield Arrival(frame.stamp, [turned(sample, self.quarters) for sample in samples])
            yield FrameArrival(frame.stamp, frame.exposed_at, frame)

    def _cues(self) -> Iterator[tuple[int, Record]]:
        try:
            if self._subtitles:  # its times count from the first picture, which in an MPEG-TS is not at 0
                for time, record in subtitles.from_subtitles(self._subtitles):
                    yield time + max(self._start, 0), record
            elif self._has_track:
                with self._open() as container:
                    yield from subtitles.from_track(container)
        except (SourceError, OSError, av.FFmpegError) as error:
            self.warn(f"{error} Detections get no positions.")

    def _pictures(self) -> Iterator[Frame]:
        count = packets = patched = 0
        end = Fraction(0)
        with self._open() as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_type = "AUTO"
            interval = 1 / Fraction(str(stream.average_rate or 25))
            for packet in self._until_damage(container.demux()):
                if packet.pts is not None:  # of any stream, since the sound may outlast the picture
                    end = max(end, (packet.pts + (packet.duration or 0)) * packet.time_base)
                if packet.stream is not stream:
                    continue
                packets += packet.size > 0
                try:
                    pictures = packet.decode()
                except av.FFmpegError as error:
                    self._skip(f"a damaged frame of {self._name}", error)
                    continue
                for picture in pictures:
                    timed = picture.pts is not None and picture.time_base is not None
                    seconds = picture.pts * picture.time_base if timed else count * interval
                    stamp = max(0, round(seconds * 10**9))
                    count += 1
                    patched += picture.is_corrupt
                    self.quarters = round(picture.rotation / 90) % 4
                    image = upright_pixels(picture)
                    yield Frame(
                        image, stamp, source=self._name, play_time=stamp + self.offset, stamp_offset=self.offset
                    )
            missing = self._missing(container, packets, float(end), float(interval))
        if missing:
            self.warn(f"{self._name} is cut short (truncated): {missing}. Only its first {count} frames were read.")
        elif patched:
            self.warn(f"{self._name} has {patched} damaged frames, in which the decoder guessed part of the picture.")

    def _missing(self, container: Any, packets: int, end: float, interval: float) -> str:
        """How the file shows that it should go on, if it does."""
        if self.length and packets < self.length:
            return f"it lists {self.length} frames"
        formats = container.format.name.split(",")
        stated = (container.duration or 0) / av.time_base
        if "matroska" in formats and end < stated - _SLACK_FRAMES * interval:
            return f"it should last {stated:.1f} s and ends at {end:.1f} s"
        if "mpegts" in formats and all(self.path.stat().st_size % size for size in _TS_PACKET_SIZES):
            return "it ends within a packet"
        if "mp4" in formats and _ends_within_a_box(self.path):
            return "it ends within a fragment"
        return ""

    def _until_damage(self, packets: Iterator[Any]) -> Iterator[Any]:
        try:
            yield from packets
        except av.FFmpegError as error:
            self.warn(f"{self.path} is damaged or cut short ({error.strerror}). The frames after that are missing.")


def upright_pixels(picture: av.VideoFrame) -> Image:
    """As a player would show it."""
    image = picture.to_ndarray(format="gray16le" if picture.format.name.startswith("gray16") else "bgr24")
    turns = round(picture.rotation / 90) % 4
    return np.ascontiguousarray(np.rot90(image, turns)) if turns else image


def _ends_within_a_box(path: Path) -> bool:
    """An MP4 is a row of boxes, each of which starts with its size. FFmpeg stops at a cut one without a word."""
    place = 0
    kind = b""
    total = path.stat().st_size
    with path.open("rb") as file:
        while place < total:
            file.seek(place)
            head = file.read(16)
            size = int.from_bytes(head[:4], "big")
            if size == 1:
                size = int.from_bytes(head[8:], "big")
            if len(head) < 8:
                return kind == b"moof" or any(head)
            kind = head[4:8]
            if size < 8 or not kind.isalnum():  # it runs to the end, or is a maker's own trailer
                return False
            place += size
    return place > total or kind == b"moof"
