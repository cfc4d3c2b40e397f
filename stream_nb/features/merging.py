"""Merging two rows of statistics."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.jit import step
from stream_nb.columns.rows import Codes, Floats

# The kinds of statistic, and what their columns hold. A time is NaN until there is one.
LATEST = 0  # a time
EARLIEST = 1  # a time
SUM = 2  # a sum, decayed to the row's newest time
LAST = 3  # a time, and the value that it had
MOMENTS = 4  # a sum of weights like SUM, a mean and a variance
WIDTHS = (1, 1, 1, 2, 3)

NEWEST = 0  # the first column: the time of the row's newest event
NO_COLUMN = -1


class RowPlan(NamedTuple):
    """The statistics in a row, and the settings that compiled code needs. Times are in ms."""

    kinds: Codes  # in order of half-life
    columns: NDArray[np.uint32]  # where each begins; unsigned spares a check for negative ones
    decays: Floats  # 1 / half-life, or 0
    every: int  # or 0, like the next
    forget_after: int
    silence: bool  # every event is a label
    # Columns of times, or NO_COLUMN:
    first: int  # of the first event
    stopped: int
    resumed: int
    labelled: int  # of the last label that went to the join, if no score may have followed it


@step
def merge(plan: RowPlan, row: Floats, other: Floats) -> None:
    """Add `other` to `row`, or replace it if the customer was forgotten in between."""
    if plan.forget_after and other[plan.first] - row[NEWEST] > plan.forget_after:
        copy(row, other)
        return
    gap, decay, factor = other[NEWEST] - row[NEWEST], 0.0, 1.0
    for statistic in range(len(plan.kinds)):
        kind, at = plan.kinds[statistic], plan.columns[statistic]
        ours, theirs = row[at], other[at]
        if kind in (SUM, MOMENTS):
            if plan.decays[statistic] != decay:
                decay = plan.decays[statistic]
                factor = np.exp2(-decay * abs(gap))
            ours, theirs = (ours * factor, theirs) if gap > 0 else (ours, theirs * factor)
            row[at] = ours + theirs
            if kind == MOMENTS and other[at + 1] == other[at + 1]:
                _merge_moments(row, other, at, ours, theirs)
        elif theirs == theirs and not (ours < theirs if kind == EARLIEST else ours > theirs):
            row[at] = theirs
            if kind == LAST:
                row[at + 1] = other[at + 1]


@step
def _merge_moments(row: Floats, other: Floats, at: int, ours: float, theirs: float) -> None:
    if row[at + 1] != row[at + 1]:
        row[at + 1], row[at + 2] = other[at + 1], other[at + 2]
    elif theirs > 0:
        old, new, gap = ours / row[at], theirs / row[at], other[at + 1] - row[at + 1]
        row[at + 1] = old * row[at + 1] + new * other[at + 1] if gap else row[at + 1]
        row[at + 2] = old * row[at + 2] + new * other[at + 2] + old * new * gap * gap


@step
def copy(row: Floats, other: Floats) -> None:
    for at in range(len(row)):
        row[at] = other[at]


@step
def is_stopped(plan: RowPlan, row: Floats) -> bool:
    """Of a stop and a resume at the same time, the resume counts: that is a change of plan."""
    if plan.stopped == NO_COLUMN or row[plan.stopped] != row[plan.stopped]:
        return False
    return plan.resumed == NO_COLUMN or not row[plan.resumed] >= row[plan.stopped]
