"""Keeps the monitor's references, alarms and recent quality in the model log."""

import logging
import time

from stream_nb.engine.outcome import Outcome
from stream_nb.errors import FormatError
from stream_nb.kafka.protocols import Offsets
from stream_nb.monitoring.monitor import Monitor
from stream_nb.monitoring.status import Status
from stream_nb.monitoring.verdicts import Verdict
from stream_nb.service.model_log.positions import MonitorState
from stream_nb.service.stores.model_store import ModelStore
from stream_nb.service.stores.state_store import Connection, StateStore

log = logging.getLogger(__name__)

_SAVE_SECONDS = 5.0
_SAVE_SHARE = 0.002  # of the loop's time, at most
_BYTES_A_SECOND = 20_000


class MonitorStore(StateStore):
    """The monitor sees a batch only after its commit, so it is saved in a transaction of its own.

    Each replica saves its own under its partitions. Whoever has none yet takes over from those.
    """

    def __init__(self, monitor: Monitor, model: ModelStore) -> None:
        self._monitor, self._model = monitor, model
        self._partitions: list[int] = []
        self._has_changed = self._is_urgent = False
        self._next_save = self._next_verdicts = 0.0
        self._verdicts: list[Verdict] = []

    def restore(self, connection: Connection, starts: Offsets) -> None:
        had, self._partitions = self._partitions, sorted({each.number for each in starts})
        gained, states = set(self._partitions) - set(had), self._model.log.monitors
        theirs = [state for state in states if gained.intersection(state.partitions)]
        alarmed = [state for state in theirs if state.is_alarmed]
        if not had:
            self._load((alarmed or theirs or states)[-1:])
        elif not self._is_alarmed():
            self._load(alarmed[-1:])
        self._has_changed |= bool(gained and states)

    def flush(self, connection: Connection, outcomes: list[Outcome], ends: Offsets) -> None:
        self._has_changed |= bool(outcomes)

    def maintain(self, connection: Connection) -> None:
        if self._is_urgent or connection.clock.monotonic() >= self._next_save:
            self.finish(connection)

    def finish(self, connection: Connection) -> None:
        if self._has_changed and self._partitions:
            began, data = time.thread_time(), self._monitor.dumps()
            pause = max((time.thread_time() - began) / _SAVE_SHARE, len(data) / _BYTES_A_SECOND)
            state = MonitorState(self._partitions, self._is_alarmed(), data)
            self._model.log.commit_monitor(connection.producer, state)
            self._has_changed = self._is_urgent = False
            self._next_save = connection.clock.monotonic() + max(pause, _SAVE_SECONDS)

    def report(self, status: Status) -> Status:
        """Verdicts are taken here too, so that they know when they began though nobody looked."""
        if (now := status.clock.monotonic()) >= self._next_verdicts:
            before, self._verdicts = self._verdicts, self._monitor.verdicts(status)[:2]
            self._is_urgent |= [v.tone for v in before] != [v.tone for v in self._verdicts]
            self._next_verdicts = now + 1
        return status

    def _is_alarmed(self) -> bool:
        return any(verdict.tone == "bad" for verdict in self._verdicts)

    def _load(self, states: list[MonitorState]) -> None:
        for state in states:
            try:
                self._monitor.load(state.data)
            except FormatError as error:
                log.warning("Drift is watched from a new reference: %s", error)
