"""Blocks of delimited text become rows of cells, with their quoting resolved.

Text stays in UTF-8 bytes throughout. The `csv` module sees them as Latin-1, one character a byte.
"""

import csv
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.jit import compiled
from stream_nb.formats.deserializer import MAX_EVENT_BYTES
from stream_nb.formats.files.source import TOO_LONG, Block

_CELL_END, _ROW_END = "\xff", "\xfe"  # bytes that UTF-8 never uses
_QUOTE, _NEWLINE = b'"\n'

csv.field_size_limit(MAX_EVENT_BYTES)


class Cells(NamedTuple):
    """Rows in which two bytes, that no cell holds, end each cell and each row."""

    data: bytes
    cell_end: int
    row_end: int
    lines: Sequence[int]  # where each row starts
    faults: dict[int, str]  # by line; such a row has no cells
    progress: float | None

    @classmethod
    def of(cls, row: list[str]) -> Self:
        text = _CELL_END.join(cell.encode().decode("latin-1") for cell in row) + _ROW_END
        return cls(text.encode("latin-1"), ord(_CELL_END), ord(_ROW_END), [1], {}, None)

    def rows(self) -> Iterator[list[str]]:
        cell_end, row_end = bytes([self.cell_end]), bytes([self.row_end])
        rows = self.data.split(row_end)[:-1]
        return ([cell.decode().strip() for cell in row.split(cell_end)] for row in rows)


def split_cells(blocks: Iterable[Block], separator: str, width: int | None) -> Iterator[Cells]:
    """`width` is the number of cells in a row, if it is known."""
    unfinished = None
    for block in blocks:
        if unfinished:
            block = Block(unfinished.data + block.data, unfinished.line, block.progress)
            unfinished = None
        data = block.data
        if b'"' in data:
            if not _quotes_are_idle(np.frombuffer(data, np.uint8), ord(separator)):
                cells, unfinished = _Parser(block, separator, width).parse(more=True)
                yield cells
                continue
            data = data.translate(None, b'"')
        lines = range(block.line, block.line + data.count(b"\n"))
        yield Cells(data, ord(separator), _NEWLINE, lines, {}, block.progress)
    if unfinished:
        yield _Parser(unfinished, separator, width).parse(more=False)[0]


@compiled
def _quotes_are_idle(data: NDArray[np.uint8], separator: int) -> bool:
    """Whether quotes only wrap whole cells that would read the same without them."""
    quoted = False
    for at in range(len(data)):
        if data[at] == _QUOTE:
            beside = data[at + 1] if quoted else data[at - 1]  # data[-1] is a newline
            if beside != separator and beside != _NEWLINE:
                return False
            quoted = not quoted
        elif quoted and (data[at] == separator or data[at] == _NEWLINE):
            return False
    return True


class _Parser:
    """Runs `csv` over a block so that a stray quote costs one line, not the rows after it."""

    def __init__(self, block: Block, separator: str, width: int | None) -> None:
        self._block, self._separator, self._width = block, separator, width
        self._lines = [line.decode("latin-1") for line in block.data.splitlines(keepends=True)]
        self._rows: dict[int, str] = {}  # by line
        self._faults: dict[int, str] = {}

    def parse(self, more: bool) -> tuple[Cells, Block | None]:
        """If `more` blocks follow, also return the start of a row that goes on in the next."""
        block, count = self._block, len(self._lines)
        at, unfinished = 0, None
        while at < count:
            at, end = self._read(at, count)
            if at == count:
                break
            rest = "".join(self._lines[at:]) if more and end == count else None
            if rest and len(rest) <= MAX_EVENT_BYTES:
                unfinished = Block(rest.encode("latin-1"), block.line + at, block.progress)
                break
            # The lines that the quote swallowed are read one by one, which keeps the work linear.
            self._set_aside(at)
            for alone in range(at + 1, end - 1):
                if self._read(alone, alone + 1)[0] == alone:
                    self._set_aside(alone)
            at = max(at + 1, end - 1)
        data = _ROW_END.join([*self._rows.values(), ""]).encode("latin-1")
        ends = ord(_CELL_END), ord(_ROW_END)
        return Cells(data, *ends, list(self._rows), self._faults, block.progress), unfinished

    def _read(self, start: int, stop: int) -> tuple[int, int]:
        """Take rows up to the first misquoted one, and return where that starts and ends."""
        lines = map(self._lines.__getitem__, range(start, stop))
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)
        at, tabs = start, self._separator == "\t"
        try:
            for cells in reader:
                end = start + reader.line_num
                if tabs and self._has_literal_quotes(at, end, cells):
                    break
                self._rows[self._block.line + at] = _CELL_END.join(cells)
                at = end
        except csv.Error:
            pass
        return at, start + reader.line_num

    def _has_literal_quotes(self, at: int, end: int, cells: list[str]) -> bool:
        """Many tab-separated files quote nothing, so a quote that joins whole rows is text."""
        joins_rows = end > at + 1 and self._is_whole_row(at + 1)
        return (joins_rows or len(cells) != self._width) and self._is_whole_row(at)

    def _is_whole_row(self, at: int) -> bool:
        return self._width is None or self._lines[at].count("\t") + 1 == self._width

    def _set_aside(self, at: int) -> None:
        text, line = self._lines[at], self._block.line + at
        if self._separator == "\t":
            self._rows[line] = text[:-1].replace("\t", _CELL_END)
            return
        self._rows[line] = ""
        self._faults[line] = (
            TOO_LONG
            if len(text) > MAX_EVENT_BYTES
            else "a cell opens with a quote but does not end with one"
        )
