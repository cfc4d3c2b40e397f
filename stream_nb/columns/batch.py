"""A batch of records, once it has been deserialized."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from stream_nb.columns.rows import MISSING, Examples, Ints, Kind, Mask, Rows, Schema

NO_TIME = np.iinfo(np.int64).min

MAX_ID_LENGTH = 1_024  # also of a key

COMPLETE_UNTIL = "labels_complete_until"  # the one field of a statement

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
    """Each record is an event, a rejection, a tombstone or a statement, and has a position."""

    size: int
    events: Events
    rejections: list[Rejection]  # by position
    tombstones: list[int]
    keys: Sequence[bytes | None] | None = None
    partitions: Sequence[int] | None = None  # None: all in partition 0
    timestamps: Sequence[int] | None = None
    statements: dict[int, int] = field(default_factory=dict)  # labels are complete up to this time
    rejected_labels: dict[int, EventId] = field(default_factory=dict)  # whose they were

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
        labels = self.events.where(bad & (self.events.examples.labels != MISSING))
        whose = self.rejected_labels | dict(zip(labels.positions.tolist(), labels.ids, strict=True))
        kept = self.events.where(~bad)
        return replace(self, events=kept, rejections=rejections, rejected_labels=whose)

    def reject_statements(self, bad: Collection[int], reason: Reason, detail: str) -> Batch:
        rejections = sorted(self.rejections + [Rejection(at, reason, detail) for at in bad])
        kept = {at: time for at, time in self.statements.items() if at not in bad}
        return replace(self, rejections=rejections, statements=kept)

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
            self.timestamps and self.timestamps[start:stop],
            {at - start: time for at, time in self.statements.items() if start <= at < stop},
            {at - start: who for at, who in self.rejected_labels.items() if start <= at < stop},
        )


def key_id(key: bytes) -> str:
    """The id that a record's key stands for."""
    return key.decode("utf-8", "backslashreplace")
