"""The shape of a CSV or TSV file: its separator, its header and its width."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from stream_nb.errors import ConfigError
from stream_nb.formats.deserializer import MAX_EVENT_BYTES
from stream_nb.formats.files.cells import Cells, split_cells
from stream_nb.formats.files.source import TOO_LONG, Block, FileError, locate
from stream_nb.formats.files.spelling import is_number

SEPARATORS = "\t,;|"
_HEADER_LINES = 100  # how far down the header may be
_HEAD_ROWS = 1_000


class _Header(NamedTuple):
    separator: str
    names: list[str]
    lines: int  # from the top of the file to the first row


class Table:
    def __init__(
        self, path: Path, blocks: Iterator[Block], wanted: Collection[str], columns: str | None
    ) -> None:
        """The header is the line that has most of the `wanted` names, unless `columns` is given."""
        self.path = path
        self._blocks = _checked(path, blocks)
        first = next(self._blocks)
        top = first.data.split(b"\n", _HEADER_LINES)[:-1]
        lines = [line.decode() for line in top]
        if len(top[0]) > MAX_EVENT_BYTES:
            raise FileError(path, TOO_LONG, first.line)
        header = _find(lines, wanted) if columns is None else _given(path, lines, columns)
        if header is None:
            raise ConfigError(
                f"{locate(path)}: found no header that names {listed(wanted)}, between commas, "
                f"semicolons, tabs or bars. The file begins: {lines[0][:200]}\n"
                "If it has no header, name its columns with --columns A,B,..."
            )
        self.separator, self.names, skip = header
        self.has_header = skip > 0 and not all(map(is_number, filter(None, self.names)))
        body = first.data.split(b"\n", skip)[-1]
        self._first = Block(body, first.line + skip, first.progress)
        self.width = len(self.names)
        head = self._head()
        self.width = self._true_width(head.values())
        self.head = {line: row for line, row in head.items() if len(row) == self.width}

    def cells(self) -> Iterator[Cells]:
        """All the rows. Call it once."""
        return split_cells(chain([self._first], self._blocks), self.separator, self.width)

    def place(self, wanted: Collection[str]) -> dict[str, int]:
        """The column of each name that has one. An exact match beats a loose one."""
        loose: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            loose.setdefault(plain(name), []).append(column)
        places: dict[str, int] = {}
        for name in wanted:
            alike = loose.get(plain(name), [])
            found = [column for column in alike if self.names[column] == name] or [
                column for column in alike if self.names[column] not in wanted
            ]
            if len(found) > 1:
                numbers = " and ".join(str(column + 1) for column in found[:2])
                raise FileError(self.path, f"columns {numbers} are both named {name}; rename one")
            if found and found[0] not in places.values():
                places[name] = found[0]
        return places

    def _head(self) -> dict[int, list[str]]:
        rows = (
            (line, row)
            for cells in split_cells([self._first], self.separator, self.width)
            for line, row in zip(cells.lines, cells.rows(), strict=True)
            if any(row) and not (self.has_header and row == self.names)
        )
        return dict(islice(rows, _HEAD_ROWS))

    def _true_width(self, rows: Iterable[list[str]]) -> int:
        """The header, or every row, may end in separators that the other lacks."""
        named = max(column for column, name in enumerate(self.names, 1) if name)
        widths = Counter(len(row) if not any(row[named:]) else 0 for row in rows)
        usual = max(widths, key=widths.__getitem__, default=0)
        return usual if usual >= named else len(self.names)


def plain(name: str) -> str:
    """The form in which column names are compared: no case, and any spacing."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def listed(names: Iterable[str], most: int = 25) -> str:
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def _checked(path: Path, blocks: Iterator[Block]) -> Iterator[Block]:
    for block in blocks:
        try:
            block.data.decode()
        except UnicodeDecodeError as error:
            line = block.line + block.data.count(b"\n", 0, error.start)
            raise FileError(path, "this is not UTF-8 text; save the file as UTF-8", line) from None
        yield block


def _find(lines: list[str], wanted: Collection[str]) -> _Header | None:
    """Between equal matches, take the first mostly filled line of the commonest width."""
    keys = set(map(plain, wanted))
    best, best_rank = None, (0, 0, False)
    for separator in SEPARATORS:
        rows = [_row(lines, at, separator) for at in range(len(lines))]
        widths = Counter(len(row.names) for row in rows)
        for row in rows:
            width = len(row.names)
            if width > 1:
                matches = len(keys.intersection(map(plain, row.names)))
                rank = (matches, widths[width], 2 * sum(map(bool, row.names)) > width)
                if matches and rank > best_rank and not _is_data(row.names):
                    best, best_rank = row, rank
        if best and best_rank[0] == len(keys) > 2:
            break
    return best


def _given(path: Path, lines: list[str], columns: str) -> _Header:
    names = _row([columns], 0, ",").names
    if len(names) < 2 or not any(names):
        raise ConfigError("--columns takes two or more names, with commas between them")
    tables = {s: [_row(lines, at, s).names for at in range(len(lines))] for s in SEPARATORS}
    fits = {s: sum(_fits(row, len(names)) for row in rows) for s, rows in tables.items()}
    separator = max(fits, key=fits.__getitem__)
    if not fits[separator]:
        found = max(min(map(len, filter(any, rows)), default=0) for rows in tables.values())
        raise ConfigError(f"--columns has {len(names)} names, but {path} has {found} columns")
    keys = {plain(name) for name in names if name and not is_number(name)}
    for at, row in enumerate(tables[separator]):
        if 2 * len(keys.intersection(map(plain, row))) > len(keys):  # a header after all
            return _Header(separator, names, at + 1)
    return _Header(separator, names, 0)


def _tidy(name: str) -> str:
    return re.sub(r"[\t\n]+", " ", name.strip())


def _is_data(row: Sequence[str]) -> bool:
    """A header may number its columns, but not with fractions or repeats."""
    numbers = list(filter(is_number, row))
    is_plain = all(map(str.isdigit, numbers)) and len(set(numbers)) == len(numbers)
    return len(numbers) > len(row) / 2 and not is_plain


def _fits(row: Sequence[str], width: int) -> bool:
    return len(row) >= width and not any(row[width:])


def _row(lines: list[str], at: int, separator: str) -> _Header:
    """The row that starts on a line. A quoted name may go on for a line or two."""
    text = (line + "\n" for line in lines[at : at + 5])
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells, end = next(reader), at + reader.line_num
    except csv.Error:
        cells, end = lines[at].split(separator), at + 1
    return _Header(separator, list(map(_tidy, cells)), end)
