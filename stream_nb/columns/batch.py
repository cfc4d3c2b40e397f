"""A batch of records, once it has been deserialized."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from typing import Any, Literal, NamedTuple

import numpy as np

from stream_nb.columns.events import EventId, Events, chained, picked
from stream_nb.columns.rows import MISSING, Examples, Ints, Mask, Rows, Schema

NO_TIME = np.iinfo(np.int64).min
NEVER, FOREVER = -(2**62), 2**62  # with room to add and subtract durations

MAX_ID_LENGTH = 1_024  # also of a key
MAX_FUTURE_MS = 3_600_000

COMPLETE_UNTIL = "labels_complete_until"  # the one field of a statement


# A closed set, because it labels a metric.
Reason = Literal[
    "invalid_json",
    "not_an_object",
    "schema_registry",
    "unknown_schema",
    "bad_body",
    "too_large",
    "too_deep",
    "bad_feature",
    "bad_id",
    "bad_time",
    "bad_label",
    "bad_weight",
    "no_features",
    "label_without_features",
    "unknown_class",
    "too_many_classes",
    "bad_row",  # only in files
]


class Rejection(NamedTuple):
    position: int  # in the batch's records
    reason: Reason
    detail: str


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
    topics: Sequence[int] | None = None  # an index into the input topics or files; None: the first
    sent_keys: Sequence[bytes | None] | None = None  # where `keys` are decoded from these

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
        labels = self.events.where(bad & self.events.labelled())
        whose = self.rejected_labels | dict(zip(labels.positions.tolist(), labels.ids, strict=True))
        kept = self.events.where(~bad)
        return replace(self, events=kept, rejections=rejections, rejected_labels=whose)

    def reject_statements(self, bad: Collection[int], reason: Reason, detail: str) -> Batch:
        rejections = sorted(self.rejections + [Rejection(at, reason, detail) for at in bad])
        kept = {at: time for at, time in self.statements.items() if at not in bad}
        return replace(self, rejections=rejections, statements=kept)

    def reject_untimely(self, now: int, needs_time: str) -> Batch:
        """`needs_time` is the key of the config that does."""
        detail = f"the event has no time, which {needs_time} needs; set events.time"
        batch = self.reject(self.events.times == NO_TIME, "bad_time", detail)
        latest, detail = now + MAX_FUTURE_MS, "the time is over an hour in the future"
        batch = batch.reject(batch.events.times > latest, "bad_time", detail)
        if future := {at for at, time in batch.statements.items() if time > latest}:
            batch = batch.reject_statements(future, "bad_time", detail)
        return batch

    def keyless(self) -> Mask:
        """The events whose record has no key."""
        if not self.keys or all(self.keys):
            return np.full(len(self.events), not self.keys)
        return np.array([not key for key in self.keys])[self.events.positions]

    def partition_numbers(self, places: Ints | None = None) -> Ints:
        if places is None:
            return _numbers(self.partitions, self.size)
        return _numbers(self.partitions and picked(self.partitions, places), len(places))

    def topic_numbers(self) -> Ints:
        return _numbers(self.topics, self.size)

    def first(self, count: int) -> Batch:
        return self if count >= self.size else self._cut(0, count)

    def after(self, count: int) -> Batch:
        """The records that follow the first `count`."""
        return self._cut(count, self.size) if count else self

    def _cut(self, start: int, stop: int) -> Batch:
        return self.take(np.arange(start, stop), lambda column: column[start:stop])

    def take(self, index: Ints, pick: Callable[[Any], Any] | None = None) -> Batch:
        """These records, in this order. `pick` is a quicker way to take them from a list."""
        pick = pick or partial(picked, index=index)
        moved = np.full(self.size, MISSING)
        moved[index] = np.arange(len(index))
        positions = moved[self.events.positions]
        kept = np.flatnonzero(positions != MISSING)
        kept = kept[np.argsort(positions[kept], kind="stable")]

        def among[T](by_position: Mapping[int, T]) -> dict[int, T]:
            found = {int(moved[at]): value for at, value in by_position.items()}
            return {at: found[at] for at in sorted(found) if at != MISSING}

        rejections = among({each.position: each for each in self.rejections})
        return Batch(
            len(index),
            replace(self.events.take(kept), positions=positions[kept]),
            [each._replace(position=at) for at, each in rejections.items()],
            list(among(dict.fromkeys(self.tombstones))),
            self.keys and pick(self.keys),
            self.partitions and pick(self.partitions),
            self.timestamps and pick(self.timestamps),
            among(self.statements),
            among(self.rejected_labels),
            self.topics and pick(self.topics),
            self.sent_keys and pick(self.sent_keys),
        )

    @classmethod
    def concat(cls, parts: Sequence[Batch]) -> Batch:
        """They come from one deserializer, and none is empty."""
        if len(parts) == 1:
            return parts[0]
        starts = list(accumulate(map(len, parts), initial=0))
        placed = list(zip(starts, parts, strict=False))

        def column(name: str) -> Any:
            return getattr(parts[0], name) and chained([getattr(part, name) for part in parts])

        sent = any(part.sent_keys for part in parts)
        return Batch(
            starts[-1],
            Events.concat([part.events for part in parts], starts),
            [r._replace(position=r.position + n) for n, part in placed for r in part.rejections],
            [at + n for n, part in placed for at in part.tombstones],
            column("keys"),
            column("partitions"),
            column("timestamps"),
            {at + n: time for n, part in placed for at, time in part.statements.items()},
            {at + n: who for n, part in placed for at, who in part.rejected_labels.items()},
            column("topics"),
            chained([part.sent_keys or part.keys or () for part in parts]) if sent else None,
        )


def _numbers(column: Sequence[int] | None, size: int) -> Ints:
    return np.fromiter(column, np.int64, size) if column else np.zeros(size, np.int64)


def key_id(key: bytes) -> str:
    """The id that a record's key stands for."""
    return key.decode("utf-8", "backslashreplace")


def key_form(sent: bytes, key: bytes) -> bytes:
    """What a serializer put around an id. Keys of two forms go to different partitions."""
    if sent == key:
        return b""
    if sent[:1] in b'{"':
        return b"".join(sent.rpartition(key)[::2])
    return sent[:5] if sent[0] == 0 and len(sent) > 5 else b"text" if key in sent else b"number"
