"""Applies what the service knows of Kafka to the watermarks of its partitions."""

import logging
from collections.abc import Collection, Iterable

from stream_nb.columns.batch import Batch
from stream_nb.kafka.protocols import Messages, Offsets
from stream_nb.labels.watermark.lag import LagCheck
from stream_nb.labels.watermark.lookahead import Lookahead
from stream_nb.labels.watermark.partitioning import KeyCheck, LabelReport, Reports, mismatch
from stream_nb.labels.watermark.watermark import NEVER, Watermark, newest_event, newest_label

log = logging.getLogger(__name__)


class WatermarkTracker:
    """Lasts for one assignment. `reports` are the latest for all partitions, whoever owns them."""

    def __init__(
        self, watermarks: dict[int, Watermark], reports: Reports, width: int, lag_check: LagCheck
    ) -> None:
        self._watermarks, self._width = watermarks, width
        self._lag_check, self._grace = lag_check, lag_check.grace
        self._event_keys = KeyCheck(width, {n: r.event_keying for n, r in reports.items()}, 64)
        self._label_keys = KeyCheck(width, {n: r.label_keying for n, r in reports.items()}, 1_024)
        self._newest = self._applied = NEVER  # label times: in any replica, and in our watermarks
        self._lookahead: Lookahead | None
        self._hold_all()
        self.misaligned = False

    @property
    def label_lag(self) -> float | None:
        """The seconds by which labels trail events."""
        events = newest_event(self._watermarks.values())
        return None if NEVER in (events, self._newest) else max(0, events - self._newest) / 1000

    def look_ahead(self, backlog: Iterable[tuple[Messages, Batch]]) -> None:
        checked = ((messages, self._check_keys(batch)) for messages, batch in backlog)
        self._lookahead = Lookahead(checked, self._grace if self._width == 1 else None)

    def before_batch(self, before: Offsets, after: Offsets, reports: Reports) -> None:
        """Say how far each watermark may run in the batch between these positions."""
        known = (reports | self.own_reports()).values()
        self._newest = max((r.label_time for r in known if r.label_time is not None), default=NEVER)
        caught_up = {}
        if not self._aligned(known):
            self._hold_all()
        elif self._newest != NEVER:
            events = newest_event(self._watermarks.values())
            caught_up = self._lag_check.step(self._newest, events, before)
        self._read_until |= caught_up
        limits = self._lookahead.limits(before, after) if self._lookahead else {}
        for number, watermark in self._watermarks.items():
            watermark.unread = max(self._read_until[number], limits.get(number, NEVER))
            if number in caught_up or self._newest != self._applied:
                watermark.advance(self._newest, idle=number in caught_up)
        self._applied = self._newest

    def observe(self, batch: Batch) -> None:
        times = self._check_keys(batch).events.times[~batch.events.has_features]
        if len(times) and times.min() < max(times.max(), self._newest) - self._grace:
            self._lag_check.straggler()

    def own_reports(self) -> Reports:
        newest = newest_label(self._watermarks.values())
        time = None if newest == NEVER else newest
        return {
            number: LabelReport(
                time, self._event_keys.facts(number), self._label_keys.facts(number)
            )
            for number in self._watermarks
        }

    def _hold_all(self) -> None:
        """Until each partition has been read to its end."""
        self._lag_check.reset()
        self._lookahead = None
        self._read_until = dict.fromkeys(self._watermarks, NEVER)

    def _check_keys(self, batch: Batch) -> Batch:
        self._event_keys.observe(batch, batch.events.has_features)
        self._label_keys.observe(batch, ~batch.events.has_features)
        return batch

    def _aligned(self, reports: Collection[LabelReport]) -> bool:
        problem = mismatch(reports)
        if problem and not self.misaligned:
            log.error(
                "Events and labels are not partitioned alike: %s. Defaults are held back. Key "
                "both by id with one partitioner, then send the misplaced labels again.",
                problem,
            )
        self.misaligned = problem is not None
        return not problem
