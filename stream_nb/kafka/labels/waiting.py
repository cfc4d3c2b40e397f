"""The compacted topic behind the join's scratch store."""

import logging
import time
from collections.abc import Collection
from contextlib import closing
from itertools import groupby
from operator import itemgetter

from stream_nb.engine.join.join import LabelJoin
from stream_nb.errors import StreamNBError
from stream_nb.kafka.port import Admin, Client, Offsets, Partition, Writer
from stream_nb.kafka.reading import Pulse, reached, read_to
from stream_nb.kafka.replica import Mark, Replica

log = logging.getLogger(__name__)

_MARK_SECONDS = 1.0
_STALE_SECONDS = 3_600.0  # well before Kafka may drop tombstones that we have not read


class WaitingLog:
    """A partition that comes back after a rebalance or a failure is caught up, not rebuilt."""

    def __init__(self, replica: Replica, join: LabelJoin, client: Client, admin: Admin) -> None:
        self._join, self._client, self._admin = join, client, admin
        self._topic, self._status = replica.config.waiting_topic, replica.status
        self._marks = replica.waiting_marks
        self._ends: Offsets = {}
        self._next_mark = 0.0
        join.rollback()

    def restore(self, numbers: Collection[int], pulse: Pulse) -> None:
        """Make the store hold these partitions, whole, and no others."""
        self._join.activate([])
        fresh = time.time() - _STALE_SECONDS
        gone = [n for n, mark in self._marks.items() if n not in numbers or mark.time < fresh]
        self._join.drop(gone)
        self._join.commit()
        for number in gone:
            del self._marks[number]
        if numbers and max(numbers) >= self._admin.partition_counts().get(self._topic, 0):
            raise StreamNBError(f"the input topics now have more partitions than {self._topic}")
        partitions = [Partition(self._topic, number) for number in numbers]
        for partition, first in self._admin.first_offsets(partitions).items():
            self._marks.setdefault(partition.number, Mark(first, time.time()))
        starts = {partition: self._marks[partition.number].offset for partition in partitions}
        ends = self._admin.end_offsets(partitions)
        if not reached(starts, ends):
            self._status.ready = False
            self._read(starts, ends, pulse)
        self._join.activate(numbers)

    def write(self, writer: Writer) -> None:
        number = itemgetter(0)
        for partition, changes in groupby(sorted(self._join.changes(), key=number), number):
            _, keys, values = zip(*changes, strict=True)
            writer.send(self._topic, keys, values, partition)

    def before_commit(self) -> None:
        """If the commit succeeds we were still the owner, so the store holds all up to here."""
        if time.monotonic() > self._next_mark:
            self._ends = self._admin.end_offsets([Partition(self._topic, n) for n in self._marks])
            self._next_mark = time.monotonic() + _MARK_SECONDS

    def after_commit(self) -> None:
        self._join.commit()
        self._mark(self._ends)
        self._ends = {}

    def _read(self, starts: Offsets, ends: Offsets, pulse: Pulse) -> None:
        began = time.monotonic()
        with closing(self._client.reader()) as reader:
            reader.assign(starts)
            for batch in read_to(reader, ends, pulse):
                records = zip(batch.numbers(), batch.keys(), batch.values(), strict=True)
                for number, run in groupby(records, itemgetter(0)):
                    _, keys, values = zip(*run, strict=True)
                    self._join.restore(number, keys, values)
                self._join.commit()
                self._mark(reader.positions())
        seconds = time.monotonic() - began
        log.info("Restored %s waiting predictions in %.1f s", f"{self._join.waiting:,}", seconds)

    def _mark(self, offsets: Offsets) -> None:
        self._marks |= {p.number: Mark(offset, time.time()) for p, offset in offsets.items()}
