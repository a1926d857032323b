"""A bag as its user sees it: a folder of split files, or one file.

The storage files are believed, and metadata.yaml only tells what is missing, because the two often differ.
"""

import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Collection, Generator
from pathlib import Path

import yaml
import zstandard

from keensight.core.errors import SourceError
from keensight.io.bags.mcap_file import McapFile
from keensight.io.bags.ros1_file import Ros1File
from keensight.io.bags.sqlite_file import SqliteFile
from keensight.io.bags.storage import MAX_RECORD_BYTES, Message, Storage, Topic, add_topic, check_unpacked_size
from keensight.io.files import natural_order

_READERS: dict[str, Callable[[Path], Storage]] = {".mcap": McapFile, ".db3": SqliteFile, ".bag": Ros1File}
_MOST_COMPRESSION = 200
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def is_storage_file(file: Path) -> bool:
    return _suffix(file) in _READERS


def storage_files(path: Path) -> list[Path]:
    """The bag files that `path` is or holds."""
    if path.name == "metadata.yaml":
        path = path.parent
    files = [file for file in (path.iterdir() if path.is_dir() else [path]) if is_storage_file(file)]
    # A recorder that died while compressing leaves a file in both forms.
    plain = {file.name for file in files}
    files = [file for file in files if not file.name.startswith("._") and file.stem not in plain and file.is_file()]
    return sorted(files, key=natural_order)


class Bag:
    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._storages: dict[Path, Storage] = {}
        self.topics: dict[str, Topic] = {}
        files = storage_files(path)
        for file in files:
            try:
                storage = _READERS[_suffix(file)](self._unpacked(file))
            except Exception as error:  # three parsers, each with its own ways to fail on damage
                reason = str(error) if isinstance(error, (SourceError, OSError)) else f"{file} is damaged ({error})."
                if len(files) == 1:
                    raise SourceError(reason) from error
                warn(f"{reason} Its frames are missing.")
                continue
            self._storages[file] = storage
            if storage.cut:
                warn(f"{file} is cut short (truncated). Only its whole messages are read.")
            for name, topic in storage.topics.items():
                add_topic(self.topics, name, topic)
        promised, self.notes = _metadata(files[0].parent)
        self._promised = promised if path not in files else {}

    @property
    def msg_types(self) -> dict[str, str]:
        """Of each topic that has messages."""
        return {name: topic.msg_type for name, topic in self.topics.items() if topic.messages}

    def messages(self, topics: Collection[str]) -> Generator[Message, None, None]:
        """In the order in which they were recorded."""
        counts: Counter[str] = Counter()
        for file, storage in self._storages.items():
            if storage.topics.keys().isdisjoint(topics):
                continue
            try:
                for message in storage.messages(topics):
                    counts[message.topic] += 1
                    yield _decompressed(message)
            except Exception as error:  # as above
                self._warn(f"{file} is damaged ({error}). The messages after the damage are missing.")
        for topic in topics:
            if (count := counts[topic]) < (promised := self._promised.get(topic, 0)):
                self._warn(
                    f"The bag is cut: metadata.yaml lists {promised} messages on {topic}, but its files hold {count}."
                )
                break

    def _unpacked(self, file: Path) -> Path:
        if file.suffix.lower() != ".zstd":
            return file
        folder = tempfile.mkdtemp(prefix="keensight-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        with file.open("rb") as packed, Path(folder, file.stem).open("wb") as unpacked:
            limit = max(MAX_RECORD_BYTES, _MOST_COMPRESSION * file.stat().st_size)
            for part in zstandard.ZstdDecompressor().read_to_iter(packed):
                if unpacked.write(part) and unpacked.tell() > limit:
                    raise SourceError(
                        f"{file} unpacks to over {_MOST_COMPRESSION} times its size. If it should, unzstd it."
                    )
        return Path(folder, file.stem)


def _suffix(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".zstd").removesuffix(".active")).suffix


def _decompressed(message: Message) -> Message:
    """rosbag2 can compress each message on its own. No CDR message starts as a zstd frame does."""
    if not message.data.startswith(_ZSTD_MAGIC):
        return message
    check_unpacked_size(zstandard.frame_content_size(message.data))  # which would override the limit below
    return message._replace(data=zstandard.decompress(message.data, max_output_size=MAX_RECORD_BYTES))


def _metadata(folder: Path) -> tuple[dict[str, int], dict[str, str]]:
    """Each topic's count of messages, and the recorder's notes."""
    try:
        metadata = yaml.safe_load((folder / "metadata.yaml").read_bytes())["rosbag2_bagfile_information"]
        counts = {t["topic_metadata"]["name"]: int(t["message_count"]) for t in metadata["topics_with_message_count"]}
        return counts, dict(metadata.get("custom_data") or {})
    except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
        return {}, {}
