"""When a partition has read every label that was sent before a given one."""

import math

from stream_nb.clock import Clock
from stream_nb.kafka.consuming import reached
from stream_nb.kafka.protocols import Admin, Offsets

# After an outage its labels come in one delivery, in any order and later than `grace`.
_SETTLE_SECONDS = 3.0  # without a straggler, then that delivery counts as whole
_LONGEST_SECONDS = 60.0
_STILL_SECONDS = 1.0  # without input, then a last round tells the join that no event is unread


class LagCheck:
    """Works in rounds: take the newest label time, then the end offsets, then read up to those."""

    def __init__(self, admin: Admin, grace: int, clock: Clock) -> None:
        self._admin, self.grace, self._clock = admin, grace, clock
        self._settle = min(_SETTLE_SECONDS, grace / 1000)

    def reset(self) -> None:
        self._time: int | None = None  # of the present round, or else of the last
        self._began = self._quiet_from = 0.0
        self._settling = False
        self._positions: Offsets = {}
        self._still_from = math.inf
        self._ends: dict[int, Offsets] = {}  # of the partitions that have not finished the round

    def straggler(self) -> None:
        """A label came that is more than `grace` older than the newest."""
        self._quiet_from = self._clock.monotonic() + self._settle

    def step(self, label_time: int, event_time: int, positions: Offsets) -> dict[int, int]:
        """Return the partitions that have just finished a round, with its label time."""
        now = self._clock.monotonic()
        if positions != self._positions:
            self._positions, self._still_from = positions, now + _STILL_SECONDS
        wanted = self._time is None or label_time > self._time or now > self._still_from
        if wanted and not (self._settling or self._ends):
            if now > self._still_from:
                self._still_from = math.inf
            newest = max(label_time, event_time)
            if self._time is None or newest - self._time > self.grace:
                self.straggler()
            self._time, self._began, self._settling = label_time, now, True
        if self._settling and now >= min(self._quiet_from, self._began + _LONGEST_SECONDS):
            self._settling = False
            for partition, end in self._admin.end_offsets(positions).items():
                self._ends.setdefault(partition.number, {})[partition] = end
        done = [number for number, ends in self._ends.items() if reached(positions, ends)]
        for number in done:
            del self._ends[number]
        return {} if self._time is None else dict.fromkeys(done, self._time)
