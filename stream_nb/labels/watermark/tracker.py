"""Applies what the service knows of Kafka to the watermarks of its partitions."""

import logging
from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from stream_nb.clock import Clock
from stream_nb.columns.batch import FOREVER, NEVER, Batch
from stream_nb.kafka.consuming import reached
from stream_nb.kafka.lag import LagCheck
from stream_nb.kafka.protocols import Messages, Offsets
from stream_nb.labels.watermark.delivery import Delivery
from stream_nb.labels.watermark.lookahead import Lookahead
from stream_nb.labels.watermark.partitioning import KeyCheck, mismatch
from stream_nb.labels.watermark.reports import LabelReport, Reports
from stream_nb.labels.watermark.watermark import Watermark, newest_among, newest_event, newest_label

log = logging.getLogger(__name__)

_ROUND_SECONDS = 0.25  # between two rounds of the lag check
_PAUSE_SECONDS = 3.0  # before trusting a leap, so that disorder has time to show
_METADATA_MS = 600_000  # how long a producer may go on with the old partition count


class WatermarkTracker:
    """Lasts for one assignment. `reports` are the latest for all partitions, whoever owns them."""

    def __init__(
        self,
        watermarks: dict[int, Watermark],
        reports: Reports,
        width: int,
        grace: int,
        delivery: Delivery,
        lag_check: LagCheck,
        clock: Clock,
    ) -> None:
        self._watermarks, self._width, self._grace = watermarks, width, grace
        self._delivery, self._lag_check, self._clock = delivery, lag_check, clock
        self._event_keys = KeyCheck(width, {n: r.event_keying for n, r in reports.items()}, 64)
        self._label_keys = KeyCheck(width, {n: r.label_keying for n, r in reports.items()}, 1_024)
        self._newest = self._stated = self._applied = NEVER  # over all replicas
        self._round = NEVER, NEVER, 0.0  # those two, and the time, when the last round began
        self._read_until = self._backlog_until = NEVER
        self._lookahead: Lookahead | None = None
        self._merged: tuple[Offsets, float] | None = None  # where that backlog ends, as of when
        self._in_history = any(report.in_history for report in reports.values())
        self.misaligned = False
        for watermark in watermarks.values():
            watermark.times = replace(watermark.times, width=watermark.times.width or width)
        self._hear(reports)

    @property
    def label_lag(self) -> float | None:
        """The seconds by which labels trail events."""
        events = newest_event(self._watermarks.values())
        return None if NEVER in (events, self._newest) else max(0, events - self._newest) / 1000

    def look_ahead(self, backlog: Iterable[tuple[Messages, Batch]]) -> None:
        """Reading the backlog in advance is as good as a round of the lag check."""
        if self._resized():
            return
        began, statements = self._clock.time(), [NEVER]

        def observed() -> Iterator[tuple[Messages, Batch]]:
            for messages, batch in backlog:
                self.observe(batch)
                statements.extend(
                    min(t, int(began * 1000)) + self._grace for t in batch.statements.values()
                )
                yield messages, batch

        self._lookahead = Lookahead(observed(), self._grace if self._width == 1 else None)
        newest, stated = self._delivery.newest, max(statements)
        self._delivery.trust_backlog(max(newest_event(self._watermarks.values()), self._newest))
        self._backlog_until = self._delivery.complete_until(newest, stated, began)

    def follow_merged(self, ends: Offsets) -> None:
        """A backlog that is merged by event time leaves no label behind, so needs no look ahead."""
        known_until = max(newest_event(self._watermarks.values()), self._newest)
        if self._in_history or self._delivery.has_kept_up(known_until):
            self._merged = ends, self._clock.time()

    def observe(self, batch: Batch) -> None:
        self._event_keys.observe(batch, batch.events.has_features)
        self._label_keys.observe(batch, ~batch.events.has_features)
        self._delivery.observe(batch)

    def before_batch(
        self, before: Offsets, after: Offsets, reports: Reports, scores_due: bool = False
    ) -> None:
        """Say how far each watermark may run in the batch between these positions."""
        aligned = self._aligned(self._hear(reports))
        if self._merged:
            self._follow(*self._merged, before, scores_due)
        caught_up = aligned and not scores_due and self._check_lag(before)
        limits = self._lookahead.limits(before, after) if self._lookahead else {}
        for number, watermark in self._watermarks.items():
            in_backlog = min(self._backlog_until, limits.get(number, FOREVER))
            watermark.unread = max(self._read_until, in_backlog)
            # Its own labels count from its next event on, wherever a batch ends, as in `replay`.
            elsewhere = self._newest > max(self._applied, watermark.times.newest_label)
            if caught_up or elsewhere:
                watermark.advance(self._newest, idle=caught_up)
        self._applied = self._newest

    def own_reports(self) -> Reports:
        newest = max(newest_label(self._watermarks.values()), self._newest)
        delivery = self._delivery
        return {
            number: LabelReport(
                None if newest == NEVER else newest,
                self._event_keys.facts(number),
                self._label_keys.facts(number),
                watermark.times.last_label,
                watermark.times.stated,
                self._merged is not None,
                delivery.gapless_until,
                delivery.disordered_at,
                delivery.overdue_at,
            )
            for number, watermark in self._watermarks.items()
        }

    def _follow(self, ends: Offsets, began: float, positions: Offsets, scores_due: bool) -> None:
        """History may skip dates. It is trusted unless it is a catch-up that is still coming."""
        delivery = self._delivery
        delivery.gapless_until = max(delivery.gapless_until, self._newest)
        self._backlog_until = FOREVER if delivery.is_orderly(began) else self._stated
        if reached(positions, ends) and not scores_due:
            self._merged = None
            self._backlog_until = delivery.complete_until(self._newest, self._stated, began)

    def _hear(self, reports: Reports) -> Collection[LabelReport]:
        known = (reports | self.own_reports()).values()
        newest = (NEVER if each.label_time is None else each.label_time for each in known)
        self._newest = newest_among(newest, (each.last_label for each in known))
        self._stated = max((each.stated for each in known), default=NEVER)
        self._delivery.hear([*known, *reports.values()])  # also what earlier owners had seen
        return known

    def _check_lag(self, positions: Offsets) -> bool:
        """Whether a round has just finished. One at rest says that no event is unread."""
        check, now = self._lag_check, self._clock.time()
        may_start = not check.running and now >= self._round[2] + _ROUND_SECONDS
        if may_start and (check.came_to_rest(positions) or self._newest > self._read_until):
            self._round = self._newest, self._stated, now
            leaps = self._newest - max(self._read_until, self._stated) > self._grace
            check.start(min(_PAUSE_SECONDS, self._grace / 1000) if leaps else 0)
        if not check.finished(positions):
            return False
        self._read_until = self._delivery.complete_until(*self._round)
        void_until = newest_event(self._watermarks.values()) + _METADATA_MS
        for watermark in self._resized():
            log.warning(
                "The input has more partitions, so the predictions that wait are not learned"
            )
            watermark.times = replace(watermark.times, width=self._width, void_until=void_until)
        return True

    def _resized(self) -> list[Watermark]:
        """With more partitions, a label no longer lands where its earlier predictions wait."""
        return [each for each in self._watermarks.values() if each.times.width != self._width]

    def _aligned(self, reports: Collection[LabelReport]) -> bool:
        problem = mismatch(reports)
        if problem and not self.misaligned:
            log.error(
                "Events and labels are not partitioned alike: %s. Defaults are held back. Key "
                "both by id with one partitioner, then send the misplaced labels again.",
                problem,
            )
        self.misaligned = problem is not None
        if problem:
            self._lag_check.cancel()
            self._read_until = self._backlog_until = NEVER
            self._merged = None
        return not problem
