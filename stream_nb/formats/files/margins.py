"""The rows that people put around a table's data: descriptions or units above it, totals below."""

import re
from collections.abc import Sequence

from stream_nb.columns.amounts import parse_amount
from stream_nb.columns.values import MISSING_WORDS
from stream_nb.formats.files.spelling import decimal_marks, is_number

Row = Sequence[str]

_ENOUGH_ROWS, _MANY_ROWS = 3, 30
_TOTAL = re.compile(
    r"((grand|sub|overall)[ -]?)?(totals?|totale|totaal|sum|summe|summa|somme|suma|gesamt\w*|razem"
    r"|итого|всего|合计|合計|总计|總計|総計|합계|average|avg|mean|median|count)\b.{0,30}",
    re.IGNORECASE,
)


def is_description(row: Row, data: Sequence[Row]) -> bool:
    """It has no number, and no value that its column has again; and words where none belong."""
    filled = {at: cell for at, cell in enumerate(row) if _is_filled(cell)}
    if len(data) < _ENOUGH_ROWS or any(map(_is_amount, filled.values())):
        return False
    columns = {at: _column(data, at) for at in filled}
    if any(cell in columns[at] for at, cell in filled.items()):
        return False
    return any(_is_out_of_place(cell, columns[at]) for at, cell in filled.items())


def is_totals(row: Row, data: Sequence[Row]) -> bool:
    """It says so, beside numbers; or it has only numbers, none less than its column's sum.

    `data` is the table's first rows, so in a long table the true sums are larger.
    """
    filled = {at: cell for at, cell in enumerate(row) if _is_filled(cell)}
    words = {at: cell for at, cell in filled.items() if not _is_amount(cell)}
    if words:
        at, word = next(iter(words.items()))
        if not _TOTAL.fullmatch(word) or len(words) > 2:
            return False
        is_new = not any(cell in _column(data, place) for place, cell in words.items())
        column = _column(data, at)
        is_free_text = 2 * sum(" " in cell for cell in column) > len(column)
        has_gaps = len(filled) < min((sum(map(_is_filled, each)) for each in data), default=0)
        is_bare = not _TOTAL.fullmatch(word[:-1]) or word[-1] in "s:"
        return is_new and (has_gaps or (is_bare and not is_free_text) or _are_sums(row, data))
    return _are_sums(row, data)


def _are_sums(row: Row, data: Sequence[Row]) -> bool:
    columns = {at: _column(data, at) for at, cell in enumerate(row) if _is_amount(cell)}
    sums = 0
    for at, mark in decimal_marks(columns).items():
        [total], numbers = _numbers([row[at]], mark) or [0], _numbers(columns[at], mark)
        if len(numbers) < _ENOUGH_ROWS or min(numbers) < 0:
            continue
        if total < 0.999 * sum(numbers):
            return False
        sums += total > max(numbers)
    return sums >= (2 if all(map(_is_filled, row)) else 1)


def _is_out_of_place(cell: str, column: list[str]) -> bool:
    """Words above numbers or dates, or a phrase above a few one-word values."""
    if len(column) >= _ENOUGH_ROWS and sum(map(_is_figure, column)) >= 0.75 * len(column):
        return not _is_figure(cell)
    few = set(column)
    return " " in cell and len(column) >= _MANY_ROWS * len(few) > 0 and " " not in "".join(few)


def _column(data: Sequence[Row], at: int) -> list[str]:
    return [row[at] for row in data if at < len(row) and _is_filled(row[at])]


def _is_filled(cell: str) -> bool:
    return cell.lower() not in MISSING_WORDS


def _is_amount(cell: str) -> bool:
    return is_number(cell) or parse_amount(cell) is not None


def _is_figure(cell: str) -> bool:
    return sum(map(str.isdigit, cell)) > sum(map(str.isalpha, cell))


def _numbers(cells: list[str], mark: str | None) -> list[float]:
    readings = (amount.readings for amount in map(parse_amount, cells) if amount)
    return [each[mark or "."] for each in readings if (mark or ".") in each]
