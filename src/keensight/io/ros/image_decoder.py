"""One topic's image messages as frames: raw, JPEG or PNG, or the packets of an H.264 or H.265 stream."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, dropwhile
from typing import TYPE_CHECKING, Any

from keensight.core.errors import FrameError
from keensight.core.frame import MAX_PIXELS, Frame
from keensight.io.ros import cdr, msg_types
from keensight.io.ros.images import frame_of

if TYPE_CHECKING:
    import av

_CODECS = {"h264": r"[hx]\.?264|avc", "hevc": r"[hx]\.?265|hevc"}
_MOST_HELD = 64  # a decoder holds back at most 16 pictures


@dataclass(frozen=True)
class Picture:
    """Most of a live stream's pictures are never looked at, so their pixels are converted only on request."""

    frame: Callable[[], Frame]
    stamp: int
    time: int
    """As it was given with its own message."""


def is_video(data: bytes, msg_type: str) -> bool:
    """Whether the message can be decoded only after those before it."""
    if msg_type != msg_types.COMPRESSED_IMAGE:
        return msg_type != msg_types.IMAGE
    try:
        return bool(_codec_named(cdr.decode(data, msg_type).format))
    except FrameError:
        return False


def peek_frame_id(data: bytes, msg_type: str, *, ros1: bool = False) -> str:
    try:
        return _header(cdr.decode(data, msg_type, ros1=ros1))[1]
    except FrameError:
        return ""


class ImageDecoder:
    """Give it every message of a topic, in order."""

    def __init__(self, *, ros1: bool = False) -> None:
        self._ros1 = ros1
        self._codec: Any = None
        self._started = False
        self._numbers = count()
        self._held: dict[int, tuple[int, str, int]] = {}
        """The stamp, frame id and time of each packet whose picture has not come out yet."""

    def decode(self, data: bytes, msg_type: str, time: int = 0) -> list[Picture]:
        """A stream gives nothing before its first key frame, and may give its pictures some packets late."""
        message = cdr.decode(data, msg_type, ros1=self._ros1)
        description = message.encoding if msg_type in (msg_types.IMAGE, msg_types.FFMPEG_PACKET) else message.format
        codec = _codec_named(description) if msg_type != msg_types.IMAGE else ""
        if not codec and msg_type in (msg_types.IMAGE, msg_types.COMPRESSED_IMAGE):
            return [Picture(lambda: frame_of(message, msg_type), cdr.stamp_of(message.header), time)]
        if not codec:
            raise FrameError(f"The video's format is '{description}'. Publish H.264 or H.265.")
        import av  # a camera of plain images starts faster without it

        if self._codec is None or self._codec.name != codec:
            self._codec = av.CodecContext.create(codec, "r")
            self._started = False
            self._codec.thread_type = "SLICE"  # threads for whole frames would each hold one back
            self._codec.options = {"max_pixels": str(MAX_PIXELS)}
        packet = av.Packet(message.data.tobytes())
        packet.pts = next(self._numbers)
        self._held[packet.pts] = (*_header(message), time)
        self._held.pop(packet.pts - _MOST_HELD, None)
        if not packet.size:  # it would tell the decoder that the stream has ended
            raise FrameError("The video packet is empty. Check the publisher.")
        try:
            return self._pictures(packet)
        except av.FFmpegError:
            raise FrameError("The video packet is damaged, or its key frame is missing.") from None

    def finish(self) -> list[Picture]:
        """The pictures that the stream still holds back."""
        return self._pictures(None) if self._codec else []

    def _pictures(self, packet: "av.Packet[Any] | None") -> list[Picture]:
        pictures = self._codec.decode(packet)
        if not self._started:  # H.265's decoder would paint its differences on grey
            pictures = list(dropwhile(lambda each: self._codec.name == "hevc" and not each.key_frame, pictures))
            self._started = bool(pictures)
        return [_picture(each, *self._held.pop(each.pts)) for each in pictures if each.pts in self._held]


def _header(message: Any) -> tuple[int, str]:
    """The stamp and the frame id. Foxglove's video has them as fields of its own."""
    if hasattr(message, "header"):
        return cdr.stamp_of(message.header), message.header.frame_id
    return cdr.nanoseconds(message.timestamp), message.frame_id


def _picture(decoded: "av.VideoFrame", stamp: int, frame_id: str, time: int) -> Picture:
    return Picture(lambda: Frame(decoded.to_ndarray(format="bgr24"), stamp, frame_id), stamp, time)


def _codec_named(description: str) -> str:
    """Publishers name the codec, as in 'h264', or their encoder, as in 'hevc_nvenc' and 'libx264'."""
    return next((codec for codec, names in _CODECS.items() if re.search(names, description, re.IGNORECASE)), "")
