"""Results on standard output. Users' text stays text in a terminal and in a spreadsheet."""

import csv
import io
import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from stream_nb.cli.console import printable

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # also in full width
_PIPE_WIDTH = 10_000


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> Table:
    """The first `left` columns are aligned left. A `Text` is never read as markup."""
    made = Table(
        title=Text(printable(title), "bold cyan") if title else None,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for place, name in enumerate(header):
        made.add_column(
            Text(printable(name)), justify="left" if place < left else "right", overflow="fold"
        )
    for row in rows:
        made.add_row(*(Text(printable(cell)) for cell in row))
    return made


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 2) -> None:
    """In a pipe, each row stays on one line."""
    Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH).print(table("", header, rows, left))


def print_json(objects: Iterable[Any]) -> None:
    for each in objects:
        print(json.dumps(each))


def print_csv(rows: Iterable[Sequence[Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it.

    All text is quoted, since some spreadsheets also split at semicolons and tabs.
    """
    csv.writer(out := io.StringIO(), quoting=csv.QUOTE_STRINGS).writerows(
        map(_cell, r) for r in rows
    )
    sys.stdout.buffer.write(out.getvalue().encode(errors="replace"))


def share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = "".join(c if c >= " " and not "\x7f" <= c < "\xa0" else printable(c) for c in value)
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) else text
