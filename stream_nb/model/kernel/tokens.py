"""From the texts of a row to words. See `tokenizers`."""

import numpy as np

from stream_nb.columns.jit import step
from stream_nb.model.kernel.counts import find
from stream_nb.model.kernel.reading import ENTRY, FIRST, KEY, LAST, is_list, item_end, key_of
from stream_nb.model.kernel.state import NAME_BYTES, Array, Inputs, Row, Spec, Tables

SHAPES = 64
OTHER, LETTER, MARK, UNSPACED, SYLLABLE, SYMBOL, FLAG_HALF = range(7)
TYPE, WORD = 7, 8  # the bits of `Spec.characters`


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
def _put(words: Array, n: int, utf8: Array, first: int, last: int) -> None:
    words[n, KEY], words[n, FIRST], words[n, LAST] = key_of(utf8, first, last), first, last


@step
def _shape(utf8: Array, first: int, last: int, length: int) -> int:
    """A word's length, and whether it starts and ends with a digit. It speaks for unseen words."""
    digits: int = 32 * (utf8[first] <= ord("9")) + 16 * (utf8[last - 1] <= ord("9"))
    return 1 << (digits + min(length, 12))


@step
def _split(spec: Spec, utf8: Array, at: int, end: int, words: Array, n: int) -> tuple[int, int]:
    """Add each run of two or more word characters to `words`, as scikit-learn finds them.

    Returns the new number of words, and a bit for each shape among them.
    """
    shapes = 0
    while at < end:
        first, length, width = at, 0, 0
        while at < end:
            point, width = _character(utf8, at)
            if not spec.characters[np.uint64(point)] & WORD:
                break
            at += width
            length += 1
        if length > 1:
            _put(words, n, utf8, first, at)
            shapes |= _shape(utf8, first, at, length)
            n += 1
        at += width
    return n, shapes


@step
def _unit(spec: Spec, utf8: Array, at: int, end: int) -> tuple[int, int, int]:
    """A run of letters, a flag or one character, with any marks: its type, end and length."""
    point, width = _character(utf8, at)
    kind, at, length = spec.characters[np.uint64(point)] & TYPE, at + width, 1
    while at < end and kind != OTHER:
        point, width = _character(utf8, at)
        following = spec.characters[np.uint64(point)] & TYPE
        goes_on = following == kind and (kind == LETTER or (kind == FLAG_HALF and length == 1))
        if not (goes_on or following == MARK):
            break
        at, length = at + width, length + 1
    return kind, at, length


@step
def _segment(spec: Spec, utf8: Array, at: int, end: int, words: Array, n: int) -> tuple[int, int]:
    """As `_split`, for any script. Where no spaces part words, each two neighbours make one."""
    shapes, previous = 0, -1  # where the unit before begins, if it is of such a script
    while at < end:
        first = at
        kind, at, length = _unit(spec, utf8, at, end)
        unspaced = kind in (UNSPACED, SYLLABLE)
        if unspaced and previous >= 0:
            _put(words, n, utf8, previous, at)
            n += 1
        previous = first if unspaced else -1
        if kind >= SYLLABLE or (kind == LETTER and length > 1):
            _put(words, n, utf8, first, at)
            shapes |= _shape(utf8, first, at, length) if kind == LETTER else 0
            n += 1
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
            if batch.segmented[string]:
                n, found = _segment(spec, utf8, first, last, words, n)
            else:
                n, found = _split(spec, utf8, first, last, words, n)
            if listed and 0 < last - first <= NAME_BYTES:
                _put(words, n, utf8, first, last)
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
