"""The kinds of the features that a user of the Python class did not declare."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np

from stream_nb.columns.rows import MISSING, Kind, compact
from stream_nb.columns.values import is_missing, spell, to_number
from stream_nb.model.kind_inference import infer_kind, kind_of_items
from stream_nb.model.python_columns import Column, codes_of, listed
from stream_nb.model.python_frames import InputFrame

MAX_VALUES = 50  # with more distinct values than this, a kind is settled

Guesses = dict[str, Counter[str] | None]  # by feature: the values so far, or None once settled
Counted = tuple[Kind | Literal["list"], Counter[str]]  # what the type suggests; values or items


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
        new: dict[str, Kind] = {}
        counted: dict[str, Counted] = {}
        for key, given in x.items():
            name = str(key)
            if (name in self.kinds and not self.guesses.get(name)) or is_missing(listed(given)):
                continue
            if name not in self.kinds:
                new[name] = kind_of(given)
            else:
                counted[name] = _counted([(listed(given), 1)])
        return FeatureKinds(self.kinds | new, self.guesses)._after(counted)

    def after_frame(self, frame: InputFrame) -> FeatureKinds:
        unsettled = [n for n in frame.names if n not in self.kinds or self.guesses.get(n)]
        found = {name: _present(frame[name]) for name in unsettled}
        return self._after({name: _counted(pairs) for name, pairs in found.items() if pairs})

    def _after(self, counted: Mapping[str, Counted]) -> FeatureKinds:
        kinds, guesses = dict(self.kinds), dict(self.guesses)
        for name, (by_type, values) in counted.items():
            if by_type == "list":
                kinds[name] = kind_of_items(name, values, _is_number)
                guesses.pop(name, None)
                continue
            earlier = guesses.get(name) or Counter()
            values = earlier + values
            if len(values) > len(earlier):
                kinds[name] = infer_kind(name, values, _is_number)
                if kinds[name] in (by_type, "text"):
                    guesses.pop(name, None)
                    continue
            guesses[name] = values if len(values) <= MAX_VALUES else None
        return FeatureKinds(kinds, guesses)


def _present(column: Column) -> list[tuple[Any, int]]:
    """The values that are not missing, each with its count."""
    codes, given = compact(*codes_of(column))
    counts = np.bincount(codes[codes != MISSING]).tolist()
    step = 1
    if {*map(type, given)} <= {int, float}:  # further numbers would tell no more
        step = max(1, len(given) // (MAX_VALUES + 2))
    pairs = zip(given[::step], counts[::step], strict=True)
    return [(value, count) for value, count in pairs if not is_missing(value)]


def _counted(pairs: list[tuple[Any, int]]) -> Counted:
    spelled: Counter[str] = Counter()
    has_lists = False
    for value, count in pairs:
        has_lists |= type(value) is list
        for item in value if type(value) is list else [value]:
            if not is_missing(listed(item)):
                spelled[spell(item)] += count
    return "list" if has_lists else kind_of(pairs[0][0]), spelled


def _is_number(text: str) -> bool:
    try:
        to_number(text)
    except ValueError:
        return False
    return True
