"""The one way in: whatever its format, a record reaches the engine in a `Batch` of columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from stream_nb.columns.batch import Batch
from stream_nb.columns.events import EventId

MAX_EVENT_BYTES = 512 * 1024  # half of Kafka's default limit, so whatever we copy still fits


@dataclass(slots=True)
class Records:
    """As they came from Kafka or a file, in order."""

    values: Sequence[bytes | None]  # None is a tombstone
    place: Callable[[int], EventId]  # the id of a record that has neither id field nor key
    keys: Sequence[bytes | None] | None = None
    timestamps: Sequence[int] | None = None  # milliseconds; negative where there is none
    partitions: Sequence[int] | None = None  # None: all in partition 0
    topics: Sequence[int] | None = None  # an index into the input topics or files

    def __len__(self) -> int:
        return len(self.values)


class Deserializer(Protocol):
    def deserialize(self, records: Records) -> Batch:
        """Never raises over a record: one that cannot be used is rejected, with the reason."""

    def may_have_labels(self, values: Sequence[bytes | None]) -> list[bool]:
        """A test that is far quicker than reading them. It may err only by saying yes."""
