"""Concept drift: River's ADWIN on log loss, with an alarm only when the loss rises."""

import time
from collections import deque
from statistics import fmean
from typing import Any

from stream_nb.engine.monitor.quality import STEP
from stream_nb.engine.monitor.shift import ALARMS_KEPT, HOLD_SECONDS, Alarm, Drift

MIN_RISE = 0.2  # as a share of the earlier loss: with enough labels any rise is significant
QUIET_STEPS = 40  # after an alarm, a further rise belongs to the same drift

_FIRST_STEPS = 16  # ADWIN cannot tell much from fewer, and it is slow to import
_SCALE = STEP**0.5  # a step then varies as much as one loss, which ADWIN's bound expects
_LATEST_STEPS = 8
_STEPS_KEPT = 400


class ConceptDrift:
    def __init__(self) -> None:
        self.total = 0
        self._alarms: deque[Alarm] = deque(maxlen=ALARMS_KEPT)
        self._adwin: Any = None
        self._losses: deque[float] = deque(maxlen=_STEPS_KEPT)  # the newest that ADWIN holds
        self._sum, self._width = 0.0, 0  # of all that it holds
        self._quiet = 0

    def add(self, loss: float) -> bool:
        """Take the mean loss of one step. Returns whether it rose; the caller then sounds it."""
        self._losses.append(loss)
        self._sum += loss
        self._width += 1
        self._quiet -= 1
        if self._adwin is None:
            if self._width == _FIRST_STEPS:
                self._restart(_FIRST_STEPS)
            return False
        self._adwin.update(loss * _SCALE)
        return bool(self._adwin.drift_detected) and self._rose()

    def sound(self, event: int) -> None:
        self.total += 1
        self._alarms.append(Alarm(event, time.time()))

    def drift(self) -> Drift:
        lately = bool(self._alarms) and time.time() < self._alarms[-1].time + HOLD_SECONDS
        return Drift(None, lately, self.total, list(self._alarms))

    def _rose(self) -> bool:
        """ADWIN says only that something changed. The direction and size come from here."""
        kept = int(self._adwin.width)
        latest = list(self._losses)[-min(kept, _LATEST_STEPS) :]
        earlier = (self._sum - sum(latest)) / max(self._width - len(latest), 1)
        newer = self._adwin.estimation / _SCALE
        rose = newer > self._sum / self._width and fmean(latest) > earlier * (1 + MIN_RISE)
        alarm = rose and self._quiet <= 0
        if alarm:
            self._quiet = QUIET_STEPS
        self._restart(len(latest) if rose else kept)
        return bool(alarm)

    def _restart(self, steps: int) -> None:
        """River would start from nothing, and so miss a rise that closely follows a fall."""
        from river.drift import ADWIN

        losses = list(self._losses)[-steps:]
        self._losses = deque(losses, _STEPS_KEPT)
        self._sum, self._width = sum(losses), len(losses)
        self._adwin = ADWIN(clock=2, min_window_length=4)
        for loss in losses:
            self._adwin.update(loss * _SCALE)
