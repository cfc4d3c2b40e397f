"""A table that people may have typed in: it has a header to find, and rows that are no data."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from stream_nb.columns import arrow
from stream_nb.formats.files import margins
from stream_nb.formats.files.file_rows import FileRows
from stream_nb.formats.files.header import Header, tidy
from stream_nb.formats.files.source import locate
from stream_nb.formats.files.spelling import is_number
from stream_nb.formats.files.table import HEAD_ROWS, Table

_MARGIN_ROWS = 3  # of descriptions at the top; twice as many are looked at for totals


class Cells(NamedTuple):
    rows: FileRows  # every row, in columns of trimmed text; a blank cell is null
    row: Callable[[int], list[str]]  # all the cells of one


class TextTable(Table):
    def __init__(
        self, path: Path, header: Header, width: int, first: Cells, tell: Callable[[str], None]
    ) -> None:
        """`first` holds the rows just under the header."""
        self.path, self.names, self.width, self._tell = path, header.names, width, tell
        self._has_header = header.lines > 0 and not all(map(is_number, filter(None, self.names)))
        rows = (
            (line, first.row(at))
            for at, line in enumerate(first.rows.lines.tolist())
            if at not in first.rows.faults
        )
        self.head = dict(islice(((n, row) for n, row in rows if self._is_data(row)), HEAD_ROWS))
        self._descriptions = []
        for line in list(self.head)[: _MARGIN_ROWS * self._has_header]:
            row, *data = self.head.values()
            if not margins.is_description(row, data):
                break
            self._descriptions.append(line)
            del self.head[line]

    @abstractmethod
    def _cells(self, columns: list[int], marks: Mapping[int, str | None]) -> Iterator[Cells]:
        """All the rows under the header."""

    def _rows(self, columns: list[int], marks: Mapping[int, str | None]) -> Iterator[FileRows]:
        for line in self._descriptions:
            self._skip(line, "describes the columns or gives their units")
        marked = ((cells, self._kept(cells, columns)) for cells in self._cells(columns, marks))
        filled = ((cells, kept) for cells, kept in marked if kept)
        for (cells, kept), following in pairwise(chain(filled, [None])):  # type: ignore[misc]
            if not following or len(following[1]) < 2 * _MARGIN_ROWS:
                kept = self._without_totals(cells, kept)
            if kept:
                is_whole = len(kept) == len(cells.rows)
                yield cells.rows if is_whole else cells.rows.take(np.array(kept))

    def _kept(self, cells: Cells, columns: list[int]) -> range | list[int]:
        """Not blank rows, descriptions, or the header again, as in files joined end to end."""
        rows = cells.rows
        blank, header = np.ones(len(rows), np.bool_), np.full(len(rows), self._has_header)
        blank[list(rows.faults)] = False
        for column, values in zip(columns, rows.values.columns, strict=True):
            if blank.any():
                blank &= arrow.to_mask(values.is_null())
            if header.any() and (name := self.names[column]):
                header &= arrow.sizes(values, 0) == len(name.encode())
                header &= arrow.to_mask(pc.starts_with(values, name))
        dropped = header | np.isin(rows.lines, self._descriptions)
        for at in np.flatnonzero(blank).tolist():
            dropped[at] |= not self._is_data(cells.row(at))
        return np.flatnonzero(~dropped).tolist() if dropped.any() else range(len(rows))

    def _without_totals(self, cells: Cells, kept: range | list[int]) -> list[int]:
        last, totals = kept[-2 * _MARGIN_ROWS :], set()
        for at in last:
            line = int(cells.rows.lines[at])
            data = [row for n, row in self.head.items() if n < line]
            if data and margins.is_totals(cells.row(at), data):
                self._skip(line, "holds totals")
                self.head.pop(line, None)
                totals.add(at)
        return [at for at in kept if at not in totals]

    def _is_data(self, row: list[str]) -> bool:
        filled = list(filter(None, row))
        if self._has_header and filled and tidy(filled[0]) in self.names:
            return list(map(tidy, filled)) != list(filter(None, self.names))
        return bool(filled)

    def _skip(self, line: int, why: str) -> None:
        self._tell(f"{locate(self.path, line, self.unit)}: skipped, since this row {why}")
