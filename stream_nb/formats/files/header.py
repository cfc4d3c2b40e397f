"""Which of the first rows of a CSV file or a sheet is its header."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from stream_nb.errors import ConfigError
from stream_nb.formats.files.spelling import is_number
from stream_nb.formats.files.table import plain

HEADER_LINES = 100  # how far down the header may be


class Wanted(NamedTuple):
    """What a header is known by."""

    names: Collection[str]
    is_likely: Callable[[str], bool] | None = None  # where too few names are known


class Header(NamedTuple):
    """A row that may be the header."""

    separator: str
    names: list[str]
    lines: int  # from the top of the file to the next row


Readings = Sequence[list[Header]]  # the row that starts on each line, for each separator


def find_header(readings: Readings, wanted: Wanted) -> Header | None:
    """The row with most names; of several, the first mostly filled one of the commonest width."""
    keys = header_keys(readings, wanted)
    best, best_rank = None, (0, 0, False)
    for rows in readings:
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


def header_keys(readings: Readings, wanted: Wanted) -> set[str]:
    """With `is_likely`, the cells that it takes for names count too, or else the first line's."""
    names = list(wanted.names)
    if wanted.is_likely:
        split = [[row.names for row in rows if sum(map(bool, row.names)) > 1] for rows in readings]
        cells = {cell for rows in split for row in rows for cell in row if cell}
        first = [cell for rows in split for row in rows[:1] for cell in row if cell]
        names += list(filter(wanted.is_likely, cells)) or first
    return set(map(plain, names))


def given_header(path: Path, readings: Readings, names: list[str]) -> Header:
    """From --columns. A first row that repeats most of the names is skipped."""
    if len(names) < 2 or not any(names):
        raise ConfigError("--columns takes two or more names, with commas between them")
    fits = [sum(_fits(row.names, len(names)) for row in rows) for rows in readings]
    if not any(fits):
        widths = ([len(row.names) for row in rows if any(row.names)] for rows in readings)
        found = max(min(each, default=0) for each in widths)
        raise ConfigError(f"--columns has {len(names)} names, but {path} has {found} columns")
    rows = readings[fits.index(max(fits))]
    keys = {plain(name) for name in names if name and not is_number(name)}
    for row in rows:
        if 2 * len(keys.intersection(map(plain, row.names))) > len(keys):
            return Header(row.separator, names, row.lines)
    return Header(rows[0].separator, names, 0)


def tidy(name: str) -> str:
    return re.sub(r"[\t\n]+", " ", name.strip())


def _is_data(row: Sequence[str]) -> bool:
    """A header may number its columns, but not with fractions or repeats."""
    numbers = list(filter(is_number, row))
    is_plain = all(map(str.isdigit, numbers)) and len(set(numbers)) == len(numbers)
    return len(numbers) > len(row) / 2 and not is_plain


def _fits(row: Sequence[str], width: int) -> bool:
    return len(row) >= width and not any(row[width:])
