"""The one lifecycle of all state."""

from collections.abc import Iterator
from dataclasses import dataclass

from stream_nb.clock import Clock
from stream_nb.columns.batch import Batch
from stream_nb.engine.outcome import Outcome
from stream_nb.kafka.consuming import Heartbeat, read_to
from stream_nb.kafka.protocols import Admin, Client, Consumer, Messages, Offsets, Producer
from stream_nb.kafka.topics import InternalTopic
from stream_nb.monitoring.status import Status


@dataclass(frozen=True)
class Connection:
    """Lasts until Kafka fails. A long job must call `heartbeat` all through, as `read_to` does."""

    client: Client
    admin: Admin
    producer: Producer
    heartbeat: Heartbeat
    clock: Clock

    def read_to(self, consumer: Consumer, ends: Offsets) -> Iterator[Messages]:
        return read_to(consumer, ends, self.heartbeat, self.clock)


class StateStore:
    """State that is written in the service's transactions, so that it matches the input offsets.

    The service calls each method on all of its stores in turn, from one thread:

        maintain, verify, restore               once partitions are assigned
        prepare..., flush, commit, maintain     for each transaction
        abort                                   when Kafka fails, before it connects again
        finish, close                           at a stop

    A store overrides those that it needs.
    """

    topic: InternalTopic | None = None
    bookmark = ""  # committed with the group's offsets, so that the loss of its topic shows

    def verify(self, connection: Connection, bookmarks: set[str]) -> None:
        """Raise if its topic no longer holds what it did when these were committed."""

    def restore(self, connection: Connection, starts: Offsets) -> None:
        """Catch up with all that is committed. The input will be read from `starts`."""

    def prepare(self, before: Offsets, after: Offsets, polled: Batch | None) -> None:
        """The records between these offsets are next. They are `polled`, unless seen before."""

    def flush(self, connection: Connection, outcomes: list[Outcome], ends: Offsets) -> None:
        """Write into the transaction what these batches changed. The input is read to `ends`."""

    def commit(self) -> None:
        """The transaction has committed."""

    def abort(self) -> None:
        """It may have committed or not. Drop its changes: `restore` finds them if it has."""

    def maintain(self, connection: Connection) -> None:
        """Between transactions, also while no partition is assigned."""

    def finish(self, connection: Connection) -> None:
        """The service is about to stop, and is still connected."""

    def report(self, status: Status) -> Status:
        """Add its own figures."""
        return status

    def close(self) -> None:
        """The service is stopping."""
