"""How a table spells its numbers, judged from its first rows."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice

from stream_nb.columns.amounts import parse_amount

_PLAIN = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_MARKED = re.compile(
    r"[-+]?(\d*[.,]\d+([eE][-+]?\d+)?|[1-9]\d{0,2}((,\d{3})+(\.\d+)?|(\.\d{3})+(,\d+)?))"
)
_EXPONENT = re.compile(r"(?<=\d)[eE][-+]?\d+$")
_VOTES = 100


def decimal_marks(columns: Mapping[int, Sequence[str]]) -> dict[int, str | None]:
    """A column's own cells decide its decimal mark; failing that, the other columns' do."""
    shown = {column: _shown(cells) for column, cells in columns.items()}
    marks = set(shown.values()) - {None}
    usual = marks.pop() if len(marks) == 1 else None
    return {column: mark or usual for column, mark in shown.items()}


def _shown(cells: Sequence[str]) -> str | None:
    marked = (cell for cell in cells if "," in cell or "." in cell)
    votes = Counter(islice(filter(None, map(_only_mark, marked)), _VOTES))
    return max(".,", key=votes.__getitem__) if votes else None


def _only_mark(cell: str) -> str | None:
    amount = parse_amount(_EXPONENT.sub("", cell))
    return next(iter(amount.readings)) if amount and len(amount.readings) == 1 else None


def is_number(cell: str, in_table: bool = True) -> bool:
    """A table may have decimal commas and thousands marks, but JSON may not."""
    return bool(_PLAIN.fullmatch(cell) or (in_table and _MARKED.fullmatch(cell)))


def is_ambiguous(cell: str, separator: str) -> bool:
    """In a column that shows no mark: 1,234, and also 1.234 where semicolons hint at Europe."""
    return ("," in cell or separator == ";") and bool(_EITHER.fullmatch(cell))
