"""The scores that fall due as event time passes, and forgetting those who have long been silent."""

from typing import NamedTuple

from stream_nb.columns.jit import step, wide
from stream_nb.columns.rows import Floats, Ints
from stream_nb.features.customer_table import (
    END,
    LIVE,
    SAVED,
    SHIFT,
    CustomerTable,
    UndoLog,
    free_row,
    next_row,
    touch,
)
from stream_nb.features.merging import NEWEST, RowPlan, copy, is_stopped, merge
from stream_nb.features.stream_time import STARTED, SWEPT, TIE, Clocks, labels_until, schedule_time

_MAX_STEPS = 200_000  # in one call, which keeps a transaction short
_MAX_CHANGES = 20_000

SCHEDULED = -1  # in place of a record
RECORD, TAKEN, TIME, SLOT, LABELS_UNTIL, IS_LABEL = range(6)  # the columns of `Emitted.facts`
COUNT, DONE, STEPS = range(3)


class Emitted(NamedTuple):
    """Scores, and the records that the join must see, in order."""

    facts: Ints  # SLOT is END for what is no score; TAKEN counts the records applied so far
    rows: Floats  # of each score
    counts: Ints  # of those emitted, of the records applied, and of the steps taken


@step
def place_from(who: int, period: int, time: int) -> int:
    """The customer's first place in the schedule at or after `time`."""
    return time + (_place(who, period) - time) % period


@step
def _place(who: int, period: int) -> int:
    """The customer's place within a period."""
    return int((who >> 11) * 2.0**-52 * period)


@step
def emit(
    plan: RowPlan, clocks: Clocks, out: Emitted, record: int, time: int, slot: int, is_label: int
) -> None:
    facts = out.facts[out.counts[COUNT]]
    facts[RECORD], facts[TAKEN], facts[TIME], facts[SLOT] = record, out.counts[DONE], time, slot
    facts[LABELS_UNTIL], facts[IS_LABEL] = labels_until(plan, clocks), is_label
    out.counts[COUNT] += 1


@step
def sweep(plan: RowPlan, table: CustomerTable, undo: UndoLog, clocks: Clocks, out: Emitted) -> bool:
    """Visit those whose place the schedule's time has passed. False if it had to stop short."""
    period, times, target = plan.every or plan.forget_after, clocks.times, schedule_time(clocks)
    while period and times[SWEPT] < target:
        start, buckets = times[SWEPT] - times[SWEPT] % period, len(table.heads)
        end = min(target, start + period) if table.counts[LIVE] else target
        times[STARTED] = 1
        bucket = max(int((times[SWEPT] - start) / period * buckets) - 1, 0)
        while bucket < buckets and start + _place(bucket << table.counts[SHIFT], period) < end:
            slot = table.heads[bucket]
            while slot != END:
                who = table.ids[slot]
                due = start + _place(who, period)
                if due >= end:
                    break
                if due < times[SWEPT] or (due == times[SWEPT] and who < times[TIE]):
                    slot = table.links[slot]
                    continue
                if out.counts[COUNT] == len(out.facts) or _is_tired(table, out):
                    return False
                times[SWEPT], times[TIE] = due, who + 1
                _visit(plan, table, undo, clocks, out, wide(slot), due)
                slot = table.heads[bucket]
            bucket += 1
        times[SWEPT], times[TIE] = end, 0
        if end < target:
            out.counts[STEPS] += buckets // 16
            if _is_tired(table, out):
                return False
    return True


@step
def _is_tired(table: CustomerTable, out: Emitted) -> bool:
    out.counts[STEPS] += 1
    tired: bool = out.counts[STEPS] > _MAX_STEPS or table.counts[SAVED] > _MAX_CHANGES
    return tired


@step
def _visit(
    plan: RowPlan,
    table: CustomerTable,
    undo: UndoLog,
    clocks: Clocks,
    out: Emitted,
    slot: int,
    due: int,
) -> None:
    row = table.rows[slot]
    for until in (due, due + plan.every):  # the rows for this score, and then those for the next
        later = next_row(table, slot)
        while later != END and table.rows[later, NEWEST] <= until:
            touch(table, undo, slot)
            merge(plan, row, table.rows[later])
            free_row(table, undo, later)
            later = next_row(table, slot)
        if plan.forget_after and due - row[NEWEST] > plan.forget_after:
            free_row(table, undo, slot)
            return
        if plan.every and until == due >= row[NEWEST] and not is_stopped(plan, row):
            copy(out.rows[out.counts[COUNT]], row)
            emit(plan, clocks, out, wide(SCHEDULED), due, slot, wide(0))
