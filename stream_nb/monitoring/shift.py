"""How far recent histograms are from what is usual, and the alarm on that distance."""

import time
from collections import defaultdict, deque
from typing import Any, NamedTuple, Protocol

import numpy as np

from stream_nb.columns.jit import compiled
from stream_nb.columns.rows import Floats, Mask
from stream_nb.monitoring.distance import BLOCK, distance
from stream_nb.monitoring.rhythm import DAY, UNSET, WEEK, Hours, Recurrence, Rhythm

FIRST_BLOCKS = 4  # one to fit bins on, one of reference, and two recent
REFERENCE = 20_000  # a reference grows to this many events, then stays as it is
SETTLE = 20_000  # a shift that lasts this many events becomes the new reference,
SETTLE_HOURS = 3 * DAY  # and where they have times, if it also outlasts a weekend
HOLD_SECONDS = 900  # a backfill settles between two scrapes, so the alarm shows this long
ALARMS_KEPT = 1_000

WATCH = np.dtype(
    [
        ("score", "<f8"),
        ("age", "<i8"),  # events since the alarm began; 0 without one
        ("began", "<i8"),  # the hour in which the latest alarm began
        ("is_repeat", "?"),  # it began a week after another
        ("held_score", "<f8"),
        ("held_until", "<f8"),
    ]
)


class Alarm(NamedTuple):
    event: int  # the number of the record at which it began, from 1
    time: float  # epoch seconds
    hour: int = UNSET  # of event time


class Drift(NamedTuple):
    score: float | None  # from 0 to 1; None until there is a reference
    drifting: bool
    total: int  # alarms that this process has raised
    alarms: list[Alarm]  # the latest `ALARMS_KEPT`


class Trends(Protocol):
    def excuses(self, h: int, reference: Floats, recent: Floats) -> bool:
        """Whether a histogram that has left its reference has only moved as it does by nature."""

    def settled(self, h: int) -> None:
        """Its last move, which was not excused, has lasted."""


