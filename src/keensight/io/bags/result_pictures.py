"""The frames in a run's own bag, by their number. The run may still be writing it."""

import struct

from mcap.opcode import Opcode

from keensight.io.growing import GrowingFile
from keensight.io.ros import cdr, msg_types

_MAGIC_BYTES = 8
_RECORD = struct.Struct("<BQ")
_CHUNK_HEAD_BYTES = 40  # with no compression, as we write it
_MESSAGE_HEAD_BYTES = 22
_IMAGE_CHANNEL = b"\1\0"  # the first


class ResultPictures:
    def __init__(self, file: GrowingFile) -> None:
        self._file = file
        self._read_to = _MAGIC_BYTES
        self._places: list[tuple[int, int]] = []

    def __len__(self) -> int:
        return len(self._places)

    def update(self) -> None:
        """It reads only the records' heads, and steps into each chunk."""
        end = self._file.size
        while len(head := self._file.read(self._read_to, _RECORD.size + 2)) > _RECORD.size:
            opcode, size = _RECORD.unpack_from(head)
            start = self._read_to + _RECORD.size
            if opcode == Opcode.CHUNK:
                size = _CHUNK_HEAD_BYTES
            if opcode in (0, Opcode.DATA_END) or start + size > end:
                return
            if opcode == Opcode.MESSAGE and head.endswith(_IMAGE_CHANNEL):
                self._places.append((start + _MESSAGE_HEAD_BYTES, size - _MESSAGE_HEAD_BYTES))
            self._read_to = start + size

    def jpeg(self, number: int) -> bytes:
        return bytes(cdr.decode(self._file.read(*self._places[number]), msg_types.COMPRESSED_IMAGE).data)
