"""Keeps a snapshot now and then. Work goes on if it cannot."""

import logging
import math
from dataclasses import replace

from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.errors import StreamNBError
from stream_nb.kafka.protocols import Offsets, Partition
from stream_nb.monitoring.monitor import Monitor
from stream_nb.monitoring.status import KeptSnapshot, Status
from stream_nb.service.model_log.kept_snapshots import DAY, HOUR, History
from stream_nb.service.stores.model_store import ModelStore
from stream_nb.service.stores.state_store import Connection, StateStore

log = logging.getLogger(__name__)

_YOUNG_SECONDS = 5.0  # at least, between the snapshots of a model that keeps doubling
_BACKLOG_RECORDS = 20_000  # with more to read, only the hourly ones are taken
_RETRY_SECONDS = 300.0
_LISTING_SECONDS = 300.0


class HistoryStore(StateStore):
    """Of several replicas, the one that owns the first input partition does it."""

    def __init__(self, config: Config, engine: Engine, model: ModelStore, monitor: Monitor) -> None:
        self._config, self._engine, self._model, self._monitor = config, engine, model, monitor
        self._first, self._is_keeper = Partition(config.input_topics[0], 0), False
        self._kept: list[KeptSnapshot] = []
        self._listed_at, self._epoch = -math.inf, 0
        self._failed_at, self._since, self._lag = -math.inf, 0.0, 0

    def restore(self, connection: Connection, starts: Offsets) -> None:
        if self._first in starts and not self._is_keeper:
            self._listed_at, self._since = -math.inf, connection.clock.time()
        self._is_keeper = self._first in starts

    def maintain(self, connection: Connection) -> None:
        clock, epoch = connection.clock, self._model.log.epoch
        is_stale = clock.monotonic() > self._listed_at + _LISTING_SECONDS or epoch != self._epoch
        if clock.monotonic() < self._failed_at + _RETRY_SECONDS:
            return
        history = History(
            self._config, connection.client, connection.admin, clock, connection.heartbeat
        )
        try:
            if is_stale:
                history.create()
                self._kept, self._epoch = history.snapshots(), epoch
                self._listed_at = clock.monotonic()
            if self._is_keeper and self._is_due(clock.time()):
                loss = self._monitor.recent_log_loss()
                self._kept = history.keep(self._engine.model, self._config.target, "", loss)
            self._failed_at = -math.inf
        except StreamNBError as error:
            log.warning("No snapshot can be kept for a rollback: %s", error)
            self._failed_at = clock.monotonic()

    def report(self, status: Status) -> Status:
        self._lag = status.lag
        return replace(status, history=self._kept, history_failing=self._failed_at > -math.inf)

    def _is_due(self, now: float) -> bool:
        """An idle model is kept again daily, since that is also when old snapshots are dropped."""
        model, last = self._engine.model, self._kept[-1] if self._kept else None
        if len(model.classes) < 2 or now < self._since + 2:  # the lag is known by then
            return False
        is_young = not last or model.version >= 2 * last.examples or bool(last.cause)
        if is_young and self._lag < _BACKLOG_RECORDS:
            return not last or now - last.time >= _YOUNG_SECONDS
        has_changed = not last or model.version != last.examples
        return now - (last.time if last else self._since) >= (HOUR if has_changed else DAY)
