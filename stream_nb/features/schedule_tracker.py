"""Applies what the service knows of Kafka to the schedules of its partitions.

A partition's schedule follows its own events. It is held while they may be one part of a catch-up,
and it follows the other partitions while it has none.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stream_nb.clock import Clock
from stream_nb.columns.batch import FOREVER, NEVER, Batch
from stream_nb.columns.rows import MISSING, Ints
from stream_nb.columns.times import is_disordered
from stream_nb.features.customer_store import CustomerStore
from stream_nb.features.stream_time import ELSEWHERE, EVENTS, LIMIT, OWN, REACHED, STARTED, SWEPT
from stream_nb.kafka.consuming import reached
from stream_nb.kafka.lag import LagCheck
from stream_nb.kafka.protocols import Offsets

log = logging.getLogger(__name__)

QUIET_SECONDS = 30.0  # outlasts a broker's failover; less where the period is shorter
_MIN_QUIET_SECONDS = 3.0
_MAX_HOLD_SECONDS = 900.0
_ORDERLY_RECORDS = 50_000  # in a row, which end a hold sooner


@dataclass
class _Hold:
    began: float
    renewed: float
    orderly: int = 0  # records since then


class ScheduleTracker:
    """Lasts for one assignment. `backlog` is where its partitions ended at the start."""

    def __init__(
        self,
        stores: Mapping[int, CustomerStore],
        topics: Sequence[str],
        every: int,
        backlog: Offsets,
        lag_check: LagCheck,
        clock: Clock,
    ) -> None:
        self._stores, self._topics, self._every = stores, topics, every
        self._backlog, self._lag_check, self._now = backlog, lag_check, clock.monotonic
        self._quiet = min(QUIET_SECONDS, max(_MIN_QUIET_SECONDS, every / 1000))
        self._holds = {
            number: _Hold(self._now(), self._now())
            for number, store in stores.items()
            if store.clocks.times[LIMIT] != FOREVER
        }
        self._round: dict[str, int] = {}  # the topics' times when the last round began

    def own_times(self) -> dict[str, int]:
        """How far each main topic has come, in the partition where it is furthest."""
        times: dict[str, int] = {}
        for clocks in (store.clocks for store in self._stores.values()):
            time = int(min(clocks.times[OWN], clocks.times[LIMIT]))
            for topic in map(self._topics.__getitem__, clocks.main_topics()):
                times[topic] = max(time, times.get(topic, NEVER))
        return times

    def observe(self, batch: Batch) -> None:
        """Call before the batch is processed."""
        events, width = batch.events, len(self._topics)
        feeds = (batch.partition_numbers() * width + batch.topic_numbers())[events.positions]
        feeds[~events.has_features] = MISSING
        for feed in set(feeds.tolist()) - {MISSING}:
            number, topic = divmod(feed, width)
            clocks, times = self._stores[number].clocks, events.times[feeds == feed]
            if clocks.activity[topic] < clocks.activity.max():
                continue
            newest = int(clocks.feeds[topic, EVENTS, REACHED])
            if self._is_suspect(times, newest, number in self._holds):
                hold = self._holds.setdefault(number, _Hold(self._now(), self._now()))
                hold.renewed, hold.orderly = self._now(), 0
                limit = clocks.times[SWEPT] if clocks.times[STARTED] else NEVER
                clocks.times[LIMIT] = min(clocks.times[LIMIT], limit)
            elif number in self._holds:
                self._holds[number].orderly += len(times)

    def before_batch(self, positions: Offsets, reported: Mapping[str, int]) -> None:
        """`reported` are the `own_times` of all replicas."""
        if self._backlog and reached(positions, self._backlog):
            self._backlog = {}
        self._end_holds()
        if not self._lag_check.running:
            self._round = {topic: reported.get(topic, NEVER) for topic in self._topics}
            if any(self._elsewhere(store) for store in self._stores.values()):
                self._lag_check.start(self._quiet)
        if self._lag_check.finished(positions):
            for store in self._stores.values():
                if time := self._elsewhere(store):
                    store.clocks.times[ELSEWHERE] = time

    def _is_suspect(self, times: Ints, newest: int, held: bool) -> bool:
        """History may skip dates. A feed that does has stalled, and may catch up in any order."""
        if is_disordered(times, newest, self._every):
            return True
        if held and np.mean(times < newest - self._every) > 0.5:  # however few they are
            return True
        steps = np.diff(np.maximum.accumulate(np.append(newest, times)))
        return not self._backlog and newest != NEVER and bool(steps.max() > self._every)

    def _end_holds(self) -> None:
        now = self._now()
        for number, hold in list(self._holds.items()):
            times, live = self._stores[number].clocks.times, not self._backlog
            if hold.orderly >= _ORDERLY_RECORDS or (live and now > hold.renewed + self._quiet):
                times[LIMIT] = FOREVER
                del self._holds[number]
            elif live and now > hold.began + _MAX_HOLD_SECONDS:
                log.warning("Events keep coming out of order; scores go on without the late ones")
                times[LIMIT], hold.began = times[OWN], now

    def _elsewhere(self, store: CustomerStore) -> int | None:
        """The time of its main topic in the last round, if that is further than its own."""
        clocks = store.clocks
        topics = [self._topics[place] for place in clocks.main_topics()] or self._topics
        time = max(map(self._round.__getitem__, topics))
        return time if len(store) and time > max(clocks.times[[OWN, ELSEWHERE]]) else None
