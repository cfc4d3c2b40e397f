"""Making the kernel's arrays, and widening them as classes appear."""

from typing import Any

import numpy as np

from stream_nb.columns.rows import Schema
from stream_nb.model.classes import Classes
from stream_nb.model.kernel import state as kernel
from stream_nb.model.kernel.state import (
    BANDS,
    BUCKET_BITS,
    DEPTH,
    ITEMS_KEPT,
    NAME_BYTES,
    RECENT,
    SPREAD,
    WAYS,
    WORDS_KEPT,
    Array,
    State,
    Tables,
)
from stream_nb.model.kernel.trees import FIRST_VARIANCES
from stream_nb.model.layout import Layout
from stream_nb.model.settings import Settings
from stream_nb.model.tokenizers import character_types


def empty_state(schema: Schema, settings: Settings, layout: Layout) -> State:
    """The state of a model that has seen no class."""
    lanes, numbers = 2 * len(layout.pieces), 2 * len(layout.numeric)
    values, reasons = layout.discrete.stop, layout.pairs.stop
    places, pairs = RECENT if layout.adaptive else 0, len(layout.pairs)
    bags = len(layout.tables) - len(layout.cells)
    spec = kernel.Spec(
        adaptive=layout.adaptive,
        growing=layout.adaptive and settings.growing,
        alpha=float(settings.alpha),
        var_smoothing=float(settings.var_smoothing),
        positive=-1,
        threshold=float(settings.threshold),
        texts=len(layout.text),
        columns=layout.columns,
        binary=layout.binary(schema),
        sources=np.array([piece.source for piece in layout.pieces], np.int32).repeat(2),
        priors=np.zeros(0),
        characters=character_types() if layout.text else np.zeros(0, np.uint8),
    )
    tally = kernel.Tally(
        scalars=np.zeros(1, kernel.SCALARS),
        unit=np.ones(2),
        examples=np.zeros(0, np.int64),
        mass=np.zeros((0, 2)),
        unweighted_mass=np.zeros((0, 2)),
        trained=np.zeros(0),
        repeats=np.zeros(0),
        influence=np.zeros(reasons),
    )
    tally.scalars[["rate_scale", "first_share", "novelty", "slope"]] = 1
    tally.scalars["recurring"] = layout.recurring
    weights = kernel.Weights(
        value=layout.first_weights(layout.recurring),
        squared_gradients=np.ones(lanes, np.float32),
        rate=layout.rates(1, 1, layout.recurring),
        own=np.zeros((0, lanes), np.float32),
        own_squared_gradients=np.ones((0, lanes), np.float32),
        bias=np.zeros(0),
        bias_squared_gradients=np.ones(0),
    )
    buffer = kernel.ReplayBuffer(
        values=np.full((places, values), np.nan),
        words=np.zeros((places, bags, WORDS_KEPT), np.int64),
        items=np.zeros((0, places, 2), np.int64),
        labels=np.zeros(places, np.int64),
        weights=np.ones(places),
        units=np.zeros((places, 2)),
        versions=np.zeros(places, np.int64),
        probabilities=np.zeros((places, 0), np.float32),
        held=np.zeros(0, np.int64),
        subjects=np.zeros((2, layout.adaptive << BUCKET_BITS, WAYS), np.uint32),
    )
    row = kernel.Row(
        values=np.zeros(values),
        numbers=np.zeros(numbers),
        keys=np.zeros(len(layout.cells), np.int64),
        entries=np.zeros(len(layout.cells), np.int64),
        word_ends=np.zeros(bags + 1, np.int64),
        words=np.zeros((bags * WORDS_KEPT, 4), np.int64),
        item_ends=np.zeros(len(layout.discrete) + 1, np.int64),
        items=np.zeros((ITEMS_KEPT, 4), np.int64),
        evidence=np.zeros((0, lanes), np.float32),
        lanes=np.zeros(lanes, np.float32),
        by_class=np.zeros((0, 2)),
        pair_totals=np.zeros((pairs, 2)),
        likelihoods=np.zeros((0, len(layout.names))),
        scores=np.zeros(0),
        probabilities=np.zeros(0),
        parts=np.zeros(reasons),
        saved=np.zeros((3, numbers)),
        reached=np.zeros(layout.trees, np.uint64),
        by_model=np.zeros((3, 0)),
        chances=np.zeros((3, 0)),
        steps=np.zeros((values, 5)),
    )
    trees = empty_trees(layout, 0)
    moments = kernel.Moments(*np.zeros((3, 1, numbers)))
    tables = empty_tables(layout.caps, np.ones_like(layout.caps), 0)
    vacant = np.full((pairs, 2), -1), np.zeros((pairs, 2, BANDS)), np.zeros(pairs, np.int64)
    return State(spec, tally, moments, tables, weights, buffer, kernel.Pairs(*vacant), trees, row)


