"""The records of a batch that were accepted, in columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.rows import MISSING, Codes, Examples, Ints, Mask

EventId = str | int | float


@dataclass(slots=True)
class Events:
    positions: Ints  # in the batch's records
    examples: Examples
    has_features: Mask  # at least one is not missing; the other events are only labels
    ids: list[EventId]
    times: Ints  # milliseconds, or NO_TIME

    # Each of these is None unless the config needs it.
    matches: Mask | None = None  # (n, filters)
    implied: Codes | None = None  # the first filter for labels that it matches, or MISSING
    copied: NDArray[np.object_] | None = None  # (n, copied fields)
    # Running features add these:
    labels_until: Ints | None = None  # how far labels had come by then
    label_times: Ints | None = None  # the record's own time; its score may be dated later

    def __len__(self) -> int:
        return len(self.positions)

    def labelled(self) -> Mask:
        """Those that carry a label, or are one by a filter."""
        carried: Mask = self.examples.labels != MISSING
        return carried if self.implied is None else carried | (self.implied != MISSING)

    def where(self, keep: Mask) -> Events:
        return self if keep.all() else self.take(np.flatnonzero(keep), masked(self.ids, keep))

    def take(self, index: Ints, ids: list[EventId] | None = None) -> Events:
        """`ids` are theirs, if the caller has a quicker way to take them."""
        return Events(
            self.positions[index],
            self.examples.take(index),
            self.has_features[index],
            picked(self.ids, index) if ids is None else ids,
            self.times[index],
            *(None if column is None else column.take(index, 0) for column in self._optional()),
        )

    @classmethod
    def concat(cls, parts: Sequence[Events], starts: Sequence[int]) -> Events:
        """Each part's positions move up by its start."""
        optional = zip(*(part._optional() for part in parts), strict=True)
        return Events(
            np.concatenate([part.positions + at for part, at in zip(parts, starts, strict=False)]),
            Examples.concat([part.examples for part in parts]),
            np.concatenate([part.has_features for part in parts]),
            chained([part.ids for part in parts]),
            np.concatenate([part.times for part in parts]),
            *(None if columns[0] is None else np.concatenate(columns) for columns in optional),
        )

    def _optional(self) -> tuple[Any, ...]:
        return self.matches, self.implied, self.copied, self.labels_until, self.label_times


def picked[T](column: Sequence[T], index: Ints) -> list[T]:
    return list(map(column.__getitem__, index.tolist()))


def masked[T](column: Sequence[T], keep: Mask) -> list[T]:
    return list(compress(column, keep.tobytes()))


def chained[T](columns: Sequence[Sequence[T]]) -> list[T]:
    return list(chain.from_iterable(columns))
