"""A batch of records, once it has been deserialized."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from stream_nb.columns.rows import Examples, Ints, Kind, Mask, Rows, Schema

NO_TIME = np.iinfo(np.int64).min

MAX_ID_LENGTH = 1_024  # also of a key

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


class Fields(NamedTuple):
    """The fields of a record that are read. Without `id` and `time`, its key and timestamp are."""

    features: Mapping[str, Kind]
    label: str
    id: str | None = None
    time: str | None = None


class Rejection(NamedTuple):
    position: int  # in the batch's records
    reason: Reason
    detail: str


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


@dataclass(slots=True)
class Batch:
    """Each record is an event, a rejection or a tombstone, and is known by its position."""

    size: int
    events: Events
    rejections: list[Rejection]  # by position
    tombstones: list[int]
    keys: Sequence[bytes | None] | None = None
    partitions: Sequence[int] | None = None  # None: all in partition 0

    def __len__(self) -> int:
        return self.size

    @classmethod
    def empty(cls, schema: Schema) -> Batch:
        none = np.arange(0)
        examples = Examples(Rows.blank(schema, 0), none.astype(np.int32), [])
        return cls(0, Events(none, examples, none.astype(np.bool_), [], none), [], [])

    def reject(self, bad: Mask, reason: Reason, detail: str) -> Batch:
        """Turn the `bad` events into rejections."""
        if not bad.any():
            return self
        new = [Rejection(at, reason, detail) for at in self.events.positions[bad].tolist()]
        rejections = sorted(self.rejections + new)
        return replace(self, events=self.events.where(~bad), rejections=rejections)

    def first(self, count: int) -> Batch:
        return self if count >= self.size else self._cut(0, count)

    def after(self, count: int) -> Batch:
        """The records that follow the first `count`."""
        return self._cut(count, self.size) if count else self

    def _cut(self, start: int, stop: int) -> Batch:
        positions = self.events.positions
        events = self.events.where((start <= positions) & (positions < stop))
        return Batch(
            stop - start,
            replace(events, positions=events.positions - start),
            [Rejection(at - start, r, d) for at, r, d in self.rejections if start <= at < stop],
            [at - start for at in self.tombstones if start <= at < stop],
            self.keys and self.keys[start:stop],
            self.partitions and self.partitions[start:stop],
        )


def key_id(key: bytes) -> str:
    """The id that a record's key stands for."""
    return key.decode("utf-8", "backslashreplace")
