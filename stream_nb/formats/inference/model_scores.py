"""Columns that another model wrote. It was usually fitted to these very labels."""

import math
import re
from collections.abc import Collection

import numpy as np

from stream_nb.columns.rows import Floats, Ints
from stream_nb.columns.values import to_number
from stream_nb.formats.inference.column_names import own_words
from stream_nb.formats.inference.event_types import names_churn
from stream_nb.formats.inference.leaks import class_codes
from stream_nb.formats.inference.sample import Column
from stream_nb.model.kind_inference import ENOUGH_ROWS

_MODEL = re.compile(r"pred(s|ict(ed|ions?))?|prob(a|ability)?|propensity|classifier|logit|yhat")
_SCORE = re.compile(r"score|risk|likelihood|p")
_ERRORS = {"fn", "fp"}  # false negatives and positives; alone, either may be anything
_PLAIN_WORDS = {"class", "label", "target", "flag", "status", "type", "after"}
# The ROC AUC from which a column is suspect, if its name is that of a model's output, or a hint.
_GOOD, _TOO_GOOD = 0.75, 0.97


def find_score(
    name: str, column: Column, label: str, labels: Column, names: Collection[str]
) -> str:
    """Why the column seems to be a model's output, or else nothing. `names` are all the columns."""
    words = own_words(name)
    if len(words) == 1 and {words[0], *_ERRORS} <= _ERRORS.intersection(map(str.lower, names)):
        return "is named like a model's false negatives or positives"
    stems = tuple(w[:5] for w in own_words(label) if len(w) > 3 and w not in _PLAIN_WORDS)
    of_churn, of_label = names_churn(name), any(word.startswith(stems) for word in words)
    by_model, by_score = any(map(_MODEL.fullmatch, words)), any(map(_SCORE.fullmatch, words))
    if (of_churn and (by_model or by_score)) or (of_label and by_model):
        return "is named like a model's score for the label"
    read = {cell: _number(cell) for cell in {"", *column.values()}}
    numbers = np.array([read[column.get(row, "")] for row in labels])
    known = ~np.isnan(numbers)
    numbers, classes = numbers[known], class_codes(labels)[known]
    if len(np.unique(numbers)) < 3 or len(np.unique(classes)) < 2 or len(numbers) < ENOUGH_ROWS:
        return ""
    if numbers.min() >= 0 and numbers.max() <= 1 and _decides(numbers, classes):
        return "looks like a model's score: it runs from 0 to 1, and 0.5 tells the class"
    if by_model or by_score or of_churn or of_label:
        auc = _best_auc(numbers, classes)
        if auc >= (_GOOD if by_model else _TOO_GOOD):
            return f"is named like a score or the outcome, and alone has a ROC AUC of {auc:.2f}"
    return ""


def _number(cell: str) -> float:
    try:
        return to_number(cell, "," if "," in cell else None)
    except ValueError:
        return math.nan


def _decides(numbers: Floats, classes: Ints) -> bool:
    """Whether nearly all of one class is on one side of 0.5, and the rest on the other."""
    sizes, above = np.bincount(classes), np.bincount(classes, numbers > 0.5)
    errors = sizes - above + (above.sum() - above)
    errors = np.minimum(errors, len(classes) - errors)
    smaller = np.minimum(sizes, len(classes) - sizes)
    return bool(((errors <= 0.05 * smaller) & (smaller >= ENOUGH_ROWS / 2)).any())


def _best_auc(numbers: Floats, classes: Ints) -> float:
    """Of any class against the rest, in either direction."""
    _, places, ties = np.unique(numbers, return_inverse=True, return_counts=True)
    ranks = (ties.cumsum() - (ties - 1) / 2)[places]
    sizes = np.bincount(classes)
    enough = np.minimum(sizes, len(classes) - sizes) >= ENOUGH_ROWS / 2
    wins = (np.bincount(classes, ranks) - sizes * (sizes + 1) / 2)[enough]
    aucs = wins / (sizes * (len(classes) - sizes))[enough]
    return float(0.5 + abs(aucs - 0.5).max(initial=0))
