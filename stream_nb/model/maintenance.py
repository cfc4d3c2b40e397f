"""The rare jobs for which the kernel stops: growing tables, evicting, rescaling."""

import numpy as np

from stream_nb.model.kernel.counts import SPREAD, index
from stream_nb.model.kernel.loop import MAX_UNIT
from stream_nb.model.kernel.state import LONG, SHORT, Array, State, Tables


def tidy(state: State) -> State:
    """Leave every table within its cap, and with room for the row in hand."""
    tables = state.tables
    for table in np.flatnonzero(tables.held > tables.cap).tolist():
        evict(tables, table)
    needed = tables.held + 1
    needed[len(state.row.keys) :] += np.diff(state.row.word_ends)
    for memory in np.flatnonzero(state.tally.unit > MAX_UNIT).tolist():
        _rescale(state, memory)
    state.tally.scalars["halted"] = False
    return state._replace(tables=grown_tables(tables, needed))


def room_for(entries: int) -> int:
    return max(16, 1 << entries.bit_length())


def entries_of(tables: Tables, table: int) -> slice:
    start = int(tables.start[table])
    return slice(start, start + int(tables.held[table]))


def evict(tables: Tables, table: int) -> None:
    """Keep half of the cap for the commonest entries, and a quarter for the commonest of late.

    Without the second share, a table full of old values would shut new ones out for good.
    """
    span, cap = entries_of(tables, table), int(tables.cap[table])
    counts = tables.counts[span]
    usage = np.zeros((len(counts), 2))
    for k in range(counts.shape[1]):
        usage += counts[:, k]
    usage[_largest(usage[:, LONG], cap // 2), SHORT] = np.inf
    kept = _largest(usage[:, SHORT], cap - cap // 4)
    for column in (tables.keys, tables.names, tables.counts):
        entries = column[span]
        entries[: len(kept)] = entries.take(kept, 0)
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


def grown_tables(tables: Tables, needed: Array) -> Tables:
    rooms = np.diff(tables.start)
    short = np.flatnonzero(needed > rooms).tolist()
    if not short:
        return tables
    extra = np.zeros_like(rooms)
    extra[short] = [room_for(int(needed[table])) - rooms[table] for table in short]

    def spaced(column: Array) -> Array:
        pieces = np.split(column, tables.start[1:][short])
        gaps = [np.zeros((extra[table], *column.shape[1:]), column.dtype) for table in short]
        return np.concatenate(
            [p for pair in zip(pieces, gaps, strict=False) for p in pair] + pieces[-1:]
        )

    grown = tables._replace(
        start=np.cumsum([0, *(rooms + extra)], dtype=np.int64),
        slots=spaced(tables.slots.reshape(-1, SPREAD)).ravel(),
        keys=spaced(tables.keys),
        names=spaced(tables.names),
        counts=spaced(tables.counts),
        stamps=spaced(tables.stamps),
    )
    for table in short:
        index(grown, table)
    return grown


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
