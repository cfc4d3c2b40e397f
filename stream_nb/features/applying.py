"""The compiled loop: apply a record, then make the scores that it has made due."""

from typing import NamedTuple

import numpy as np

from stream_nb.columns.batch import NEVER
from stream_nb.columns.jit import entry, step, wide
from stream_nb.columns.rows import Bytes, Floats, Ints
from stream_nb.features.customer_table import (
    END,
    CustomerTable,
    UndoLog,
    add_row,
    first_row,
    free_row,
    next_row,
    prefetch,
    touch,
)
from stream_nb.features.merging import NEWEST, NO_COLUMN, RowPlan, copy, is_stopped, merge
from stream_nb.features.schedule import COUNT, DONE, Emitted, emit, place_from, sweep
from stream_nb.features.stream_time import LABELS, STARTED, SWEPT, Clocks, corroborate, note_event

# What a record is and does.
EVENT = 1  # changes its customer's row
ACTIVITY = 2  # counts towards the choice of the main topic
TRIGGER = 4  # is scored at once
IMPLIES = 8  # is a label by a filter
LABEL = 16  # is a label of either sort
FOR_THE_JOIN = 32  # whatever else it does
TOMBSTONE = 64

_AHEAD = 64  # records


class RecordColumns(NamedTuple):
    ids: Ints  # as in `CustomerTable`
    times: Ints
    topics: Ints
    flags: Bytes
    rows: Floats  # as if each were its customer's only event


@entry
def apply_records(
    plan: RowPlan,
    table: CustomerTable,
    undo: UndoLog,
    clocks: Clocks,
    records: RecordColumns,
    out: Emitted,
) -> None:
    """Until all are applied, `out` is full, or the call has done enough."""
    while sweep(plan, table, undo, clocks, out):
        at = out.counts[DONE]
        if at == len(records.ids) or out.counts[COUNT] == len(out.facts):
            return
        out.counts[DONE] += 1
        if at % _AHEAD == 0:
            prefetch(table, records.ids[at : at + _AHEAD])
        who, when, flags = records.ids[at], records.times[at], records.flags[at]
        first, scored = first_row(table, who), wide(END)
        is_label = flags & IMPLIES != 0
        if flags & LABEL:
            corroborate(clocks.feeds[records.topics[at], LABELS], when, who)
        if flags & EVENT:
            if not clocks.times[STARTED]:
                clocks.times[SWEPT] = min(clocks.times[SWEPT], when)
            slot, newest = _add_event(plan, table, undo, clocks, first, records, at)
            row = out.rows[out.counts[COUNT]]
            if flags & TRIGGER and _row_so_far(plan, table, slot, row):
                scored, when = slot, wide(row[NEWEST])
            if plan.labelled != NO_COLUMN:
                is_label = _thin(plan, table.rows[slot], records, at, newest, is_label)
            is_activity = first != END and flags & ACTIVITY != 0
            note_event(clocks, records.topics[at], records.times[at], who, is_activity)
        while flags & TOMBSTONE and first != END:
            free_row(table, undo, first)
            first = first_row(table, who)
        if scored != END or is_label or flags & FOR_THE_JOIN:
            emit(plan, clocks, out, at, when, scored, wide(is_label))


@step
def _add_event(
    plan: RowPlan,
    table: CustomerTable,
    undo: UndoLog,
    clocks: Clocks,
    slot: int,
    records: RecordColumns,
    at: int,
) -> tuple[int, float]:
    """To the row for the first score that may see it. Also returns its earlier newest time."""
    who, swept = records.ids[at], clocks.times[SWEPT]
    if plan.every:
        due = place_from(who, plan.every, max(records.times[at], swept))
        after = due - plan.every if due - plan.every >= swept else NEVER
        while slot != END and table.rows[slot, NEWEST] <= after:
            slot = next_row(table, slot)
        if slot != END and table.rows[slot, NEWEST] > due:
            slot = END
    if slot == END:
        return add_row(table, undo, who, records.rows[at], at), float(NEVER)
    touch(table, undo, slot)
    newest = table.rows[slot, NEWEST]
    merge(plan, table.rows[slot], records.rows[at])
    return slot, newest


@step
def _row_so_far(plan: RowPlan, table: CustomerTable, last: int, row: Floats) -> bool:
    """Merge the customer's rows up to the slot `last`, and say whether they may be scored."""
    slot = first_row(table, table.ids[last])
    copy(row, table.rows[slot])
    while slot != last:
        slot = next_row(table, slot)
        merge(plan, row, table.rows[slot])
    return not is_stopped(plan, row)


@step
def _thin(
    plan: RowPlan, row: Floats, records: RecordColumns, at: int, newest: float, is_label: bool
) -> bool:
    """Whether the join needs this label. It does not if no score lies between it and the last."""
    who, when, last = records.ids[at], records.times[at], row[plan.labelled]
    if is_label and last <= when:
        is_label = plan.every != 0 and place_from(who, plan.every, wide(last)) < when
    if records.flags[at] & TRIGGER:
        row[plan.labelled] = np.nan
    elif is_label and when > newest:  # a triggered score may be dated `newest`
        row[plan.labelled] = when
    return is_label
