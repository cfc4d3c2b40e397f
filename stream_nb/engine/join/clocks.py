"""How far a partition's events and labels have come, and so which examples are due."""

from __future__ import annotations

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from stream_nb.engine.join.arrivals import Arrivals
from stream_nb.model.rows import MISSING, Ints

NEVER, FOREVER = -(2**62), 2**62  # with room to add and subtract durations


class Clocks(Struct, frozen=True):
    """Event times in milliseconds. The field names are part of the stored format."""

    newest_label: int = NEVER
    labels: int = NEVER  # labels are taken to be complete up to here
    last_event: int = NEVER
    events: int = NEVER  # the newest time that two events in a row have reached
    idle: bool = False  # no events are unread, so theirs is not the clock to wait for
    horizon: int = NEVER  # all examples up to here are due, and no more of them are taken
    wave: int | None = None  # examples up to here are being learned, before any other record

    def at_rest(self, hold: int, span: int) -> Clocks:
        """Apply what `advance` and `hold` have said since the last record."""
        horizon = min(self.labels, hold, self.events) - span
        return replace(self, horizon=horizon) if horizon > self.horizon else self

    def cutoff(self, hold: int, span: int) -> int:
        """The time up to which examples are due."""
        events = FOREVER if self.idle else self.events
        return max(self.horizon, min(self.labels, hold, events) - span)

    def run(self, arrivals: Arrivals, hold: int, span: int) -> tuple[Ints, Clocks]:
        """The horizon before each arrival and after the last, and the clocks at the end.

        Only an event with features moves the horizon, so an export of labels is read whole
        before it counts, in whatever order it comes.
        """
        label_times = np.where(arrivals.labels != MISSING, arrivals.times, NEVER)
        newest = np.maximum.accumulate(np.append(self.newest_label, label_times))
        horizons = np.full(len(newest), self.horizon)
        clocks = replace(self, newest_label=int(newest[-1]))
        scored = np.flatnonzero(arrivals.rows != MISSING)
        if not len(scored):
            return horizons, clocks
        times = np.append(self.last_event, arrivals.times[scored])
        events = np.maximum.accumulate(np.maximum(np.minimum(times[:-1], times[1:]), self.events))
        labels = np.maximum(newest[scored], self.labels)
        horizons[scored + 1] = np.minimum(np.minimum(labels, events), hold) - span
        np.maximum.accumulate(horizons, out=horizons)
        return horizons, replace(
            clocks,
            labels=int(labels[-1]),
            last_event=int(times[-1]),
            events=int(events[-1]),
            idle=False,
            horizon=int(horizons[-1]),
        )
