"""Partitioned state that is backed by a compacted topic."""

import logging
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from stream_nb.engine.outcome import Outcome
from stream_nb.errors import StreamNBError
from stream_nb.kafka.consuming import reached
from stream_nb.kafka.protocols import Offsets, Partition
from stream_nb.kafka.topics import COMPACTED, InternalTopic
from stream_nb.service.stores.state_store import Connection, StateStore
from stream_nb.state.partitioned import Partitioned

log = logging.getLogger(__name__)

_CHECKPOINT_SECONDS = 1.0
_STALE_SECONDS = 3_600.0  # well before Kafka may drop tombstones that we have not read


class Checkpoint(NamedTuple):
    """The offset up to which a partition's store is known to hold its changelog, and since when."""

    offset: int
    time: float


class ChangelogStore(StateStore):
    """A partition that comes back after a rebalance or a failure is caught up, not rebuilt."""

    def __init__(self, topic: str, state: Partitioned[Any]) -> None:
        self.topic = InternalTopic(topic, None, *COMPACTED)
        self._name, self._state = topic, state
        self._checkpoints: dict[Partition, Checkpoint] = {}
        self._on_commit: dict[Partition, Checkpoint] = {}
        self._next_checkpoint, self._width = 0.0, 0

    def verify(self, connection: Connection, bookmarks: set[str]) -> None:
        info = connection.admin.describe([self._name]).get(self._name)
        if not info or bookmarks - {info.id}:
            raise StreamNBError(
                f"{self._name} was deleted, and its state with it. Rebuild that from the input "
                "with `stream-nb rewind --to earliest --start-over`, or go on without it "
                "with `stream-nb rewind --to latest`."
            )
        self.bookmark, self._width = info.id, info.partitions

    def restore(self, connection: Connection, starts: Offsets) -> None:
        self.abort()
        admin, now = connection.admin, connection.clock.time()
        owned = {Partition(self._name, partition.number) for partition in starts}
        if owned and max(owned).number >= self._width:
            raise StreamNBError(f"the input topics now have more partitions than {self._name}")
        self._checkpoints = {
            partition: checkpoint
            for partition, checkpoint in self._checkpoints.items()
            if partition in owned and checkpoint.time > now - _STALE_SECONDS
        }
        self._state.keep_only([partition.number for partition in self._checkpoints])
        self._checkpoints = _stamped(admin.first_offsets(owned), now) | self._checkpoints
        held = {partition: checkpoint.offset for partition, checkpoint in self._checkpoints.items()}
        if not reached(held, ends := admin.end_offsets(owned)):
            self._read(connection, held, ends)
            log.info("Restored %s in %.1f s", self._name, connection.clock.time() - now)

    def flush(self, connection: Connection, outcomes: list[Outcome], ends: Offsets) -> None:
        for number, changes in self._state.changes().items():
            connection.producer.send(self._name, list(changes), list(changes.values()), number)
        if (now := connection.clock.time()) > self._next_checkpoint:
            # If this transaction commits we were still the owner, so we hold all up to these ends.
            self._on_commit = _stamped(connection.admin.end_offsets(self._checkpoints), now)
            self._next_checkpoint = now + _CHECKPOINT_SECONDS

    def commit(self) -> None:
        self._state.commit()
        self._checkpoints |= self._on_commit

    def abort(self) -> None:
        self._state.rollback()
        self._on_commit = {}

    def _read(self, connection: Connection, starts: Offsets, ends: Offsets) -> None:
        with closing(connection.client.consumer()) as consumer:
            consumer.assign(starts)
            for messages in connection.read_to(consumer, ends):
                records = zip(messages.numbers, messages.keys, messages.values, strict=True)
                for number, run in groupby(records, itemgetter(0)):
                    _, keys, values = zip(*run, strict=True)
                    self._state[number].restore(keys, values)
                self._checkpoints |= _stamped(consumer.positions(), connection.clock.time())


def _stamped(offsets: Offsets, now: float) -> dict[Partition, Checkpoint]:
    return {partition: Checkpoint(offset, now) for partition, offset in offsets.items()}
