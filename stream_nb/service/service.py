"""One replica: its loop, and the one answer to every Kafka failure, which is to connect again."""

import gc
import logging
import math
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from threading import Event
from typing import Any
from uuid import uuid4

import msgspec

from stream_nb.clock import Clock
from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.engine.outcome import Outcome
from stream_nb.errors import RegistryAway
from stream_nb.formats.deserializer import Records
from stream_nb.formats.json_events.json_deserializer import JsonDeserializer
from stream_nb.formats.predictions import PredictionWriter
from stream_nb.kafka.consuming import reached
from stream_nb.kafka.protocols import (
    Assignment,
    Client,
    GroupMember,
    KafkaFailure,
    Offsets,
    Partition,
)
from stream_nb.kafka.topics import (
    ensure_internal_topic,
    open_admin,
    replication_factor,
)
from stream_nb.labels.join.campaign import warm_up as warm_up_campaign
from stream_nb.labels.join.packed_rows import warm_up as warm_up_packed_rows
from stream_nb.model.model import warm_up as warm_up_model
from stream_nb.monitoring.monitor import Monitor
from stream_nb.monitoring.monitor import warm_up as warm_up_monitor
from stream_nb.monitoring.status import ServiceState, Status
from stream_nb.service.input_warnings import InputWarnings
from stream_nb.service.inputs import (
    InputQueue,
    input_width,
    offsets_from,
    starting_offsets,
)
from stream_nb.service.message_deserializer import MessageDeserializer, open_registry
from stream_nb.service.outputs import ensure_outputs, refuse_foreign, written_outputs
from stream_nb.service.stores import state_stores
from stream_nb.service.stores.bookmarks import bookmarks_of
from stream_nb.service.stores.committed_model import CommittedModel
from stream_nb.service.stores.model_store import ModelStore
from stream_nb.service.stores.state_store import Connection
from stream_nb.service.task import IDLE_SECONDS, Task
from stream_nb.service.time_merge import MergedQueue

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.5
_LAG_SECONDS = 1.0
_PATIENCE_SECONDS = 1.0  # a store that catches up for longer makes the replica unready
_SUDDEN_SECONDS = 2.0  # a failure that took longer was a timeout
_STALL_SECONDS = 40.0  # with records to read and none read, we connect again
STUCK_SECONDS = 120.0  # with no progress, the replica is unhealthy


class _Interrupted(Exception):
    """The process is stopping, or the group has taken our partitions back."""


