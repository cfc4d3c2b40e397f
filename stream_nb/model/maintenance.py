"""The rare jobs for which the kernel stops: growing tables, evicting, rescaling."""

import numpy as np

from stream_nb.columns.rows import MISSING
from stream_nb.model import arrays, budget
from stream_nb.model.kernel.counts import index
from stream_nb.model.kernel.loop import MAX_UNIT
from stream_nb.model.kernel.state import LONG, SHORT, Array, State, Tables
from stream_nb.model.layout import Layout

_MOVED_AT_ONCE = 1_024  # entries; all at once would take a copy of the table


def tidy(state: State, layout: Layout, label: int = MISSING) -> State:
    """Leave the tables within their limits, and with room for the row in hand and its `label`.

    What is evicted depends only on the examples learned, never on how much room there is.
    """
    tables, known = state.tables, int(state.tally.scalars["known"][0])
    for table in np.flatnonzero(tables.held > tables.cap).tolist():
        evict(tables, table, int(tables.cap[table]))
    allowed = budget.entries_allowed(layout, known)
    if tables.held.sum() > allowed:
        cap = _common_cap(tables.held, allowed)
        for table in np.flatnonzero(tables.held > cap).tolist():
            evict(tables, table, cap)
    tables.spare[0] = allowed - tables.held.sum()
    for memory in np.flatnonzero(state.tally.unit > MAX_UNIT).tolist():
        _rescale(state, memory)
    if len(state.trees.priors) != layout.tree_outputs(known):
        state = state._replace(trees=arrays.empty_trees(layout, known))
    state.tally.scalars["halted"] = False

    needed, classes = tables.held + 1, tables.counts.shape[1]
    needed[len(state.row.keys) :] += np.diff(state.row.word_ends)
    if state.row.item_ends[-1]:
        needed[: len(layout.discrete)] += np.diff(state.row.item_ends)
    if label >= classes:  # a few classes ahead, so that many new ones do not each move the tables
        classes = min(len(state.tally.examples), label + label // 8 + 2)
    return state._replace(tables=with_room(tables, layout, needed, classes))


def follow_recurrence(state: State, layout: Layout) -> None:
    """While subjects recur, fine bins have no weight and learn none."""
    now, weights = state.tally.scalars[0], state.weights
    now["recurring"] = layout.recurring or now["recurs_until"] > 0
    weights.rate[:] = layout.rates(*now[["rate_scale", "novelty", "recurring"]].item())
    if now["recurring"]:
        weights.value[layout.fine] = weights.own[:, layout.fine] = 0


def _common_cap(held: Array, allowed: int) -> int:
    """The highest cap that, set on every table, leaves no more than `allowed` entries."""
    ordered = np.sort(held)
    smaller = ordered.cumsum() - ordered
    return int(((allowed - smaller) // np.arange(len(held), 0, -1)).max())


def entries_of(tables: Tables, table: int) -> slice:
    start = int(tables.start[table])
    return slice(start, start + int(tables.held[table]))


def evict(tables: Tables, table: int, cap: int) -> None:
    """Keep half of the cap for the commonest entries, and a quarter for the commonest of late.

    Without the second share, a table full of old values would shut new ones out for good.
    """
    span = entries_of(tables, table)
    counts = tables.counts[span]
    usage = np.zeros((len(counts), 2))
    for k in range(counts.shape[1]):
        usage += counts[:, k]
    usage[_largest(usage[:, LONG], cap // 2), SHORT] = np.inf
    kept = _largest(usage[:, SHORT], cap - cap // 4)
    for column in (tables.keys, tables.names, tables.counts):
        entries = column[span]
        for at in range(0, len(kept), _MOVED_AT_ONCE):
            some = kept[at : at + _MOVED_AT_ONCE]
            entries[at : at + len(some)] = entries.take(some, 0)
        entries[len(kept) :] = 0
    tables.evicted[table] += len(counts) - len(kept)
    tables.held[table] = len(kept)
    tables.totals[table] = np.einsum("ekm->km", counts)
    index(tables, table)


def _largest(values: Array, n: int) -> Array:
    """The places of the n largest values, in order of place. A tie goes to the later place."""
    if n == 0:
        return np.zeros(0, np.int64)
    least = np.partition(values, -n)[-n]
    chosen = values > least
    chosen[np.flatnonzero(values == least)[np.count_nonzero(chosen) - n :]] = True
    return np.flatnonzero(chosen)


def with_room(tables: Tables, layout: Layout, needed: Array, classes: int) -> Tables:
    """Move the tables if one has no room for the entries `needed`, or for `classes`."""
    width = tables.counts.shape[1]
    if classes <= width and (needed <= np.diff(tables.start)).all():
        return tables
    moved = roomy_tables(layout, np.maximum(needed, tables.held + 1), max(classes, width))
    moved = moved._replace(held=tables.held, spare=tables.spare, evicted=tables.evicted)
    moved.totals[:, :width] = tables.totals
    for table in range(len(needed)):
        old, new = entries_of(tables, table), entries_of(moved, table)
        moved.keys[new], moved.names[new] = tables.keys[old], tables.names[old]
        moved.counts[new, :width] = tables.counts[old]
        index(moved, table)
    return moved


def roomy_tables(layout: Layout, needed: Array, classes: int) -> Tables:
    """Empty tables, with as much room to grow as is useful and the limit on memory allows."""
    wanted = 16 + np.minimum(needed, layout.caps // 4)
    share = (budget.room_allowed(layout, classes) - needed.sum()) / max(wanted.sum(), 1)
    rooms = needed + (wanted * np.clip(share, 1 / 16, 1)).astype(np.int64)
    return arrays.empty_tables(layout.caps, rooms, classes)


def _rescale(state: State, memory: int) -> None:
    _, tally, moments, tables, _, buffer, *_ = state
    for array in (
        tally.mass,
        tally.unweighted_mass,
        moments.count,
        moments.squares,
        tables.totals,
        tables.counts,
        buffer.units,
    ):
        array[..., memory::2] /= tally.unit[memory]
    if memory == LONG:
        tally.trained[:] /= tally.unit[LONG]
    tally.unit[memory] = 1
