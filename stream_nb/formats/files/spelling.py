"""How a table spells its numbers and times, judged from its first rows."""

import re
from collections.abc import Mapping, Sequence

from stream_nb.formats.files.jsonify import Style

_PLAIN = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_MARKED = {
    Style.POINT: re.compile(r"[-+]?(\d*\.\d+([eE][-+]?\d+)?|[1-9]\d{0,2}(,\d{3})+(\.\d+)?)"),
    Style.COMMA: re.compile(r"[-+]?(\d*,\d+([eE][-+]?\d+)?|[1-9]\d{0,2}(\.\d{3})+(,\d+)?)"),
}
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?")
_SPREADSHEET_DAY = re.compile(r"[345]\d{4}([.,]\d+)?")  # days since 1900: 1982 to 2064


def number_styles(columns: Mapping[int, Sequence[str]]) -> dict[int, Style]:
    """A column's own cells decide its decimal mark; failing that, the other columns' do."""
    shown = {column: _shown(cells) for column, cells in columns.items()}
    styles = set(shown.values()) - {Style.PLAIN}
    usual = styles.pop() if len(styles) == 1 else Style.PLAIN
    return {column: usual if style == Style.PLAIN else style for column, style in shown.items()}


def _shown(cells: Sequence[str]) -> Style:
    telling = [
        cell for cell in cells if ("," in cell or "." in cell) and not _EITHER.fullmatch(cell)
    ]
    votes = {style: sum(1 for c in telling if form.fullmatch(c)) for style, form in _MARKED.items()}
    return max(votes, key=votes.__getitem__) if any(votes.values()) else Style.PLAIN


def is_number(cell: str, in_table: bool = True) -> bool:
    """A table may have decimal commas and thousands marks, but JSON may not."""
    return bool(_PLAIN.fullmatch(cell)) or (
        in_table and any(form.fullmatch(cell) for form in _MARKED.values())
    )


def is_ambiguous(cell: str, separator: str) -> bool:
    """In a column that shows no style: 1,234, and also 1.234 where semicolons hint at Europe."""
    return ("," in cell or separator == ";") and bool(_EITHER.fullmatch(cell))


def false_epoch(cells: Sequence[str]) -> str | None:
    """What the cells hold, if they are dates that would pass for epoch times."""
    filled = list(filter(None, cells))
    for form, meaning in ((_COMPACT_DATE, "a date"), (_SPREADSHEET_DAY, "a spreadsheet's day")):
        if filled and all(map(form.fullmatch, filled)):
            return meaning
    return None
