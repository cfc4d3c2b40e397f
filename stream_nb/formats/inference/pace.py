"""The durations that suit a file, from how long it runs and how often its customers come back."""

import math
from dataclasses import dataclass

import numpy as np

from stream_nb.columns.rows import Ints
from stream_nb.formats.inference.plan import DurationText
from stream_nb.formats.inference.timelines import Timelines

_UNITS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1_000}
_DAY = _UNITS["d"]
_ROUND = [
    count * _UNITS[unit]
    for unit, counts in {
        "s": (1, 5, 15),
        "m": (1, 5, 15),
        "h": (1, 3, 6, 12),
        "d": (1, 2, 3, 7, 14, 30, 45, 60, 90, 180, 365, 730),
    }.items()
    for count in counts
]
_MIN_RETURNING = 0.05  # the share of customers who come back, in a file that is a log


@dataclass(frozen=True, slots=True)
class Pace:
    """In milliseconds."""

    span: float
    usual_gap: float  # between two visits of a customer
    long_gap: float  # four in five of those who came back were never away for longer

    def wait(self, for_silence: bool) -> int:
        """At most a fifth of the span, so that most predictions get their label in a replay."""
        if for_silence:
            wanted = _at_least(max(self.long_gap, 7 * _DAY))
        else:
            wanted = _nearest(max(self.usual_gap, 30 * _DAY))
        return min(wanted, _at_most(self.span / 5))

    def half_lives(self, wait: int) -> tuple[int, int]:
        short = _nearest(min(max(self.usual_gap, wait / 4), wait))
        return short, _nearest(max(min(6 * short, self.span / 2), 3 * short))


def measure_pace(timelines: Timelines) -> Pace | None:
    """None if customers hardly ever come back."""
    customers, times = timelines.customers, timelines.times
    gaps = np.diff(times)
    is_return = (np.diff(customers) == 0) & (gaps > 0)
    if len(np.unique(customers[1:][is_return])) <= _MIN_RETURNING * len(np.unique(customers)):
        return None
    first, last = np.quantile(times, [0.001, 0.999], method="nearest")  # without stray dates
    span = float(last - first)
    is_visit = is_return & (gaps >= min(span / 1_000, _DAY / 2))  # a burst of events is one visit
    if is_visit.any():
        is_return = is_visit
    _, starts = np.unique(customers[1:][is_return], return_index=True)
    longest = np.maximum.reduceat(gaps[is_return], starts)
    return Pace(span, float(np.median(gaps[is_return])), float(np.quantile(longest, 0.8)))


def scoring_period(wait: int) -> int:
    """Scores that are much closer together would mostly repeat each other."""
    return _at_most(wait / 6)


def forgetting_time(wait: int, for_silence: bool) -> int:
    """Where churn is an event, a customer who has been silent for months may still be paying."""
    return 4 * wait if for_silence else max(4 * wait, 365 * _DAY)


def label_delays(scored: Timelines, labels: Timelines) -> Ints:
    """For each label, the time since its customer's latest row, if there was one."""
    customers = np.concatenate([scored.customers, labels.customers])
    times = np.concatenate([scored.times, labels.times])
    order = np.lexsort((times, customers))  # stable, so a label follows a row of the same time
    customers, times, is_label = customers[order], times[order], order >= len(scored.times)
    latest = np.maximum.accumulate(np.where(is_label, -1, np.arange(len(order))))
    follows = is_label & (latest >= 0) & (customers[latest] == customers)
    delays: Ints = (times - times[latest])[follows]
    return delays


def duration(milliseconds: float) -> DurationText:
    """As a config writes it, rounded up to the largest unit that fits."""
    unit = next((unit for unit, size in _UNITS.items() if milliseconds >= size), "s")
    return DurationText(f"{max(1, math.ceil(milliseconds / _UNITS[unit]))}{unit}")


def _at_least(span: float) -> int:
    return next((each for each in _ROUND if each >= span), _ROUND[-1])


def _at_most(span: float) -> int:
    return next((each for each in reversed(_ROUND) if each <= span), _ROUND[0])


def _nearest(span: float) -> int:
    return min(_ROUND, key=lambda each: abs(math.log(each / span)))
