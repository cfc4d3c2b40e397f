"""The order in which `replay` offers rows to the engine: the file's, shuffled or by time."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from stream_nb.config import Config
from stream_nb.errors import StreamNBError
from stream_nb.events.batch import NO_TIME, Records
from stream_nb.events.decoder import Decoder
from stream_nb.files.reader import Chunk
from stream_nb.model.rows import Ints

SEED = 0
_BATCH_BYTES = 1 << 20


@dataclass(slots=True)
class Batch:
    """Rows, each with its origin."""

    values: Sequence[bytes]
    files: Sequence[int]  # an index into the files given
    rows: Sequence[int]  # counted from 1 in each file
    lines: Sequence[int]
    faults: Sequence[str | None]
    progress: float | None

    def records(self) -> Records:
        return Records(self.values, self.rows.__getitem__)


def in_file_order(chunks: Iterable[Chunk], file: int = 0) -> Iterator[Batch]:
    first = 1
    for chunk in chunks:
        size = len(chunk.values)
        faults = list(map(chunk.faults.get, chunk.lines)) if chunk.faults else [None] * size
        rows = range(first, first + size)
        yield Batch(chunk.values, [file] * size, rows, chunk.lines, faults, chunk.progress)
        first += size


def shuffled(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The same order in every run."""
    random = np.random.PCG64(SEED)
    return _sorted(batches, lambda batch: random.random_raw(len(batch.values)).view(np.int64))


def by_time(batches: Iterable[Batch], config: Config) -> Iterator[Batch]:
    """Labels follow the events of their time. Rows that will be rejected come first.

    Each batch is from one file, and any file but the first holds labels.
    """
    decoder = Decoder(config)

    def keys(batch: Batch) -> Ints:
        events = decoder.decode(batch.records()).events
        found = np.full(len(batch.values), NO_TIME)
        is_label = ~events.has_features | (batch.files[0] > 0)
        found[events.positions] = 2 * events.times + is_label
        return found

    return _sorted(batches, keys)


def _sorted(batches: Iterable[Batch], keys: Callable[[Batch], Ints]) -> Iterator[Batch]:
    """A stable sort, on disk, so that memory stays flat. SQLite deletes its nameless file."""
    try:
        with closing(sqlite3.connect("")) as db:
            db.execute("CREATE TABLE spool (key, value, file, row, line, fault)")
            total = size = 0
            for batch in batches:
                columns = batch.values, batch.files, batch.rows, batch.lines, batch.faults
                rows = zip(keys(batch).tolist(), *columns, strict=True)
                db.executemany("INSERT INTO spool VALUES (?, ?, ?, ?, ?, ?)", rows)
                total += len(batch.values)
                size += sum(map(len, batch.values))
            step = min(4_096, 1 + _BATCH_BYTES * total // (size + 1))
            cursor = db.execute("SELECT value, file, row, line, fault FROM spool ORDER BY key, oid")
            for start in range(0, total, step):
                values, files, numbers, lines, faults = zip(*cursor.fetchmany(step), strict=True)
                yield Batch(values, files, numbers, lines, faults, (start + len(values)) / total)
    except sqlite3.OperationalError as error:
        raise StreamNBError(f"cannot sort the rows in the temp folder: {error}") from None
