"""Result files. Each is written as frames arrive, and what was written opens after a crash."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from keensight.core.box3d import Box3D
from keensight.core.detections import Detections
from keensight.core.frame import Frame, Image
from keensight.core.position import position_fields
from keensight.io.atomic import LineFile
from keensight.io.ros import cdr, msg_types
from keensight.io.ros.boxes3d import encode_boxes3d
from keensight.io.ros.detections import encode_detections
from keensight.io.ros.images import encode_jpeg
from keensight.io.ros.msg_types import RosMessage

JSONL = "detections.jsonl"


class JsonlWriter:
    def __init__(self, path: Path) -> None:
        self._file = LineFile(path, "xb")

    def write(self, frame: Frame, found: Detections, skipped: Sequence[str] = (), camera: object = None) -> None:
        """`skipped` names the outputs that had no time for this frame."""
        boxes = found.boxes.astype(float).round(2).tolist()
        scores = found.scores.astype(float).round(4).tolist()
        items: list[dict[str, Any]] = []
        for row, label in enumerate(found.labels):
            item = {"box": boxes[row], "score": scores[row], "label": label}
            if found.angles is not None:
                item["angle"] = round(float(found.angles[row]), 4)
            if found.tracks is not None and found.tracks[row]:
                item["track"] = int(found.tracks[row])
            if found.positions is not None and found.positions[row]:
                item |= position_fields(found.positions[row])
            if found.boxes3d is not None and (box := found.boxes3d[row]):
                item |= {"box3d": box.as_json()} if isinstance(box, Box3D) else {"no_box3d": str(box)}
            if found.evidence is not None and found.evidence[row]:
                item["evidence"] = {method: round(score, 4) for method, score in found.evidence[row].items()}
            if found.sightings is not None and found.sightings[row]:
                item["sighting"] = int(found.sightings[row])
            items.append(item)
        line = {"source": frame.source, "stamp": frame.stamp, "frame_id": frame.frame_id, "detections": items}
        if found.omitted:
            line["omitted"] = found.omitted
        if skipped:
            line["skipped"] = list(skipped)
        if camera:
            line["camera"] = camera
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

    def write(self, message: RosMessage, time: int) -> None:
        if message.topic not in self._connections:
            connection = self._writer.add_connection(message.topic, message.msg_type, typestore=cdr.typestore())
            self._connections[message.topic] = connection
        self._writer.write(self._connections[message.topic], time, message.data)

    def close(self) -> None:
        self._writer.close()


class BagWriter(BagFile):
    """The frames, as JPEG, and their detections."""

    def add(self, frame: Frame, results: Mapping[str, Detections]) -> None:
        """`results` has the detections for each topic."""
        self.write(RosMessage("/image/compressed", msg_types.COMPRESSED_IMAGE, encode_jpeg(frame)), frame.play_time)
        for topic, found in results.items():
            data = encode_detections(found, frame.stamp, frame.frame_id)
            self.write(RosMessage(f"/{topic}", msg_types.DETECTIONS, data), frame.play_time)

    def add_boxes3d(self, topic: str, frame: Frame, found: Detections, frame_id: str) -> None:
        data = encode_boxes3d(found, frame.stamp, frame_id)
        self.write(RosMessage(f"/{topic}", msg_types.DETECTIONS_3D, data), frame.play_time)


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
            codec = stream.codec_context
            codec.height, codec.width = (side + side % 2 for side in bgr.shape[:2])
            codec.time_base = Fraction(1, 1000)
            codec.thread_count = 1  # the detector has the other cores
            self._stream = stream
        else:
            self._time_ms += min(max(now_ms - self._previous_ms, 1), self._MAX_PAUSE_MS)
        self._previous_ms = now_ms
        codec = self._stream.codec_context
        planes = cv2.cvtColor(_fitted(bgr, codec.width, codec.height), cv2.COLOR_BGR2YUV_I420)
        picture = av.VideoFrame.from_ndarray(np.asarray(planes, np.uint8), format="yuv420p")
        picture.pts = self._time_ms
        picture.time_base = Fraction(1, 1000)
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
