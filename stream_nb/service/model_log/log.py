"""One replica's view of the model log: how far it has read and written."""

import logging
import random
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from operator import attrgetter
from uuid import uuid4

from msgspec.structs import replace

from stream_nb.clock import Clock
from stream_nb.columns.batch import NEVER
from stream_nb.columns.packing import pack_columns, unpack_columns
from stream_nb.columns.rows import Examples, Schema
from stream_nb.errors import StreamNBError
from stream_nb.kafka.consuming import Heartbeat, read_to
from stream_nb.kafka.protocols import Admin, Client, Consumer, Messages, Partition, Producer
from stream_nb.kafka.topics import InternalTopic
from stream_nb.labels.watermark.reports import Reports
from stream_nb.model import snapshot
from stream_nb.model.model import Model
from stream_nb.model.settings import Settings
from stream_nb.service.model_log import entries
from stream_nb.service.model_log.positions import MonitorState, Position, Progress, Target

log = logging.getLogger(__name__)

# A snapshot is due when a reload would relearn this many bytes, or after this long.
SNAPSHOT_BYTES = 32 << 20
SNAPSHOT_SECONDS = 600.0
_ENTRY_BYTES = 16 << 10  # an entry costs about as much to relearn as this many bytes do
_FOLLOW_SECONDS = 0.5
_PIECES_IN_FLIGHT = 16  # more would make the producer's queue a copy of a snapshot
_DAY_SECONDS = 86_400.0  # an idle log is trimmed this often
_ROW_SECONDS = 27 * _DAY_SECONDS  # snapshots leave older examples out of the replay buffer
_DEPLOY_SECONDS = 3_600.0  # how long snapshots are left to replicas that have more features


class Superseded(Exception):
    """An import has replaced the model. Load the log again."""


def lost(topic: str, how: str) -> StreamNBError:
    return StreamNBError(
        f"{topic} {how}. Restore a backup with `stream-nb model import`, "
        "or learn anew with `stream-nb rewind --to earliest --start-over`."
    )


def model_topic(name: str) -> InternalTopic:
    kept = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
    return InternalTopic(name, 1, kept, {})


def append(
    producer: Producer, topic: str, entry: entries.Entry, writer: str, sequence: int
) -> None:
    records = entries.to_records(entry, writer, sequence)
    while some := list(islice(records, _PIECES_IN_FLIGHT)):
        producer.send(topic, [writer.encode()] * len(some), some, partition=0)
        if len(some) == _PIECES_IN_FLIGHT:
            producer.flush()


def scanned(topic: str, client: Client, admin: Admin, clock: Clock) -> ModelLog:
    """For what the log records besides the model."""
    with closing(client.consumer()) as consumer:
        found = ModelLog(topic, admin, consumer, lambda: None, clock)
        found.scan()
    return found


