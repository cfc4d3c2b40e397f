"""Concept drift: River's ADWIN on log loss, with an alarm only when the loss rises."""

import time
from collections import deque

import numpy as np

# What `river.drift.ADWIN` wraps. That package imports `scipy.stats`: a third of our start-up.
from river._river_rust.drift import AdaptiveWindowing

from stream_nb.columns.rows import Floats
from stream_nb.monitoring.quality import STEP, SURPRISE
from stream_nb.monitoring.shift import ALARMS_KEPT, HOLD_SECONDS, Alarm, Drift

MIN_RISE = 0.2  # as a share of the earlier loss: with enough labels any rise is significant

_SCALE = STEP / SURPRISE  # ADWIN's bound expects that one label adds at most 1
_DEVIATIONS = 7  # standard errors, which is many because a million labels give many chances
_SURPRISES = 9  # extra ones; a rare class brings a few together now and then

# In steps of STEP labels:
_HISTORY = 400
_LEAST_HISTORY = 8
_SUSPICION = 20  # ADWIN starts from nothing after a change, so the search goes on for this long
_QUIET = 40  # after an alarm, a further rise belongs to the same drift
_SPANS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128])


def _adwin() -> AdaptiveWindowing:
    return AdaptiveWindowing(
        delta=0.05, clock=1, max_buckets=5, min_window_length=1, grace_period=10
    )


class ConceptDrift:
    def __init__(self) -> None:
        self.total, self.loss_before = 0, 0.0
        self.alarms: deque[Alarm] = deque(maxlen=ALARMS_KEPT)
        self.losses: deque[float] = deque(maxlen=_HISTORY)  # since the last rise
        self._step = self._quiet_until = 0
        self._search_until = _LEAST_HISTORY + _SUSPICION
        self._adwin = _adwin()

    def add(self, loss: float) -> bool:
        """Take the mean loss of one step. Returns whether it rose; the caller then alarms."""
        self.losses.append(loss)
        self._step = step = self._step + 1
        if step <= _LEAST_HISTORY:
            return False
        if self._adwin.update(loss * _SCALE):
            self._search_until, self._adwin = step + _SUSPICION, _adwin()
        if step > self._search_until or not _rose(np.array(self.losses)):
            return False
        if step >= self._quiet_until:
            self.loss_before = float(np.median(self.losses))
        self.losses.clear()
        if step < self._quiet_until:
            return False
        self._quiet_until = step + _QUIET
        return True

    def resume(self, losses: list[float]) -> None:
        """Take stored losses in place of our own."""
        self.losses = deque(losses, _HISTORY)
        self._step, self._quiet_until = len(losses), 0
        self._search_until = self._step + _LEAST_HISTORY + _SUSPICION

    def raise_alarm(self, event: int) -> None:
        self.total += 1
        self.alarms.append(Alarm(event, time.time()))

    def drift(self) -> Drift:
        lately = bool(self.alarms) and time.time() < self.alarms[-1].time + HOLD_SECONDS
        return Drift(None, lately, self.total, list(self.alarms))


def _rose(losses: Floats) -> bool:
    """Whether the last steps stand well above the ones before.

    ADWIN says only that something changed: perhaps downwards, or a little and long ago.
    """
    spans = _SPANS[: _SPANS.searchsorted(len(losses) - _LEAST_HISTORY, "right")]
    before = len(losses) - spans
    sums, squares = losses.cumsum(), (losses * losses).cumsum()
    earlier = sums[before - 1] / before
    rise = (sums[-1] - sums[before - 1]) / spans - earlier
    variance = np.maximum(squares[before - 1] / before - earlier**2, 0)
    # Where surprises are rare, a run with too few by chance also varies too little.
    variance *= losses.mean() / np.maximum(earlier, 1e-12)
    error = np.sqrt(variance * (1 / spans + 1 / before))
    surprises = rise * spans * _SCALE
    large = (rise > MIN_RISE * earlier) & (rise > _DEVIATIONS * error) & (surprises > _SURPRISES)
    return bool(large.any())
