"""What the service loop does for the label join, at each of its steps."""

import logging
from contextlib import closing

from stream_nb.config import LabelsConfig
from stream_nb.engine.join.clocks import NEVER
from stream_nb.engine.join.join import LabelJoin
from stream_nb.engine.outcome import Outcome
from stream_nb.events.batch import Events, Records
from stream_nb.kafka.labels.clock import LabelClock
from stream_nb.kafka.labels.keying import Keying, mismatch
from stream_nb.kafka.labels.lookahead import Lookahead
from stream_nb.kafka.labels.waiting import WaitingLog
from stream_nb.kafka.model_log.entries import Note
from stream_nb.kafka.model_log.log import ModelLog
from stream_nb.kafka.port import Admin, Client, Offsets, Writer
from stream_nb.kafka.reading import Pulse, read_to
from stream_nb.kafka.replica import Replica

log = logging.getLogger(__name__)


class LateLabels:
    """Lasts for one assignment. Replicas share what they see as notes in the model log."""

    def __init__(self, replica: Replica, client: Client, admin: Admin, starts: Offsets) -> None:
        labels, join = replica.config.labels, replica.engine.join
        assert labels is not None and join is not None
        self._labels: LabelsConfig = labels
        self._join: LabelJoin = join
        self._config, self._status = replica.config, replica.status
        self._client, self._admin, self._starts = client, admin, starts
        self._numbers = sorted({partition.number for partition in starts})
        self._waiting = WaitingLog(replica, join, client, admin)
        self._ahead: Lookahead | None
        self._distrust()
        self._newest: int | None = None  # label time, in any replica
        self._told: int | None = None

    def take_over(self, notes: dict[int, Note], pulse: Pulse) -> None:
        self._waiting.restore(self._numbers, pulse)
        width = self._admin.partition_counts()[self._config.waiting_topic]
        self._event_keys = Keying(width, {n: note.event_keying for n, note in notes.items()}, 64)
        self._label_keys = Keying(width, {n: note.label_keying for n, note in notes.items()}, 1_024)
        ends = self._admin.end_offsets(self._starts, stable=True) if self._labels.default else {}
        with closing(self._client.reader()) as reader:
            reader.assign(self._starts)
            batches = read_to(reader, ends, pulse)
            grace = self._labels.grace_ms if width == 1 else None
            self._ahead = Lookahead(self._config, grace, batches, self._check_keys)
        self._report()

    def before_batch(self, before: Offsets, after: Offsets, notes: dict[int, Note]) -> None:
        """Say how far each partition's clock may run in the batch between these positions."""
        known = (notes | self._notes()).values()
        self._newest = max((n.label_time for n in known if n.label_time is not None), default=None)
        problem = mismatch(known)
        if problem and not self._status.misaligned:
            log.error(
                "Events and labels are not partitioned alike: %s. Defaults are held back. Key "
                "both by id with one partitioner, then send the misplaced labels again.",
                problem,
            )
        self._status.misaligned = problem is not None
        finished = {}
        if problem:
            self._distrust()
        elif self._newest is not None:
            finished = self._clock.step(self._newest, self._join.newest_event_time(), before)
        self._safe |= finished
        limits = self._ahead.limits(before, after) if self._ahead else {}
        for number, safe in self._safe.items():
            self._join.hold(number, max(safe, limits.get(number, NEVER)))
            if self._newest is not None and (number in finished or self._newest != self._told):
                self._join.advance(number, self._newest, idle=number in finished)
        self._told = self._newest
        self._report()

    def after_batch(self, writer: Writer, records: Records, outcome: Outcome) -> None:
        self._waiting.write(writer)
        self._event_keys.observe(records, outcome.scored)
        if labels := outcome.labels:
            self._label_keys.observe(records, labels)
            newest = max(int(labels.times.max()), self._newest or NEVER)
            if labels.times.min() < newest - self._labels.grace_ms:
                self._clock.straggler()

    def before_commit(self, writer: Writer, model_log: ModelLog) -> None:
        notes = {n: note for n, note in self._notes().items() if note != model_log.notes.get(n)}
        if notes:
            model_log.write_notes(writer, notes)
        self._waiting.before_commit()

    def after_commit(self) -> None:
        self._waiting.after_commit()

    def _distrust(self) -> None:
        """Hold every partition until it has been read to its end."""
        self._clock = LabelClock(self._admin, self._labels.grace_ms)
        self._safe = dict.fromkeys(self._numbers, NEVER)
        self._ahead = None

    def _check_keys(self, records: Records, events: Events) -> None:
        self._event_keys.observe(records, events.where(events.has_features))
        self._label_keys.observe(records, events.where(~events.has_features))

    def _notes(self) -> dict[int, Note]:
        time = self._join.newest_label_time()
        return {
            number: Note(time, self._event_keys.facts(number), self._label_keys.facts(number))
            for number in self._numbers
        }

    def _report(self) -> None:
        self._status.waiting = self._join.waiting
        event_time = self._join.newest_event_time()
        if event_time is not None and self._newest is not None:
            self._status.label_clock_lag = max(0, event_time - self._newest) / 1000
