"""rosbag2's SQLite files."""

import contextlib
import sqlite3
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from keensight.core.errors import SourceError
from keensight.io.bags.storage import Message, Topic, add_topic

_MAGIC = b"SQLite format 3\0"


class SqliteFile:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        with path.open("rb") as file:
            header = file.read(100)
        if not header.startswith(_MAGIC):
            raise SourceError(f"{path} is not an SQLite bag. Check that it was copied whole.")
        page_size = int.from_bytes(header[16:18], "big")
        pages = int.from_bytes(header[28:32], "big")
        self._page_size = 65536 if page_size == 1 else page_size
        self.cut = path.stat().st_size < self._page_size * pages
        self.topics: dict[str, Topic] = {}
        self._keys: dict[int, str] = {}
        with self._connect() as database:
            rows = database.execute("SELECT id, name, type, serialization_format FROM topics").fetchall()
            self._keys = {key: name for key, name, *_ in rows}
            counts = dict.fromkeys(self._keys, 0)
            if self.cut:
                for key, _, _ in self._salvage(database):
                    counts[key] += 1
            else:
                counts.update(database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id"))
        for key, name, msg_type, encoding in rows:
            add_topic(self.topics, name, Topic(msg_type, encoding, counts[key]))

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        wanted = {key: name for key, name in self._keys.items() if name in topics}
        with self._connect() as database:
            if self.cut:
                yield from (Message(wanted[key], *row) for key, *row in self._salvage(database) if key in wanted)
                return
            # Only the keys are sorted, since a bag without its time index would otherwise sort every image.
            among = ",".join("?" * len(wanted))
            order = f"SELECT id, topic_id FROM messages WHERE topic_id IN ({among}) ORDER BY timestamp, id"
            for row, key in database.execute(order, tuple(wanted)):
                content = database.execute("SELECT timestamp, data FROM messages WHERE id = ?", (row,))
                yield Message(wanted[key], *content.fetchone())

    @contextlib.contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        # `immutable` lets a read-only disk be read, but would skip the log that a killed recorder leaves.
        mode = "mode=ro" if Path(f"{self._path}-wal").exists() else "immutable=1"
        with contextlib.closing(sqlite3.connect(f"{self._path.as_uri()}?{mode}", uri=True)) as database:
            database.execute("PRAGMA writable_schema = ON")  # also makes SQLite accept a file shorter than it claims
            yield database

    def _salvage(self, database: sqlite3.Connection) -> Iterator[Any]:
        """Rows one by one, up to the first that is lost."""
        key = 1
        held = None
        with contextlib.suppress(sqlite3.DatabaseError):
            query = "SELECT id, topic_id, timestamp, data FROM messages WHERE id = ?"
            while (row := database.execute(query, (key,)).fetchone()) and row[1] in self._keys:
                if held:
                    yield held
                key = row[0] + 1
                held = row[1:]
        # SQLite reads the missing part of a cut page as zeros, and only the last row can lie on that page.
        if held and not (self._path.stat().st_size % self._page_size and held[2].endswith(b"\0")):
            yield held
