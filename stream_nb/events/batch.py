"""A batch before and after decoding."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from stream_nb.model.rows import Examples, Ints, Mask

NO_TIME = np.iinfo(np.int64).min

EventId = str | int | float

# A closed set, because it labels a metric.
Reason = Literal[
    "invalid_json",
    "not_an_object",
    "schema_registry",
    "too_large",
    "too_deep",
    "bad_feature",
    "bad_id",
    "bad_time",
    "bad_label",
    "no_features",
    "label_without_features",
    "unknown_class",
    "too_many_classes",
    "bad_row",  # only in files
]


class Refusal(NamedTuple):
    reason: Reason
    detail: str  # names the field and the fault, never the value


class Rejection(NamedTuple):
    position: int  # in the batch's records
    reason: Reason
    detail: str


@dataclass(slots=True)
class Records:
    """JSON records as they came from Kafka or a file, in order."""

    values: Sequence[bytes | None]  # None is a tombstone
    place: Callable[[int], EventId]  # the id of a record that has neither id field nor key
    keys: Sequence[bytes | None] | None = None
    timestamps: Sequence[int] | None = None  # milliseconds; negative where there is none
    partitions: Sequence[int] | None = None  # None: all in partition 0

    def __len__(self) -> int:
        return len(self.values)

    def first(self, count: int) -> Records:
        return self if count >= len(self) else self._cut(slice(count), self.place)

    def after(self, count: int) -> Records:
        """The records that follow the first `count`."""
        place = self.place
        return self._cut(slice(count, None), lambda at: place(at + count))

    def _cut(self, part: slice, place: Callable[[int], EventId]) -> Records:
        return Records(
            self.values[part],
            place,
            self.keys and self.keys[part],
            self.timestamps and self.timestamps[part],
            self.partitions and self.partitions[part],
        )


@dataclass(slots=True)
class Events:
    """The records of a batch that were accepted, in order."""

    positions: Ints  # in the batch's records
    examples: Examples
    has_features: Mask  # at least one is not missing; the other events carry only a label
    ids: list[EventId]
    times: Ints  # milliseconds, or NO_TIME

    def __len__(self) -> int:
        return len(self.positions)

    def where(self, keep: Mask) -> Events:
        if keep.all():
            return self
        index = np.flatnonzero(keep)
        return Events(
            self.positions[index],
            self.examples.take(index),
            self.has_features[index],
            list(map(self.ids.__getitem__, index.tolist())),
            self.times[index],
        )

    def reject(self, bad: Mask, reason: Reason, detail: str, into: list[Rejection]) -> Events:
        """Add the `bad` events to `into`, and return the others."""
        into.extend(Rejection(at, reason, detail) for at in self.positions[bad].tolist())
        return self.where(~bad)


class Decoded(NamedTuple):
    events: Events
    rejections: list[Rejection]
    tombstones: list[int]  # positions
