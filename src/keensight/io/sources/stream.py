"""Live video, with an autopilot's telemetry. The newest frame wins."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import av

from keensight.core.clock import RemoteClock
from keensight.core.errors import FrameError, SourceError
from keensight.core.frame import Frame, check_size
from keensight.io.outages import Outages
from keensight.io.settings import SourceSettings
from keensight.io.sources.addresses import is_live, without_secrets
from keensight.io.sources.source import Source
from keensight.io.sources.video import upright_pixels

if TYPE_CHECKING:
    from keensight.io.mavlink.link import Link

_USUAL_DELAY_S = 0.3
_LONGEST_PAUSE_S = 1.5
_OPENING_S = 4.0
_RETRY_S = 0.2
_POLL_S = 0.1
_OPTIONS = {
    "protocol_whitelist": "rtsp,rtsps,rtp,udp,tcp,tls",
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "analyzeduration": "100000",
    "fpsprobesize": "0",
    "buffer_size": str(4 << 20),
    "overrun_nonfatal": "1",
}


class StreamSource(Source):
    is_live = True

    def __init__(self, address: str, settings: SourceSettings) -> None:
        self._name = without_secrets(address)
        super().__init__(Path(self._name))
        self.link: Link | None = None
        """While it is being read."""
        self._address = address
        self._mavlink = settings.mavlink
        self._outages = Outages(f"video from {self._name}", "so nothing was searched", self.warn, _LONGEST_PAUSE_S)
        self._stop = threading.Event()
        self._changed = threading.Condition()
        self._newest: tuple[av.VideoFrame, int] | None = None
        self._cause = ""
        self._refusal = ""
        self._received = self._damaged = 0

    @classmethod
    def open(cls, address: str, settings: SourceSettings) -> Source | None:
        return cls(address, settings) if is_live(address) else None

    def stop(self) -> None:
        self._stop.set()

    def tell_pilot(self, text: str) -> bool:
        return bool(self.link and self.link.tell_pilot(text))

    def _frames(self) -> Iterator[Frame]:
        taken = 0
        with ExitStack() as stack:
            if self._mavlink:
                from keensight.io.mavlink.link import Link  # its dialect takes a while to load

                self.link = stack.enter_context(closing(Link(self._mavlink, self.warn)))
            receiver = threading.Thread(target=self._receive, name="keensight-stream", daemon=True)
            receiver.start()
            stack.callback(lambda: self._end(receiver, taken))
            while not self._stop.is_set():
                with self._changed:
                    self._changed.wait_for(lambda: self._newest, _POLL_S)
                    newest = self._newest
                    self._newest = None
                    self._outages.check(self._cause)
                if newest:
                    taken += 1
                    yield self._frame(*newest)
                elif self._refusal and not taken:
                    raise SourceError(f"{self._name} cannot be used: {self._refusal}")

    def _frame(self, picture: av.VideoFrame, stamp: int) -> Frame:
        image = upright_pixels(picture)
        if not self.link:
            return Frame(image, stamp, source=self._name, play_time=stamp)
        self.link.decoder.picture_size = image.shape[1], image.shape[0]
        samples = self.link.samples.take()
        return Frame(image, stamp, source=self._name, play_time=stamp, samples=samples, clock_error=_USUAL_DELAY_S)

    def _end(self, receiver: threading.Thread, taken: int) -> None:
        self._stop.set()
        receiver.join(_OPENING_S + 1)
        self._outages.end()
        if self._received > taken + 1:
            self.warn(f"{self._received - taken} of {self._received} frames were passed over for a newer one.")
        if self._damaged:
            self.warn(f"{self._damaged} frames of {self._name} came damaged.")

    def _receive(self) -> None:
        is_device = self._address.startswith("/")
        while not self._stop.is_set():
            try:
                with av.open(
                    self._address,
                    format="v4l2" if is_device else "mpegts" if self._name.lower().startswith("udp") else "rtsp",
                    options={} if is_device else _OPTIONS,
                    timeout=(_OPENING_S, _LONGEST_PAUSE_S),
                ) as container:
                    self._decode(container)
            except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
                self._cause = self._refusal = "it refuses the user name or the password. Correct them in the address."
            except (FileNotFoundError, PermissionError) as error:
                self._cause = str(error.strerror)
                self._refusal = f"{error.strerror}. Check the camera, and that you are in the video group." * is_device
            except (av.FFmpegError, OSError) as error:
                self._cause = str(error.strerror)  # the error's own text has the address, with its password
            except FrameError as error:
                self._cause = self._refusal = str(error)
            self._stop.wait(_RETRY_S)

    def _decode(self, container: Any) -> None:
        clock = RemoteClock()
        has_key_frame = False
        self._cause = ""
        for packet in container.demux(container.streams.video[:1]) if container.streams.video else ():
            arrival = time.time_ns()
            if self._stop.is_set():
                return
            has_key_frame |= packet.is_keyframe
            try:
                pictures = packet.decode() if has_key_frame else []
            except av.FFmpegError:
                self._damaged += 1
                continue
            for picture in pictures:
                check_size(picture.width, picture.height)
                self._damaged += picture.is_corrupt
                stamp = arrival if picture.time is None else clock.to_local(round(picture.time * 1e9), arrival)
                with self._changed:
                    self._outages.heard()
                    self._received += 1
                    self._newest = picture, stamp
                    self._changed.notify()
