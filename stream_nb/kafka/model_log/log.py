"""One replica's view of the log: the model so far, and how far it has read and written."""

from __future__ import annotations

import logging
import random
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from threading import Lock
from uuid import uuid4

from stream_nb.config import Config
from stream_nb.errors import StreamNBError
from stream_nb.kafka.model_log import packing
from stream_nb.kafka.model_log.entries import (
    Assembler,
    Entry,
    Imported,
    Learned,
    Logged,
    Note,
    Noted,
    Snapshot,
    to_records,
)
from stream_nb.kafka.port import Admin, Batch, KafkaFailure, Partition, Reader, Refused, Writer
from stream_nb.kafka.reading import Pulse, read_to
from stream_nb.model import snapshot
from stream_nb.model.model import Model
from stream_nb.model.rows import Examples, Schema

log = logging.getLogger(__name__)

# A snapshot is due when a reload would relearn this many bytes, or after this long.
SNAPSHOT_BYTES = 32 << 20
SNAPSHOT_SECONDS = 600.0
_ENTRY_BYTES = 16 << 10  # an entry costs about as much to relearn as this many bytes do
_FOLLOW_SECONDS = 0.5


class Superseded(Exception):
    """An import has replaced the model. Load the log again."""


def load_log(config: Config, admin: Admin, reader: Reader, lock: Lock, pulse: Pulse) -> ModelLog:
    while True:
        with suppress(Superseded):
            model_log = ModelLog(config, admin, reader, lock)
            model_log.load(pulse)
            return model_log


def append(writer: Writer, config: Config, entry: Entry, writer_id: str, sequence: int) -> None:
    records = list(to_records(entry, writer_id, sequence))
    writer.send(config.model_topic, [writer_id.encode()] * len(records), records, partition=0)


