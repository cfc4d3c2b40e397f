"""Replacing the oldest boosted trees by new ones, which fit what the rest get wrong of late."""

import numpy as np

from stream_nb.model.kernel.state import DEPTH, LONG, TREES, Array, State
from stream_nb.model.kernel.tree_growth import (
    ABSENT,
    BINS,
    cut_bins,
    fill,
    find_slopes,
    grow,
    score_rows,
)
from stream_nb.model.kernel.trees import TRIAL
from stream_nb.model.layout import Layout
from stream_nb.model.pairs import shortlist

NEW_TREES = 32  # at one review
FEWEST_EXAMPLES, FEWEST_OF_A_CLASS = 200, 8
UNSERVED_REVIEWS = 4  # trees that are not served grow at one review in this many


def grow_trees(state: State, layout: Layout) -> None:
    trees, buffer, now = state.trees, state.buffer, state.tally.scalars[0]
    own, filled, version = trees.scalars[0], int(now["filled"]), int(now["version"])
    known, outputs = int(now["known"]), len(trees.priors)
    if not outputs or filled < FEWEST_EXAMPLES:
        return
    is_idle = own["grown"] and version >= TRIAL and not own["served"]
    own["rested"] = (own["rested"] + 1) % UNSERVED_REVIEWS if is_idle else 0
    if own["rested"] or np.sort(buffer.held)[-2] < FEWEST_OF_A_CLASS:
        return
    places = (own["grown"] + np.arange(NEW_TREES)) % TREES
    trees.bounds[places] = np.nan
    trees.features[places] = trees.values[:, places] = trees.curvatures[:, places] = 0
    # The buffer is shared evenly among the classes, so weights restore the stream's mix.
    labels, mass = buffer.labels[:filled], state.tally.mass[:known, LONG] + 1e-30
    given, values = buffer.weights[:filled], buffer.values[:filled]
    weights = given * mass[labels] / np.bincount(labels, given)[labels]
    weights = np.minimum(weights / (mass[labels] / buffer.held[labels]).min(), 1e4)
    trees.priors[:], scores = np.log(mass / mass[0])[-outputs:], np.empty((filled, known))
    score_rows(trees, values, state.row.reached, scores)

    features, numeric = shortlist(state), len(layout.numeric)
    columns = features, *_binned(values[:, features].T.copy(), features < numeric), numeric
    random = np.random.RandomState(version % 2**32)
    draws = random.random_sample((NEW_TREES, DEPTH, len(features)))
    tried = draws.argsort(kind="stable")[..., : len(features) // 2 + 1].copy()
    scratch = (
        np.zeros((2**DEPTH, ABSENT + 1, 2)),
        np.empty(2**DEPTH, np.float32),
        np.empty((2**DEPTH, 2), np.int64),
    )
    # A tree is shaped to tell a random half of the classes from the rest, and has values for all.
    halves = random.random_sample((NEW_TREES, outputs)).argsort(kind="stable") % 2 * 2.0 - 1
    by_output, slopes = np.empty((filled, 2, known)), np.empty((filled, 2))
    nodes, sums = np.empty(filled, np.int64), np.empty((2 * 2**DEPTH, 2))
    for t, own_columns, signs in zip(places.tolist(), tried, halves, strict=True):
        find_slopes((labels, weights, scores), signs, by_output, slopes)
        grow(trees, t, columns, own_columns, slopes, nodes, scratch)
        fill(trees, t, nodes, by_output, scores, sums)
    own["grown"] += NEW_TREES


def _binned(columns: Array, is_numeric: Array) -> tuple[Array, Array, Array]:
    """Each example's bins, each bin's threshold, and how many bins each column has."""
    bins, tests = np.empty(columns.shape, np.uint8), np.empty((len(columns), BINS))
    parts = columns, columns.argsort(), is_numeric.tolist(), bins, tests
    return bins, tests, np.array(list(map(cut_bins, *parts, strict=True)))
