"""Decoding a camera's message once for all the nodes of a process."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from weakref import WeakValueDictionary

from keensight.core.errors import FrameError
from keensight.core.frame import Frame
from keensight.io.ros.image_decoder import ImageDecoder, Picture
from keensight.io.ros.images import decode_image

_REMEMBERED = 2
_MOST_PACKETS = 300


class SharedFrames:
    def __init__(self) -> None:
        self._videos: WeakValueDictionary[str, SharedVideo] = WeakValueDictionary()
        self._recent: deque[tuple[bytes, Frame, set[str]]] = deque(maxlen=_REMEMBERED)
        self._lock = threading.Lock()

    def video(self, topic: str) -> "SharedVideo":
        """It lasts while a camera holds it. After a gap, an old decoder would paint over an old picture."""
        return self._videos.get(topic) or self._videos.setdefault(topic, SharedVideo())

    def decode(self, data: bytes, msg_type: str, reader: str) -> Frame:
        """Each node has its own copy of the bytes. Comparing is quick, since two frames differ in their headers."""
        with self._lock:
            for other, frame, readers in self._recent:
                if reader not in readers and other == data:
                    readers.add(reader)
                    return frame
            frame = replace(decode_image(data, msg_type), token=object())
            self._recent.append((data, frame, {reader}))
            return frame


class SharedVideo:
    """Each packet is needed for those after it. It counts from whichever node has it first."""

    def __init__(self) -> None:
        self._decoder = ImageDecoder()
        self._heard: deque[tuple[int, set[str]]] = deque(maxlen=_MOST_PACKETS)
        self._waiting: deque[tuple[bytes, str]] = deque(maxlen=_MOST_PACKETS)
        self._newest: Callable[[], Frame] | None = None
        self._served: set[str] = set()
        self._lock = threading.Lock()

    def add(self, data: bytes, msg_type: str, reader: str) -> None:
        key = hash(data)
        for other, readers in reversed(self._heard):
            if reader in readers:  # it is past all those before
                break
            if other == key:
                readers.add(reader)
                return
        self._heard.append((key, {reader}))
        self._waiting.append((data, msg_type))

    def newest(self, reader: str, on_damage: Callable[[str], None]) -> Frame | None:
        """None if there is no picture that this reader has not had."""
        with self._lock:
            while self._waiting:
                try:
                    for picture in self._decoder.decode(*self._waiting.popleft()):
                        self._keep(picture)
                except FrameError as error:
                    on_damage(str(error))
            if not self._newest or reader in self._served:
                return None
            self._served.add(reader)
            return self._newest()

    def _keep(self, picture: Picture) -> None:
        self._newest = cache(lambda: replace(picture.frame(), token=object()))
        self._served.clear()
