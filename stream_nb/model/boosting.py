"""Replacing the oldest boosted trees by new ones, which fit what the rest get wrong of late."""

import numpy as np

from stream_nb.model.kernel.state import DEPTH, LONG, TREES, Array, State
from stream_nb.model.kernel.tree_growth import ABSENT, BINS, cut_bins, grow, score_rows
from stream_nb.model.kernel.trees import TRIAL
from stream_nb.model.layout import Layout
from stream_nb.model.pairs import shortlist

NEW_TREES = 32  # at one review
FEWEST_EXAMPLES, FEWEST_OF_A_CLASS = 200, 8
UNSERVED_REVIEWS = 4  # trees that are not served grow at one review in this many


def grow_trees(state: State, layout: Layout) -> None:
    trees, buffer, now = state.trees, state.buffer, state.tally.scalars[0]
    own, filled, version = trees.scalars[0], int(now["filled"]), int(now["version"])
    if not layout.trees or now["known"] != 2 or filled < FEWEST_EXAMPLES:
        return
    is_idle = own["grown"] and version >= TRIAL and not own["served"]
    own["rested"] = (own["rested"] + 1) % UNSERVED_REVIEWS if is_idle else 0
    if own["rested"] or buffer.held[:2].min() < FEWEST_OF_A_CLASS:
        return
    places = (own["grown"] + np.arange(NEW_TREES)) % TREES
    trees.bounds[places] = np.nan
    trees.features[places] = trees.values[places] = trees.curvatures[places] = 0
    # The buffer is shared evenly among the classes, so weights restore the stream's mix.
    labels, mass = buffer.labels[:filled], state.tally.mass[:2, LONG] + 1e-30
    given, values = buffer.weights[:filled], buffer.values[:filled]
    weights = given * (mass / np.bincount(labels, given))[labels]
    weights = np.minimum(weights / (mass / buffer.held[:2]).min(), 1e4)
    own["prior"], odds = np.log(mass[1] / mass[0]), np.empty(filled)
    score_rows(trees, values, state.row.reached, odds)

    features, numeric = shortlist(state), len(layout.numeric)
    columns = features, *_binned(values[:, features].T.copy(), features < numeric), numeric
    draws = np.random.RandomState(version % 2**32).random_sample((NEW_TREES, DEPTH, len(features)))
    tried = draws.argsort(kind="stable")[..., : len(features) // 2 + 1].copy()
    scratch = (
        np.empty((filled, 2)),
        np.empty(filled, np.int64),
        np.zeros((2**DEPTH, ABSENT + 1, 2)),
        np.empty(2**DEPTH, np.float32),
        np.empty((2**DEPTH, 2), np.int64),
    )
    for t, own_columns in zip(places.tolist(), tried, strict=True):
        grow(trees, t, columns, own_columns, (labels, weights, odds), scratch)
    own["grown"] += NEW_TREES


def _binned(columns: Array, is_numeric: Array) -> tuple[Array, Array, Array]:
    """Each example's bins, each bin's threshold, and how many bins each column has."""
    bins, tests = np.empty(columns.shape, np.uint8), np.empty((len(columns), BINS))
    parts = columns, columns.argsort(), is_numeric.tolist(), bins, tests
    return bins, tests, np.array(list(map(cut_bins, *parts, strict=True)))
