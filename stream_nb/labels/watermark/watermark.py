"""One partition's watermark. All times are event times, in milliseconds."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from stream_nb.columns.rows import Ints, Mask

NEVER, FOREVER = -(2**62), 2**62  # with room to add and subtract durations


class StreamTimes(Struct, frozen=True):
    """The part of a watermark that is stored with the waiting predictions."""

    newest_label: int = NEVER
    labels: int = NEVER  # labels are taken to be complete up to here
    last_event: int = NEVER
    events: int = NEVER  # the newest time that two events in a row have reached
    idle: bool = False  # no events are unread, so there is no need to wait for them
    # Predictions up to here are due, and any more that come are too old to wait.
    due_until: int = field(default=NEVER, name="horizon")
    # Predictions up to here are being learned, ahead of any further record.
    draining: int | None = field(default=None, name="wave")


class Watermark:
    def __init__(self, span: int, unread: int) -> None:
        """`span` is wait + grace. Labels dated from `unread` on may not have been read yet."""
        self.times, self.unread, self._span = StreamTimes(), unread, span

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

    def preview(self, times: Ints, is_label: Mask, is_event: Mask) -> tuple[Ints, StreamTimes]:
        """For some records: `due_until` before each and after the last, and the times at the end.

        Only an event moves it. So an export of labels is read whole before it counts, in whatever
        order it comes.
        """
        now = self.times
        newest = np.maximum.accumulate(
            np.append(now.newest_label, np.where(is_label, times, NEVER))
        )
        due = np.full(len(newest), now.due_until)
        end = replace(now, newest_label=int(newest[-1]))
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


def newest_label(watermarks: Iterable[Watermark]) -> int:
    return max((watermark.times.newest_label for watermark in watermarks), default=NEVER)


def newest_event(watermarks: Iterable[Watermark]) -> int:
    return max((max(w.times.events, w.times.last_event) for w in watermarks), default=NEVER)
