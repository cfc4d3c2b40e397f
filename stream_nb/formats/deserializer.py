"""The one way in: whatever its format, a record reaches the engine in a `Batch` of columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from stream_nb.columns.batch import Batch
from stream_nb.columns.events import EventId, picked
from stream_nb.columns.rows import Ints

MAX_EVENT_BYTES = 512 * 1024  # half of Kafka's default limit, so whatever we copy still fits
KEY_SCHEMA, VALUE_SCHEMA = "__key_schema_id", "__value_schema_id"  # headers


@dataclass(slots=True)
class Records:
    """As they came from Kafka or a file, in order."""

    values: Sequence[bytes | None]  # None is a tombstone
    place: Callable[[int], EventId]  # the id of a record that has neither id field nor key
    keys: Sequence[bytes | None] | None = None
    timestamps: Sequence[int] | None = None  # milliseconds; negative where there is none
    partitions: Sequence[int] | None = None  # None: all in partition 0
    topics: Sequence[int] | None = None  # an index into the input topics or files
    value_schemas: Sequence[bytes | None] | None = None  # the headers that may name a schema
    key_schemas: Sequence[bytes | None] | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, index: Ints) -> Records:
        """Where `index` has all of them, it has them in order."""
        if len(index) == len(self):
            return self
        columns = self.keys, self.timestamps, self.partitions, self.topics
        rest: list[Any] = [
            column and picked(column, index)
            for column in (*columns, self.value_schemas, self.key_schemas)
        ]
        return Records(picked(self.values, index), lambda at: self.place(int(index[at])), *rest)


class Deserializer(Protocol):
    def deserialize(self, records: Records) -> Batch:
        """Never raises over a record: one that cannot be used is rejected, with the reason."""

    def keys(self, records: Records) -> Sequence[bytes | None] | None:
        """Each as its id in plain text, where a serializer has wrapped that."""

    def may_have_labels(self, values: Sequence[bytes | None]) -> list[bool]:
        """A test that is far quicker than reading them. It may err only by saying yes."""


def in_order(parts: Sequence[tuple[Ints, Batch]]) -> Batch:
    """One batch, from parts that were read apart. Each comes with its records' positions."""
    if len(parts) == 1:
        return parts[0][1]
    places, batches = zip(*parts, strict=True)
    return Batch.concat(batches).take(np.concatenate(places).argsort())