class Service:
    """Other threads may set `stopping`, and use `status`, `monitor` and `committed`."""

    def __init__(self, config: Config, client: Client, clock: Clock = time) -> None:
        self._config, self._client, self._clock = config, client, clock
        self._transactional_id = f"{config.name}-{config.kafka.instance_id or uuid4()}"
        self.engine = Engine(config, changelog=True, clock=clock)
        self._model = ModelStore(config, self.engine)
        self._schemas = open_registry(config, config.input_topics, clock)
        self._deserializer = MessageDeserializer(config, self._schemas)
        self.monitor, self.committed = Monitor(config), CommittedModel(self.engine)
        self.stores = state_stores(
            config, self.engine, self._model, self._deserializer, self.monitor
        )
        self.stores.append(self.committed)
        self.status, self.stopping = Status(clock=clock), Event()
        self._resources = ExitStack()
        self._connection: Connection | None = None
        self._member: GroupMember | None = None
        self._assignment: Assignment | None = None
        self._task: Task | None = None
        self._new_group_offsets: Offsets = {}
        self._step_began = self._next_lag = 0.0
        self._warnings = InputWarnings(config, clock)
        self._failures: list[float] = []  # when the recent sudden ones came
        self._last_read: tuple[Offsets, float] = {}, 0.0  # input positions, and since when

    def prepare_topics(self) -> None:
        with closing(open_admin(self._client, self._config.kafka)) as admin:
            width = input_width(admin, self._config)
            replicas = replication_factor(admin, self._config.kafka, self._config.input_topics)
            ensure_outputs(admin, self._config, width, replicas)
            for topic in filter(None, (store.topic for store in self.stores)):
                ensure_internal_topic(admin, topic, replicas, width)

    def run(self) -> None:
        """Until `stopping` is set. The topics must exist."""
        warm_up(self._config)
        gc.freeze()
        with closing(self):
            while not self.stopping.is_set():
                self.step()
                gc.collect(1)  # kafka-python leaves its buffers in reference cycles
        log.info("Stopped")

    def step(self) -> None:
        """At most one transaction, so a rebalance or a stop always finds all work committed."""
        self._step_began = self._clock.monotonic()
        if self.status.stuck_at == math.inf:
            self._progress()
        try:
            self._work(self._connection or self._connect())
            self._note_registry(None)
        except _Interrupted:
            self._assignment = self._task = None
        except RegistryAway as failure:
            self._note_registry(failure)
            self._assignment = self._assignment if self._task else None
            self._progress()  # a restart would not help
            self._clock.sleep(_RETRY_SECONDS)
        except KafkaFailure as failure:
            log.warning("Kafka failed, so we go back to what is committed: %s", failure)
            if self._member and self._config.kafka.instance_id:
                self._yield_to_successor(self._member)
            self._disconnect("connecting")
            self._publish(failures=self.status.failures + 1)
            self._clock.sleep(_RETRY_SECONDS)

    def close(self) -> None:
        if self._connection and self._task and self.stopping.is_set():
            with suppress(KafkaFailure):
                for store in self.stores:
                    store.finish(self._connection)
        self._disconnect("stopping")
        for store in self.stores:
            store.close()
        self.engine.close()
        if self._schemas:
            self._schemas.client.close()

    def _note_registry(self, failure: RegistryAway | None) -> None:
        if self.status.registry_away != bool(failure):
            self.status = replace(self.status, registry_away=bool(failure))
            self._last_read = {}, 0.0
            if failure:
                log.warning("Work is paused: %s", failure)
            else:
                log.info("Work goes on")

    def _connect(self) -> Connection:
        client, hold = self._client, self._resources.enter_context
        try:
            admin = hold(closing(client.admin()))
        except KafkaFailure:
            self._progress()  # while no broker answers, a restart would not help
            raise
        # This settles our last transaction, so that the logs tell whether it committed.
        producer = hold(closing(client.producer(self._transactional_id)))
        self._consumer = hold(closing(client.consumer()))
        self._connection = Connection(client, admin, producer, self._heartbeat, self._clock)
        topics, start = self._config.input_topics, self._config.kafka.start
        self._new_group_offsets = self._new_group_offsets or offsets_from(admin, topics, start)
        self._publish(state="restoring")
        return self._connection

    def _disconnect(self, state: ServiceState) -> None:
        self._connection = self._member = self._assignment = self._task = None
        self.status = replace(self.status, state=state, partitions=0)
        for store in self.stores:
            store.abort()
        self._resources.close()

    def _yield_to_successor(self, member: GroupMember) -> None:
        """A process with our instance id fences our producer first, and our member only once it
        has loaded the model. If we reconnected at once, the two would fence each other for ever.
        So each sudden failure waits longer for the group's word, which is `Fenced`.
        """
        now = self._clock.monotonic
        if now() - self._step_began > _SUDDEN_SECONDS:
            return
        self._failures = [at for at in self._failures if at > now() - STUCK_SECONDS]
        deadline = now() + 4 * len(self._failures)
        self._failures.append(now())
        self.status = replace(self.status, state="connecting")
        with suppress(KafkaFailure):
            while now() < deadline and not self.stopping.is_set():
                member.poll(0)
                self._clock.sleep(IDLE_SECONDS)

    def _work(self, connection: Connection) -> None:
        for store in self.stores:
            store.maintain(connection)
        self._measure_lag(connection)
        if self._member is None:  # only now, so that the others serve while the model loads
            config = self._config
            member = self._client.group(config.name, config.input_topics, config.kafka.instance_id)
            self._member = self._resources.enter_context(closing(member))
        self._publish(state="running")
        assignment = self._member.poll(0 if self._task else IDLE_SECONDS)
        if assignment is not self._assignment:
            self._assignment, self._task = assignment, None
            self._publish()
            if assignment:
                self._take_over(connection, self._member, assignment)
        if self._task and (outcomes := self._task.process()):
            self._count(outcomes)
            self._progress()

    def _take_over(
        self, connection: Connection, member: GroupMember, assignment: Assignment
    ) -> None:
        """Once offsets are stable the last owner can commit no more: its work is all logged."""
        partitions, writer = sorted(assignment.partitions), self._writer()
        found = member.committed(partitions)
        written = written_outputs(connection.admin, self._config)  # a writer logs its claim first
        for store in self.stores:
            if store.topic:
                store.verify(connection, bookmarks_of(store.topic.name, found.values()))
        committed, logged = {p: at.offset for p, at in found.items()}, self._model.log.positions
        claimed = self._model.log.outputs
        has_run = found or (self.engine.model.version and not self._model.log.epoch)
        if claimed or logged or not has_run:  # or else it ran as 0.1.0, which logged neither
            refuse_foreign(self._config, written - claimed)
        starts, expired = starting_offsets(
            connection.admin, partitions, logged, committed, self._new_group_offsets
        )
        for store in self.stores:
            store.restore(connection, starts)
        config, reading = self._config, (self._consumer, self._deserializer, starts)
        is_merged = self.engine.customers and len(config.input_topics) > 1
        inputs = MergedQueue(config, connection, *reading) if is_merged else InputQueue(*reading)
        self._task = Task(config, self.engine, self.stores, connection, assignment, inputs, writer)
        self._last_read = starts, self._clock.monotonic()
        is_news = starts.keys() - logged.keys() or set(config.output_topics) - claimed
        if starts != committed or is_news:  # a start or a gap counts once
            self._task.commit_starts()
            self._count([])
        if expired:
            total = self.status.expired_records + expired
            self._publish(expired_records=total, last_expired=self._clock.time())
        self._publish(state="running")
        log.info("Serving %s", ", ".join(map(str, partitions)) or "no partition, as a spare")

    def _writer(self) -> PredictionWriter:
        if not (self._schemas and self._config.output.format == "avro"):
            return PredictionWriter(self._config)
        from stream_nb.formats.registry.avro.avro_predictions import avro_encoder

        encoder = avro_encoder(self._schemas.client, self._config.output_topics)
        return PredictionWriter(self._config, encoder)

    def _heartbeat(self) -> None:
        """Called all through a store's long job, which it ends by raising."""
        if (seconds := self._clock.monotonic() - self._step_began) > _PATIENCE_SECONDS:
            self.status = replace(self.status, state="restoring")
        if seconds > _STALL_SECONDS:  # short jobs do not count: a loop of failures repeats them
            self._progress()
        if self.stopping.is_set():
            raise _Interrupted
        if self._member and self._assignment and self._member.poll(0) is not self._assignment:
            raise _Interrupted

    def _measure_lag(self, connection: Connection) -> None:
        """This is also how an idle replica notices an outage."""
        if self._clock.monotonic() > self._next_lag:
            positions = self._task.inputs.positions if self._task else {}
            ends = connection.admin.end_offsets(
                [*positions, Partition(self._config.model_topic, 0)]
            )
            self._publish(lag=sum(max(0, ends[p] - offset) for p, offset in positions.items()))
            self._next_lag = self._clock.monotonic() + _LAG_SECONDS
            if self._task and not self.status.registry_away:
                self._check_reading(connection, positions)

    def _check_reading(self, connection: Connection, positions: Offsets) -> None:
        """Lag alone is no stall: it may lie in a producer's open transaction."""
        now = self._clock.monotonic()
        if self.status.lag and positions == self._last_read[0] and not self.engine.busy:
            if now - self._last_read[1] < _STALL_SECONDS:
                return
            if not reached(positions, connection.admin.end_offsets(positions, stable=True)):
                raise KafkaFailure("reading the input has stalled")
        self._last_read = positions, now
        self._progress()

    def _progress(self) -> None:
        self.status = replace(self.status, stuck_at=self._clock.monotonic() + STUCK_SECONDS)

    def _count(self, outcomes: list[Outcome]) -> None:
        """Counters move here alone, after a commit, so that aborted work never shows in them."""
        for outcome in outcomes:
            self.monitor.record(outcome)
            self._warnings.note(outcome)
        self._publish(commits=self.status.commits + 1, last_commit=self._clock.time())

    def _publish(self, **changes: Any) -> None:
        partitions = len(self._task.inputs.positions) if self._task else 0
        status = replace(self.status, partitions=partitions, **changes)
        for store in self.stores:
            status = store.report(status)
        self.status = status


def warm_up(config: Config) -> None:
    """Compile before joining the group: a pause of seconds would time out a transaction."""
    warm_up_model()
    warm_up_monitor()
    if config.schema_registry:
        from stream_nb.formats.registry.schema_cache import warm_up as warm_up_formats

        warm_up_formats()
    # A tombstone, and records that take the deserializer's slower path.
    wrong = msgspec.json.encode(dict.fromkeys(config.feature_schema.kinds, "?"))
    records = Records([None, wrong, wrong], str, [b"key", None, None])
    if config.labels:
        warm_up_packed_rows()
    if config.labels and config.labels.treated:
        warm_up_campaign()
    with closing(Engine(config)) as engine:
        engine.process(JsonDeserializer(config.event_fields).deserialize(records))
        if engine.customers:
            engine.customers.partitions[0].restore([], [])
            engine.customers.absent([b"key"])
