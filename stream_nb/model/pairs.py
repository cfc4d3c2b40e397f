"""Choosing the pairs of features whose joint values are evidence."""

import numpy as np

from stream_nb.model import maintenance
from stream_nb.model.kernel.counts import index
from stream_nb.model.kernel.interaction import cut_bands, rate_pairs
from stream_nb.model.kernel.state import BANDS, LONG, SHORT, Array, State
from stream_nb.model.layout import Layout

GRIDS = (4, 8)  # bands for a numeric feature
STRONGEST, IN_TURN = 12, 8  # features looked at in one search, when there are more
FEWEST_EXAMPLES = 32
SIGNIFICANT = 3.0
NEW_PAIRS = 3  # in one search
FIRST_WEIGHT = 0.1
MOVING = 0.2  # standard deviations between a number's means in the two memories


def choose_pairs(state: State, layout: Layout) -> State:
    """Take on the pairs that best explain recent errors, in place of the least influential."""
    now = state.tally.scalars[0]
    if not layout.pairs or now["known"] < 2 or now["filled"] < FEWEST_EXAMPLES:
        return state
    version, features = int(now["version"]), shortlist(state)
    values = np.ascontiguousarray(state.buffer.values[: now["filled"], features].T)
    # A side is a feature cut into bands. A category's key serves as its value.
    owners, numeric = np.tile(features, len(GRIDS)), features < layout.numeric.stop
    wanted = np.concatenate([np.where(numeric, grid, BANDS) for grid in GRIDS])
    edges = np.full((len(owners), BANDS), np.inf)
    bands = np.empty((len(owners), values.shape[1]), np.uint8)
    repeats = (len(GRIDS), 1)
    cut_bands(np.tile(values, repeats), np.tile(np.sort(values), repeats), wanted, edges, bands)

    sides = np.argwhere(features[:, None] < features)
    finer = sides[numeric[sides[:, 0]]]
    sides = np.concatenate([sides, *(finer + g * len(features) for g in range(1, len(GRIDS)))])
    sides, ratings = np.ascontiguousarray(sides), np.empty(len(sides))
    rate_pairs(bands, sides, _errors(state), np.zeros(((BANDS + 1) ** 2, 2)), ratings)

    taken: set[int] = set()
    for best in np.argsort(-ratings, kind="stable")[:20].tolist():
        if not ratings[best] > SIGNIFICANT or len(taken) == 2 * NEW_PAIRS:
            break
        pair = owners[sides[best]]
        place = None if taken & set(pair.tolist()) else _place_for(state, pair, version)
        if place is not None:
            taken.update(pair.tolist())
            state.pairs.features[place], state.pairs.edges[place] = pair, edges[sides[best]]
            state.pairs.born[place] = version
            state = _start_pair(state, layout, place, bands[sides[best]].astype(np.int64))
    return state


def shortlist(state: State) -> Array:
    """The most influential features, and a few others that differ from search to search."""
    ranked = np.argsort(-state.tally.influence[: len(state.row.values)], kind="stable")
    if state.spec.growing and len(steady := ranked[~np.isin(ranked, _moving(state))]) > 1:
        ranked = steady
    seed = int(state.tally.scalars["version"][0]) % 2**32
    others = ranked[STRONGEST:]
    if len(others) > IN_TURN:
        others = np.random.RandomState(seed).permutation(others)[:IN_TURN]
    return np.sort(np.concatenate([ranked[:STRONGEST], others]))


def _moving(state: State) -> Array:
    """Numbers that are on the move, as tenure is in one cohort. They would stand for the date."""
    count, mean, squares = (pooled[0] for pooled in state.moments)
    gaps = mean[SHORT::2] - mean[LONG::2]
    return np.flatnonzero(gaps**2 * count[LONG::2] > MOVING**2 * squares[LONG::2])


def _errors(state: State) -> Array:
    """By class and example: label less probability, for the mix of classes that was kept."""
    now, buffer = state.tally.scalars[0], state.buffer
    filled, known = int(now["filled"]), int(now["known"])
    kept = buffer.held[:known] / np.maximum(state.tally.mass[:known, LONG], 1e-9)
    odds = buffer.probabilities[:filled, :known].T * kept[:, None]
    errors = (buffer.labels[:filled] == np.arange(known)[:, None]) - odds / (odds.sum(0) + 1e-300)
    return np.ascontiguousarray(errors[:1] if known == 2 else errors)


def _place_for(state: State, pair: Array, version: int) -> int | None:
    """A vacant place, or that of the weakest pair that has had time to prove itself."""
    features, _, born = state.pairs
    age = version - born
    if ((features == pair).all(1) & (age < min(version // 2, 4_096))).any():
        return None
    worth = np.where(age < min(version // 3, 2_048), np.inf, state.tally.influence[-len(born) :])
    worth[features[:, 0] < 0] = -1
    return int(worth.argmin()) if worth.min() < np.inf else None


def _start_pair(state: State, layout: Layout, place: int, bands: Array) -> State:
    """Fill a new pair's table from the recent examples, and reset its weights."""
    table = len(layout.cells) - len(layout.pairs) + place
    present = np.flatnonzero((bands < BANDS).all(0))
    keys, cells = np.unique(1 + bands[0, present] * BANDS + bands[1, present], return_inverse=True)
    needed = np.zeros_like(state.tables.held)
    needed[table] = len(keys) + 1
    tables = maintenance.with_room(state.tables, layout, needed, 0)
    tables.counts[maintenance.entries_of(tables, table)] = 0
    tables.held[table] = len(keys)
    span = maintenance.entries_of(tables, table)
    tables.keys[span] = keys
    np.add.at(
        tables.counts[span], (cells, state.buffer.labels[present]), state.buffer.units[present]
    )
    tables.totals[table] = tables.counts[span].sum(0)
    index(tables, table)

    weights, lanes = state.weights, slice(2 + 2 * table, 4 + 2 * table)
    weights.value[lanes] = FIRST_WEIGHT * state.tally.scalars["rate_scale"][0], 0
    weights.own[:, lanes] = state.tally.influence[layout.pairs[place]] = 0
    weights.squared_gradients[lanes] = weights.own_squared_gradients[:, lanes] = 1
    return state._replace(tables=tables)
