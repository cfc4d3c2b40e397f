"""One partition's scratch file: its chunks, with the packed rows of their predictions."""

import os
import sqlite3
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_nb.columns.rows import Ints
from stream_nb.errors import StreamNBError
from stream_nb.labels.join.packed_rows import PackedRows, in_chunks
from stream_nb.labels.join.waiting_format import CHUNK_ENTRIES, malformed

_READ_AT_ONCE = 64  # runs of `CHUNK_ENTRIES`
_PREFIX, _SUFFIX = "stream-nb-waiting-", ".sqlite"
# In this locking mode the first write takes a lock, which lasts until we close or die.
_SETUP = """
PRAGMA journal_mode = MEMORY;
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA synchronous = OFF;
PRAGMA secure_delete = OFF;
PRAGMA temp_store = MEMORY;
PRAGMA cache_size = -512;
CREATE TABLE chunks (
    serial INTEGER PRIMARY KEY, count INTEGER, schema INTEGER, newest INTEGER, rows BLOB
);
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

    def add(self, chunks: Sequence[Chunk], rows: Sequence[bytes]) -> None:
        """Each with its rows as a MessagePack array. None crosses a multiple of `CHUNK_ENTRIES`."""
        values = [(*chunk, own) for chunk, own in zip(chunks, rows, strict=True)]
        self._run("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?, ?)", values)

    def rows(self, serials: Ints) -> tuple[Ints, PackedRows]:
        """The schema and bytes of each row, in the order asked for."""
        order = serials.argsort()
        wanted, schemas, parts = serials[order], np.empty(len(serials), np.int64), []
        cuts = np.flatnonzero(np.diff(wanted // CHUNK_ENTRIES, prepend=-1))[::_READ_AT_ONCE]
        for start, end in pairwise([*cuts.tolist(), len(wanted)]):
            some = wanted[start:end]
            if not (found := self._around(some)):
                raise malformed()
            *columns, chunks = zip(*found, strict=True)
            firsts, lengths, own_schemas, _ = np.array(columns)
            holders = firsts.searchsorted(some, "right") - 1
            within = some - firsts[holders]
            if ((within < 0) | (within >= lengths[holders])).any():
                raise malformed()
            schemas[order[start:end]] = own_schemas[holders]
            places = (lengths.cumsum() - lengths)[holders] + within
            parts.append(in_chunks(chunks, lengths).take(places).compacted())
        return schemas, PackedRows.concat(parts).take(order.argsort())

    def chunks_around(self, serials: Ints) -> list[tuple[Chunk, bytes]]:
        """Those that hold them, and perhaps their neighbours, each with its rows."""
        return [(Chunk._make(found[:-1]), found[-1]) for found in self._around(serials)]

    def _around(self, serials: Ints) -> list[Any]:
        found = self._ask(
            "SELECT chunks.* FROM json_each(?) CROSS JOIN chunks"
            " WHERE serial >= value AND serial < value + ?",
            _json(np.unique(serials // CHUNK_ENTRIES) * CHUNK_ENTRIES),
            CHUNK_ENTRIES,
        )
        return sorted(found)

    def chunks_until(self, time: int, limit: int) -> list[Chunk]:
        sql = "SELECT serial, count, schema, newest FROM chunks WHERE newest <= ? LIMIT ?"
        return list(map(Chunk._make, self._ask(sql, time, limit)))

    def remove(self, runs: Sequence[tuple[int, int]]) -> None:
        """Remove the chunks in these runs, each a first serial number and a length."""
        self._run("DELETE FROM chunks WHERE serial >= ?1 AND serial < ?1 + ?2", runs)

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

    def _run(self, sql: str, values: Iterable[Sequence[object]]) -> None:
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
