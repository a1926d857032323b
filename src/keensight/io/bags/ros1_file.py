"""ROS 1 .bag files."""

import bz2
import contextlib
import io
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

import lz4.frame
from rosbags.rosbag1.reader import Header, Reader, ReaderError, RecordType, decompressors, normalize, read_uint32

from keensight.core.errors import SourceError
from keensight.io.bags.storage import (
    MAX_RECORD_BYTES,
    Message,
    Scanned,
    Topic,
    add_topic,
    count_topics,
    read_available,
    ros2_type,
)

_MAGIC = b"#ROSBAG V2.0\n"


class Ros1File:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.topics: dict[str, Topic] = {}
        self.cut = False
        with path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise SourceError(f"{path} is not a ROS 1 bag. Check that it was copied whole.")
        try:
            with Reader(path) as reader:
                for connection in reader.connections:
                    add_topic(self.topics, connection.topic, Topic(connection.msgtype, "ros1", connection.msgcount))
        except ReaderError:  # the index is at the end
            self.cut = True
            self.topics = count_topics(self._scan())

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        if self.cut:
            yield from (item.message for item in self._scan() if item.message.topic in topics)
            return
        with Reader(self._path) as reader:
            for place, chunk in reader.chunks.items():  # rosbags would unpack one to whatever size it has
                compression = next(name for name, known in decompressors.items() if known is chunk.decompressor)
                reader.chunks[place] = chunk._replace(decompressor=partial(_unpack, compression=compression))
            for link, time, data in reader.messages([each for each in reader.connections if each.topic in topics]):
                yield Message(link.topic, time, data)

    def _scan(self) -> Iterator[Scanned]:
        connections: dict[int, tuple[str, str]] = {}
        with self._path.open("rb") as file:
            file.seek(len(_MAGIC))
            for record_type, header, body in _records(file):
                if record_type == RecordType.CONNECTION:
                    fields = Header.read(io.BytesIO(len(body).to_bytes(4, "little") + body))
                    topic = normalize(header.get_string("topic"))
                    connections[header.get_uint32("conn")] = topic, ros2_type(fields.get_string("type"))
                elif record_type == RecordType.MSGDATA:
                    topic, name = connections[header.get_uint32("conn")]
                    yield Scanned(name, "ros1", Message(topic, header.get_time("time"), body))


def _records(stream: BinaryIO) -> Iterator[tuple[int, Header, bytes]]:
    with contextlib.suppress(ReaderError):  # the end, wherever it falls
        while True:
            header = Header.read(stream)
            record_type = header.get_uint8("op")
            size = read_uint32(stream)
            if record_type == RecordType.CHUNK:
                # A recorder fills in a chunk's size when it closes it, so the one open at a crash says zero.
                body = stream.read(min(size or MAX_RECORD_BYTES, MAX_RECORD_BYTES))
                yield from _records(io.BytesIO(_unpack(body, header.get_string("compression"))))
            elif len(body := stream.read(min(size, MAX_RECORD_BYTES))) == size:
                yield record_type, header, body


def _unpack(body: bytes, compression: str) -> bytes:
    if compression == "none":
        return body
    return read_available(cast(BinaryIO, (bz2.open if compression == "bz2" else lz4.frame.open)(io.BytesIO(body))))
