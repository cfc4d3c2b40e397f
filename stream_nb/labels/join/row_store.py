"""One partition's scratch file: the packed rows of its predictions, and its chunks."""

import os
import sqlite3
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_nb.columns.rows import Ints
from stream_nb.errors import StreamNBError

_PREFIX, _SUFFIX = "stream-nb-waiting-", ".sqlite"
# In this locking mode the first write takes a lock, which lasts until we close or die.
_SETUP = """
PRAGMA journal_mode = MEMORY;
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA synchronous = OFF;
PRAGMA secure_delete = OFF;
PRAGMA temp_store = MEMORY;
PRAGMA cache_size = -512;
CREATE TABLE rows (serial INTEGER PRIMARY KEY, schema INTEGER, packed BLOB);
CREATE TABLE chunks (serial INTEGER PRIMARY KEY, count INTEGER, schema INTEGER, newest INTEGER);
CREATE INDEX chunks_by_age ON chunks (newest);
"""


class Chunk(NamedTuple):
    """Entries that arrived together. They are logged as one record, and forgotten together."""

    serial: int  # of the first
    length: int
    schema: int
    newest: int  # event time


class RowStore:
    def __init__(self, directory: Path | None) -> None:
        self._where = Path(directory or tempfile.gettempdir()).absolute()
        with self._naming_the_folder():
            self._where.mkdir(mode=0o700, parents=True, exist_ok=True)
            _remove_abandoned(self._where)
            # It keeps its name: macOS's SQLite needs one, and so does Kubernetes to count its size.
            descriptor, name = tempfile.mkstemp(_SUFFIX, _PREFIX, self._where)
            os.close(descriptor)
            self._db = sqlite3.connect(name, check_same_thread=False)
            self._discard = weakref.finalize(self, _discard, self._db, Path(name))
            self._db.executescript(_SETUP)

    def add(self, chunks: Sequence[Chunk], packed: Sequence[bytes]) -> None:
        """Store chunks of one schema that follow each other, and their rows."""
        self._run("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?)", chunks)
        # SQLite cuts one blob into rows much faster than Python can bind them one by one.
        lengths = np.fromiter(map(len, packed), np.int64, len(packed))
        cuts = (np.cumsum(lengths) - lengths + 1) << 24 | lengths
        self._ask(
            "INSERT OR REPLACE INTO rows"
            " SELECT ? + key, ?, substr(?, value >> 24, value & 0xFFFFFF)"
            " FROM json_each(?) WHERE value & 0xFFFFFF",
            chunks[0].serial,
            chunks[0].schema,
            b"".join(packed),
            _json(cuts),
        )

    def rows(self, serials: Ints) -> list[tuple[int, bytes]]:
        """The schema and bytes of each row, in the order asked for; empty where there is none."""
        if not len(serials):
            return []
        return self._ask(
            "SELECT schema, ifnull(packed, x'') FROM json_each(?) LEFT JOIN rows ON serial = value",
            _json(serials),
        )

    def chunks_holding(self, serials: Ints) -> list[Chunk]:
        found = self._ask(
            "SELECT * FROM chunks WHERE serial IN"
            " (SELECT (SELECT max(serial) FROM chunks WHERE serial <= value) FROM json_each(?))",
            _json(serials),
        )
        return list(map(Chunk._make, found))

    def chunks_until(self, time: int, limit: int) -> list[Chunk]:
        found = self._ask("SELECT * FROM chunks WHERE newest <= ? LIMIT ?", time, limit)
        return list(map(Chunk._make, found))

    def remove_rows(self, serials: Ints) -> None:
        sql = "DELETE FROM rows WHERE serial IN (SELECT value FROM json_each(?))"
        self._ask(sql, _json(serials))

    def remove(self, runs: Sequence[tuple[int, int]]) -> None:
        """Remove the chunks and rows in these runs, each a first serial number and a length."""
        spans: list[list[int]] = []
        for serial, length in runs:
            if spans and spans[-1][1] == serial:
                spans[-1][1] += length
            else:
                spans.append([serial, serial + length])
        for table in ("chunks", "rows"):
            self._run(f"DELETE FROM {table} WHERE serial >= ? AND serial < ?", spans)

    def commit(self) -> None:
        if self._db.in_transaction:
            self._ask("COMMIT")

    def rollback(self) -> None:
        self._db.rollback()

    def close(self) -> None:
        self._discard()

    def _ask(self, sql: str, *values: object) -> list[Any]:
        with self._naming_the_folder():
            return self._db.execute(sql, values).fetchall()

    def _run(self, sql: str, values: Iterable[Sequence[int]]) -> None:
        with self._naming_the_folder():
            self._db.executemany(sql, values)

    @contextmanager
    def _naming_the_folder(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            raise StreamNBError(
                f"cannot keep waiting predictions in {self._where}: "
                f"{getattr(error, 'strerror', error)}; "
                "set labels.directory to a writable folder with free space"
            ) from None


def _discard(db: sqlite3.Connection, path: Path) -> None:
    db.close()
    path.unlink(missing_ok=True)


@cache  # once in a process
def _remove_abandoned(folder: Path) -> None:
    """Remove the files of killed processes. An empty one may be about to get its lock."""
    for path in folder.glob(f"{_PREFIX}*{_SUFFIX}"):
        with suppress(OSError):  # another user's, or just removed
            if path.stat().st_size and _is_unlocked(path):
                path.unlink()


def _is_unlocked(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", timeout=0, uri=True)) as db:
            db.execute("PRAGMA schema_version")
    except sqlite3.DatabaseError as error:  # it was read, but the kill came amid a write
        return error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return True


def _json(numbers: Ints) -> str:
    return msgspec.json.encode(numbers.tolist()).decode()
