"""What is usual for the time of day and week, so that a night or a weekend is no drift."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from stream_nb.columns.jit import compiled
from stream_nb.columns.rows import Floats, Ints, Mask
from stream_nb.monitoring.distance import distance_from_mix

DAY, WEEK = 24, 168  # in hours
UNSET = -(2**40)

_PARTS = 48  # at most, in one mix


class Hours(NamedTuple):
    """When a block's events happened, in hours since 1970."""

    first: int
    middle: int
    last: int


class Rhythm:
    """A histogram for each hour of a reference's first two weeks. They then stay as they are."""

    def __init__(self, histograms: int, bins: int) -> None:
        self.counts = np.zeros((histograms, 2 * WEEK, bins), np.float32)
        self.hours = np.full((histograms, 2 * WEEK), UNSET)  # when each was taken
        self.born = np.full(histograms, UNSET)

    def forget(self, index: Any) -> None:
        self.hours[index] = self.born[index] = UNSET

    def remember(self, blocks: Floats, hour: int, is_repeat: Mask) -> None:
        """`is_repeat` marks alarms that came a week ago too: that is a new part of the rhythm."""
        _remember(self.counts, self.hours, self.born, blocks, hour, is_repeat)

    def explain(self, recent: Floats, first: int, last: int, before: Ints, scores: Floats) -> None:
        """Lower each score to the distance from what these hours were like before `before`."""
        margin = max(1, (last - first + 1) // 2)  # which also covers a change to summer time
        span = first - margin, last + margin
        _explain(self.counts, self.hours, self.born, recent, *span, before, scores)


@compiled
def _remember(
    counts: Any, hours: Ints, born: Ints, blocks: Floats, hour: int, is_repeat: Mask
) -> None:
    for h in range(len(born)):
        if born[h] == UNSET and blocks[h].sum() > 0:
            born[h] = hour
        age = hour - born[h]
        for slot in (age % WEEK, age % WEEK + WEEK):
            if slot == age or (is_repeat[h] and age >= 2 * WEEK):
                kept = hours[h, slot] == hour
                for b in range(blocks.shape[1]):
                    counts[h, slot, b] = counts[h, slot, b] * kept + blocks[h, b]
                hours[h, slot] = hour


@compiled
def _explain(
    counts: Any,
    hours: Ints,
    born: Ints,
    recent: Floats,
    first: int,
    last: int,
    before: Ints,
    scores: Floats,
) -> None:
    """Both weeks must agree. In the first week, any two earlier days will do."""
    parts = np.empty((_PARTS, recent.shape[1]))
    for h in range(len(scores)):
        if before[h] == UNSET or born[h] == UNSET:
            continue
        start, span, until = first - born[h], min(last - first, WEEK - 1), min(before[h], first)
        worst = -1.0
        for week in range(2 if start >= 2 * WEEK else 1):
            own = slice(week * WEEK, (week + 1) * WEEK)
            found = _gather(counts[h, own], hours[h, own], start, span, until, parts)
            worst = max(worst, distance_from_mix(parts[:found], recent[h]) if found else -1.0)
        best = second = np.inf
        for day in range(1, min(start // DAY + 2, 7) if start < WEEK and span < DAY else 0):
            found = _gather(
                counts[h, :WEEK], hours[h, :WEEK], start - day * DAY, span, until, parts
            )
            apart = distance_from_mix(parts[:found], recent[h]) if found else np.inf
            best, second = min(best, apart), min(second, max(best, apart))
        scores[h] = min(scores[h], second, worst if worst >= 0 else np.inf)


@compiled
def _gather(counts: Any, hours: Ints, start: int, span: int, until: int, parts: Floats) -> int:
    found = 0
    for hour in range(start, start + span + 1):
        if UNSET < hours[hour % WEEK] < until and found < len(parts):
            for b in range(parts.shape[1]):
                parts[found, b] = counts[hour % WEEK, b]
            found += 1
    return found


class _Episode(NamedTuple):
    start: int  # in blocks
    length: int
    parts: Floats


class Recurrence:
    """Without times, a rhythm is a shift that has passed twice, and is back on cue."""

    def __init__(self) -> None:
        self._past: deque[_Episode] = deque(maxlen=8)
        self._start, self._parts = 0, list[Floats]()
        self._like: _Episode | None = None

    @property
    def is_open(self) -> bool:
        return bool(self._parts)

    def expects(
        self, block: int, reference: Floats, newest: Floats, recent: Floats, threshold: float
    ) -> bool:
        """Call for each block that is away from the reference."""

        def fits(episode: _Episode) -> bool:
            return distance_from_mix(np.vstack([reference, episode.parts]), recent) < threshold

        if not self._parts:
            self._start, self._like = block, None
            if len(alike := list(filter(fits, self._past))) > 1:
                gap = alike[-1].start - alike[-2].start
                self._like = (
                    alike[-1] if abs(block - alike[-1].start - gap) <= gap / 4 + 1 else None
                )
            self._parts.append(recent - newest)
        self._parts.append(newest.copy())
        like = self._like
        return bool(like and block - self._start <= 1.5 * like.length + 2 and fits(like))

    def close(self, block: int) -> None:
        """The feature is back at the reference."""
        parts, self._parts = np.array(self._parts[:: 1 + len(self._parts) // _PARTS]), []
        self._past.append(_Episode(self._start, block - self._start, parts))
