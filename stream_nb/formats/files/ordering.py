"""The order in which `replay` offers rows to the engine, where it is not the file's."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

import numpy as np

from stream_nb.columns.batch import NO_TIME
from stream_nb.columns.rows import Ints
from stream_nb.errors import StreamNBError
from stream_nb.formats.deserializer import Deserializer
from stream_nb.formats.files.reader import FileRows

SEED = 0
_BATCH_BYTES = 1 << 20


def shuffled(batches: Iterable[FileRows]) -> Iterator[FileRows]:
    """The same order in every run."""
    random = np.random.PCG64(SEED)
    return _sorted(batches, lambda batch: random.random_raw(len(batch.values)).view(np.int64))


def by_time(
    batches: Iterable[FileRows], deserializer: Deserializer, files: int, labels_last: bool
) -> Iterator[FileRows]:
    """Rows of one time keep the order of their files. Those that will be rejected come first.

    With `labels_last`, labels follow the events of their time. Each batch is from one file.
    """

    def keys(batch: FileRows) -> Ints:
        read = deserializer.deserialize(batch.records())
        events, found = read.events, np.full(len(batch.values), NO_TIME)
        found[list(read.statements)] = [(2 * t + 2) * files - 1 for t in read.statements.values()]
        is_label = ~events.has_features & labels_last
        found[events.positions] = (2 * events.times + is_label) * files + batch.files[0]
        return found

    return _sorted(batches, keys)


def _sorted(batches: Iterable[FileRows], keys: Callable[[FileRows], Ints]) -> Iterator[FileRows]:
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
                yield FileRows(values, lines, faults, (start + len(values)) / total, files, numbers)
    except sqlite3.OperationalError as error:
        raise StreamNBError(f"cannot sort the rows in the temp folder: {error}") from None
