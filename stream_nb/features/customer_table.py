"""One partition's rows, in a hash table whose order is also that of the schedule.

A bucket is the top bits of an id's hash, and its chain is sorted by hash and then by time. A
customer's place in the period grows with the hash too. So walking the buckets finds who is due.
"""

from typing import NamedTuple

from stream_nb.columns.jit import entry, step, wide
from stream_nb.columns.rows import Codes, Floats, Ints, Mask
from stream_nb.features.merging import NEWEST, copy

END = -1  # of a chain
FREE = -1  # in place of an id

LIVE, CURSOR, SHIFT, SAVED, _SINK = range(5)


class CustomerTable(NamedTuple):
    ids: Ints  # 63 bits of the hash, or FREE
    rows: Floats
    links: Codes  # the next slot in the chain
    heads: Codes  # the first slot of each chain; their number is a power of two
    touched: Mask  # is in the `UndoLog` of this call
    # Rows in use; where to look for a free slot; the bits below a bucket's; entries in the log;
    # and what `prefetch` has read.
    counts: Ints


class UndoLog(NamedTuple):
    """What each slot held before it was changed."""

    slots: Ints
    ids: Ints
    rows: Floats
    makers: Ints  # the record that made a new row there, or END


@step
def first_row(table: CustomerTable, who: int) -> int:
    slot = wide(table.heads[who >> table.counts[SHIFT]])
    while slot != END and table.ids[slot] < who:
        slot = table.links[slot]
    return slot if slot != END and table.ids[slot] == who else END


@step
def prefetch(table: CustomerTable, ids: Ints) -> None:
    """Read the likeliest row of each. With no branch between them, their cache misses overlap."""
    total = 0
    for who in ids:
        slot = max(table.heads[who >> table.counts[SHIFT]], 0)
        total += table.ids[slot] + table.links[slot] + table.touched[slot]
        for at in range(0, table.rows.shape[1] + 7, 8):
            total += table.rows[slot, min(at, table.rows.shape[1] - 1)] > 0
    table.counts[_SINK] = total


@step
def next_row(table: CustomerTable, slot: int) -> int:
    """Of the same customer."""
    after = wide(table.links[slot])
    return after if after != END and table.ids[after] == table.ids[slot] else END


@step
def touch(table: CustomerTable, undo: UndoLog, slot: int) -> None:
    """Call before changing a slot."""
    if not table.touched[slot]:
        at = table.counts[SAVED]
        table.touched[slot], table.counts[SAVED] = True, at + 1
        undo.slots[at], undo.ids[at], undo.makers[at] = slot, table.ids[slot], END
        copy(undo.rows[at], table.rows[slot])


@step
def add_row(table: CustomerTable, undo: UndoLog, who: int, row: Floats, maker: int) -> int:
    """A slot that this call has freed is not used again, so it keeps its name until the end."""
    slot: int = table.counts[CURSOR]
    while table.ids[slot] != FREE or table.touched[slot]:
        slot = slot + 1 if slot + 1 < len(table.ids) else 0
    table.counts[CURSOR] = slot
    touch(table, undo, slot)
    undo.makers[table.counts[SAVED] - 1] = maker
    table.ids[slot] = who
    copy(table.rows[slot], row)
    _link(table, slot)
    return slot


@step
def free_row(table: CustomerTable, undo: UndoLog, slot: int) -> None:
    touch(table, undo, slot)
    _unlink(table, slot)


@entry
def overwrite(table: CustomerTable, slots: Ints, ids: Ints, rows: Floats) -> None:
    """From an undo log or the changelog. No slot comes twice."""
    for slot in slots:
        if table.ids[slot] != FREE:
            _unlink(table, slot)
    for at, slot in enumerate(slots):
        table.ids[slot] = ids[at]
        copy(table.rows[slot], rows[at])
        if ids[at] != FREE:
            _link(table, slot)


@entry
def link_all(table: CustomerTable) -> None:
    """Into empty buckets."""
    table.counts[LIVE] = 0
    for slot in range(len(table.ids)):
        if table.ids[slot] != FREE:
            _link(table, slot)


@step
def _link(table: CustomerTable, slot: int) -> None:
    ids, who = table.ids, table.ids[slot]
    bucket = who >> table.counts[SHIFT]
    before, after = END, table.heads[bucket]
    while after != END and ids[after] <= who:
        if ids[after] == who and table.rows[after, NEWEST] > table.rows[slot, NEWEST]:
            break
        before, after = after, table.links[after]
    table.links[slot] = after
    if before == END:
        table.heads[bucket] = slot
    else:
        table.links[before] = slot
    table.counts[LIVE] += 1


@step
def _unlink(table: CustomerTable, slot: int) -> None:
    bucket = table.ids[slot] >> table.counts[SHIFT]
    before = table.heads[bucket]
    if before == slot:
        table.heads[bucket] = table.links[slot]
    else:
        while table.links[before] != slot:
            before = table.links[before]
        table.links[before] = table.links[slot]
    table.ids[slot] = FREE
    table.counts[LIVE] -= 1
