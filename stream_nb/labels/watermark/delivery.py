"""Whether the labels that have come are all that will come, up to their newest date.

Labels that come in order, and skip no more than `grace`, vouch for the dates before them. Any
others may be one part of a catch-up delivery, whose other parts can have any date. Those count
only once the delivery has been quiet for long enough.
"""

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.clock import Clock
from stream_nb.columns.batch import FOREVER, NEVER, Batch
from stream_nb.columns.events import EventId, masked, picked
from stream_nb.columns.rows import Ints, Mask
from stream_nb.columns.times import is_disordered
from stream_nb.labels.watermark.reports import LabelReport
from stream_nb.labels.watermark.watermark import corroborated, newest_among

log = logging.getLogger(__name__)

MAX_QUIET_SECONDS = 900.0


class Delivery:
    """Dates are event times in milliseconds. `disordered_at` and `overdue_at` are on the wall."""

    def __init__(
        self, wait: int, grace: int, oldest_event: int, clock: Clock, silence: bool = False
    ) -> None:
        self._silence = silence
        self._wait, self._grace, self._clock = wait, grace, clock
        self._quiet = min(grace / 1000, MAX_QUIET_SECONDS)
        self._oldest_event, self._began = oldest_event, clock.time()
        self._dates = np.arange(0)  # past `gapless_until`: the first and last in each `grace`
        self._last: dict[int, tuple[int, EventId, int]] = {}  # date, id and newest, by partition
        self._pending: tuple[int, float] | None = None  # a date that waits for quiet, since when
        self._complete = NEVER
        self.gapless_until = NEVER
        self.disordered_at = 0.0  # when a label last came over `grace` behind those before it
        self.overdue_at = 0.0  # when one last came that is so far behind the pending date

    @property
    def newest(self) -> int:
        last = self._last.values()
        return newest_among((each[2] for each in last), (each[0] for each in last))

    def hear(self, reports: Iterable[LabelReport]) -> None:
        for report in reports:
            self.gapless_until = max(self.gapless_until, report.gapless_until, report.stated)
            self.disordered_at = max(self.disordered_at, report.disordered_at)
            self.overdue_at = max(self.overdue_at, report.overdue_at)

    def observe(self, batch: Batch) -> None:
        events, now = batch.events, self._clock.time()
        self._oldest_event = int(events.times[events.has_features].min(initial=self._oldest_event))
        labels = events.labelled()
        dates, places = np.minimum(events.times[labels], int(now * 1000)), events.positions[labels]
        # Some are too old to settle anything, and some were delivered long before we began.
        matter = dates > self._complete - self._wait - self._grace
        if self._silence:  # labels are everyday events, and there are always a few late ones
            matter &= is_disordered(dates, self.newest, self._grace)
        if batch.timestamps and matter.any():
            stamps = np.array(picked(batch.timestamps, places), np.int64)
            sent_long_ago = (stamps > 0) & (stamps < (self._began - self._quiet) * 1000)
            matter &= ~sent_long_ago | (stamps <= dates + self._grace)  # that is no time of sending
        numbers, ids = batch.partition_numbers(places), np.array(masked(events.ids, labels), object)
        for number in set(numbers.tolist()):
            own = numbers == number
            if (self._behind(number, dates[own], ids[own]) & matter[own]).any():
                self.disordered_at = now
        if self._pending and (matter & (dates < self._pending[0] - self._grace)).any():
            self.overdue_at = now
        self._fill(dates)

    def trust_backlog(self, known_until: int) -> None:
        """A backlog has been observed, and will be again. It may skip dates, as history does,
        unless labels were already missing for the events that came before it.
        """
        if self.has_kept_up(known_until):
            self.gapless_until = max(self.gapless_until, self.newest)
        self._last.clear()

    def has_kept_up(self, known_until: int) -> bool:
        return known_until <= self.gapless_until + self._grace

    def is_orderly(self, at: float) -> bool:
        """Whether no label had come out of order for long enough, at that time on the wall."""
        return at - self.disordered_at >= self._quiet

    def complete_until(self, newest: int, stated: int, began: float) -> int:
        """Given `newest` and `stated` as of `began`, and that all sent before then is observed."""
        self._fill(np.arange(0))
        complete = max(self._complete, stated)
        if self.is_orderly(began):
            complete = max(complete, min(newest, self.gapless_until))
        if self._pending and began - max(self._pending[1], self.overdue_at) >= self._quiet:
            complete = max(complete, self._pending[0])
        if not self._pending or complete >= self._pending[0]:
            if newest - complete > self._wait // 2 and self._quiet >= 60:
                log.info(
                    "Labels have skipped dates or come out of order, so more may follow. "
                    "Predictions fall due after %g minutes of quiet, "
                    "or after `stream-nb send --labels-complete`.",
                    self._quiet / 60,
                )
            self._pending = (newest, self._clock.time()) if newest > complete else None
        self._complete, self.gapless_until = complete, max(self.gapless_until, complete)
        return complete

    def _behind(self, number: int, dates: Ints, ids: NDArray[Any]) -> Mask:
        """Which of one partition's labels are out of order."""
        date, who, newest = self._last.get(number, (NEVER, "", NEVER))
        pairs = corroborated(np.append(date, dates), np.append(np.array([who], object), ids))
        newest_so_far = np.maximum.accumulate(np.maximum(pairs, newest))
        self._last[number] = int(dates[-1]), ids[-1], int(newest_so_far[-1])
        return dates < newest_so_far - self._grace

    def _fill(self, dates: Ints) -> None:
        """Move `gapless_until` as far as the dates so far reach."""
        start = self.gapless_until
        dates = np.union1d(self._dates, dates[dates > start])
        if start == NEVER:  # the first label may be a whole `wait` after the first event
            start = self._oldest_event + self._wait
        ahead = np.append(start, dates[dates > start])
        reach = int(np.argmax(np.append(np.diff(ahead) > self._grace, True)))
        if reach:
            self.gapless_until = int(ahead[reach])
        dates = dates[dates > self.gapless_until]
        edges = np.diff(dates // max(self._grace, 1), prepend=NEVER, append=FOREVER) != 0
        self._dates = dates[edges[1:] | edges[:-1]]
