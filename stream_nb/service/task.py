"""The work on one assignment of partitions."""

from collections.abc import Sequence
from dataclasses import dataclass

from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.engine.outcome import Outcome
from stream_nb.errors import RegistryAway
from stream_nb.formats.predictions import PredictionWriter
from stream_nb.kafka.protocols import Assignment, Messages
from stream_nb.service.inputs import InputQueue
from stream_nb.service.latest_scores import LatestScores
from stream_nb.service.rejected import copy_rejected
from stream_nb.service.stores.bookmarks import as_metadata
from stream_nb.service.stores.state_store import Connection, StateStore

COMMIT_SECONDS = 0.1
BACKLOG_COMMITS = 4  # times as long; with running features, a customer is written once in each
BACKLOG_SCORES = 20_000  # and no longer than for these, which are held until the commit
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
        self._latest = LatestScores(self.config, self.engine.customers)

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
            outcome = engine.process(batch, inputs.ahead.during) if batch or engine.busy else None
            inputs.take(len(outcome.batch) if outcome else 0)
            if outcome:
                if not outcomes:
                    self.connection.producer.begin()
                    deadline = now() + COMMIT_SECONDS * self._stretch
                outcomes.append(outcome)
                self._write(outcome, messages)
            if not outcomes:
                return []
            is_full = sum(len(each.scores) for each in outcomes) >= BACKLOG_SCORES
            if (rests := inputs.drained and not engine.busy) or is_full or now() >= deadline:
                self._stretch = 1 if rests else BACKLOG_COMMITS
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
        if topic := self.config.output.latest_topic:
            published = self.writer.published(outcome.scored.times)
            if changes := self._latest.changes(outcome, published, predictions):
                producer.send(topic, list(changes), list(changes.values()))
        if (topic := self.config.output.outcomes_topic) and outcome.evaluations:
            producer.send(topic, *self.writer.outcomes(outcome.evaluations))
        if rejections := outcome.batch.rejections:
            copy_rejected(producer, self.config.rejected_topic, messages, rejections)

    def _commit(self, outcomes: list[Outcome]) -> None:
        """Offsets go with every commit, moved or not: they are what fences a deposed replica."""
        for store in self.stores:
            store.flush(self.connection, outcomes, self.inputs.positions)
        metadata = as_metadata({s.topic.name: s.bookmark for s in self.stores if s.topic})

        def commit() -> None:
            self.connection.producer.send_offsets(self.inputs.positions, self.assignment, metadata)
            self.connection.producer.commit()

        self.inputs.ahead.during(commit)
        for store in self.stores:
            store.commit()
