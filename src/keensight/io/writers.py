"""Result files. Each is written as frames arrive, and what was written opens after a crash."""

from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from keensight.detections import Detections
from keensight.frame import Frame, Image, Packet
from keensight.io import wire
from keensight.io.files import LineFile
from keensight.spatial import Position


class JsonlWriter:
    def __init__(self, path: Path) -> None:
        self._file = LineFile(path, "xb")

    def write(self, frame: Frame, found: Detections) -> None:
        boxes, scores = found.boxes.astype(float).round(2).tolist(), found.scores.astype(float).round(4).tolist()
        items: list[dict[str, Any]] = []
        for row, label in enumerate(found.labels):
            item = {"box": boxes[row], "score": scores[row], "label": label}
            if found.angles is not None:
                item["angle"] = round(float(found.angles[row]), 4)
            if found.tracks is not None and found.tracks[row]:
                item["track"] = int(found.tracks[row])
            if found.positions is not None and (place := found.positions[row]):
                item |= {"position": place.as_json()} if isinstance(place, Position) else {"no_position": place}
            items.append(item)
        line = {"source": frame.source, "stamp": frame.stamp, "frame_id": frame.frame_id, "detections": items}
        if found.omitted:
            line["omitted"] = found.omitted
        self._file.add([line])

    def close(self) -> None:
        self._file.close()


class BagFile:
    """A rosbag2 folder, with its message definitions."""

    def __init__(self, path: Path, *, compressed: bool = False, notes: Mapping[str, str] = {}) -> None:
        # Version 8 is the newest metadata that Humble reads.
        self._writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
        if compressed:
            self._writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        self._writer.open()
        for name, text in {"keensight_format": "1", **notes}.items():
            self._writer.set_custom_data(name, text)
        self._connections: dict[str, Any] = {}

    def write(self, packet: Packet, time: int) -> None:
        if packet.topic not in self._connections:
            connection = self._writer.add_connection(packet.topic, packet.kind, typestore=wire.typestore())
            self._connections[packet.topic] = connection
        self._writer.write(self._connections[packet.topic], time, packet.data)

    def close(self) -> None:
        self._writer.close()


class BagWriter(BagFile):
    """The frames, as JPEG, and their detections."""

    def add(self, frame: Frame, results: Mapping[str, Detections]) -> None:
        """`results` has the detections for each topic."""
        self.write(Packet("/image/compressed", wire.COMPRESSED_IMAGE, wire.encode_jpeg(frame)), frame.play_time)
        for topic, found in results.items():
            self.write(Packet(f"/{topic}", wire.DETECTIONS, wire.encode_detections(found, frame)), frame.play_time)


class VideoWriter:
    """H.264 at the source's own timing, in the size of the first frame."""

    _MAX_PAUSE_MS = 2000

    def __init__(self, path: Path) -> None:
        # In fragments, so that the file plays even if it is never closed.
        options = {"movflags": "frag_every_frame+empty_moov+default_base_moof", "flush_packets": "1"}
        self._container = av.open(str(path.absolute()), "w", options=options)
        self._stream: av.VideoStream | None = None
        self._time_ms = self._previous_ms = 0

    def write(self, bgr: Image, time_ns: int) -> None:
        now_ms = time_ns // 10**6
        if self._stream is None:
            stream = self._container.add_stream("libx264", options={"preset": "ultrafast", "crf": "28", "g": "30"})
            stream.height, stream.width = (side + side % 2 for side in bgr.shape[:2])
            stream.codec_context.time_base = Fraction(1, 1000)
            stream.codec_context.thread_count = 1  # the detector has the other cores
            self._stream = stream
        else:
            self._time_ms += min(max(now_ms - self._previous_ms, 1), self._MAX_PAUSE_MS)
        self._previous_ms = now_ms
        planes = cv2.cvtColor(_fitted(bgr, self._stream.width, self._stream.height), cv2.COLOR_BGR2YUV_I420)
        picture = av.VideoFrame.from_ndarray(np.asarray(planes, np.uint8), format="yuv420p")
        picture.pts, picture.time_base = self._time_ms, Fraction(1, 1000)
        self._container.mux(self._stream.encode(picture))

    def close(self) -> None:
        if self._stream:
            self._container.mux(self._stream.encode(None))
        self._container.close()


def _fitted(bgr: Image, width: int, height: int) -> Image:
    if bgr.shape[:2] == (height, width):
        return bgr
    scale = min(width / bgr.shape[1], height / bgr.shape[0])
    shift = (width - bgr.shape[1] * scale) / 2, (height - bgr.shape[0] * scale) / 2
    return cv2.warpAffine(bgr, np.array([[scale, 0, shift[0]], [0, scale, shift[1]]]), (width, height))
