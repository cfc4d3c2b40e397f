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
from stream_nb.kafka.protocols import KafkaFailure, Offsets, Partition, TopicInfo
from stream_nb.kafka.topics import ensure_internal_topic
from stream_nb.model import snapshot
from stream_nb.model.model import Model
from stream_nb.monitoring.status import ModelStatus, Status
from stream_nb.service.inputs import positions_of
from stream_nb.service.model_log.log import ModelLog, Superseded, lost, model_topic
from stream_nb.service.model_log.positions import Progress, Target
from stream_nb.service.stores.state_store import Connection, StateStore

log = logging.getLogger(__name__)

_BOOKMARK = re.compile(r"(?P<id>\S*):(?P<epoch>\d{1,19}):(?P<offset>\d{1,19})")
_LOST = "was deleted or has lost records"
_ESTABLISHED = 10  # examples of a class
_SUMMARY_SECONDS = 0.5
_SUMMARY_SHARE = 0.01  # of the loop's time, at most


class ModelStore(StateStore):
    """The model cannot unlearn an aborted transaction, so it is then loaded again."""

    def __init__(self, config: Config, engine: Engine) -> None:
        self.topic, self._name = model_topic(config.model_topic), config.model_topic
        self._config, self._engine = config, engine
        self._info: TopicInfo | None = None
        self._inputs: dict[str, TopicInfo] = {}
        self._log: ModelLog | None = None
        self._status = ModelStatus()
        self._resources, self._next_summary = ExitStack(), 0.0
        self._summarised: int | None = None  # the version that the status describes

    @property
    def log(self) -> ModelLog:
        assert self._log
        return self._log

    def verify(self, connection: Connection, bookmarks: set[str]) -> None:
        self._follow(connection, to_end=True)
        if any(not self._began_anew(self.log, b) for b in self._past_end(connection, bookmarks)):
            raise lost(self._name, _LOST)

    def restore(self, connection: Connection, starts: Offsets) -> None:
        self._inputs = connection.admin.describe({partition.topic for partition in starts})

    def flush(self, connection: Connection, outcomes: list[Outcome], ends: Offsets) -> None:
        if learned := [outcome.learned for outcome in outcomes if outcome.learned]:
            self.log.write_examples(connection.producer, self._engine.model, learned)
        classes = list(self._engine.model.classes)
        if self.log.target and set(classes) == set(self.log.target.classes):
            classes = self.log.target.classes  # replicas differ in order
        target = Target(self._config.target, classes)
        positions, outputs = positions_of(ends, self._inputs), self._config.output_topics
        self.log.write_progress(connection.producer, Progress(target, positions, outputs=outputs))
        self._note(self._engine.model)

    def abort(self) -> None:
        self._resources.close()
        self._log = None

    close = abort

    def maintain(self, connection: Connection) -> None:
        self._follow(connection)
        model, now = self._engine.model, connection.clock.monotonic
        self.log.snapshot_if_due(connection.producer, model)
        if model.version != self._summarised and (began := now()) >= self._next_summary:
            self._summarised = model.version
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
                return self._note(model)
            except Superseded:
                log.info("A model was imported")
                self._log = None
            finally:
                if model.version != self._status.version:
                    foreign = self._status.foreign_examples + model.version - before
                    self._update(foreign_examples=foreign, version=model.version)
                    self._update(last_learned=connection.clock.time())
                del model

    def _note(self, model: Model) -> None:
        """The log has moved on. It must still be ours, and the bookmark moves with it."""
        assert self._info
        if self.log.target:
            self.log.target.check_label(self._config.target, self._name)
        if model.version:
            self.bookmark = f"{self._info.id}:{self.log.epoch}:{self.log.offset}"

    def _load(self, connection: Connection) -> None:
        self.abort()
        admin = connection.admin
        if not (info := admin.describe([self._name]).get(self._name)):
            if self._info:
                ensure_internal_topic(admin, model_topic(self._name), self._info.replicas)
            raise KafkaFailure(f"the topic {self._name} is missing")
        self._info = info
        empty = Model(self._engine.model.schema, self._engine.model.settings)
        if not (behind := self._past_end(connection, {self.bookmark})):
            self._engine.use(empty)  # frees the old model before the new one is opened
        consumer = connection.client.consumer()
        self._resources.enter_context(closing(consumer))
        opened = ModelLog(
            self._name, connection.admin, consumer, connection.heartbeat, connection.clock
        )
        model = opened.load(empty.schema, empty.settings)
        if behind and not self._began_anew(opened, behind[0]):
            raise self._rescue(self._engine.model)
        self._engine.use(model)
        self.bookmark, self._summarised = "", None
        self._log, self._next_summary = opened, 0.0
        self._update(version=model.version, reloads=self._status.reloads + 1)
        log.info("Loaded the model, which has learned %s examples", f"{model.version:,}")

    def _past_end(self, connection: Connection, bookmarks: set[str]) -> list[re.Match[str]]:
        """Those that were made in another topic, or further on than the log now reaches."""
        assert self._info
        if not (found := list(filter(None, map(_BOOKMARK.fullmatch, bookmarks)))):
            return []
        [end] = connection.admin.end_offsets([Partition(self._name, 0)]).values()
        return [at for at in found if at["id"] != self._info.id or int(at["offset"]) > end]

    def _began_anew(self, opened: ModelLog, bookmark: re.Match[str]) -> bool:
        """Whether a model was imported since, which is a deliberate new start."""
        assert self._info
        same = (self._info.id, opened.epoch) == (bookmark["id"], int(bookmark["epoch"]))
        return bool(opened.epoch) and not same

    def _rescue(self, model: Model) -> StreamNBError:
        """It is not written back unasked: it may hold a transaction that was aborted."""
        if not model.version:
            return lost(self._name, _LOST)
        with NamedTemporaryFile(prefix=f"{self._name}-", suffix=".snap", delete=False) as file:
            file.write(snapshot.dumps(model))
        return lost(self._name, f"{_LOST}; our copy is saved as {file.name}")

    def _update(self, **changes: Any) -> None:
        self._status = replace(self._status, **changes)
