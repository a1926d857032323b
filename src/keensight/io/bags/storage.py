"""What every kind of bag file offers."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple, Protocol

from keensight.core.errors import SourceError
from keensight.io.ros.msg_types import MAX_MESSAGE_BYTES

MAX_RECORD_BYTES = MAX_MESSAGE_BYTES


class Topic(NamedTuple):
    msg_type: str
    """Such as sensor_msgs/msg/Image."""
    encoding: str
    """'cdr' or 'ros1'."""
    messages: int


class Message(NamedTuple):
    topic: str
    time: int
    data: bytes


class Storage(Protocol):
    topics: dict[str, Topic]
    cut: bool
    """The file ends early or is damaged. Reading may discover this."""

    def messages(self, topics: Collection[str]) -> Iterator[Message]: ...


@dataclass(frozen=True)
class Scanned:
    """A message found by walking a file that has no index."""

    msg_type: str
    encoding: str
    message: Message


def count_topics(scan: Iterator[Scanned]) -> dict[str, Topic]:
    topics: dict[str, Topic] = {}
    for item in scan:
        add_topic(topics, item.message.topic, Topic(item.msg_type, item.encoding, 1))
    return topics


def add_topic(topics: dict[str, Topic], name: str, topic: Topic) -> None:
    """Several publishers, or several files, may share a topic."""
    topics[name] = topic._replace(messages=topic.messages + (topics[name].messages if name in topics else 0))


def ros2_type(name: str) -> str:
    name = name.replace("foxglove.", "foxglove_msgs/", 1)  # as Foxglove's SDK names its schemas
    return name if "/msg/" in name else name.replace("/", "/msg/", 1)


def check_unpacked_size(size: int) -> None:
    if size > MAX_RECORD_BYTES:
        raise SourceError(f"a record unpacks to over the limit of {MAX_RECORD_BYTES >> 30} GiB")


def read_available(stream: BinaryIO, promised: int = MAX_RECORD_BYTES) -> bytes:
    """All that a decompressing stream gives before its input runs out, and little more than was promised."""
    check_unpacked_size(promised)
    parts = []
    size = 0
    try:
        while size < promised and (part := stream.read1(1 << 16)):  # type: ignore[attr-defined]
            parts.append(part)
            size += len(part)
    except EOFError:
        pass
    return b"".join(parts)
