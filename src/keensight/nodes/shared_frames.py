"""Decoding a camera's message once for all the nodes of a process."""

import threading
from collections import deque
from dataclasses import replace

from keensight.core.frame import Frame
from keensight.io.ros.images import decode_image

_REMEMBERED = 2


class SharedFrames:
    def __init__(self) -> None:
        self._recent: deque[tuple[bytes, Frame, set[str]]] = deque(maxlen=_REMEMBERED)
        self._lock = threading.Lock()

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
