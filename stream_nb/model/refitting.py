"""What adaptive mode refits now and then, from the recent examples in its replay buffer.

Each refit falls due at a point that depends only on the examples learned, never on batch cuts.
"""

import numpy as np

from stream_nb.model.arrays import forget_mix
from stream_nb.model.boosting import grow_trees
from stream_nb.model.kernel.learning import GAP
from stream_nb.model.kernel.loop import MAX_SKIPPED
from stream_nb.model.kernel.replay_buffer import replay
from stream_nb.model.kernel.state import LONG, State
from stream_nb.model.kernel.training import BURST
from stream_nb.model.layout import Layout
from stream_nb.model.maintenance import follow_recurrence, tidy
from stream_nb.model.pairs import choose_pairs

SETTLED_GAP = 8 * GAP
FULL_RATE_SHARE = 0.1  # of examples outside the commonest class
LEAST_NOVELTY = 0.02
NEW_SHARE = 0.1
REFIT_SHARE = 0.05  # a burst that is this much of all examples has changed the whole task
MAX_REPLAYED = 2_048
FEWEST_OF_A_CLASS = 32  # examples in the replay buffer that can stand for their class
GOLDEN = 0.6180339887498949  # its multiples spread evenly over 0 to 1


def refit_if_due(state: State, layout: Layout) -> State:
    now = state.tally.scalars[0]
    version, run = int(now["version"]), int(now["run_length"])
    if now["recurs_until"] and not now["recurring"]:
        _scale_rates(state, layout)
    if run >= now["refit_at"] and run * now["run_step"] > BURST:
        now["refit_at"] = run * 3 // 2
        if run > REFIT_SHARE * version and _can_replay(state):
            state = _refit(state, layout, version)
    if now["skipped"] >= MAX_SKIPPED:
        _replay(state, int(now["skipped"]))
    if version >= now["review_at"]:
        now["review_at"] = version + min(max(8, version // 4), _longest_gap(state, version))
        now["recurs_until"] *= version < now["recurs_until"]
        _scale_rates(state, layout)
        if version >= 16 and _covers_classes(state):
            _mend_moments(state, layout)
            if not now["recurring"] or _has_new_rows(state):
                now["searched_at"] = version
                state = tidy(choose_pairs(state, layout), layout)
                grow_trees(state, layout)
    return state


def _longest_gap(state: State, version: int) -> int:
    """A model that has long had no use for trees looks less often, until its loss jumps."""
    is_settled = not state.trees.scalars["served"][0]
    return max(GAP, min(version // 16, SETTLED_GAP)) if is_settled else GAP


def _has_new_rows(state: State) -> bool:
    """Of two classes at least. Searching the same rows again would only learn them by heart."""
    now, buffer = state.tally.scalars[0], state.buffer
    is_new = buffer.versions[: now["filled"]] >= now["searched_at"]
    new = np.bincount(buffer.labels[: now["filled"]], is_new, len(buffer.held))
    return bool(np.count_nonzero(new > NEW_SHARE * buffer.held) > 1)


def _refit(state: State, layout: Layout, version: int) -> State:
    """Learn the weights afresh, then look for pairs that tell the newest class from the rest."""
    _scale_rates(state, layout)
    _forget_weights(state, layout)
    forget_mix(state.trees)
    _replay(state, version)
    state = tidy(choose_pairs(state, layout), layout)
    _replay(state, version // 2)
    return state


def _scale_rates(state: State, layout: Layout) -> None:
    """Slow down when one class is nearly all: the others then come too seldom to chase."""
    mass, slack = state.tally.unweighted_mass, 5 * state.tally.unit
    others = (mass.sum(0) - mass.max(0) + slack) / (mass.sum(0) + slack)
    now = state.tally.scalars[0]
    now["rate_scale"] = min(1.0, float(others.max()) / FULL_RATE_SHARE)
    recurs = layout.recurring or now["recurs_until"]
    now["novelty"] = max(now["first_share"], LEAST_NOVELTY) if recurs else 1
    follow_recurrence(state, layout)


def _forget_weights(state: State, layout: Layout) -> None:
    weights = state.weights
    weights.value[:] = layout.first_weights(bool(state.tally.scalars["recurring"][0]))
    weights.own[:] = weights.bias[:] = state.tally.trained[:] = 0
    weights.squared_gradients[:] = weights.own_squared_gradients[
        :
    ] = weights.bias_squared_gradients[:] = 1
    state.tally.scalars["scale_squared_gradients"] = 0


def _covers_classes(state: State) -> bool:
    """Whether the replay buffer has enough of the main classes. A snapshot may have had none."""
    now, buffer = state.tally.scalars[0], state.buffer
    if not now["filled"]:
        return False
    known = int(now["known"])
    fewest = min(FEWEST_OF_A_CLASS, len(buffer.labels) // (2 * known))
    covered = (buffer.held >= np.minimum(state.tally.examples, fewest))[:known]
    mass = state.tally.mass[:known, LONG]
    return bool(covered.sum() >= min(known, 2) and mass[covered].sum() >= 0.9 * mass.sum())


def _can_replay(state: State) -> bool:
    """Whether the recent examples can stand for the stream: long texts are kept only in part."""
    last_words = state.buffer.words[: state.tally.scalars["filled"][0], :, -1]
    return _covers_classes(state) and bool(last_words.any(1).mean() < 0.2)


def _replay(state: State, n: int) -> None:
    """Train the weights on n recent examples, drawn in the stream's mix of classes."""
    now, buffer = state.tally.scalars[0], state.buffer
    now["skipped"] = 0
    if now["known"] < 2 or not _can_replay(state):
        return
    labels, weights = buffer.labels[: now["filled"]], buffer.weights[: now["filled"]]
    ends = (state.tally.mass[labels, LONG] / np.bincount(labels, weights)[labels]).cumsum()
    draws = (np.arange(min(n, MAX_REPLAYED)) + int(now["version"]) % 2**32 * 7) * GOLDEN % 1
    replay(state, ends[:-1].searchsorted(draws * ends[-1]))


def _mend_moments(state: State, layout: Layout) -> None:
    """Start a feature's moments afresh if they are far wider than all its recent values.

    That is the mark of a wild value that came before there was a spread to clip it by.
    """
    filled, (count, mean, squares) = int(state.tally.scalars["filled"][0]), state.moments
    values = state.buffer.values[:filled, : layout.numeric.stop]
    ordered = np.sort(values, 0)
    present, features = np.count_nonzero(values == values, 0), np.arange(values.shape[1])
    low, high = ordered[min(1, filled - 1)], ordered[np.maximum(present - 2, 0), features]
    spread = np.sqrt(squares[0, LONG::2] / np.maximum(count[0, LONG::2], 1e-300))
    for f in np.flatnonzero((present > 10) & (high > low) & (spread > 1e3 * (high - low))).tolist():
        values[:, f] = values[:, f].clip(low[f], high[f])
        lanes = slice(2 * f, 2 * f + 2)
        for own in range(len(count)):
            mine = (values[:, f] == values[:, f]) & (
                (own == 0) | (state.buffer.labels[:filled] == own - 1)
            )
            x, units = values[mine, f, None], state.buffer.units[:filled][mine]
            count[own, lanes] = units.sum(0)
            mean[own, lanes] = (units * x).sum(0) / np.maximum(count[own, lanes], 1e-300)
            squares[own, lanes] = (units * (x - mean[own, lanes]) ** 2).sum(0)