class Shift:
    """Watches several streams. A block brings some histograms; `owners` has their streams."""

    def __init__(self, owners: list[int], bins: int, threshold: float) -> None:
        self.owners, self._threshold, size = np.array(owners), threshold, len(owners)
        self.blocks = np.zeros((size, 3, bins))  # oldest first: the last two are recent
        self.reference, self._recent = np.zeros((2, size, bins))
        self.watches = np.zeros(size, WATCH)
        self.watches["score"] = np.nan
        self.rhythm = Rhythm(size, bins)
        self.alarms = [deque[Alarm](maxlen=ALARMS_KEPT) for _ in range(max(owners) + 1)]
        self._totals = [0] * len(self.alarms)
        self._recurrences: dict[int, Recurrence] = defaultdict(Recurrence)
        self._scores, self._is_away = np.zeros(size), np.zeros(size, np.bool_)
        self._is_certain, self._no_repeats = np.zeros((2, size), np.bool_)
        self._pushed, self._previous_hours = 0, Hours(2**40, 0, 0)
        self._is_calm = True

    def push(
        self, counts: Floats, event: int, hours: Hours | None, trends: Trends | None = None
    ) -> list[int]:
        """Take the next block's histograms and zero them. Returns those that start afresh."""
        self._pushed += 1
        state = self.blocks, self.reference, self._recent, self._is_away
        is_near = _advance(counts, *state, self._threshold, self._scores, self._is_certain)
        afresh = [] if is_near and self._is_calm else self._judge(event, hours, trends)
        self.watches["score"] = self._scores
        if hours:
            repeats = self._no_repeats if self._is_calm else self._repeats()
            self.rhythm.remember(np.ascontiguousarray(self.blocks[:, 2]), hours.middle, repeats)
            self._previous_hours = hours
        if afresh:
            self._start_afresh(afresh)
        return afresh

    def forget(self) -> None:
        """Begin a new reference with the next block."""
        self.blocks[:] = 0
        self._start_afresh(list(range(len(self.owners))))
        self.watches["score"] = np.nan

    def resume(self) -> None:
        """Call after stored state has been put in place."""
        self._is_away[:], self._is_calm = self.watches["age"] > 0, False

    def drifts(self) -> list[Drift]:
        watches, streams = self.watches, len(self.alarms)
        held = (watches["age"] == 0) & (watches["held_until"] > time.time())
        scores, drifting = np.full(streams, np.nan), np.zeros(streams, np.bool_)
        np.fmax.at(scores, self.owners, np.where(held, watches["held_score"], watches["score"]))
        drifting[self.owners[held | (watches["age"] > 0)]] = True
        columns = scores.tolist(), drifting.tolist(), self._totals, self.alarms
        return [
            Drift(None if score != score else score, is_drifting, total, list(alarms))
            for score, is_drifting, total, alarms in zip(*columns, strict=True)
        ]

    def _judge(self, event: int, hours: Hours | None, trends: Trends | None) -> list[int]:
        scores, threshold, ages = self._scores, self._threshold, self.watches["age"]
        is_far = (scores >= threshold) & self._is_certain
        if hours:  # an open alarm's own blocks must not explain it
            before = np.where(ages > 0, self.watches["began"], hours.first)
            before[(ages == 0) & ~(scores >= threshold / 2)] = UNSET
            first = min(self._previous_hours.first, hours.first)
            self.rhythm.explain(self._recent, first, hours.last, before, scores)
        else:
            self._follow_recurrences(is_far)
        ages[(ages > 0) & (scores < threshold / 2)] = 0
        ages[ages > 0] += BLOCK
        afresh = []
        for h in np.flatnonzero(is_far & (scores >= threshold) & (ages == 0)).tolist():
            if trends and trends.excuses(h, self.reference[h], self._recent[h]):
                afresh.append(h)
            else:
                self._raise(h, Alarm(event, time.time(), hours.first if hours else UNSET), hours)
        has_lasted = hours is None or hours.last - self.watches["began"] > SETTLE_HOURS
        for h in np.flatnonzero((ages > SETTLE) & has_lasted).tolist():
            watch, latest = self.watches[h], self.alarms[self.owners[h]][-1]
            watch["held_score"], watch["held_until"] = scores[h], latest.time + HOLD_SECONDS
            afresh.append(h)
            if trends:
                trends.settled(h)
        self._is_away[:] = is_far | (ages > 0)
        self._is_calm = not (
            self._is_away.any() or any(r.is_open for r in self._recurrences.values())
        )
        return afresh

    def _follow_recurrences(self, is_far: Mask) -> None:
        open_ones = [h for h, each in self._recurrences.items() if each.is_open]
        for h in {*np.flatnonzero(is_far).tolist(), *open_ones}:
            histograms = self.reference[h], self.blocks[h, 2], self._recent[h]
            if self._scores[h] < self._threshold / 2:
                self._recurrences[h].close(self._pushed)
            elif self._recurrences[h].expects(self._pushed, *histograms, self._threshold):
                self._scores[h] *= self.watches["age"][h] > 0

    def _raise(self, h: int, alarm: Alarm, hours: Hours | None) -> None:
        stream, watch = self.owners[h], self.watches[h]
        if not self.watches["age"][self.owners == stream].any():
            self._totals[stream] += 1
            self.alarms[stream].append(alarm)
        slack = 3 + 2 * (hours.last - hours.first) if hours else 0
        gaps = (abs(alarm.hour - each.hour - WEEK) for each in self.alarms[stream])
        watch["age"], watch["began"], watch["is_repeat"] = (
            BLOCK,
            alarm.hour,
            min(gaps, default=WEEK) < slack,
        )

    def _repeats(self) -> Mask:
        repeats: Mask = self.watches["is_repeat"] & (self.watches["age"] > 0)
        return repeats

    def _start_afresh(self, index: list[int]) -> None:
        self.reference[index], self._is_away[index] = 0, False
        self.watches["age"][index] = self.watches["score"][index] = 0
        self.rhythm.forget(index)
        for h in index:
            self._recurrences.pop(h, None)


class MixDrift:
    """A change in the mix of classes, among labels or among predicted probabilities."""

    THRESHOLD = 0.1

    def __init__(self, classes: int) -> None:
        self.shift = Shift([0], classes, self.THRESHOLD)
        self._counts = np.zeros((1, classes))
        self.mix: Floats = self._counts[0]  # the open block, which the caller adds to

    def close_block(self, event: int, hours: Hours | None) -> None:
        self.shift.push(self._counts, event, hours)


class PredictionDrift(MixDrift):
    """A young model's scores move as it learns, so they are no reference while it does."""

    MATURE = 200  # examples for each class

    def __init__(self, classes: int) -> None:
        super().__init__(classes)
        self.version = 0  # of the model, when the reference began

    def note_model(self, version: int, classes: int) -> None:
        """Call before closing a block."""
        if self.version < self.MATURE * classes and version > 1.05 * self.version:
            self.version = int(version)
            self.mix[:] = 0
            self.shift.forget()


@compiled
def _advance(
    counts: Floats,
    blocks: Floats,
    reference: Floats,
    recent: Floats,
    is_away: Mask,
    threshold: float,
    scores: Floats,
    is_certain: Any,
) -> bool:
    """Move every histogram on by one block. Returns whether all are near their references."""
    is_near = True
    for h in range(len(counts)):
        grows = not is_away[h] and reference[h].sum() < REFERENCE
        for b in range(counts.shape[1]):
            blocks[h, 0, b], blocks[h, 1, b] = blocks[h, 1, b], blocks[h, 2, b]
            blocks[h, 2, b], counts[h, b] = counts[h, b], 0.0
            reference[h, b] += blocks[h, 0, b] * grows
            recent[h, b] = blocks[h, 1, b] + blocks[h, 2, b]
        scores[h], is_certain[h] = distance(reference[h], recent[h])
        is_near = is_near and not scores[h] >= threshold / 2
    return is_near
