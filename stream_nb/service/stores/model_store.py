"""Keeps the engine's model equal to the model log."""

import logging
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from stream_nb.engine.engine import Engine
from stream_nb.engine.outcome import Outcome
from stream_nb.kafka.protocols import Offsets
from stream_nb.monitoring.status import ModelStatus, Status
from stream_nb.service.model_log.log import ModelLog, Superseded, model_topic
from stream_nb.service.stores.state_store import Connection, StateStore

log = logging.getLogger(__name__)

_SUMMARY_SECONDS = 0.5
_SUMMARY_SHARE = 0.01  # of the loop's time, at most


class ModelStore(StateStore):
    """The model cannot unlearn an aborted transaction, so it is then loaded again."""

    def __init__(self, topic: str, engine: Engine, snapshots: bool) -> None:
        self.topic, self._name = model_topic(topic), topic
        self._engine, self._snapshots = engine, snapshots
        self._log: ModelLog | None = None
        self._status = ModelStatus()
        self._resources, self._next_summary = ExitStack(), 0.0

    @property
    def log(self) -> ModelLog:
        assert self._log
        return self._log

    def restore(self, connection: Connection, starts: Offsets) -> None:
        self._follow(connection, to_end=True)

    def flush(self, connection: Connection, outcomes: list[Outcome]) -> None:
        if learned := [outcome.learned for outcome in outcomes if outcome.learned]:
            self.log.write_examples(connection.producer, self._engine.model, learned)

    def abort(self) -> None:
        self._resources.close()
        self._log = None

    close = abort

    def maintain(self, connection: Connection) -> None:
        self._follow(connection)
        model, now = self._engine.model, connection.clock.monotonic
        if self._snapshots:
            self.log.snapshot_if_due(connection.producer, model)
        if (began := now()) >= self._next_summary:
            self._update(features=tuple(model.describe()), vocabulary=model.vocabulary())
            self._next_summary = began + max(_SUMMARY_SECONDS, (now() - began) / _SUMMARY_SHARE)

    def report(self, status: Status) -> Status:
        return replace(status, model=self._status)

    def _follow(self, connection: Connection, to_end: bool = False) -> None:
        """Learn the other replicas' examples."""
        while True:
            if self._log is None:
                self._load(connection)
            model, before = self._engine.model, self._engine.model.version
            try:
                return self.log.follow(model, to_end)
            except Superseded:
                log.info("A model was imported")
                self._log = None
            finally:
                if model.version != self._status.version:
                    foreign = self._status.foreign_examples + model.version - before
                    self._update(foreign_examples=foreign, version=model.version)
                    self._update(last_learned=connection.clock.time())

    def _load(self, connection: Connection) -> None:
        self.abort()
        old, consumer = self._engine.model, connection.client.consumer()
        self._resources.enter_context(closing(consumer))
        opened = ModelLog(
            self._name, connection.admin, consumer, connection.heartbeat, connection.clock
        )
        self._engine.use(model := opened.load(old.schema, old.settings))
        self._log, self._next_summary = opened, 0.0
        self._update(version=model.version, reloads=self._status.reloads + 1)
        log.info("Loaded the model, which has learned %s examples", f"{model.version:,}")

    def _update(self, **changes: Any) -> None:
        self._status = replace(self._status, **changes)
