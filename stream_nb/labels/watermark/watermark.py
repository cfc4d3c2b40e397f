"""One partition's watermark. All times are event times, in milliseconds."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace
from numpy.typing import NDArray

from stream_nb.columns.batch import FOREVER, NEVER
from stream_nb.columns.rows import Ints, Mask


class StreamTimes(Struct, frozen=True):
    """The part of a watermark that is stored with the waiting predictions."""

    last_label: int = NEVER
    last_label_id: int = -1  # a few bits of its hash, too few to identify anyone
    newest_label: int = NEVER  # the newest time that two labels in a row have reached
    stated: int = NEVER  # what a producer's statement stands for
    labels: int = NEVER  # labels are taken to be complete up to here
    last_event: int = NEVER
    events: int = NEVER  # the newest time that two events in a row have reached
    idle: bool = False  # no events are unread, so there is no need to wait for them
    # Predictions up to here are due, and any more that come are too old to wait.
    due_until: int = field(default=NEVER, name="horizon")
    # Predictions up to here are being learned, ahead of any further record.
    draining: int | None = field(default=None, name="wave")
    width: int | None = None  # the input's partition count
    void_until: int = NEVER  # predictions up to here were made under another count


class Watermark:
    def __init__(self, wait: int, grace: int, unread: int, now: Callable[[], int]) -> None:
        """Labels dated from `unread` on may not have been read yet."""
        self.times, self.unread = StreamTimes(), unread
        self._span, self._grace, self._now = wait + grace, grace, now

    def complete_until(self, time: int) -> None:
        """A producer says so. No label up to then can still come, so they need no grace."""
        stated = max(self.times.stated, min(time, self._now()) + self._grace)
        newest = max(self.times.newest_label, stated)
        self.times = replace(self.times, stated=stated, newest_label=newest)

    def advance(self, label_time: int, idle: bool) -> None:
        """Labels have come this far, perhaps in another partition. `idle`: no event is unread."""
        self.times = replace(self.times, labels=max(self.times.labels, label_time), idle=idle)

    def due(self) -> int:
        """The time up to which predictions are due, between records."""
        events = FOREVER if self.times.idle else self.times.events
        return max(self.times.due_until, min(self.times.labels, self.unread, events) - self._span)

    def catch_up(self) -> None:
        """Move `due_until` by what has become known since the last record."""
        due_until = min(self.times.labels, self.unread, self.times.events) - self._span
        if due_until > self.times.due_until:
            self.times = replace(self.times, due_until=due_until)

    def preview(
        self, times: Ints, ids: Ints, is_label: Mask, is_event: Mask, labels_until: Ints
    ) -> tuple[Ints, StreamTimes]:
        """For some records: `due_until` before each and after the last, and the times at the end.

        Only an event moves it. So an export of labels is read whole before it counts, in whatever
        order it comes. `labels_until` is for records that know how far labels have come.
        """
        now = self.times
        dated = np.append(now.last_label, np.minimum(times[is_label], self._now()))
        whose = np.append(now.last_label_id, ids[is_label] & 0xFFFF)
        newest = np.append(now.newest_label, np.minimum(labels_until, self._now()))
        newest[1:][is_label] = corroborated(dated, whose)
        np.maximum.accumulate(newest, out=newest)
        due = np.full(len(newest), now.due_until)
        end = replace(now, last_label=int(dated[-1]), last_label_id=int(whose[-1]))
        end = replace(end, newest_label=int(newest[-1]))
        scored = np.flatnonzero(is_event)
        if not len(scored):
            return due, end
        times = np.append(now.last_event, times[scored])
        events = np.maximum.accumulate(np.maximum(np.minimum(times[:-1], times[1:]), now.events))
        labels = np.maximum(newest[scored], now.labels)
        due[scored + 1] = np.minimum(np.minimum(labels, events), self.unread) - self._span
        np.maximum.accumulate(due, out=due)
        return due, replace(
            end,
            labels=int(labels[-1]),
            last_event=int(times[-1]),
            events=int(events[-1]),
            idle=False,
            due_until=int(due[-1]),
        )


def corroborated(times: Ints, ids: NDArray[Any]) -> Ints:
    """For each label but the first, the time that both it and the one before have reached.

    So one wrong date counts for nothing, also if its record is sent twice.
    """
    return np.where(ids[1:] != ids[:-1], np.minimum(times[1:], times[:-1]), NEVER)


def newest_among(newest: Iterable[int], last_labels: Iterable[int]) -> int:
    """Over several partitions. Their last labels also corroborate each other."""
    return max([NEVER, *newest, *sorted(last_labels)[-2:-1]])


def newest_label(watermarks: Iterable[Watermark]) -> int:
    times = [watermark.times for watermark in watermarks]
    return newest_among((t.newest_label for t in times), (t.last_label for t in times))


def newest_event(watermarks: Iterable[Watermark]) -> int:
    return max((max(w.times.events, w.times.last_event) for w in watermarks), default=NEVER)
