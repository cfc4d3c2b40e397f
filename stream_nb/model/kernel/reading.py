"""From a row of a batch to numbers and keys."""

import numpy as np

from stream_nb.columns.jit import step, wide
from stream_nb.columns.lists import START
from stream_nb.model.kernel.counts import find
from stream_nb.model.kernel.state import (
    BANDS,
    LONG,
    Array,
    Inputs,
    Moments,
    Pairs,
    Row,
    Spec,
    Tables,
    Tally,
)

KEY, ENTRY, FIRST, LAST = range(4)  # the columns of `Row.words`
LIST = -1  # in place of a key
_START, _SEPARATOR = START.encode()
KNOWN_EXAMPLES, KNOWN_SHARE = 20.0, 0.002  # what a bin needs to count as known
MAX_PULL = 48  # bins, of an eighth of an octave


@step
def key_of(utf8: Array, first: int, last: int) -> int:
    """FNV-1a, cut to the 53 bits that a float holds, and never 0. Snapshots hold these keys."""
    key = np.uint64(0xCBF29CE484222325)
    for at in range(first, last):
        key = (key ^ np.uint64(utf8[np.uint64(at)])) * np.uint64(0x100000001B3)
    return np.int64((key ^ (key << np.uint64(32))) >> np.uint64(11) | np.uint64(1))  # type: ignore[return-value]


@step
def is_list(utf8: Array, first: int, end: int) -> bool:
    found: bool = end - first > 2 and utf8[first] == _START and utf8[first + 1] == _SEPARATOR
    return found


@step
def item_end(utf8: Array, at: int, end: int) -> int:
    while at < end and utf8[np.uint64(at)] != _SEPARATOR:
        at += 1
    return at


@step
def read_values(spec: Spec, batch: Inputs, i: int, row: Row) -> bool:
    """Returns whether a discrete feature holds a list."""
    numeric, discrete, has_list = batch.numbers.shape[1], batch.codes.shape[1], False
    for f in range(numeric):
        row.values[f] = batch.numbers[i, spec.columns[f]]
    texts = len(batch.ends) - 1 - len(batch.keys)
    for f in range(discrete):
        code = batch.codes[i, spec.columns[numeric + f]]
        if code >= 0 and batch.keys[code] == 0:
            first, end = batch.ends[texts + code], batch.ends[texts + code + 1]
            listed = is_list(batch.utf8, first, end)
            batch.keys[code] = LIST if listed else key_of(batch.utf8, first, end)
        key = batch.keys[code] if code >= 0 else 0
        row.values[numeric + f] = key if key > 0 else np.nan
        has_list |= key == LIST
    row.item_ends[-1] = 0
    return has_list


@step
def pull_in(spec: Spec, tally: Tally, moments: Moments, tables: Tables, row: Row) -> None:
    """Move each number that is unlike any learned to the nearest known bin on the mean's side.

    With late labels, today's longest silence is longer than any that has been learned. Its empty
    bins would give no evidence at all, when it should count like the longest that is known.
    """
    known, enough = tally.scalars[0]["known"], KNOWN_EXAMPLES * tally.unit[LONG]
    for f in range(len(row.numbers) // 2):
        x, table = row.values[f], len(spec.binary) + 2 * f + 1
        if x != x or x == 0:
            continue
        eighth = np.float64(x).view(np.int64) >> 49
        inward = -1 if abs(x) > abs(moments.mean[0, 2 * f]) else 1
        for pulled in range(MAX_PULL):
            near = eighth + inward * pulled
            found, mass = find(tables, table, wide(2 * near + 1)), 0.0
            for k in range(known if found >= 0 else 0):
                mass += tables.counts[found, k, LONG]
            if mass >= max(enough, KNOWN_SHARE * moments.count[0, 2 * f]):
                if pulled:  # to that bin's middle
                    row.values[f] = np.int64(near << 49 | 1 << 48).view(np.float64)
                break


@step
def band_of(edges: Array, x: float) -> int:
    """How many of the 15 sorted edges are at most x: a binary search without branches."""
    band: int = 8 * (edges[7] <= x)
    band += 4 * (edges[np.uint64(band + 3)] <= x)
    band += 2 * (edges[np.uint64(band + 1)] <= x)
    last: int = band + (edges[np.uint64(band)] <= x)
    return last


@step
def look_up(spec: Spec, tables: Tables, pairs: Pairs, row: Row) -> None:
    """Work out the row's keys from its values, and find their entries."""
    numeric, discrete = len(row.numbers) // 2, len(spec.binary)
    for f in range(discrete):
        x = row.values[numeric + f]
        row.keys[f] = np.int64(x) if x == x else 0
    for f in range(numeric):
        x = row.numbers[2 * f] = row.numbers[2 * f + 1] = row.values[f]
        if spec.adaptive:
            # A bin is a number's sign, exponent and top 0 or 3 bits, so it needs no fitting.
            bits = np.float64(x + 0.0).view(np.int64)  # adding 0 turns -0 into 0
            row.keys[discrete + 2 * f] = 2 * (bits >> 52) + 1 if x == x else 0
            row.keys[discrete + 2 * f + 1] = 2 * (bits >> 49) + 1 if x == x else 0
    for p in range(len(pairs.born)):
        key = 0
        if pairs.features[p, 0] >= 0:
            x, y = row.values[pairs.features[p, 0]], row.values[pairs.features[p, 1]]
            if x == x and y == y:
                key = 1 + band_of(pairs.edges[p, 0], x) * BANDS + band_of(pairs.edges[p, 1], y)
        row.keys[discrete + 2 * numeric + p] = key
    for table in range(len(row.keys)):
        key = row.keys[table]
        row.entries[table] = find(tables, table, key) if key else -1
