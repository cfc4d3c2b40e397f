"""The service loop, from one load of the model until Kafka fails or the process stops."""

import gc
import logging
import time
from contextlib import ExitStack, closing, suppress

from stream_nb.kafka.inputs import Inputs, starting_offsets
from stream_nb.kafka.labels.late import LateLabels
from stream_nb.kafka.model_log.log import Superseded, load_log
from stream_nb.kafka.port import Assignment, Client, Offsets
from stream_nb.kafka.replica import Replica
from stream_nb.kafka.transaction import Transaction

log = logging.getLogger(__name__)

COMMIT_SECONDS = 0.1
_IDLE_SECONDS = 0.05
_PROBE_SECONDS = 1.0


class Stopped(Exception):
    """The process was asked to stop."""


class _Rebalanced(Exception):
    """The group has taken our partitions back."""


class Session:
    """`resources` closes the connections when the session ends."""

    def __init__(self, replica: Replica, client: Client, resources: ExitStack) -> None:
        self._replica, self._config, self._status = replica, replica.config, replica.status
        self._client, self._engine = client, replica.engine
        self._admin = resources.enter_context(closing(client.admin()))
        self._admin.partition_counts()  # fails soonest while the broker is away
        # This settles our last transaction, so that the log tells whether it committed.
        self._writer = resources.enter_context(closing(client.writer(replica.transactional_id)))
        self._log_reader = resources.enter_context(closing(client.reader()))
        self._reader = resources.enter_context(closing(client.reader()))
        self._load()
        self._group = resources.enter_context(
            closing(client.group(self._config.name, self._config.input_topics))
        )
        self._assignment: Assignment | None = None
        self._late: LateLabels | None = None
        self._next_probe = 0.0

    def run(self) -> None:
        """Ends only by raising."""
        while True:
            self._status.ready = True
            self._assignment = self._group.poll(_IDLE_SECONDS)
            if self._assignment:
                with suppress(_Rebalanced):
                    self._serve(self._assignment)
                self._status.partitions = 0
            self._check_stop()
            self._keep_up({})

    def _serve(self, assignment: Assignment) -> None:
        inputs = self._take_over(assignment)
        while True:
            self._stretch(inputs, assignment)
            self._pulse()
            self._keep_up(inputs.positions())

    def _take_over(self, assignment: Assignment) -> Inputs:
        """Once offsets are stable the last owner can commit no more: its work is all logged."""
        partitions = sorted(assignment.partitions)
        committed = self._group.committed(partitions)
        wanted = self._replica.new_group_offsets | committed
        starts, expired = starting_offsets(self._admin, partitions, wanted)
        self._follow(to_end=True)
        if self._config.labels:
            self._late = LateLabels(self._replica, self._client, self._admin, starts)
            self._late.take_over(self._log.notes, self._pulse)
        if starts != committed:  # so that `kafka.start` and a gap each count only once
            self._commit(Transaction(self._config, self._writer), starts, assignment)
        self._status.expired_records += expired
        self._status.partitions = len(partitions)
        self._status.ready = True
        log.info("Serving %s", ", ".join(map(str, partitions)) or "no partition, as a spare")
        return Inputs(self._config, self._reader, starts)

    def _stretch(self, inputs: Inputs, assignment: Assignment) -> None:
        """Work until input runs dry or it is time to commit. No work opens no transaction."""
        transaction = None
        while True:
            before = inputs.positions() if self._late else {}
            batch, records = inputs.peek(0 if transaction or self._engine.busy else _IDLE_SECONDS)
            if self._late:
                self._late.before_batch(before, self._reader.positions(), self._log.notes)
            with self._replica.model_lock:
                outcome = self._engine.process(records) if batch or self._engine.busy else None
            inputs.take(outcome.records if outcome else 0)
            if outcome:
                transaction = transaction or Transaction(self._config, self._writer)
                transaction.add(batch, records, outcome)
                if self._late:
                    self._late.after_batch(self._writer, records, outcome)
            if transaction is None:
                return
            idle = inputs.drained and not self._engine.busy
            if idle or time.monotonic() - transaction.began > COMMIT_SECONDS:
                return self._commit(transaction, inputs.positions(), assignment)

    def _commit(self, transaction: Transaction, offsets: Offsets, assignment: Assignment) -> None:
        if self._late:
            self._late.before_commit(self._writer, self._log)
        transaction.commit(self._log, offsets, assignment)
        if self._late:
            self._late.after_commit()
        self._replica.committed(transaction.outcomes)
        gc.collect(1)  # kafka-python leaves its buffers in reference cycles

    def _keep_up(self, positions: Offsets) -> None:
        """The chores between transactions."""
        self._follow()
        if self._config.model.learn:
            self._log.snapshot_if_due(self._writer)
        if time.monotonic() > self._next_probe:  # also how an idle replica notices an outage
            ends = self._admin.end_offsets([*positions, self._log.partition])
            self._status.lag = sum(max(0, ends[p] - offset) for p, offset in positions.items())
            self._status.vocabulary = self._engine.model.vocabulary()
            self._next_probe = time.monotonic() + _PROBE_SECONDS

    def _follow(self, to_end: bool = False) -> None:
        try:
            if to_end:
                self._log.catch_up(self._pulse)
            else:
                self._log.follow()
        except Superseded:
            log.info("A model was imported")
            self._load()
        if self._log.foreign:
            self._status.foreign_examples += self._log.foreign
            self._status.last_learned, self._log.foreign = time.time(), 0
        self._status.model_version = self._engine.model.version

    def _load(self) -> None:
        self._status.ready = False
        lock = self._replica.model_lock
        self._log = load_log(self._config, self._admin, self._log_reader, lock, self._check_stop)
        self._engine.use(self._log.model)
        self._status.reloads += 1
        self._status.model_version = self._log.model.version
        self._status.ready = True
        log.info("Loaded the model, which has learned %s examples", f"{self._log.model.version:,}")

    def _pulse(self) -> None:
        """Only ever called between transactions, so a rebalance finds all work committed."""
        self._check_stop()
        if self._group.poll(0) is not self._assignment:
            raise _Rebalanced

    def _check_stop(self) -> None:
        if self._replica.stopping.is_set():
            raise Stopped
