"""Where the rows of delimited text start, and which of them have a stray quote.

pyarrow splits rows into cells. It counts no lines, and lets a quote that does not close swallow the
rows after it, so it is given only rows whose quotes are in order.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_nb.columns import arrow
from stream_nb.columns.rows import Ints
from stream_nb.formats.deserializer import MAX_EVENT_BYTES
from stream_nb.formats.files.source import TOO_LONG, Block

MISQUOTED = "a cell opens with a quote but does not end with one"
_SURPLUS = 8  # cells that a row of several lines may have, which keeps the search for its end short
_NEWLINE = ord("\n")


class CsvRows(NamedTuple):
    data: bytes
    starts: Ints  # of each row in `data`, and then the end
    lines: Ints
    faults: dict[int, str]  # by position; such a row is blank
    progress: float | None


class RowFinder:
    def __init__(self, separator: str, width: int) -> None:
        self._separator, self._width = separator.encode(), width
        self._tabs = separator == "\t"
        s, tab = f"[{separator}]", "\t" * self._tabs
        bare = f'[^" {separator}\n][^{separator}\n]*'
        # Arrow's regular expressions test every line, and Python's look closer at those that fail.
        cell = f' *(?:"(?:[^"{tab}]|"")*" *|{bare}|)'
        self._whole_line = f"^{cell}(?:{s}{cell})*\n$"
        self._padded = f'(^|{s}) *("(?:[^"]|"")*")'
        opened = '"(?:[^"]++|"")*+'
        cell = f' *+(?:{opened}" *+|{bare}+|)'
        cells = f"(?:{cell}{s}){{0,{width + _SURPLUS}}}+"
        self._row = re.compile(f"{cells}{cell}\n".encode())
        self._fitting_row = re.compile(f"(?:{cell}{s}){{{width - 1}}}{cell}\n".encode())
        self._unfinished = re.compile(rf"{cells} *+{opened}\Z".encode()).match

    def rows(self, blocks: Iterable[Block]) -> Iterator[CsvRows]:
        rest = None
        for block in blocks:
            if rest:
                block = Block(rest.data + block.data, rest.line, block.progress)
            rows, rest = self._split(block, more=True)
            yield rows
        if rest:
            yield self._split(rest, more=False)[0]

    def _split(self, block: Block, more: bool) -> tuple[CsvRows, Block | None]:
        """If `more` blocks follow, also return the start of a row that goes on in the next."""
        data, rest = block.data, None
        starts = np.append(0, np.flatnonzero(np.frombuffer(data, np.uint8) == _NEWLINE) + 1)
        sizes = np.diff(starts)  # of the row that starts on each line, or 0
        odd = sizes > MAX_EVENT_BYTES + 1
        if b'"' in data:
            odd |= ~arrow.to_mask(pc.match_substring_regex(_array(data, starts), self._whole_line))
        pieces, copied, faults = list[bytes](), 0, {}
        for at, start in zip(np.flatnonzero(odd).tolist(), starts[:-1][odd].tolist(), strict=True):
            if not sizes[at]:
                continue
            if more and len(data) - start <= MAX_EVENT_BYTES and self._unfinished(data, start):
                rest, data = Block(data[start:], block.line + at, block.progress), data[:start]
                sizes[at:] = 0
                break
            text, row, fault = self._read(data, start)
            sizes[at : at + text.count(b"\n")] = 0
            sizes[at] = len(row)
            pieces += data[copied:start], row
            copied = start + len(text)
            if fault:
                faults[at] = fault
        data, firsts = b"".join([*pieces, data[copied:]]), np.flatnonzero(sizes)
        faults = dict(zip(firsts.searchsorted(list(faults)).tolist(), faults.values(), strict=True))
        data, starts = self._unpadded(data, np.append(0, sizes[firsts].cumsum()))
        return CsvRows(data, starts, block.line + firsts, faults, block.progress), rest

    def _read(self, data: bytes, start: int) -> tuple[bytes, bytes, str | None]:
        """The text of the row that starts here, what pyarrow gets in its place, and its fault."""
        line = data[start : data.index(b"\n", start) + 1]
        found = self._fitting_row.match(data, start)
        if not found and not (self._tabs and self._is_whole_row(line)):
            found = self._row.match(data, start)
        text = found[0] if found and not self._joins_rows(found[0]) else None
        if len(text or line) > MAX_EVENT_BYTES + 1:
            return text or line, b"\n", TOO_LONG
        if text:
            return text, text, None
        if self._tabs:  # many tab-separated files quote nothing, so the quotes are text
            return line, b'"%s"\n' % line[:-1].replace(b'"', b'""').replace(b"\t", b'"\t"'), None
        return line, b"\n", MISQUOTED

    def _joins_rows(self, text: bytes) -> bool:
        """Whether a quote is closed by another stray one, some whole rows further down."""
        lines = text.split(b"\n")[:-1]
        is_telling = self._tabs or self._width > 3  # a sentence may well have a comma or two
        return is_telling and len(lines) > 1 and all(map(self._is_whole_row, filter(None, lines)))

    def _is_whole_row(self, line: bytes) -> bool:
        return line.count(self._separator) + 1 == self._width

    def _unpadded(self, data: bytes, starts: Ints) -> tuple[bytes, Ints]:
        """pyarrow takes a quote that follows a space for text."""
        if b'"' not in data or b' "' not in data:
            return data, starts
        rows = pc.replace_substring_regex(_array(data, starts), self._padded, r"\1\2")
        starts = np.append(0, arrow.sizes(rows, 0).cumsum())
        return arrow.text_bytes(rows)[: starts[-1]].tobytes(), starts


def _array(data: bytes, starts: Ints) -> arrow.Array:
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(starts) - 1, buffers)
