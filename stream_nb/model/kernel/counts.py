"""Hash tables of counts, for categories, bins and words."""

import numpy as np

from stream_nb.columns.jit import entry, step
from stream_nb.model.kernel.state import LONG, NAME_BYTES, SHORT, SPREAD, Array, Tables


@step
def _slot(tables: Tables, table: int, key: int) -> int:
    """The slot that holds `key`, or the free one where it belongs."""
    start = tables.start[table]
    first, end = SPREAD * start, SPREAD * tables.start[table + 1]
    fraction = ((key * 0x2545F4914F6CDD1D) >> 34) & (2**30 - 1)
    slot: int = first + (fraction * (end - first) >> 30)
    while True:
        place = tables.slots[np.uint64(slot)]
        if place < 0 or tables.keys[np.uint64(start + place)] == key:
            return slot
        slot = slot + 1 if slot + 1 < end else first


@step
def find(tables: Tables, table: int, key: int) -> int:
    """The entry for `key`, or -1."""
    place = tables.slots[np.uint64(_slot(tables, table, key))]
    return -1 if place < 0 else tables.start[table] + place


@step
def insert(tables: Tables, table: int, key: int, name: Array) -> int:
    """The entry for `key`, made if need be. The table must have room."""
    slot = _slot(tables, table, key)
    if tables.slots[slot] < 0:
        tables.slots[slot] = tables.held[table]
        new = tables.start[table] + tables.held[table]
        tables.held[table] += 1
        tables.spare[0] -= 1
        tables.keys[new] = key
        for i in range(min(len(name), NAME_BYTES)):
            tables.names[new, i] = name[i]
    found: int = tables.start[table] + tables.slots[slot]
    return found


@step
def add(tables: Tables, table: int, found: int, label: int, long: float, short: float) -> None:
    at, k, t = np.uint64(found), np.uint64(label), np.uint64(table)
    tables.counts[at, k, LONG] += long
    tables.counts[at, k, SHORT] += short
    tables.totals[t, k, LONG] += long
    tables.totals[t, k, SHORT] += short


@step
def is_crowded(tables: Tables, table: int) -> bool:
    held = tables.held[table]
    full = tables.start[table] + held == tables.start[table + 1]
    crowded: bool = full or held > tables.cap[table] or tables.spare[0] < 0
    return crowded


@entry
def index(tables: Tables, table: int) -> None:
    """Rebuild a table's slots after its entries have moved."""
    start = tables.start[table]
    for slot in range(SPREAD * start, SPREAD * tables.start[table + 1]):
        tables.slots[slot] = -1
    for place in range(tables.held[table]):
        tables.slots[_slot(tables, table, tables.keys[start + place])] = place
