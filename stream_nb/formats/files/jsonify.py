"""Rows of cells become JSON objects, in one compiled pass that makes no Python object a cell."""

from collections.abc import Mapping
from enum import IntEnum

import msgspec
import numpy as np

from stream_nb.columns.jit import compiled, inlined
from stream_nb.columns.rows import Bytes, Ints
from stream_nb.columns.values import MISSING_WORDS
from stream_nb.formats.deserializer import MAX_EVENT_BYTES
from stream_nb.formats.files.cells import Cells

BLANK, OVERSIZED = 0, -1  # in place of a row's number of cells

_SPACE, _QUOTE, _BACKSLASH, _COMMA, _POINT, _ZERO, _NINE = b' "\\,.09'
_OPEN, _CLOSE, _NEWLINE, _U, _MINUS, _PLUS = b"{}\nu-+"
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_CASE_BIT = 0x20


class Style(IntEnum):
    """How a column's cells are written."""

    TEXT = 0
    PLAIN = 1  # 1234.5
    POINT = 2  # also 1,234.5
    COMMA = 3  # 1234,5 or 1.234,5


class Jsonifier:
    def __init__(self, width: int, fields: Mapping[int, tuple[str, Style]]) -> None:
        """`fields` gives the key and the style of each column that is wanted."""
        keys = [b""] * (width + 1)  # the last stands for any surplus cell
        self._styles = np.zeros(width + 1, np.int64)
        for column, (name, style) in fields.items():
            keys[column] = msgspec.json.encode(name) + b':"'
            self._styles[column] = style
        self._keys = np.frombuffer(b"".join(keys), np.uint8)
        self._offsets = np.cumsum([0, *map(len, keys)])
        self._overhead = max(map(len, keys)) + 3
        words = [bytes(byte | _CASE_BIT for byte in word.encode()) for word in MISSING_WORDS]
        self._missing = np.array([int.from_bytes(word) for word in words])

    def convert(self, cells: Cells) -> tuple[list[bytes], Ints]:
        """Each row's object, and its number of cells. Blank and missing cells are left out."""
        data = np.frombuffer(cells.data, np.uint8)
        out = np.empty(len(data) * max(self._overhead, 6), np.uint8)  # touched only where used
        counts = np.empty(len(cells.lines), np.int64)
        layout = self._keys, self._offsets, self._styles, self._missing
        size = _write(data, cells.cell_end, cells.row_end, *layout, out, counts)
        return out[:size].tobytes().split(b"\n")[:-1], counts


# Indices are cast to unsigned below, which spares Numba's check for negative ones.


@compiled
def _write(
    data: Bytes,
    cell_end: int,
    row_end: int,
    keys: Bytes,
    offsets: Ints,
    styles: Ints,
    missing: Ints,
    out: Bytes,
    counts: Ints,
) -> int:
    at = size = 0
    for row in range(len(counts)):
        row_start, opening = at, size
        count, blank, last = 0, True, False
        while not last:
            start = at
            while data[np.uint64(at)] != cell_end and data[np.uint64(at)] != row_end:
                at += 1
            end, last = at, data[np.uint64(at)] == row_end
            at += 1
            while start < end and data[np.uint64(start)] <= _SPACE:
                start += 1
            while start < end and data[np.uint64(end - 1)] <= _SPACE:
                end -= 1
            column = min(count, len(styles) - 1)
            count += 1
            blank &= start == end
            if start == end or offsets[column] == offsets[column + 1]:
                continue
            style = styles[column]
            if style != Style.TEXT and _is_missing(data, start, end, missing):
                continue
            out[np.uint64(size)] = _COMMA
            size += 1
            for i in range(offsets[column], offsets[column + 1]):
                out[np.uint64(size)] = keys[np.uint64(i)]
                size += 1
            first = size
            size = _escape(data, start, end, out, size)
            if style > Style.PLAIN:
                size = _respell(out, first, size, style == Style.COMMA)
            out[np.uint64(size)] = _QUOTE
            size += 1
        out[opening] = _OPEN  # over the first comma
        size = max(size, opening + 1)
        out[size], out[size + 1] = _CLOSE, _NEWLINE
        size += 2
        counts[row] = (
            OVERSIZED if at - row_start > MAX_EVENT_BYTES + 1 else BLANK if blank else count
        )
    return size


@inlined
def _is_missing(data: Bytes, start: int, end: int, missing: Ints) -> bool:
    if data[np.uint64(start)] <= _NINE or end - start > 7:
        return False
    word = 0
    for i in range(start, end):
        word = word << 8 | data[i] | _CASE_BIT
    found = 0
    for i in range(len(missing)):
        found += word == missing[i]
    return bool(found)


@inlined
def _escape(data: Bytes, start: int, end: int, out: Bytes, size: int) -> int:
    for i in range(start, end):
        byte = data[np.uint64(i)]
        if byte >= _SPACE and byte != _QUOTE and byte != _BACKSLASH:
            out[np.uint64(size)] = byte
            size += 1
        else:
            out[size], out[size + 1], out[size + 2], out[size + 3] = _BACKSLASH, _U, _ZERO, _ZERO
            out[size + 4], out[size + 5] = _HEX[byte >> 4], _HEX[byte & 15]
            size += 6
    return size


@compiled
def _respell(out: Bytes, start: int, end: int, decimal_comma: bool) -> int:
    """Make the decimal mark a point, and drop thousands marks, in place. Return the new end.

    A mark that does not group thousands becomes a comma, so that the number is rejected.
    """
    decimal, thousands = (_COMMA, _POINT) if decimal_comma else (_POINT, _COMMA)
    first = start + (out[start] == _MINUS or out[start] == _PLUS)
    whole_end = first
    while whole_end < end and out[whole_end] != decimal:
        whole_end += 1
    grouped = out[first] != _ZERO and (whole_end - first) % 4 != 0
    for i in range(first, whole_end):
        is_digit = _ZERO <= out[i] <= _NINE
        grouped &= out[i] == thousands if (whole_end - i) % 4 == 0 else is_digit
    size = first
    for i in range(first, end):
        byte = out[i]
        if not (byte == thousands and grouped and i < whole_end):
            out[size] = _POINT if byte == decimal else _COMMA if byte == thousands else byte
            size += 1
    return int(size)
