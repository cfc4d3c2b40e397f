"""From a row of a batch to numbers, keys and words."""

import numpy as np

from stream_nb.model.kernel.counts import find
from stream_nb.model.kernel.jit import step
from stream_nb.model.kernel.state import Array, Batch, Plan, Row, Tables

KEY, ENTRY, FIRST, LAST = range(4)  # the columns of `Row.words`


@step
def key_of(utf8: Array, first: int, last: int) -> int:
    """64-bit FNV-1a, made odd so that it is never 0. Snapshots hold these keys."""
    key = np.uint64(0xCBF29CE484222325)
    for at in range(first, last):
        key = (key ^ np.uint64(utf8[np.uint64(at)])) * np.uint64(0x100000001B3)
    return np.int64(key | np.uint64(1))  # type: ignore[return-value]


@step
def read_values(plan: Plan, batch: Batch, i: int, row: Row) -> None:
    numeric, discrete = batch.numbers.shape[1], batch.codes.shape[1]
    for f in range(numeric):
        row.numbers[2 * f] = row.numbers[2 * f + 1] = batch.numbers[i, plan.columns[f]]
    texts = len(batch.ends) - 1 - len(batch.keys)
    for f in range(discrete):
        code = batch.codes[i, plan.columns[numeric + f]]
        if code >= 0 and batch.keys[code] == 0:
            string = texts + code
            batch.keys[code] = key_of(batch.utf8, batch.ends[string], batch.ends[string + 1])
        row.keys[f] = batch.keys[code] if code >= 0 else 0


@step
def read_bins(row: Row, discrete: int) -> None:
    """Bin each number by its sign, exponent and top 0 or 3 bits: such bins need no fitting."""
    keys = row.keys[discrete:]
    for f in range(len(row.numbers) // 2):
        x = row.numbers[2 * f]
        bits = np.float64(x + 0.0).view(np.int64)  # adding 0 turns -0 into 0
        keys[2 * f] = 2 * (bits >> 52) + 1 if x == x else 0
        keys[2 * f + 1] = 2 * (bits >> 49) + 1 if x == x else 0


@step
def look_up(tables: Tables, row: Row) -> None:
    for table in range(len(row.keys)):
        key = row.keys[table]
        row.entries[table] = find(tables, table, key) if key else -1


@step
def _character(utf8: Array, at: int) -> tuple[int, int]:
    """The code point at a byte, and how many bytes it takes."""
    point = np.int64(utf8[np.uint64(at)])
    if point < 0x80:
        return point, 1  # type: ignore[return-value]
    width = 2 if point < 0xE0 else 3 if point < 0xF0 else 4
    point &= 0x7F >> width
    for i in range(1, width):
        point = (point << 6) | (utf8[at + i] & 0x3F)
    return point, width  # type: ignore[return-value]


@step
def read_words(plan: Plan, tables: Tables, batch: Batch, i: int, row: Row) -> None:
    """Find each run of two or more word characters, as scikit-learn's vectorisers do."""
    texts = len(row.word_ends) - 1
    n = 0
    for f in range(texts):
        string = i * texts + plan.columns[len(plan.columns) - texts + f]
        at, end = batch.ends[string], batch.ends[string + 1]
        while at < end:
            first, length, width = at, 0, 0
            while at < end:
                point, width = _character(batch.utf8, at)
                if not plan.word_characters[np.uint64(point)]:
                    break
                at += width
                length += 1
            if length > 1:
                row.words[n, KEY] = key_of(batch.utf8, first, at)
                row.words[n, FIRST] = first
                row.words[n, LAST] = at
                n += 1
            at += width
        row.word_ends[f + 1] = n
        # A loop of its own lets the processor wait for several cache misses at once.
        for w in range(row.word_ends[f], n):
            row.words[w, ENTRY] = find(tables, len(row.keys) + f, row.words[w, KEY])
