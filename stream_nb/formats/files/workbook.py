"""A sheet of an Excel or OpenDocument workbook, read by calamine."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, time
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from stream_nb.errors import ConfigError
from stream_nb.formats.files.delimited import split_names
from stream_nb.formats.files.file_rows import FileRows
from stream_nb.formats.files.header import (
    HEADER_LINES,
    Header,
    Wanted,
    find_header,
    given_header,
    header_keys,
    tidy,
)
from stream_nb.formats.files.source import FileError, ReadOptions
from stream_nb.formats.files.table import listed, plain
from stream_nb.formats.files.text_table import Cells, TextTable

MAX_UNPACKED_BYTES = 1 << 30  # a sheet is held in memory
_BATCH_ROWS = 4_096


class _Sheet(NamedTuple):
    cells: Any  # calamine's
    top: list[Header]


class WorkbookTable(TextTable):
    unit = "row"

    def __init__(self, path: Path, wanted: Wanted, options: ReadOptions) -> None:
        sheets = _sheets(path, options.sheet)
        if options.columns is not None:
            name = _only(path, list(sheets))
            header = given_header(path, [sheets[name].top], split_names(options.columns))
        else:
            name, header = _with_header(path, sheets, wanted)
        if len(sheets) > 1:
            options.tell(f"{path}: reading the sheet {name}")
        self._sheet, self._skipped = sheets[name].cells, header.lines
        first = next(self._cells([0], {}), None)
        if first is None:
            raise FileError(path, "the file has no rows")
        super().__init__(path, header, self._sheet.width, first, options.tell)

    def _cells(self, columns: list[int], marks: Mapping[int, str | None]) -> Iterator[Cells]:
        rows, line = islice(self._sheet.iter_rows(), self._skipped, None), self._skipped + 1
        while part := list(islice(rows, _BATCH_ROWS)):
            arrays = [
                pa.array([_text(row[at], marks.get(at)) or None for row in part], pa.string())
                for at in columns
            ]
            values = pa.RecordBatch.from_arrays(arrays, list(map(str, columns)))
            lines, line = np.arange(line, line + len(part)), line + len(part)
            found = FileRows(values, lines, {}, (line - 1) / (self._sheet.end[0] + 1))
            yield Cells(found, lambda at, part=part: list(map(_text, part[at])))  # type: ignore[misc]


def _text(cell: Any, mark: str | None = None) -> str:
    """A date is in ISO 8601, which any `time_format` takes."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float):  # a column may mix numbers with text that has decimal commas
        return repr(cell).removesuffix(".0").replace(".", mark or ".")
    return cell.isoformat() if isinstance(cell, date | time) else str(cell).lower()


def _sheets(path: Path, name: str | None) -> dict[str, _Sheet]:
    """The one of this name, or else all that are visible and not empty."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist()):
            raise FileError(path, "this is a zip archive; unpack it first")
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise FileError(path, "the workbook unpacks to over 1 GB; save the sheet as CSV")
    try:
        import python_calamine as calamine
    except ImportError:
        raise ConfigError(f"{path} is a workbook, which needs: pip install '.[excel]'") from None
    try:
        with path.open("rb") as file:  # by its content, whatever it is named
            book = calamine.CalamineWorkbook.from_filelike(file)
        if name is not None and name not in book.sheet_names:
            raise ConfigError(f"{path} has no sheet {name}. It has {listed(book.sheet_names)}")
        shown = calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet
        names = [each.name for each in book.sheets_metadata if (each.visible, each.typ) == shown]
        open_sheet = partial(book.get_sheet_by_name, load_merged_cells=False)
        sheets = list(map(open_sheet, names if name is None else [name]))
    except calamine.CalamineError as error:
        problem = f"this is no workbook, or it is damaged or has a password: {error}"
        raise FileError(path, problem) from None
    if not any(sheet.height for sheet in sheets):
        raise FileError(path, "the file is empty")
    return {sheet.name: _Sheet(sheet, _top(sheet)) for sheet in sheets if sheet.height}


def _top(sheet: Any) -> list[Header]:
    rows = enumerate(islice(sheet.iter_rows(), HEADER_LINES), 1)
    return [Header("", [tidy(_text(cell)) for cell in row], line) for line, row in rows]


def _with_header(path: Path, sheets: dict[str, _Sheet], wanted: Wanted) -> tuple[str, Header]:
    """The sheet whose header has most of the names."""
    found = {name: find_header([sheet.top], wanted) for name, sheet in sheets.items()}
    headers = {name: header for name, header in found.items() if header}
    if not headers:
        naming = f" that names {listed(wanted.names)}" if wanted.names else ""
        raise ConfigError(
            f"{path}: found no header{naming} in {listed(sheets)}.\n"
            "If the sheet has none, name its columns with --columns A,B,..."
        )
    keys = header_keys([sheet.top for sheet in sheets.values()], wanted)
    matches = {
        name: len(keys.intersection(map(plain, header.names)))
        for name, header in headers.items()
        if not any(_explains(sheets[name], other) for other in headers.values() if other != header)
    } or dict.fromkeys(headers, 0)
    name = _only(path, [name for name in matches if matches[name] == max(matches.values())])
    return name, headers[name]


def _explains(sheet: _Sheet, header: Header) -> bool:
    """Whether this is a data dictionary: it lists another sheet's names down a column."""
    names = set(map(plain, filter(None, header.names)))
    columns = zip(*(row.names for row in sheet.top), strict=True)
    return any(2 * len(names.intersection(map(plain, cells))) > len(names) for cells in columns)


def _only(path: Path, names: list[str]) -> str:
    if names[1:]:
        raise ConfigError(f"{path}: the sheets {listed(names)} all fit; name one with --sheet")
    return names[0]
