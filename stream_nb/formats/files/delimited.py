"""CSV and TSV, read by pyarrow a block at a time."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stream_nb.columns import arrow
from stream_nb.errors import ConfigError
from stream_nb.formats.deserializer import MAX_EVENT_BYTES
from stream_nb.formats.files.file_rows import FileRows
from stream_nb.formats.files.header import (
    HEADER_LINES,
    Header,
    Wanted,
    find_header,
    given_header,
    tidy,
)
from stream_nb.formats.files.quoting import CsvRows, RowFinder
from stream_nb.formats.files.source import NOT_UTF8, TOO_LONG, Block, FileError, ReadOptions, locate
from stream_nb.formats.files.table import listed
from stream_nb.formats.files.text_table import Cells, TextTable

SEPARATORS = "\t,;|"

_BLANKS = "".join(map(chr, range(33)))
_BYTE_ORDER_MARKS = re.compile(b"^(%s)+" % codecs.BOM_UTF8, re.MULTILINE)

csv.field_size_limit(2 * MAX_EVENT_BYTES)


class CsvTable(TextTable):
    def __init__(
        self, path: Path, blocks: Iterator[Block], wanted: Wanted, options: ReadOptions
    ) -> None:
        self._blocks = map(partial(_checked, path), blocks)
        first = next(block for block in self._blocks if not block.data.isspace())
        lines = [line.decode() for line in first.data.split(b"\n", 2 * HEADER_LINES)[:-1]]
        if len(lines[0]) > MAX_EVENT_BYTES:
            raise FileError(path, TOO_LONG, first.line)
        header = _header(path, lines, wanted, options.columns)
        self.separator, self.width = header.separator, _width(lines, header)
        self._padding = f'{_BLANKS}"{self.separator}'
        self._header_text = lines[header.lines - 1].strip(self._padding) if header.lines else ""
        self._finder = RowFinder(self.separator, self.width)
        body = first.data.split(b"\n", header.lines)[-1]
        self._first = Block(body, first.line + header.lines, first.progress)
        cells = self._parse(next(self._finder.rows([self._first])), [0])
        super().__init__(path, header, self.width, cells, options.tell)

    def _cells(self, columns: list[int], marks: Mapping[int, str | None]) -> Iterator[Cells]:
        blocks = chain([self._first], self._blocks)
        return (self._parse(rows, columns) for rows in self._finder.rows(blocks))

    def _parse(self, rows: CsvRows, columns: list[int]) -> Cells:
        names, misfits = list(map(str, columns)), list[int]()

        def set_aside(row: Any) -> str:
            misfits.append(row.number - 1)
            if row.text.strip(self._padding) not in ("", self._header_text):
                rows.faults[row.number - 1] = _misfit(row.actual_columns, self.width, row.text)
            return "skip"

        table = pyarrow.csv.read_csv(
            pa.BufferReader(rows.data or b"\n"),
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(self.width))),
                block_size=len(rows.data) + 2,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=names,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        if misfits:  # each gets its place back, as a row of nulls
            fits = np.ones(len(rows.lines), np.bool_)
            fits[misfits] = False
            table = table.take(arrow.wrap(fits.cumsum() - 1, fits))
        arrays = [_trimmed(arrow.find(table, name))[: len(rows.lines)] for name in names]
        values = pa.RecordBatch.from_arrays(arrays, names)
        found = FileRows(values, rows.lines, rows.faults, rows.progress)
        return Cells(found, partial(self._row, rows))

    def _row(self, rows: CsvRows, at: int) -> list[str]:
        text = rows.data[rows.starts[at] : rows.starts[at + 1]].decode()
        return [cell.strip() for cell in next(csv.reader([text], delimiter=self.separator))]


def split_names(columns: str) -> list[str]:
    """Of --columns."""
    return _row_at([columns], 0, ",").names


def _checked(path: Path, block: Block) -> Block:
    if block.data.isascii():
        return block
    try:
        block.data.decode()
    except UnicodeDecodeError as error:
        line = block.line + block.data.count(b"\n", 0, error.start)
        raise FileError(path, NOT_UTF8, line) from None
    if codecs.BOM_UTF8 in block.data:  # of files that were joined end to end
        return block._replace(data=_BYTE_ORDER_MARKS.sub(b"", block.data))
    return block


def _header(path: Path, lines: list[str], wanted: Wanted, columns: str | None) -> Header:
    top = range(min(len(lines), HEADER_LINES))
    readings = [[_row_at(lines, at, separator) for at in top] for separator in SEPARATORS]
    if columns is not None:
        return given_header(path, readings, split_names(columns))
    if header := find_header(readings, wanted):
        return header
    naming = f" that names {listed(wanted.names)}" if wanted.names else ""
    raise ConfigError(
        f"{locate(path)}: found no header{naming}, between commas, semicolons, tabs or bars. "
        f"The file begins: {lines[0][:200]}\n"
        "If it has no header, name its columns with --columns A,B,..."
    )


def _row_at(lines: list[str], at: int, separator: str) -> Header:
    """The row that starts on a line. A quoted name may go on for a line or two."""
    text = (line + "\n" for line in lines[at : at + 5])
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells, end = next(reader), at + reader.line_num
    except csv.Error:
        cells, end = lines[at].split(separator), at + 1
    return Header(separator, list(map(tidy, cells)), end)


def _width(lines: list[str], header: Header) -> int:
    """The header, or every row, may end in separators that the other lacks."""
    named = max(column for column, name in enumerate(header.names, 1) if name)
    rows, at = [], header.lines
    while at < len(lines):
        _, row, at = _row_at(lines, at, header.separator)
        rows += [row] if any(row) and row != header.names else []
    widths = Counter(len(row) if not any(row[named:]) else 0 for row in rows)
    usual = max(widths, key=widths.__getitem__, default=0)
    return usual if usual >= named else len(header.names)


def _misfit(count: int, width: int, text: str) -> str:
    hint = "; a cell that holds the separator needs quotes" if count > width else ""
    if more := text.count("\n"):
        hint = f"; a quote joins it to the next {f'{more:,} lines' if more > 1 else 'line'}"
    return f"the row has {count} cell{'s' * (count != 1)}, not {width}{hint}"


def _trimmed(column: arrow.Array) -> arrow.Array:
    if arrow.text_bytes(column).min(initial=255) > ord(" "):
        return column
    column = pc.ascii_trim(column, _BLANKS)
    if (filled := arrow.sizes(column, 1) > 0).all():
        return column
    return column.take(arrow.wrap(np.arange(len(column)), filled))
