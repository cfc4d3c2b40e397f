"""Keeps the engine's model equal to the model log."""

import logging
import re
from contextlib import ExitStack, closing
from dataclasses import replace
from tempfile import NamedTemporaryFile
from typing import Any

from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.engine.fit import check_model
from stream_nb.engine.outcome import Outcome
from stream_nb.errors import StreamNBError
from stream_nb.kafka.protocols import Admin, KafkaFailure, Offsets, Partition, TopicInfo
from stream_nb.kafka.topics import ensure_internal_topic
from stream_nb.model import snapshot
from stream_nb.model.model import Model
from stream_nb.monitoring.status import ModelStatus, Status
from stream_nb.service.inputs import positions_of
from stream_nb.service.model_log.log import ModelLog, Superseded, lost, model_topic
from stream_nb.service.model_log.positions import Progress, Target
from stream_nb.service.stores.state_store import Connection, StateStore

log = logging.getLogger(__name__)

_LOST = "was deleted or has lost records"
_ESTABLISHED = 10  # examples of a class
_SUMMARY_SECONDS = 0.5
_SUMMARY_SHARE = 0.01  # of the loop's time, at most


class ModelStore(StateStore):
    """The model cannot unlearn an aborted transaction, so it is then loaded again."""

    def __init__(self, config: Config, engine: Engine) -> None:
        self.topic, self._name = model_topic(config.model_topic), config.model_topic
        self._config, self._engine, self._label = config, engine, config.events.label
        self.bookmark = ""  # the log's topic id, and an offset that it has reached
        self._info: TopicInfo | None = None
        self._inputs: dict[str, TopicInfo] = {}
        self._log: ModelLog | None = None
        self._status = ModelStatus()
        self._resources, self._next_summary = ExitStack(), 0.0

    @property
    def log(self) -> ModelLog:
        assert self._log
        return self._log

    def catch_up(self, connection: Connection, bookmarks: set[str]) -> None:
        """`bookmarks` were committed with the group's offsets."""
        self._follow(connection, to_end=True)
        if not self.log.epoch and any(self._is_behind(connection.admin, b) for b in bookmarks):
            raise lost(self._name, _LOST)

    def restore(self, connection: Connection, starts: Offsets) -> None:
        self._inputs = connection.admin.describe({partition.topic for partition in starts})

    def flush(self, connection: Connection, outcomes: list[Outcome], ends: Offsets) -> None:
        if learned := [outcome.learned for outcome in outcomes if outcome.learned]:
            self.log.write_examples(connection.producer, self._engine.model, learned)
        target = Target(self._label, list(self._engine.model.classes)) if self._label else None
        if target and self.log.target and set(target.classes) == set(self.log.target.classes):
            target = Target(self._label, self.log.target.classes)  # replicas differ in order
        self.log.write_progress(
            connection.producer, Progress(target, positions_of(ends, self._inputs))
        )
        self._check(self._engine.model)

    def abort(self) -> None:
        self._resources.close()
        self._log = None

    close = abort

    def maintain(self, connection: Connection) -> None:
        self._follow(connection)
        model, now = self._engine.model, connection.clock.monotonic
        self.log.snapshot_if_due(connection.producer, model)
        if (began := now()) >= self._next_summary:
            check_model(self._config, model, _ESTABLISHED)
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
                self.log.follow(model, to_end)
                return self._check(model)
            except Superseded:
                log.info("A model was imported")
                self._log = None
            finally:
                if model.version != self._status.version:
                    foreign = self._status.foreign_examples + model.version - before
                    self._update(foreign_examples=foreign, version=model.version)
                    self._update(last_learned=connection.clock.time())
                del model

    def _check(self, model: Model) -> None:
        assert self._info
        if self.log.target:
            self.log.target.check_label(self._label, self._name)
        if model.version:
            self.bookmark = f"{self._info.id}:{self.log.offset}"

    def _load(self, connection: Connection) -> None:
        self.abort()
        admin = connection.admin
        if self._info and not admin.describe([self._name]):
            ensure_internal_topic(admin, model_topic(self._name), self._info.replicas)
        if not (info := admin.describe([self._name]).get(self._name)):
            raise KafkaFailure(f"the topic {self._name} is missing")
        self._info = info
        empty = Model(self._engine.model.schema, self._engine.model.settings)
        if not (behind := self._is_behind(admin, self.bookmark)):
            self._engine.use(empty)  # frees the old model before the new one is opened
        consumer = connection.client.consumer()
        self._resources.enter_context(closing(consumer))
        opened = ModelLog(
            self._name, connection.admin, consumer, connection.heartbeat, connection.clock
        )
        model = opened.load(empty.schema, empty.settings)
        if behind and not opened.epoch:  # an import is a deliberate new start
            raise self._rescue(self._engine.model)
        self._engine.use(model)
        self.bookmark = ""
        self._log, self._next_summary = opened, 0.0
        self._update(version=model.version, reloads=self._status.reloads + 1)
        log.info("Loaded the model, which has learned %s examples", f"{model.version:,}")

    def _is_behind(self, admin: Admin, bookmark: str) -> bool:
        """Whether the log is another topic now, or shorter than it was."""
        assert self._info
        if not (found := re.fullmatch(r"(\S*):(\d{1,19})", bookmark)):
            return False
        [end] = admin.end_offsets([Partition(self._name, 0)]).values()
        return found[1] != self._info.id or int(found[2]) > end

    def _rescue(self, model: Model) -> StreamNBError:
        """It is not written back unasked: it may hold a transaction that was aborted."""
        if not model.version:
            return lost(self._name, _LOST)
        with NamedTemporaryFile(prefix=f"{self._name}-", suffix=".snap", delete=False) as file:
            file.write(snapshot.dumps(model))
        return lost(self._name, f"{_LOST}; our copy is saved as {file.name}")

    def _update(self, **changes: Any) -> None:
        self._status = replace(self._status, **changes)