def empty_trees(layout: Layout, classes: int) -> kernel.Trees:
    outputs = layout.tree_outputs(classes)
    trees = kernel.Trees(
        scalars=np.zeros(1, kernel.TREE_SCALARS),
        features=np.zeros((layout.trees, 2**DEPTH), np.uint32),
        bounds=np.full((layout.trees, 2**DEPTH, 2), np.nan),
        priors=np.zeros(outputs),
        values=np.zeros((outputs, layout.trees, 2 * 2**DEPTH), np.float32),
        curvatures=np.zeros((outputs, layout.trees, 2 * 2**DEPTH), np.float32),
        mix=np.zeros(3),
        covariance=np.zeros((3, 3)),
    )
    forget_mix(trees)
    return trees


def forget_mix(trees: kernel.Trees) -> None:
    """Serve Naive Bayes alone, until the trees have proved themselves."""
    trees.mix[:], trees.covariance[:] = (0, 1, 0), np.diag(FIRST_VARIANCES)
    trees.scalars[["served", "gain", "seen"]] = 0


def copied(state: State) -> State:
    """`spec` is shared, since it is only ever replaced."""
    parts: Any = state[1:]
    return State(state.spec, *(part._make(array.copy() for array in part) for part in parts))


def with_recent_items(state: State) -> State:
    """Give the replay buffer room for lists, which a model that meets none does without."""
    if len(state.buffer.items):
        return state
    items = np.zeros((ITEMS_KEPT, len(state.buffer.labels), 2), np.int64)
    return state._replace(buffer=state.buffer._replace(items=items))


def empty_tables(caps: Array, rooms: Array, classes: int) -> Tables:
    entries = int(rooms.sum())
    return Tables(
        start=np.cumsum([0, *rooms], dtype=np.int64),
        held=np.zeros(len(rooms), np.int64),
        cap=caps,
        spare=np.zeros(1, np.int64),
        evicted=np.zeros(len(rooms), np.int64),
        totals=np.zeros((len(rooms), classes, 2)),
        slots=np.full(SPREAD * entries, -1, np.int32),
        keys=np.zeros(entries, np.int64),
        names=np.zeros((entries, NAME_BYTES), np.uint8),
        counts=np.zeros((entries, classes, 2)),
        stamps=np.zeros(entries, np.int64),
    )


def with_classes(state: State, classes: list[str], settings: Settings) -> State:
    """Make room for `classes`, which begin with those that `state` has. See also `Tables`."""
    spec, tally, moments, tables, weights, buffer, pairs, trees, row = state
    more = len(classes) - len(tally.examples)

    def widen(part: Any, *names: str, axis: int = 0) -> Any:
        wider = {}
        for name in names:
            array, fill = getattr(part, name), name.endswith("squared_gradients")
            shape = (*array.shape[:axis], more, *array.shape[axis + 1 :])
            wider[name] = np.ascontiguousarray(np.append(array, np.full(shape, fill), axis))
        return part._replace(**wider)

    if settings.positive_class is not None:
        spec = spec._replace(positive=Classes(classes).codes([settings.positive_class])[0])
    if settings.priors:
        priors = np.array([*settings.priors.values(), 0], float)  # the last is for MISSING
        spec = spec._replace(priors=priors[Classes(settings.priors).codes(classes)])
    by_class = "evidence", "by_class", "likelihoods", "scores", "probabilities"
    return State(
        spec,
        widen(tally, "examples", "mass", "unweighted_mass", "trained", "repeats"),
        widen(moments, *moments._fields),
        tables,
        widen(weights, "own", "own_squared_gradients", "bias", "bias_squared_gradients"),
        widen(widen(buffer, "held"), "probabilities", axis=1),
        pairs,
        trees,
        widen(widen(row, *by_class), "by_model", "chances", axis=1),
    )
