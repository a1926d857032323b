"""MCAP files."""

import heapq
import io
import itertools
import math
import struct
import zlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import BinaryIO, cast

import lz4.frame
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, ChunkIndex, Schema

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

_MAGIC = b"\x89MCAP0\r\n"
_RECORD = struct.Struct("<BQ")
_MESSAGE = struct.Struct("<HIQQ")
_CHUNK = struct.Struct("<QQQII")


class McapFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.topics: dict[str, Topic] = {}
        with path.open("rb") as file:
            if not _MAGIC.startswith(file.read(len(_MAGIC))):
                raise SourceError(f"{path} is not an MCAP file. Check that it was copied whole.")
            file.seek(max(0, path.stat().st_size - len(_MAGIC)))
            self.cut = file.read() != _MAGIC
            file.seek(0)
            summary = None if self.cut else SeekingReader(file, record_size_limit=MAX_RECORD_BYTES).get_summary()
        self._chunks: list[ChunkIndex] = []
        if summary and summary.statistics and summary.chunk_indexes and summary.channels and summary.schemas:
            self._chunks = sorted(summary.chunk_indexes, key=lambda chunk: chunk.message_start_time)
            self._channels = {key: channel.topic for key, channel in summary.channels.items()}
            for key, channel in summary.channels.items():
                msg_type = ros2_type(summary.schemas[channel.schema_id].name) if channel.schema_id else ""
                count = summary.statistics.channel_message_counts.get(key, 0)
                add_topic(self.topics, channel.topic, Topic(msg_type, channel.message_encoding, count))
        else:
            self.topics = count_topics(self._scan())

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        if not self._chunks:
            yield from (item.message for item in self._scan() if item.message.topic in topics)
            return
        # The mcap library would unpack a chunk to whatever size it asks for.
        wanted = {key: topic for key, topic in self._channels.items() if topic in topics}
        waiting: list[tuple[int, int, Message]] = []
        numbers = itertools.count()
        self.cut = False
        with self._path.open("rb") as file:
            for chunk in self._chunks:
                if chunk.message_index_offsets and wanted.keys().isdisjoint(chunk.message_index_offsets):
                    continue
                while waiting and waiting[0][0] <= chunk.message_start_time:
                    yield heapq.heappop(waiting)[2]
                file.seek(chunk.chunk_start_offset)
                for opcode, body in self._records(file.read, most=1):
                    if opcode == Opcode.MESSAGE and (fields := _MESSAGE.unpack_from(body))[0] in wanted:
                        message = Message(wanted[fields[0]], fields[2], bytes(body[_MESSAGE.size :]))
                        heapq.heappush(waiting, (message.time, next(numbers), message))
                if self.cut:
                    break
        yield from (entry[2] for entry in sorted(waiting))
        if self.cut:
            raise SourceError("a chunk does not unpack to its checksum")

    def _scan(self) -> Iterator[Scanned]:
        """Walk the records. The mcap library would drop a cut chunk whole, with up to a megabyte of good frames."""
        kinds: dict[int, str] = {}
        channels: dict[int, Channel] = {}
        with self._path.open("rb") as file:
            file.seek(len(_MAGIC))
            for opcode, body in self._records(file.read):
                if opcode == Opcode.SCHEMA:
                    schema = Schema.read(ReadDataStream(io.BytesIO(body)))
                    kinds[schema.id] = ros2_type(schema.name)
                elif opcode == Opcode.CHANNEL:
                    channel = Channel.read(ReadDataStream(io.BytesIO(body)))
                    channels[channel.id] = channel
                elif opcode == Opcode.MESSAGE:
                    key, _, time, _ = _MESSAGE.unpack_from(body)
                    channel = channels[key]
                    message = Message(channels[key].topic, time, bytes(body[_MESSAGE.size :]))
                    yield Scanned(kinds.get(channel.schema_id, ""), channel.message_encoding, message)

    def _records(
        self, read: Callable[[int], bytes | memoryview], most: float = math.inf
    ) -> Iterator[tuple[int, memoryview]]:
        while (most := most - 1) >= 0 and len(head := read(_RECORD.size)) == _RECORD.size:
            opcode, size = _RECORD.unpack(head)
            if opcode in (0, Opcode.DATA_END):  # a power cut can leave zeros
                return
            body = memoryview(read(min(size, MAX_RECORD_BYTES)))
            if opcode == Opcode.CHUNK and len(body) > _CHUNK.size:
                yield from self._records(_reader(self._unpack_chunk(body, whole=len(body) == size)))
            elif len(body) == size:
                yield opcode, body

    def _unpack_chunk(self, body: memoryview, *, whole: bool) -> bytes | memoryview:
        _, _, size, checksum, name_size = _CHUNK.unpack_from(body)
        compression = bytes(body[_CHUNK.size : _CHUNK.size + name_size])
        data: bytes | memoryview = body[_CHUNK.size + name_size + 8 :]
        try:
            if compression == b"zstd":
                data = read_available(zstandard.ZstdDecompressor().stream_reader(data), size)
            elif compression == b"lz4":
                data = read_available(cast(BinaryIO, lz4.frame.open(io.BytesIO(data))), size)
            if not (whole and checksum) or zlib.crc32(data) == checksum:
                return data
        except (zstandard.ZstdError, RuntimeError):
            pass
        self.cut = True
        return b""


def _reader(data: bytes | memoryview) -> Callable[[int], memoryview]:
    """Reads without copying, which for a 4K frame would take milliseconds each time."""
    rest = memoryview(data)

    def read(size: int) -> memoryview:
        nonlocal rest
        part = rest[:size]
        rest = rest[size:]
        return part

    return read
