"""Whether all records that were in Kafka at some moment have been read."""

import math
from collections.abc import Callable

from stream_nb.clock import Clock
from stream_nb.kafka.consuming import reached
from stream_nb.kafka.protocols import Offsets

_STILL_SECONDS = 1.0


class LagCheck:
    """A round looks up where the partitions end, and finishes once they are read that far."""

    def __init__(self, end_offsets: Callable[[Offsets], Offsets], clock: Clock) -> None:
        self._end_offsets, self._now = end_offsets, clock.monotonic
        self._positions: Offsets = {}
        self._still_at = self._look_up_at = math.inf
        self._ends: Offsets | None = None

    @property
    def running(self) -> bool:
        return self._look_up_at < math.inf

    def start(self, after_seconds: float) -> None:
        self._look_up_at, self._ends = self._now() + after_seconds, None

    def cancel(self) -> None:
        self._look_up_at = math.inf

    def finished(self, positions: Offsets) -> bool:
        if self._now() < self._look_up_at:
            return False
        if self._ends is None:
            self._ends = self._end_offsets(positions)
        if reached(positions, self._ends):
            self.cancel()
        return not self.running

    def came_to_rest(self, positions: Offsets) -> bool:
        """True once, when no input has come for a second."""
        if positions != self._positions:
            self._positions, self._still_at = positions, self._now() + _STILL_SECONDS
        elif self._now() > self._still_at:
            self._still_at = math.inf
            return True
        return False
