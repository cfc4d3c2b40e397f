"""How far recent histograms are from a reference, and the alarm on that distance."""

import time
from collections import deque
from typing import NamedTuple

import numpy as np

from stream_nb.columns.jit import compiled, inlined
from stream_nb.columns.rows import Floats, Ints

BLOCK = 500  # events in one histogram; the last two are "recent"
FIRST_BLOCKS = 4  # one to fit bins on, one of reference, and two recent
REFERENCE = 20_000  # a reference grows to this many events, then stays as it is
SETTLE = 20_000  # a shift that lasts this many events becomes the new reference
HOLD_SECONDS = 900  # a busy service settles between two scrapes, so the alarm shows this long
ALARMS_KEPT = 1_000

_BEGINS = -1  # an age, while a block is being compared


class Alarm(NamedTuple):
    event: int  # the number of the record at which it began, from 1
    time: float  # epoch seconds


class Drift(NamedTuple):
    score: float | None  # from 0 to 1; None until there is a reference
    drifting: bool
    total: int  # alarms so far
    alarms: list[Alarm]  # the latest `ALARMS_KEPT`


class Shift:
    """Watches several streams. A block brings some histograms; `owners` has their streams."""

    def __init__(self, owners: list[int], bins: int, threshold: float) -> None:
        self._owners, self._threshold = np.array(owners), threshold
        streams = max(owners) + 1
        self.blocks = np.zeros((3, len(owners), bins))  # oldest first: the last two are recent
        self._reference = np.zeros((len(owners), bins))
        self._scores = np.full(streams, np.nan)
        self._ages = np.zeros(streams, np.int64)  # events since the alarm began; 0 without one
        self._held_scores = np.zeros(streams)
        self._held_until = np.zeros(streams)
        self._counts = [0] * streams
        self._alarms: list[deque[Alarm]] = [deque(maxlen=ALARMS_KEPT) for _ in range(streams)]

    def push(self, counts: Floats, event: int) -> list[int]:
        """Take the next block's histograms and zero them. Returns those that start afresh."""
        state = self.blocks, self._reference, self._scores, self._ages
        if not _advance(counts, self._owners, self._threshold, *state):
            return []
        for stream in np.flatnonzero(self._ages == BLOCK).tolist():
            self._counts[stream] += 1
            self._alarms[stream].append(Alarm(event, time.time()))
        settled = self._ages > SETTLE
        for stream in np.flatnonzero(settled).tolist():
            self._held_scores[stream] = self._scores[stream]
            self._held_until[stream] = self._alarms[stream][-1].time + HOLD_SECONDS
        self._ages[settled] = self._scores[settled] = 0
        afresh: list[int] = np.flatnonzero(settled[self._owners]).tolist()
        self._reference[afresh] = 0
        return afresh

    def forget(self) -> None:
        """Begin a new reference with the next block."""
        self.blocks[:] = self._reference[:] = self._ages[:] = 0
        self._scores[:] = np.nan

    def drifts(self) -> list[Drift]:
        held = (self._ages == 0) & (self._held_until > time.time())
        scores = np.where(held, self._held_scores, self._scores).tolist()
        return [
            Drift(None if np.isnan(score) else score, drifting, count, list(alarms))
            for score, drifting, count, alarms in zip(
                scores, (held | (self._ages > 0)).tolist(), self._counts, self._alarms, strict=True
            )
        ]


class MixDrift:
    """A change in the mix of classes, among labels or among predicted probabilities."""

    THRESHOLD = 0.1

    def __init__(self, classes: int) -> None:
        self.shift = Shift([0], classes, self.THRESHOLD)
        self._counts = np.zeros((1, classes))
        self.mix: Floats = self._counts[0]  # the open block, which the caller adds to

    def close_block(self, event: int) -> None:
        self.shift.push(self._counts, event)


class PredictionDrift(MixDrift):
    """A young model's scores move as it learns, so they are no reference while it does."""

    MATURE = 200  # examples for each class

    def __init__(self, classes: int) -> None:
        super().__init__(classes)
        self._version = 0  # of the model, when the reference began

    def note_model(self, version: int, classes: int) -> None:
        """Call before closing a block."""
        if self._version < self.MATURE * classes and version > 1.05 * self._version:
            self._version = version
            self.mix[:] = 0
            self.shift.forget()


@compiled
def _advance(
    counts: Floats,
    owners: Ints,
    threshold: float,
    blocks: Floats,
    reference: Floats,
    scores: Floats,
    ages: Ints,
) -> bool:
    """Move every stream on by one block. Returns whether an alarm began or settled."""
    news, bins = False, counts.shape[1]
    for stream in range(len(scores)):
        scores[stream] = np.nan
    for h, stream in enumerate(owners):
        held = 0.0
        for b in range(bins):
            held += reference[h, b]
        for b in range(bins):
            blocks[0, h, b], blocks[1, h, b] = blocks[1, h, b], blocks[2, h, b]
            blocks[2, h, b], counts[h, b] = counts[h, b], 0.0
            if ages[stream] <= 0 and held < REFERENCE:
                reference[h, b] += blocks[0, h, b]
        score, certain = _distance(reference, blocks, h)
        if np.isnan(scores[stream]) or score > scores[stream]:
            scores[stream] = score
        if ages[stream] == 0 and score >= threshold and certain:
            ages[stream] = _BEGINS
    for stream, age in enumerate(ages):
        if age == _BEGINS:
            ages[stream] = BLOCK
        elif age > 0:
            ages[stream] = 0 if scores[stream] < threshold / 2 else age + BLOCK
        news = news or age == _BEGINS or ages[stream] > SETTLE
    return news


@inlined
def _distance(reference: Floats, blocks: Floats, h: int) -> tuple[float, bool]:
    """The Hellinger distance less what sampling alone would give, and whether it is past doubt.

    When nothing changed, its square is a scaled chi-squared statistic, which gives both.
    """
    m = n = 0.0
    for b in range(reference.shape[1]):
        m += reference[h, b]
        n += blocks[1, h, b] + blocks[2, h, b]
    if min(m, n) < BLOCK / 2:
        return np.nan, False
    squared, used = 0.0, 0
    smooth = 0.25 / min(m, n)  # without it, chance zeros in rare bins would count double
    for b in range(reference.shape[1]):
        p, q = reference[h, b] / m, (blocks[1, h, b] + blocks[2, h, b]) / n
        if p + q > 0:
            gap = np.sqrt(p + smooth) - np.sqrt(q + smooth)
            squared += gap * gap / 2
            used += 1
    unit = (1 / m + 1 / n) / 8
    excess = max(squared - unit * (used - 1), 0.0)
    return np.sqrt(excess), excess > unit * (20 + 6 * np.sqrt(2.0 * used))
