"""What a replica keeps for as long as its process lives."""

import logging
import threading
import time
from typing import NamedTuple
from uuid import uuid4

from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.engine.monitor.monitor import Monitor
from stream_nb.engine.outcome import Outcome
from stream_nb.engine.status import Status
from stream_nb.events.batch import Rejection
from stream_nb.kafka.port import Offsets
from stream_nb.model.summary import FeatureSummary

log = logging.getLogger(__name__)

_WARNING_SECONDS = 60.0


class Mark(NamedTuple):
    """How much of a partition of the waiting topic the join's store is known to hold."""

    offset: int
    time: float


class Replica:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.transactional_id = f"{config.name}-{uuid4()}"
        self.engine = Engine(config, journal=True)
        self.monitor = Monitor(config)
        self.status = Status(describe=self._describe)
        self.stopping = threading.Event()
        self.model_lock = threading.Lock()  # held while the model changes
        self.new_group_offsets: Offsets = {}
        self.waiting_marks: dict[int, Mark] = {}  # by partition
        self._next_warning = 0.0

    def committed(self, outcomes: list[Outcome]) -> None:
        """Counters move here alone, so that aborted work never shows in them."""
        for outcome in outcomes:
            self.monitor.record(outcome)
            for rejection in outcome.rejections[:1]:
                self._warn(rejection)
        self.status.commits += 1
        self.status.last_commit = time.time()
        if any(len(outcome.learned) for outcome in outcomes):
            self.status.last_learned = time.time()

    def _warn(self, rejection: Rejection) -> None:
        if time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + _WARNING_SECONDS
            topic = self.config.rejected_topic
            log.warning("Rejected a record: %s. See the topic %s", rejection.detail, topic)

    def _describe(self) -> list[FeatureSummary]:
        with self.model_lock:
            return self.engine.model.describe()
