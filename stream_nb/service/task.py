"""The work on one assignment of partitions."""

from collections.abc import Sequence
from dataclasses import dataclass

from stream_nb.columns.batch import MAX_ID_LENGTH, Rejection
from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.engine.outcome import Outcome
from stream_nb.errors import RegistryAway
from stream_nb.formats.deserializer import KEY_SCHEMA, MAX_EVENT_BYTES, VALUE_SCHEMA
from stream_nb.formats.predictions import PredictionWriter
from stream_nb.kafka.protocols import Assignment, Messages, Partition
from stream_nb.service.inputs import InputQueue
from stream_nb.service.stores.bookmarks import as_metadata
from stream_nb.service.stores.state_store import Connection, StateStore

COMMIT_SECONDS = 0.1
BACKLOG_COMMITS = 4  # times as long, with running features: a customer is written once in each
IDLE_SECONDS = 0.05


@dataclass
class Task:
    """One transaction holds predictions, rejections, every store's changes and the offsets."""

    config: Config
    engine: Engine
    stores: Sequence[StateStore]
    connection: Connection
    assignment: Assignment
    inputs: InputQueue
    writer: PredictionWriter

    def __post_init__(self) -> None:
        self._stretch = 1

    def process(self) -> list[Outcome]:
        """Work until input runs dry or it is time to commit. No work opens no transaction."""
        outcomes: list[Outcome] = []
        engine, inputs, now = self.engine, self.inputs, self.connection.clock.monotonic
        while True:
            is_new = inputs.rest is None
            try:
                messages, batch = inputs.peek(0 if outcomes or engine.busy else IDLE_SECONDS)
            except RegistryAway:
                if not outcomes:
                    raise
                self._commit(outcomes)
                return outcomes
            for store in self.stores:
                store.prepare(inputs.positions, inputs.polled, batch if is_new else None)
            outcome = engine.process(batch) if batch or engine.busy else None
            inputs.take(len(outcome.batch) if outcome else 0)
            if outcome:
                if not outcomes:
                    self.connection.producer.begin()
                    deadline = now() + COMMIT_SECONDS * self._stretch
                outcomes.append(outcome)
                self._write(outcome, messages)
            if not outcomes:
                return []
            if (rests := inputs.drained and not engine.busy) or now() >= deadline:
                self._stretch = BACKLOG_COMMITS if engine.customers and not rests else 1
                self._commit(outcomes)
                return outcomes

    def commit_starts(self) -> None:
        self.connection.producer.begin()
        self._commit([])

    def _write(self, outcome: Outcome, messages: Messages) -> None:
        producer = self.connection.producer
        keys, predictions = self.writer.records(outcome.keys, outcome.scored, outcome.scores)
        if predictions:
            producer.send(self.config.output_topic, keys, predictions)
        if rejections := outcome.batch.rejections:
            # Copies are cut to the limits, or one huge record would fail every commit.
            rejected = messages.take(rejection.position for rejection in rejections)
            keys = [key and key[:MAX_ID_LENGTH] for key in rejected.keys()]  # noqa: SIM118
            values = [(value or b"")[:MAX_EVENT_BYTES] for value in rejected.values()]
            headers = list(map(_headers, rejections, rejected.places(), strict=True))
            for name in (KEY_SCHEMA, VALUE_SCHEMA):  # a copy cannot be read without them
                for own, schema in zip(headers, rejected.header(name), strict=True):
                    own += [(name, schema[:MAX_ID_LENGTH])] if schema else []
            producer.send(self.config.rejected_topic, keys, values, headers=headers)

    def _commit(self, outcomes: list[Outcome]) -> None:
        """Offsets go with every commit, moved or not: they are what fences a deposed replica."""
        for store in self.stores:
            store.flush(self.connection, outcomes, self.inputs.positions)
        metadata = as_metadata({s.topic.name: s.bookmark for s in self.stores if s.topic})
        self.connection.producer.send_offsets(self.inputs.positions, self.assignment, metadata)
        self.connection.producer.commit()
        for store in self.stores:
            store.commit()


def _headers(rejection: Rejection, place: tuple[Partition, int]) -> list[tuple[str, bytes]]:
    (topic, number), offset = place
    origin = {"topic": topic, "partition": number, "offset": offset}
    headers = {"reason": rejection.reason, "detail": rejection.detail, **origin}
    return [(name, str(value).encode()) for name, value in headers.items()]
