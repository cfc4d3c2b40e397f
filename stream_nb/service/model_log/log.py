"""One replica's view of the model log: how far it has read and written."""

import logging
import random
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from operator import attrgetter
from uuid import uuid4

from stream_nb.clock import Clock
from stream_nb.columns.packing import pack_columns, unpack_columns
from stream_nb.columns.rows import Examples, Rows, Schema, concat_coded
from stream_nb.errors import StreamNBError
from stream_nb.kafka.consuming import Heartbeat, read_to
from stream_nb.kafka.protocols import Admin, Consumer, Messages, Partition, Producer
from stream_nb.kafka.topics import InternalTopic
from stream_nb.labels.watermark.reports import Reports
from stream_nb.model import snapshot
from stream_nb.model.model import Model
from stream_nb.model.settings import Settings
from stream_nb.service.model_log import entries

log = logging.getLogger(__name__)

# A snapshot is due when a reload would relearn this many bytes, or after this long.
SNAPSHOT_BYTES = 32 << 20
SNAPSHOT_SECONDS = 600.0
_ENTRY_BYTES = 16 << 10  # an entry costs about as much to relearn as this many bytes do
_FOLLOW_SECONDS = 0.5


class Superseded(Exception):
    """An import has replaced the model. Load the log again."""


def model_topic(name: str) -> InternalTopic:
    kept = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
    return InternalTopic(name, 1, kept, {})


def append(
    producer: Producer, topic: str, entry: entries.Entry, writer: str, sequence: int
) -> None:
    records = list(entries.to_records(entry, writer, sequence))
    producer.send(topic, [writer.encode()] * len(records), records, partition=0)


