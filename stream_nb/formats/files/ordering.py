"""The order in which rows are taken, where it is not the file's.

The sort is stable, and on disk, so that memory stays flat. Runs of rows are sorted and spooled in
small pieces. The pieces are then read back in order of their first keys: whatever is below the
next piece's first key is complete, and at most one piece of each run is left waiting.
"""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import numpy as np

from stream_nb.columns.batch import NO_TIME
from stream_nb.columns.rows import Ints
from stream_nb.errors import StreamNBError
from stream_nb.formats.files.file_events import FileEvents
from stream_nb.formats.files.file_rows import FileRows

SEED = 0
RUN_BATCHES = 16  # each is about a megabyte at most
_MIN_PIECES = 16  # of a run


@dataclass(slots=True)
class _Keyed[T: (FileRows, FileEvents)]:
    rows: T
    keys: Ints  # (2, rows): each row's key, and its place in the input

    def take(self, index: Ints) -> _Keyed[T]:
        return _Keyed(self.rows.take(index), self.keys[:, index])


def shuffled(batches: Iterable[FileEvents]) -> Iterator[FileEvents]:
    """The same order in every run."""
    random = np.random.PCG64(SEED)
    return sorted_by((batch, random.random_raw(len(batch)).view(np.int64)) for batch in batches)


def time_keys(read: FileEvents, files: int, labels_last: bool) -> Ints:
    """Rows of one time keep the order of their files. Those that are rejected come first.

    With `labels_last`, labels follow the events of their time.
    """
    events, statements = read.batch.events, read.batch.statements
    keys = np.full(len(read), NO_TIME)
    keys[list(statements)] = [(2 * time + 2) * files - 1 for time in statements.values()]
    is_label = ~events.has_features & labels_last
    keys[events.positions] = (2 * events.times + is_label) * files + read.files[events.positions]
    return keys


def sorted_by[T: (FileRows, FileEvents)](batches: Iterable[tuple[T, Ints]]) -> Iterator[T]:
    """Each batch comes with the keys of its rows."""
    with tempfile.TemporaryFile() as spool:
        pieces: list[tuple[int, int, int]] = []  # the first key and place, and the offset
        total = count = runs = 0
        source = iter(batches)
        while run := list(islice(source, RUN_BATCHES)):
            keys = np.concatenate([keys for _, keys in run])
            rows = type(run[0][0]).concat([rows for rows, _ in run])
            keyed = _Keyed(rows, np.array([keys, np.arange(total, total + len(keys))]))
            total, count, runs = total + len(keys), count + len(run), runs + 1
            del run
            pieces += _spool(keyed, max(runs, _MIN_PIECES), spool)
        step, done = -(-total // max(count, 1)), 0
        for pool, order in _merge(sorted(pieces), max(runs // 2, _MIN_PIECES), spool):
            for start in range(0, len(order), step):
                part = pool.rows.take(order[start : start + step])
                done += len(part)
                part.progress = done / total
                yield part


def _spool[T: (FileRows, FileEvents)](
    run: _Keyed[T], count: int, spool: IO[bytes]
) -> Iterator[tuple[int, int, int]]:
    """Later runs are cut finer, so that what waits during the merge hardly grows with the file."""
    for index in filter(len, np.array_split(np.argsort(run.keys[0], kind="stable"), count)):
        piece = run.take(index)
        yield int(piece.keys[0, 0]), int(piece.keys[1, 0]), spool.tell()
        try:
            pickle.dump(piece, spool, pickle.HIGHEST_PROTOCOL)
            spool.flush()
        except OSError as error:
            problem = f"cannot sort the rows in the temp folder: {error.strerror}"
            raise StreamNBError(problem) from None


def _merge(
    pieces: Sequence[tuple[int, int, int]], step: int, spool: IO[bytes]
) -> Iterator[tuple[_Keyed[Any], Ints]]:
    """Rows, and the order of those among them that come next."""
    parts: list[_Keyed[Any]] = []
    for start in range(0, len(pieces), step):
        for *_, offset in pieces[start : start + step]:
            spool.seek(offset)
            parts.append(pickle.load(spool))
        rows = type(parts[0].rows).concat([part.rows for part in parts])
        pool = _Keyed(rows, np.hstack([part.keys for part in parts]))
        order, ready = np.lexsort(pool.keys[::-1]), len(rows)
        for key, place, _ in pieces[start + step : start + step + 1]:
            keys, places = pool.keys
            ready = int(np.count_nonzero((keys < key) | ((keys == key) & (places < place))))
        parts = [pool.take(order[ready:])] if ready < len(rows) else []
        yield pool, order[:ready]