class ModelLog:
    """Opening a new one and loading it is the one way to recover, whatever went wrong."""

    def __init__(
        self, topic: str, admin: Admin, consumer: Consumer, heartbeat: Heartbeat, clock: Clock
    ) -> None:
        self.partition = Partition(topic, 0)
        self.reports: Reports = {}
        self.positions: dict[Partition, Position] = {}
        self.target: Target | None = None
        self.topic_times: dict[str, int] = {}
        self.outputs: set[str] = set()
        self.resent: dict[str, int] = {}
        self.monitors: list[MonitorState] = []
        self._abstain_until = 0.0
        self._admin, self._consumer = admin, consumer
        self._heartbeat, self._clock = heartbeat, clock
        self._id, self._sequence = uuid4().hex, 0
        self._jitter = random.uniform(1, 1.5)  # so that replicas do not all snapshot at once
        self._since_snapshot, self._snapshot_time = 0, clock.monotonic()  # bytes to relearn
        self._pieces = entries.Assembler()

    def load(self, schema: Schema, settings: Settings) -> Model:
        """Open the best snapshot, then relearn the rest of the log."""
        while True:
            base, first = self.scan()
            if base.offset < first:
                raise lost(self.partition.topic, "has lost records that no snapshot covers")
            self.epoch, self._snapshot_offset = base.epoch, base.offset
            self._snapshot_size, self.reports = len(base.model), base.reports
            self._versions = base.versions
            opened = partial(snapshot.loads, base.model) if base.model else Model
            model = opened(schema, settings)
            self._start_at(base.offset)
            del base, opened  # the snapshot is as large as the model, and is about to be read again
            with suppress(Superseded):
                self.follow(model, to_end=True)
                return model

    def scan(self) -> tuple[entries.SnapshotEntry, int]:
        """Find `positions` and `target`. Returns the best snapshot, and the log's first offset."""
        first = self._admin.first_offsets([self.partition])[self.partition]
        self._start_at(first)
        best, self._covered = entries.SnapshotEntry(0, 0, {}, memoryview(b"")), ("", 0)
        self.positions, self.target, self.topic_times, in_snapshots = {}, None, {}, []
        newness = attrgetter("epoch", "offset")
        for entry, writer, sequence, end, _ in self._entries(self._to_end()):
            if isinstance(entry, entries.ImportEntry):
                self.target, entry = entry.target, entries.SnapshotEntry(end, end, {}, entry.model)
                self.topic_times = {}
                self.monitors = self.monitors if entry.model else []  # a start from nothing
            if isinstance(entry, entries.ReportsEntry):
                self._note(entry.progress)
            elif isinstance(entry, entries.SnapshotEntry):
                in_snapshots.append((entry.offset, entry.progress.positions))
                self._note(Progress(outputs=entry.progress.outputs, resent=entry.progress.resent))
                if newness(entry) >= newness(best):
                    best, self._covered = entry, (writer, sequence)
                    self.target = entry.progress.target or self.target
                    self._note(Progress(topic_times=entry.progress.topic_times))
                    self._note(Progress(monitors=entry.progress.monitors + self.monitors))
            del entry
        # An entry that is still in the log is never older than what a snapshot took from it.
        older = {at.partition: at for _, positions in sorted(in_snapshots) for at in positions}
        self.positions = older | self.positions
        return best, first

    @property
    def offset(self) -> int:
        """How far the log has been read."""
        return self._consumer.positions()[self.partition]

    def follow(self, model: Model, to_end: bool = False) -> None:
        """Learn the other writers' examples that are at hand, or all so far."""
        for read in self._entries(self._to_end() if to_end else self._at_hand()):
            self._apply(read, model)
            del read  # it may be a snapshot, and so may the next

    def write_examples(self, producer: Producer, model: Model, parts: list[Examples]) -> None:
        """Log examples that `model` has already learned."""
        packed = pack_columns(Examples.concat(parts))
        self._write(producer, entries.LearnedEntry(model.settings.mode, model.schema.kinds, packed))
        self._since_snapshot += len(packed)

    def write_reports(self, producer: Producer, reports: Reports) -> None:
        if new := {n: report for n, report in reports.items() if report != self.reports.get(n)}:
            self._write(producer, entries.ReportsEntry(new))
            self.reports |= new

    def write_progress(self, producer: Producer, progress: Progress) -> None:
        moved = [at for at in progress.positions if at != self.positions.get(at.partition)]
        target = None if progress.target == self.target else progress.target
        outputs = sorted(set(progress.outputs) - self.outputs)
        news = Progress(target, moved, self._later(progress.topic_times), outputs)
        if news != Progress():
            self._write(producer, entries.ReportsEntry({}, news))
            self._note(news)

    def commit_monitor(self, producer: Producer, state: MonitorState) -> None:
        """Call between transactions."""
        producer.begin()
        self._write(producer, entries.ReportsEntry({}, news := Progress(monitors=[state])))
        producer.commit()
        self._since_snapshot += len(state.data)
        self._note(news)

    def snapshot_if_due(self, producer: Producer, model: Model) -> None:
        """Call between transactions, when the model holds committed work alone."""
        if not self._snapshot_is_due(model):
            return
        now, versions = self._clock.time(), self._versions
        expired = [each for each in versions if each[0] < now - _ROW_SECONDS][-1:]
        versions = expired + [each for each in versions if each[0] >= now - _ROW_SECONDS]
        if not versions or now - versions[-1][0] >= _DAY_SECONDS:
            versions.append((now, model.version))
        stored = memoryview(snapshot.dumps(model, rows_from=expired[0][1] if expired else 0))
        positions, outputs = list(self.positions.values()), sorted(self.outputs)
        progress = Progress(
            self.target, positions, self.topic_times, outputs, self.resent, self.monitors
        )
        entry = entries.SnapshotEntry(
            self.epoch, self.offset, self.reports, stored, progress, versions
        )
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

    def _snapshot_is_due(self, model: Model) -> bool:
        now, since = self._clock.monotonic(), self._since_snapshot
        age, enough = now - self._snapshot_time, max(SNAPSHOT_BYTES, 4 * self._snapshot_size)
        if self._pieces.unfinished or (now < self._abstain_until and since < 8 * enough):
            return False
        undated = self._clock.time() - self._versions[-1][0] if self._versions else age
        return (
            since > enough * self._jitter
            or (since > 0 and age > SNAPSHOT_SECONDS * self._jitter)
            or (model.version > 0 and undated > _DAY_SECONDS + SNAPSHOT_SECONDS * self._jitter)
        )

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
            for key, value, offset in zip(polled.keys, polled.values, polled.offsets, strict=True):
                if key != own and (read := self._pieces.add(value or b"", offset)):
                    yield read
                    del read

    def _apply(self, read: entries.ReadEntry, model: Model) -> None:
        entry = read.entry
        if isinstance(entry, entries.ImportEntry):
            raise Superseded
        if isinstance(entry, entries.ReportsEntry):
            self._note(entry.progress)
        if isinstance(entry, entries.SnapshotEntry):
            self._saw(entry)
        elif read.writer != self._covered[0] or read.sequence > self._covered[1]:
            self._since_snapshot += read.size + _ENTRY_BYTES
            if isinstance(entry, entries.ReportsEntry):
                self.reports |= entry.reports
            else:
                snapshot.check_fit(entry.features, entry.mode, model.schema, model.settings)
                if entry.features.keys() - model.schema.kinds.keys():
                    self._abstain_until = self._clock.monotonic() + _DEPLOY_SECONDS
                model.learn(unpack_columns(entry.examples, Schema(entry.features), model.schema))

    def _note(self, progress: Progress) -> None:
        """Of two configs that claim one name at once, the first in the log keeps it."""
        self.positions |= {at.partition: at for at in progress.positions}
        self.topic_times |= self._later(progress.topic_times)
        for state in progress.monitors:  # an older one stays only for partitions that it alone has
            left = [(old, set(old.partitions) - set(state.partitions)) for old in self.monitors]
            self.monitors = [replace(old, partitions=sorted(own)) for old, own in left if own]
            self.monitors.append(state)
        self.outputs.update(progress.outputs)
        self.resent |= {
            key: at for key, at in progress.resent.items() if at > self.resent.get(key, 0)
        }
        label = self.target and self.target.label
        if progress.target and (not label or label == progress.target.label):
            self.target = progress.target

    def _later(self, times: dict[str, int]) -> dict[str, int]:
        return {topic: t for topic, t in times.items() if t > self.topic_times.get(topic, NEVER)}

    def _saw(self, entry: entries.SnapshotEntry) -> None:
        if entry.epoch == self.epoch and entry.offset >= self._snapshot_offset:
            self._snapshot_offset, self._snapshot_size = entry.offset, len(entry.model)
            self._since_snapshot, self._snapshot_time = 0, self._clock.monotonic()
            self._versions = entry.versions or self._versions
