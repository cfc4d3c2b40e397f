"""The kinds of the features that a user of the Python class did not declare."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from stream_nb.columns.lists import EMPTY
from stream_nb.columns.rows import MISSING, Kind
from stream_nb.columns.values import is_missing, spell
from stream_nb.model.kind_inference import infer_kind
from stream_nb.model.python_values import LISTS

MAX_VALUES = 50  # with more distinct values than this, a kind is settled

Guesses = dict[str, Counter[str] | None]  # by feature: the values so far, or None once settled


def kind_of(value: Any) -> Kind:
    """All that one value can tell: its type."""
    if isinstance(value, bool | np.bool_):
        return "binary"
    return "numeric" if isinstance(value, Real | Decimal) else "categorical"


@dataclass(frozen=True)
class FeatureKinds:
    """A kind that a frame's values show, and their type does not, is a guess: 0 and 1 as binary.

    A value that does not fit a guess is no error. Learning it has the kind inferred again.
    """

    kinds: dict[str, Kind]
    guesses: Guesses

    def after_row(self, x: Mapping[Hashable, Any]) -> FeatureKinds:
        new, counted = dict[str, Kind](), {}
        for key, value in x.items():
            name = str(key)
            if isinstance(value, LISTS):
                if name not in self.kinds:
                    new[name] = "categorical"
            elif name not in self.kinds and not is_missing(value):
                new[name] = kind_of(value)
            elif self.guesses.get(name) and not is_missing(value):
                counted[name] = kind_of(value), Counter([spell(value)])
        return FeatureKinds(self.kinds | new, self.guesses)._after(counted)

    def after_frame(self, frame: Any, columns: Mapping[str, Hashable]) -> FeatureKinds:
        unsettled = [name for name in columns if name not in self.kinds or self.guesses.get(name)]
        found = {name: _count(frame[columns[name]]) for name in unsettled}
        return self._after({name: counted for name, counted in found.items() if counted})

    def _after(self, counted: Mapping[str, tuple[Kind, Counter[str]]]) -> FeatureKinds:
        """`counted` gives the kind that each column's type suggests, and its values."""
        kinds, guesses = dict(self.kinds), dict(self.guesses)
        for name, (by_type, values) in counted.items():
            earlier = guesses.get(name) or Counter()
            values = earlier + values
            if len(values) > len(earlier):
                kinds[name] = infer_kind(name, values, _is_number)
                if kinds[name] in (by_type, "text"):
                    guesses.pop(name, None)
                    continue
            guesses[name] = values if len(values) <= MAX_VALUES else None
        return FeatureKinds(kinds, guesses)


def _count(column: Any) -> tuple[Kind, Counter[str]] | None:
    """None if every value is missing."""
    if column.dtype.kind == "O" and any(isinstance(value, LISTS) for value in column):
        return "categorical", Counter([EMPTY])
    codes, distinct = column.factorize()
    counts = np.bincount(codes[codes != MISSING]).tolist()
    if column.dtype.kind in "fiu":  # further numbers would tell no more
        distinct = distinct[: MAX_VALUES + 1]
    pairs = [
        pair for pair in zip(distinct.tolist(), counts, strict=False) if not is_missing(pair[0])
    ]
    spelled: Counter[str] = Counter()
    for value, count in pairs:
        spelled[spell(value)] += count
    return (kind_of(pairs[0][0]), spelled) if pairs else None


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return "_" not in text