class ModelLog:
    """Loading a new one is the one way to recover, whatever went wrong."""

    model: Model
    notes: dict[int, Note]

    def __init__(self, config: Config, admin: Admin, reader: Reader, lock: Lock) -> None:
        """`lock` is held while the model learns."""
        self._config, self._admin, self._reader, self._lock = config, admin, reader, lock
        self._schema = config.feature_schema
        self._id, self._sequence = uuid4().hex, 0
        self._patience = random.uniform(1, 1.5)  # so that replicas do not all snapshot at once
        self._debt, self._snapshot_time = 0, time.monotonic()
        self._pieces = Assembler()
        self.partition = Partition(config.model_topic, 0)
        self.foreign = 0  # examples learned from other writers since this was last reset

    def load(self, pulse: Pulse) -> None:
        """Open the best snapshot, then relearn the rest of the log."""
        base, self._covered = self._best_snapshot(pulse)
        self._epoch, self._snapshot_offset = base.epoch, base.offset
        self._snapshot_size = len(base.model)
        self.model, self.notes = self._open(base), base.notes
        self._start_at(base.offset)
        self.catch_up(pulse)
        self.foreign = 0

    def catch_up(self, pulse: Pulse) -> None:
        """Learn all that is committed by now."""
        for logged in self._entries_to_end(pulse):
            self._apply(logged)

    def follow(self) -> None:
        """Learn what is at hand. A replica that falls behind spends its time here, not on input."""
        deadline = time.monotonic() + _FOLLOW_SECONDS
        while time.monotonic() < deadline and (batch := self._reader.poll(0)):
            for logged in self._entries([batch]):
                self._apply(logged)

    def write_examples(self, writer: Writer, examples: Examples) -> None:
        """Log examples that `model` has already learned."""
        packed = packing.pack(examples)
        self._write(writer, Learned(self._config.model.mode, self._schema.kinds, packed))
        self._debt += len(packed)

    def write_notes(self, writer: Writer, notes: dict[int, Note]) -> None:
        self._write(writer, Noted(notes))
        self.notes |= notes

    def snapshot_if_due(self, writer: Writer) -> None:
        """Call between transactions, when the model holds committed work alone."""
        heavy = self._debt > max(SNAPSHOT_BYTES, 4 * self._snapshot_size) * self._patience
        old = time.monotonic() - self._snapshot_time > SNAPSHOT_SECONDS * self._patience
        if not (heavy or (old and self._debt)) or self._pieces.unfinished:
            return
        offset = self._reader.positions()[self.partition]
        entry = Snapshot(self._epoch, offset, self.notes, snapshot.dumps(self.model))
        writer.begin()
        self._write(writer, entry)
        writer.commit()
        previous = self._snapshot_offset
        self._saw(entry)
        try:  # only to the previous snapshot, so that a replica a little behind need not reload
            self._admin.trim(self.partition, previous)
        except (KafkaFailure, Refused) as error:
            log.warning("Could not trim %s, so it keeps growing: %s", self.partition.topic, error)

    def _write(self, writer: Writer, entry: Entry) -> None:
        self._sequence += 1
        self._debt += _ENTRY_BYTES
        append(writer, self._config, entry, self._id, self._sequence)

    def _best_snapshot(self, pulse: Pulse) -> tuple[Snapshot, tuple[str, int]]:
        """Also the writer and sequence number up to which it covers that writer's entries."""
        first = self._admin.first_offsets([self.partition])[self.partition]
        self._start_at(first)
        best, covered = Snapshot(0, 0, {}, b""), ("", 0)
        for entry, writer, sequence, end, _ in self._entries_to_end(pulse):
            if isinstance(entry, Imported):
                entry = Snapshot(end, end, {}, entry.model)
            if isinstance(entry, Snapshot) and (entry.epoch, entry.offset) >= (
                best.epoch,
                best.offset,
            ):
                best, covered = entry, (writer, sequence)
        if best.offset < first:
            raise StreamNBError(
                f"{self.partition.topic} has lost records that no snapshot covers. "
                "Restore a backup with `stream-nb model import`, or delete the topic to start anew."
            )
        return best, covered

    def _open(self, base: Snapshot) -> Model:
        settings = self._config.model_settings
        if not base.model:
            return Model(self._schema, settings)
        return snapshot.loads(base.model, self._schema, settings)

    def _start_at(self, offset: int) -> None:
        self._reader.assign({self.partition: offset})
        self._pieces = Assembler()

    def _entries_to_end(self, pulse: Pulse) -> Iterator[Logged]:
        return self._entries(
            read_to(self._reader, self._admin.end_offsets([self.partition]), pulse)
        )

    def _entries(self, batches: Iterable[Batch]) -> Iterator[Logged]:
        own = self._id.encode()
        for batch in batches:
            for key, value, offset in zip(
                batch.keys(), batch.values(), batch.offsets(), strict=True
            ):
                if key != own and (logged := self._pieces.add(value or b"", offset)):
                    yield logged

    def _apply(self, logged: Logged) -> None:
        entry = logged.entry
        if isinstance(entry, Imported):
            raise Superseded
        if isinstance(entry, Snapshot):
            self._saw(entry)
        elif logged.writer != self._covered[0] or logged.sequence > self._covered[1]:
            self._debt += logged.size + _ENTRY_BYTES
            if isinstance(entry, Noted):
                self.notes |= entry.notes
            else:
                self._learn(entry)

    def _saw(self, entry: Snapshot) -> None:
        if entry.epoch == self._epoch and entry.offset >= self._snapshot_offset:
            self._snapshot_offset, self._snapshot_size = entry.offset, len(entry.model)
            self._debt, self._snapshot_time = 0, time.monotonic()

    def _learn(self, entry: Learned) -> None:
        stored = Schema(entry.features)
        snapshot.check_fit(entry.features, entry.mode, self._schema, self.model.settings)
        examples = packing.unpack(entry.examples, stored)
        examples.rows = examples.rows.conform(stored, self._schema)
        with self._lock:
            self.model.learn(examples)
        self.foreign += len(examples)
