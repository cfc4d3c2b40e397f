"""Columns that give the label away. They score perfectly on history and are absent in service."""

import math
from collections import Counter
from collections.abc import Collection

import numpy as np

from stream_nb.columns.rows import Ints, Mask
from stream_nb.columns.values import fold, is_placeholder
from stream_nb.formats.inference.sample import Column
from stream_nb.model.kind_inference import ENOUGH_ROWS, MAX_CODES

_MAX_ERRORS = 0.01  # as a share of the errors made by always guessing the commonest class
_MAX_CHANCE = 1e-4  # that unrelated values would agree so well
_MIN_Z = 5  # standard errors between two rates
_MIN_MARKS = 5


def find_leak(column: Column, labels: Column, is_measured: bool) -> str | None:
    """Say how the column gives `labels` away, if it does.

    A measurement, or a list, that merely separates the classes is a strong feature, not a leak.
    """
    names = sorted(set(labels.values()))
    if len(names) < 2:
        return None
    folded = {cell: "" if is_placeholder(cell) else fold(cell) for cell in {"", *column.values()}}
    cells = [folded[column.get(row, "")] for row in labels]
    classes = class_codes(labels)
    counts = Counter(cells)
    filled = np.array(list(map(bool, cells)))
    if _only_in_some(filled, classes, least=0.2, strays=0.05):
        return "it is filled in for some classes only"
    if _only_in_some(~filled, classes, least=0.5, strays=0.02):
        return "it is blank for some classes only"
    is_code = len(counts) <= (len(names) if is_measured else len(cells) / 5)
    if is_code and _settles(cells, classes.tolist()):
        return "each of its values goes with one class"
    # Among several classes, an honest trait often marks one: only birds have feathers.
    if len(names) == 2 or len(counts) > (MAX_CODES if _are_numbers(counts) else 2):
        for usual, _ in counts.most_common(2):
            differs = np.array([cell != usual for cell in cells])
            if usual and _only_in_some(differs, classes, least=0.8, strays=0.02):
                return "it has one fixed value for some classes, and others for the rest"
    return None


def class_codes(labels: Column) -> Ints:
    codes: dict[str, int] = {}
    return np.array([codes.setdefault(name, len(codes)) for name in labels.values()], np.int64)


def _are_numbers(cells: Collection[str]) -> bool:
    return not any(map(str.isalpha, "".join(cells)))


def _only_in_some(marked: Mask, classes: Ints, least: float, strays: float) -> bool:
    """Whether the marks are all but absent from one class, or from all classes but one.

    On the other side at least the share `least` is marked. The lower that is, the fewer may stray.
    """
    sizes, marks = np.bincount(classes), np.bincount(classes, marked)
    rates = marks / sizes, (marks.sum() - marks) / (len(classes) - sizes)
    low, high = np.minimum(*rates), np.maximum(*rates)
    error = np.sqrt(marked.var() * (1 / sizes + 1 / (len(classes) - sizes)))
    lacking = np.where(rates[0] < rates[1], sizes, len(classes) - sizes)
    is_clear = (
        (high - low > _MIN_Z * error) & (lacking >= ENOUGH_ROWS) & (marks.sum() >= _MIN_MARKS)
    )
    return bool(((high >= least) & (low <= strays * high**2) & is_clear).any())


def _settles(cells: list[str], classes: list[int]) -> bool:
    commonest = max(Counter(classes).values())
    if len(set(cells)) == 1:
        return False
    right: dict[str, int] = {}
    for (cell, _), count in Counter(zip(cells, classes, strict=True)).items():
        right[cell] = max(count, right.get(cell, 0))
    errors = len(classes) - sum(right.values())
    log_chance = (len(classes) - len(right)) * math.log(commonest / len(classes))
    return errors <= _MAX_ERRORS * (len(classes) - commonest) and log_chance < math.log(_MAX_CHANCE)
