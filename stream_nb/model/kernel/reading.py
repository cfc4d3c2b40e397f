"""From a row of a batch to numbers, keys and words."""

import numpy as np

from stream_nb.columns.jit import step, wide
from stream_nb.columns.lists import START
from stream_nb.model.kernel.counts import find
from stream_nb.model.kernel.state import (
    BANDS,
    LONG,
    NAME_BYTES,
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
SHAPES = 64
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
def _split(spec: Spec, utf8: Array, at: int, end: int, words: Array, n: int) -> tuple[int, int]:
    """Add each run of two or more word characters to `words`, as scikit-learn finds them.

    Returns the new number of words, and a bit for each shape among them: a word's length, and
    whether it starts and ends with a digit. Shapes speak for words that have never been seen.
    """
    shapes = 0
    while at < end:
        first, length, width = at, 0, 0
        while at < end:
            point, width = _character(utf8, at)
            if not spec.word_characters[np.uint64(point)]:
                break
            at += width
            length += 1
        if length > 1:
            words[n, KEY], words[n, FIRST], words[n, LAST] = key_of(utf8, first, at), first, at
            digits = 32 * (utf8[first] <= ord("9")) + 16 * (utf8[at - 1] <= ord("9"))
            shapes |= 1 << (digits + min(length, 12))
            n += 1
        at += width
    return n, shapes


@step
def read_words(spec: Spec, tables: Tables, batch: Inputs, i: int, row: Row) -> None:
    """A list has its items' words. A short item that is not just one word also counts whole."""
    n, utf8, words = 0, batch.utf8, row.words
    for f in range(spec.texts):
        string = i * spec.texts + spec.columns[len(row.values) + f]
        first, end, shapes = batch.ends[string], batch.ends[string + 1], 0
        listed = is_list(utf8, first, end)
        first += 2 * listed
        while first < end:
            last, before = item_end(utf8, first, end) if listed else end, n
            n, found = _split(spec, utf8, first, last, words, n)
            if listed and 0 < last - first <= NAME_BYTES:
                words[n, KEY], words[n, FIRST], words[n, LAST] = (
                    key_of(utf8, first, last),
                    first,
                    last,
                )
                n += n == before or words[before, KEY] != words[n, KEY]
            shapes, first = shapes | found, last + 1
        row.word_ends[(2 * f if spec.adaptive else f) + 1] = n
        if spec.adaptive:
            for shape in range(SHAPES):
                row.words[n, KEY], row.words[n, FIRST], row.words[n, LAST] = shape, 0, 0
                n += (shapes >> shape) & 1
            row.word_ends[2 * f + 2] = n
    # A loop of its own lets the processor wait for several cache misses at once.
    for t in range(len(row.word_ends) - 1):
        for w in range(row.word_ends[t], row.word_ends[t + 1]):
            row.words[w, ENTRY] = find(tables, len(row.keys) + t, row.words[w, KEY])


@step
def words_fit(tables: Tables, row: Row) -> bool:
    """Whether the tables have room for all of the row's words."""
    fit = True
    for t in range(len(row.word_ends) - 1):
        table = len(row.keys) + t
        needed = tables.held[table] + row.word_ends[t + 1] - row.word_ends[t]
        fit &= needed <= tables.start[table + 1] - tables.start[table]
    return fit
