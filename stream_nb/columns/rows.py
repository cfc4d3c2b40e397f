"""Feature values in columns: the one form in which the model sees data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Kind = Literal["numeric", "categorical", "binary", "text"]
Floats = NDArray[np.float64]
Codes = NDArray[np.int32]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Subjects = NDArray[np.uint32]  # the low half of each id's hash

MISSING = -1
MIN_WEIGHT, MAX_WEIGHT = 1e-30, 1e12  # of an example; these keep every sum within a float's range


class Schema:
    """The features by name, and the column that each one takes in `Rows`."""

    def __init__(self, kinds: Mapping[str, Kind]) -> None:
        self.kinds = dict(kinds)
        self.numeric = self._of("numeric")
        self.discrete = self._of("categorical", "binary")
        self.text = self._of("text")
        self.names = self.numeric + self.discrete + self.text

    def _of(self, *kinds: Kind) -> tuple[str, ...]:
        return tuple(name for name, kind in self.kinds.items() if kind in kinds)


@dataclass(slots=True)
class Rows:
    """n rows of features. The arrays are C-contiguous and writable.

    A category or a text may stand for a list; see `lists`.
    """

    numbers: Floats  # (n, numeric features); NaN is missing
    codes: Codes  # (n, discrete features); an index into `values`, or MISSING
    values: list[str]  # folded names, TRUE or FALSE for a binary feature; may repeat or be unused
    texts: NDArray[np.object_]  # (n, text features) of str; "" is missing

    def __len__(self) -> int:
        return len(self.numbers)

    @classmethod
    def blank(cls, schema: Schema, n: int) -> Rows:
        """Rows in which every feature is missing."""
        return cls(
            np.full((n, len(schema.numeric)), np.nan),
            np.full((n, len(schema.discrete)), MISSING, np.int32),
            [],
            np.full((n, len(schema.text)), "", object),
        )

    def take(self, index: Ints) -> Rows:
        numbers, codes = self.numbers.take(index, 0), self.codes.take(index, 0)
        return Rows(numbers, codes, self.values, self.texts.take(index, 0))

    @classmethod
    def concat(cls, parts: Sequence[Rows]) -> Rows:
        if len(parts) == 1:
            return parts[0]
        codes, values = concat_coded([(part.codes, part.values) for part in parts])
        numbers = np.concatenate([part.numbers for part in parts])
        return cls(numbers, codes, values, np.concatenate([part.texts for part in parts]))

    def conform(self, old: Schema, new: Schema) -> Rows:
        """Match features by name and kind. Those that `old` lacks are missing."""
        if old.kinds == new.kinds and old.names == new.names:
            return self
        rows = Rows.blank(new, len(self))
        rows.values = self.values
        for source, source_names, target, target_names in (
            (self.numbers, old.numeric, rows.numbers, new.numeric),
            (self.codes, old.discrete, rows.codes, new.discrete),
            (self.texts, old.text, rows.texts, new.text),
        ):
            for column, name in enumerate(target_names):
                if old.kinds.get(name) == new.kinds[name]:
                    target[:, column] = source[:, source_names.index(name)]
        return rows


@dataclass(slots=True)
class Examples:
    """Rows, each with or without a label."""

    rows: Rows
    labels: Codes  # (n,); an index into `names`, or MISSING
    names: list[str]  # class names as spelled; may repeat, fold alike or be unused
    weights: Floats | None = None  # (n,); None is 1 for each
    sklearn_tokens: bool = False  # they were logged by a release that had no other tokenizer
    subjects: Subjects | None = None  # (n,); whom each is about, or 0
    # (n, 2); of the score that each was served: its log odds before calibration, for the second of
    # two classes by name, and the model's version then. NaN where that is not known.
    served: Floats | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, index: Ints) -> Examples:
        taken = Examples(self.rows.take(index), self.labels[index], self.names)
        for name in ("weights", "subjects", "served"):
            if (column := getattr(self, name)) is not None:
                setattr(taken, name, column.take(index, 0))
        return taken

    @classmethod
    def concat(cls, parts: Sequence[Examples]) -> Examples:
        labels, names = concat_coded([(part.labels, part.names) for part in parts])
        joined = cls(Rows.concat([part.rows for part in parts]), labels, names)
        if any(part.weights is not None for part in parts):
            joined.weights = np.concatenate([part.weights_or_ones() for part in parts])
        if any(part.subjects is not None for part in parts):
            joined.subjects = np.concatenate([part.subjects_or_zeros() for part in parts])
        if any(part.served is not None for part in parts):
            joined.served = np.concatenate([part.served_or_unknown() for part in parts])
        return joined

    def weights_or_ones(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def subjects_or_zeros(self) -> Subjects:
        return np.zeros(len(self), np.uint32) if self.subjects is None else self.subjects

    def served_or_unknown(self) -> Floats:
        return np.full((len(self), 2), np.nan) if self.served is None else self.served


def spread(column: NDArray[Any], places: Ints, size: int) -> NDArray[Any]:
    """Put the entries in these places, which rise, and zeros in the others."""
    if len(column) == size:
        return column
    wider = np.zeros((size, *column.shape[1:]), column.dtype)
    wider[places] = column
    return wider


def recode(codes: Codes, table: Sequence[int] | Codes) -> Codes:
    """Send each code through `table`. MISSING stays MISSING."""
    padded = np.empty(len(table) + 1, np.int32)
    padded[:-1], padded[-1] = table, MISSING
    return padded.take(codes)


def compact(codes: Codes, names: list[str]) -> tuple[Codes, list[str]]:
    """Drop the names that no code uses."""
    used = np.zeros(len(names) + 1, np.bool_)
    used[codes] = True
    [places] = used[:-1].nonzero()
    table = np.empty(len(used), np.int32)
    table[places], table[-1] = np.arange(len(places)), MISSING
    return table.take(codes), list(map(names.__getitem__, places.tolist()))


def concat_coded(parts: Sequence[tuple[Codes, list[str]]]) -> tuple[Codes, list[str]]:
    merged: dict[str, int] = {}
    codes = [
        recode(part, [merged.setdefault(name, len(merged)) for name in names])
        for part, names in parts
    ]
    return np.concatenate(codes), list(merged)