class ModelLog:
    """Opening a new one and loading it is the one way to recover, whatever went wrong."""

    def __init__(
        self, topic: str, admin: Admin, consumer: Consumer, heartbeat: Heartbeat, clock: Clock
    ) -> None:
        self.partition = Partition(topic, 0)
        self.reports: Reports = {}
        self._admin, self._consumer = admin, consumer
        self._heartbeat, self._clock = heartbeat, clock
        self._id, self._sequence = uuid4().hex, 0
        self._jitter = random.uniform(1, 1.5)  # so that replicas do not all snapshot at once
        self._since_snapshot, self._snapshot_time = 0, clock.monotonic()  # bytes to relearn
        self._pieces = entries.Assembler()

    def load(self, schema: Schema, settings: Settings) -> Model:
        """Open the best snapshot, then relearn the rest of the log."""
        while True:
            base, self._covered = self._best_snapshot()
            self._epoch, self._snapshot_offset = base.epoch, base.offset
            self._snapshot_size, self.reports = len(base.model), base.reports
            opened = partial(snapshot.loads, base.model) if base.model else Model
            model = opened(schema, settings)
            self._start_at(base.offset)
            with suppress(Superseded):
                self.follow(model, to_end=True)
                return model

    def follow(self, model: Model, to_end: bool = False) -> None:
        """Learn the other writers' examples that are at hand, or all so far."""
        for read in self._entries(self._to_end() if to_end else self._at_hand()):
            self._apply(read, model)

    def write_examples(self, producer: Producer, model: Model, parts: list[Examples]) -> None:
        """Log examples that `model` has already learned."""
        labels, names = concat_coded([(part.labels, part.names) for part in parts])
        packed = pack_columns(Examples(Rows.concat([part.rows for part in parts]), labels, names))
        self._write(producer, entries.LearnedEntry(model.settings.mode, model.schema.kinds, packed))
        self._since_snapshot += len(packed)

    def write_reports(self, producer: Producer, reports: Reports) -> None:
        if new := {n: report for n, report in reports.items() if report != self.reports.get(n)}:
            self._write(producer, entries.ReportsEntry(new))
            self.reports |= new

    def snapshot_if_due(self, producer: Producer, model: Model) -> None:
        """Call between transactions, when the model holds committed work alone."""
        heavy = self._since_snapshot > max(SNAPSHOT_BYTES, 4 * self._snapshot_size) * self._jitter
        old = self._clock.monotonic() - self._snapshot_time > SNAPSHOT_SECONDS * self._jitter
        if not (heavy or (old and self._since_snapshot)) or self._pieces.unfinished:
            return
        offset = self._consumer.positions()[self.partition]
        stored = snapshot.dumps(model, rows_from=0)
        entry = entries.SnapshotEntry(self._epoch, offset, self.reports, stored)
        producer.begin()
        self._write(producer, entry)
        producer.commit()
        previous = self._snapshot_offset
        self._saw(entry)
        try:  # only to the previous snapshot, so that a replica a little behind need not reload
            self._admin.trim(self.partition, previous)
        except StreamNBError as error:
            log.warning("Could not trim %s, so it keeps growing: %s", self.partition.topic, error)

    def _write(self, producer: Producer, entry: entries.Entry) -> None:
        self._sequence += 1
        self._since_snapshot += _ENTRY_BYTES
        append(producer, self.partition.topic, entry, self._id, self._sequence)

    def _best_snapshot(self) -> tuple[entries.SnapshotEntry, tuple[str, int]]:
        """Also the writer and sequence number up to which it covers that writer's entries."""
        first = self._admin.first_offsets([self.partition])[self.partition]
        self._start_at(first)
        best, covered = entries.SnapshotEntry(0, 0, {}, b""), ("", 0)
        newness = attrgetter("epoch", "offset")
        for entry, writer, sequence, end, _ in self._entries(self._to_end()):
            if isinstance(entry, entries.ImportEntry):
                entry = entries.SnapshotEntry(end, end, {}, entry.model)
            if isinstance(entry, entries.SnapshotEntry) and newness(entry) >= newness(best):
                best, covered = entry, (writer, sequence)
        if best.offset < first:
            raise StreamNBError(
                f"{self.partition.topic} has lost records that no snapshot covers. "
                "Restore a backup with `stream-nb model import`, or delete the topic to start anew."
            )
        return best, covered

    def _start_at(self, offset: int) -> None:
        self._consumer.assign({self.partition: offset})
        self._pieces = entries.Assembler()

    def _to_end(self) -> Iterator[Messages]:
        ends = self._admin.end_offsets([self.partition])
        return read_to(self._consumer, ends, self._heartbeat, self._clock)

    def _at_hand(self) -> Iterator[Messages]:
        """A replica that falls behind spends its time here, not on input."""
        deadline = self._clock.monotonic() + _FOLLOW_SECONDS
        while self._clock.monotonic() < deadline and (messages := self._consumer.poll(0)):
            yield messages

    def _entries(self, polls: Iterable[Messages]) -> Iterator[entries.ReadEntry]:
        own = self._id.encode()
        for polled in polls:
            for key, value, offset in zip(
                polled.keys(), polled.values(), polled.offsets(), strict=True
            ):
                if key != own and (read := self._pieces.add(value or b"", offset)):
                    yield read

    def _apply(self, read: entries.ReadEntry, model: Model) -> None:
        entry = read.entry
        if isinstance(entry, entries.ImportEntry):
            raise Superseded
        if isinstance(entry, entries.SnapshotEntry):
            self._saw(entry)
        elif read.writer != self._covered[0] or read.sequence > self._covered[1]:
            self._since_snapshot += read.size + _ENTRY_BYTES
            if isinstance(entry, entries.ReportsEntry):
                self.reports |= entry.reports
            else:
                snapshot.check_fit(entry.features, entry.mode, model.schema, model.settings)
                model.learn(unpack_columns(entry.examples, Schema(entry.features), model.schema))

    def _saw(self, entry: entries.SnapshotEntry) -> None:
        if entry.epoch == self._epoch and entry.offset >= self._snapshot_offset:
            self._snapshot_offset, self._snapshot_size = entry.offset, len(entry.model)
            self._since_snapshot, self._snapshot_time = 0, self._clock.monotonic()
