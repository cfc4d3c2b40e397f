"""Columns that give the label away. They score perfectly on history and are absent in service."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence

from stream_nb.columns.values import MISSING_WORDS, fold
from stream_nb.formats.inference.sample import Column

_MAX_ERRORS = 0.01  # as a share of the errors made by always guessing the commonest class
_MAX_CHANCE = 1e-4  # that unrelated values would agree so well


def find_leak(column: Column, labels: Column, is_measured: bool) -> str | None:
    """Say how the column gives `labels` away, if it does.

    A measurement that merely separates the classes is a strong feature, not a leak.
    """
    folded = {cell: fold(cell) for cell in set(column.values())} | {"": ""}
    cells = [folded[column.get(row, "")] for row in labels]
    classes = list(labels.values())
    distinct = len(set(cells))
    if _settles([cell in MISSING_WORDS for cell in cells], classes):
        return "gives the label away: it is filled in for one class only"
    is_code = distinct <= (len(set(classes)) if is_measured else len(cells) / 5)
    if is_code and _settles(cells, classes):
        return "gives the label away: each of its values goes with one class"
    return None


def _settles(cells: Sequence[Hashable], classes: list[str]) -> bool:
    commonest = max(Counter(classes).values(), default=0)
    if commonest == len(classes) or len(set(cells)) == 1:
        return False
    right: dict[Hashable, int] = {}
    for (cell, _), count in Counter(zip(cells, classes, strict=True)).items():
        right[cell] = max(count, right.get(cell, 0))
    errors = len(classes) - sum(right.values())
    log_chance = (len(classes) - len(right)) * math.log(commonest / len(classes))
    return errors <= _MAX_ERRORS * (len(classes) - commonest) and log_chance < math.log(_MAX_CHANCE)
