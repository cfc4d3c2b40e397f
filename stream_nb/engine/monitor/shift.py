"""How far recent histograms are from a reference, and the alarm on that distance."""

import time
from collections import deque
from typing import NamedTuple

import numpy as np
from numba import njit

from stream_nb.model.rows import Floats, Ints

BLOCK = 500  # events in one histogram; the last two are "recent"
FIRST_BLOCKS = 4  # one to skip or to fit bins on, one of reference, and two recent
REFERENCE = 20_000  # a reference grows to this many events, then stays as it is
SETTLE = 20_000  # a shift that lasts this many events becomes the new reference
HOLD_SECONDS = 900  # a busy service settles between two scrapes, so the alarm shows this long
ALARMS_KEPT = 1_000


class Alarm(NamedTuple):
    event: int  # the number of the record at which it began, from 1
    time: float  # epoch seconds


class Drift(NamedTuple):
    score: float | None  # from 0 to 1; None until there is a reference
    drifting: bool
    total: int  # alarms so far
    alarms: list[Alarm]  # the latest `ALARMS_KEPT`


class Shift:
    """Watches several streams, each of which gives one histogram a block."""

    def __init__(self, streams: int, bins: int, threshold: float) -> None:
        self._threshold = threshold
        self.blocks = np.zeros((3, streams, bins))  # oldest first: the last two are recent
        self._reference = np.zeros((streams, bins))
        self._scores = np.full(streams, np.nan)
        self._ages = np.zeros(streams, np.int64)  # events since the alarm began; 0 without one
        self._held_scores = np.zeros(streams)
        self._held_until = np.zeros(streams)
        self._counts = [0] * streams
        self._alarms: list[deque[Alarm]] = [deque(maxlen=ALARMS_KEPT) for _ in range(streams)]

    def push(self, counts: Floats, event: int) -> list[int]:
        """Take the next block's histograms and zero them. Returns the streams that settled."""
        if not _compare(
            counts, self.blocks, self._reference, self._scores, self._ages, self._threshold
        ):
            return []
        for stream in np.flatnonzero(self._ages == BLOCK).tolist():
            self._counts[stream] += 1
            self._alarms[stream].append(Alarm(event, time.time()))
        settled: list[int] = np.flatnonzero(self._ages > SETTLE).tolist()
        for stream in settled:
            self._held_scores[stream] = self._scores[stream]
            self._held_until[stream] = self._alarms[stream][-1].time + HOLD_SECONDS
            self._reference[stream] = self._ages[stream] = self._scores[stream] = 0
        return settled

    def drifting(self) -> list[bool]:
        flags: list[bool] = ((self._ages > 0) | (self._held_until > time.time())).tolist()
        return flags

    def drifts(self) -> list[Drift]:
        held = (self._ages == 0) & (self._held_until > time.time())
        scores = np.where(held, self._held_scores, self._scores).tolist()
        return [
            Drift(None if np.isnan(score) else score, drifting, count, list(alarms))
            for score, drifting, count, alarms in zip(
                scores, self.drifting(), self._counts, self._alarms, strict=True
            )
        ]


class MixDrift:
    """A change in the mix of classes, among labels or among predicted probabilities."""

    THRESHOLD = 0.1

    def __init__(self, classes: int) -> None:
        self.shift = Shift(1, classes, self.THRESHOLD)
        self._counts = np.zeros((1, classes))
        self.mix: Floats = self._counts[0]  # the open block, which the caller adds to
        self._first = True

    def close_block(self, event: int) -> None:
        if self._first:  # a new model's first scores are no reference
            self._first = False
            self.mix[:] = 0
        else:
            self.shift.push(self._counts, event)


@njit(cache=True)
def _compare(
    counts: Floats, blocks: Floats, reference: Floats, scores: Floats, ages: Ints, threshold: float
) -> bool:
    """Move every stream on by one block. Returns whether an alarm began or settled.

    The score is the Hellinger distance, less the part that sampling alone would give. Its square
    is a scaled chi-squared statistic when nothing changed, which gives that part and its spread.
    """
    news = False
    streams, bins = counts.shape
    for s in range(streams):
        m = n = 0.0
        for b in range(bins):
            m += reference[s, b]
        grows = ages[s] == 0 and m < REFERENCE
        for b in range(bins):
            blocks[0, s, b] = blocks[1, s, b]
            blocks[1, s, b] = blocks[2, s, b]
            blocks[2, s, b] = counts[s, b]
            counts[s, b] = 0
            n += blocks[1, s, b] + blocks[2, s, b]
            if grows:
                reference[s, b] += blocks[0, s, b]
                m += blocks[0, s, b]
        if min(m, n) < BLOCK / 4:
            continue
        squared, used = 0.0, 0
        smooth = 0.25 / min(m, n)  # without it, chance zeros in rare bins would count double
        for b in range(bins):
            p, q = reference[s, b] / m, (blocks[1, s, b] + blocks[2, s, b]) / n
            if p + q > 0:
                squared += (np.sqrt(p + smooth) - np.sqrt(q + smooth)) ** 2 / 2
                used += 1
        unit = (1 / m + 1 / n) / 8
        excess = max(squared - unit * (used - 1), 0.0)
        scores[s] = np.sqrt(excess)
        if ages[s] > 0:
            ages[s] = ages[s] + BLOCK if scores[s] >= threshold / 2 else 0
        elif scores[s] >= threshold and excess > unit * (20 + 6 * np.sqrt(2.0 * used)):
            ages[s] = BLOCK
        news = news or ages[s] == BLOCK or ages[s] > SETTLE
    return news
