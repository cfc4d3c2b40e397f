"""A model's statistics by name, apart from where the kernel keeps them. Snapshots hold this form.

Each statistic is a little-endian array. Where it has a last axis of 2, that is the long and the
short memory; a count divided by that memory's `unit` is a faded count.
"""

from collections import defaultdict

import msgspec
import numpy as np

from stream_nb.model import arrays, maintenance
from stream_nb.model.kernel.counts import index
from stream_nb.model.kernel.state import TREE_SCALARS, Array, State, Trees
from stream_nb.model.layout import Layout

NamedArrays = dict[str, memoryview]  # of bytes; large ones are not copied out of the state or file
_NOTHING = memoryview(b"")
_ITEMS = "recent_items.keys"  # only of a feature that has lists in the replay buffer
_SUBJECTS = "recent.subjects"  # only with rows

_BIG = 1e250
_COUNT, _AMOUNT, _WEIGHT, _SQUARES = (0, 2**53), (0, 1e60), (-1e9, 1e9), (0.5, 1e30)
_BOUNDS: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("version", "run_class", "run_length", "refit_at", "skipped"), _COUNT),
    **dict.fromkeys(("review_at", "cursor", "examples", "evicted", "born", "labels"), _COUNT),
    **dict.fromkeys(("mass", "trained", "count", "counts", "totals", "units"), _AMOUNT),
    **dict.fromkeys(("influence", "scale_energy", "loss_now", "loss_lately"), _AMOUNT),
    **dict.fromkeys(("weight", "own", "bias", "run_step"), _WEIGHT),
    **dict.fromkeys(("energy", "own_energy", "bias_energy"), _SQUARES),
    **dict.fromkeys(("pace", "probabilities"), (0, 1)),
    **dict.fromkeys(("mean", "recent"), (-1e102, 1e102)),
    "versions": _COUNT,
    "weights": (1e-30, 1e12),
    "unweighted_mass": _AMOUNT,
    "unit": (1, 1e31),
    "squares": (0, _BIG),
    "edges": (-1e102, np.inf),
    "keys": (-(2**53), 2**53),
    "names": (0, 255),
    **dict.fromkeys(("grown", "searched_at", "rested", "seen"), _COUNT),
    **dict.fromkeys(("priors", "gain", "values", "mix", "covariance"), _WEIGHT),
    **dict.fromkeys(("subjects", "recurs_until", "slope_examples"), _COUNT),
    **dict.fromkeys(("slope", "first_share", "sampled_share", "served"), (0, 1)),
    "novelty": (1e-3, 1),
    "repeats": _AMOUNT,
    "slope_gradient": (-1e60, 1e60),
    "slope_curvature": _AMOUNT,
    "features": (0, 2**31),
    "bounds": (-1e102, np.inf),
    "curvatures": (0, 1e30),
}
_FIELDS = {  # where the stored name is not the kernel's
    "energy": "squared_gradients",
    "own_energy": "own_squared_gradients",
    "scale_energy": "scale_squared_gradients",
    "pace": "rate_scale",
}
_SCALARS = ("version", "pace", "scale_energy", "loss_now", "loss_lately", "run_class")
_SCHEDULE = ("run_length", "run_step", "refit_at", "skipped", "review_at", "cursor")
# Those that release 0.1.0 did not store, by the value that they start from.
_FROM_0 = (
    "subjects",
    "recurs_until",
    "searched_at",
    "sampled_share",
    "slope_gradient",
    "slope_curvature",
    "slope_examples",
)
_FROM_1 = ("first_share", "novelty", "slope")


class Pair(msgspec.Struct):
    features: tuple[str, str]
    statistics: NamedArrays


class StoredTrees(msgspec.Struct):
    features: list[str]  # what the nodes' features index
    statistics: NamedArrays


class Statistics(msgspec.Struct, omit_defaults=True):
    overall: NamedArrays
    features: dict[str, NamedArrays]
    pairs: list[Pair | None]  # None is a vacant place
    trees: StoredTrees | None = None


def _views(state: State, layout: Layout, rows: slice | Array) -> dict[int, dict[str, Array]]:
    """The parts of the state that belong to each feature or pair, and to the whole (-1).

    `rows` are places in the replay buffer.
    """
    _, tally, moments, tables, weights, buffer, pairs, *_ = state
    views: dict[int, dict[str, Array]] = defaultdict(dict)
    for name in (*_SCALARS, *_SCHEDULE, *_FROM_0, *_FROM_1):
        views[-1][name] = tally.scalars[_FIELDS.get(name, name)]
    for name in ("unit", "examples", "mass", "unweighted_mass", "trained", "repeats"):
        views[-1][name] = getattr(tally, name)
    views[-1] |= {"bias": weights.bias, "bias_energy": weights.bias_squared_gradients}
    for name in ("labels", "weights", "units", "versions", "probabilities"):
        views[-1][f"recent.{name}"] = getattr(buffer, name)[rows]
    for source in range(layout.pairs.stop):
        views[source]["influence"] = tally.influence[source : source + 1]
    for f in range(layout.discrete.stop):
        views[f]["recent"] = buffer.values[rows, f]
    for f in layout.numeric:
        views[f] |= {name: a[:, 2 * f : 2 * f + 2] for name, a in moments._asdict().items()}
    for place, source in enumerate(layout.pairs):
        views[source] |= {"edges": pairs.edges[place], "born": pairs.born[place : place + 1]}
    for piece, (source, role) in enumerate(layout.pieces):
        lanes = slice(2 * piece, 2 * piece + 2)
        views[source][f"{role}.weight"] = weights.value[lanes]
        for name in ("energy", "own", "own_energy"):
            views[source][f"{role}.{name}"] = getattr(weights, _FIELDS.get(name, name))[..., lanes]
    for table, (source, role) in enumerate(layout.tables):
        named = ("names",) if role in ("values", "words") else ()
        for name in ("keys", "counts", *named):
            views[source][f"{role}.{name}"] = getattr(tables, name)[
                maintenance.entries_of(tables, table)
            ]
        if table >= len(layout.cells):
            views[source][f"{role}.recent"] = buffer.words[rows, table - len(layout.cells)]
        for name in ("totals", "evicted"):
            views[source][f"{role}.{name}"] = getattr(tables, name)[table : table + 1]
    return views


def _tree_views(trees: Trees, grown: int) -> dict[str, Array]:
    views = {name: trees.scalars[name] for name in TREE_SCALARS.names or ()}
    views |= {name: getattr(trees, name)[:grown] for name in ("features", "bounds")}
    views |= {name: getattr(trees, name)[:, :grown] for name in ("values", "curvatures")}
    return views | {name: getattr(trees, name) for name in ("priors", "mix", "covariance")}


def _extract_trees(trees: Trees, layout: Layout) -> StoredTrees | None:
    if not (grown := int(trees.scalars["grown"][0])):
        return None
    stored = {name: _stored(view) for name, view in _tree_views(trees, grown).items()}
    return StoredTrees(layout.names[: layout.discrete.stop], stored)


def _restore_trees(trees: Trees, layout: Layout, stored: StoredTrees) -> None:
    """A node whose feature has been dropped becomes a leaf."""
    _fill(trees.scalars["grown"], "grown", stored.statistics.get("grown"))
    for name, view in _tree_views(trees, int(trees.scalars["grown"][0])).items():
        _fill(view, name, stored.statistics.get(name))
    _require(trees.features.max() < len(stored.features), "features")
    numbers = {name: f for f, name in enumerate(layout.names[: layout.discrete.stop])}
    recoded = np.array([numbers.get(name, -1) for name in stored.features])[trees.features]
    trees.bounds[recoded < 0] = np.nan
    trees.features[:] = np.where(np.isnan(trees.bounds[..., 0]), 0, recoded)


def extract(state: State, layout: Layout, rows_from: int | None) -> Statistics:
    """Of the replay buffer, only the rows learned from the version `rows_from` on, if any."""
    versions = state.buffer.versions[: state.tally.scalars["filled"][0]]
    rows = np.zeros(0, int) if rows_from is None else np.flatnonzero(versions >= rows_from)
    if len(rows) == len(versions):
        parts = _views(state, layout, slice(len(rows)))
    else:  # oldest first, which is the order in which a buffer that has filled up replaces them
        rows = rows[versions[rows].argsort(kind="stable")]
        parts = _views(state, layout, rows)
        parts[-1]["cursor"] = np.array([max(len(rows) - 1, 0)], np.int64)
    sections = {
        source: {name: _stored(view) for name, view in views.items()}
        for source, views in parts.items()
    }
    if rows_from is not None and len(rows) and state.buffer.subjects.any():
        sections[-1][_SUBJECTS] = _stored(state.buffer.subjects)
    keys, owners = state.buffer.items[:, rows].T
    for f in np.unique(owners[keys != 0]).tolist():
        sections[layout.discrete[f]][_ITEMS] = _stored(np.where(owners == f, keys, 0))
    names = layout.names
    return Statistics(
        sections[-1],
        {name: sections[f] for f, name in enumerate(names)},
        [
            Pair((names[a], names[b]), sections[source]) if a >= 0 else None
            for source, (a, b) in zip(layout.pairs, state.pairs.features.tolist(), strict=True)
        ],
        _extract_trees(state.trees, layout),
    )


def _stored(array: Array) -> memoryview:
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<")).ravel().view(np.uint8).data


def restore(state: State, layout: Layout, stored: Statistics) -> State:
    """Fill an empty state that has room for the stored classes. Nonsense raises a ValueError."""
    sections = _match(state, layout, stored)
    classes, now = len(state.tally.examples), state.tally.scalars[0]
    held = [_entries(sections.get(source), role, classes) for source, role in layout.tables]
    tables = maintenance.roomy_tables(layout, np.array(held, np.int64) + 1, classes)
    tables.held[:] = held
    state = state._replace(tables=tables, trees=arrays.empty_trees(layout, classes))
    now["known"] = classes
    now["filled"] = min(
        len(stored.overall.get("recent.labels", b"")) // 8, len(state.buffer.labels)
    )
    parts = _views(state, layout, slice(now["filled"]))
    sections[-1] = _later_additions(stored.overall, int(now["filled"]), classes) | stored.overall
    for source, views in parts.items():
        if source in sections:
            for name, view in views.items():
                _fill(view, name, sections[source].get(name))
    if any(_ITEMS in section for section in sections.values()):
        state = arrays.with_recent_items(state)
        _restore_items(state.buffer.items[:, : now["filled"]].T, layout, sections)
    if _SUBJECTS in stored.overall:
        _fill(state.buffer.subjects, _SUBJECTS, stored.overall[_SUBJECTS])
    if stored.trees and layout.tree_outputs(classes):
        _restore_trees(state.trees, layout, stored.trees)

    labels = state.buffer.labels[: now["filled"]]
    _require(now["version"] == state.tally.examples.sum(), "version")
    _require(state.tally.examples.all() and (labels < classes).all(), "classes")
    _require(now["run_length"] <= now["version"], "run_length")
    _require(now["cursor"] < max(len(labels), 1), "cursor")
    state.buffer.held[:] = np.bincount(labels, minlength=classes)
    maintenance.follow_recurrence(state, layout)
    for table in range(len(held)):
        keys = np.sort(tables.keys[maintenance.entries_of(tables, table)])
        _require((keys[1:] != keys[:-1]).all(), "keys")
        index(tables, table)
    return maintenance.tidy(state, layout)


def _restore_items(items: Array, layout: Layout, sections: dict[int, NamedArrays]) -> None:
    keys, owners = items
    for f, source in enumerate(layout.discrete):
        if data := sections.get(source, {}).get(_ITEMS):
            _fill(own := np.empty(keys.shape, np.int64), _ITEMS, data)
            keys[own != 0], owners[own != 0] = own[own != 0], f
    gaps_last = np.argsort(keys == 0, kind="stable")  # a dropped feature leaves some
    items[:] = np.take_along_axis(items, gaps_last[None], 2)


def _later_additions(overall: NamedArrays, rows: int, classes: int) -> NamedArrays:
    """What stands in for the statistics that release 0.1.0 did not store."""
    version = int.from_bytes(overall.get("version", b"")[:7], "little")
    return {
        **dict.fromkeys(_FROM_0, _stored(np.zeros(1))),
        **dict.fromkeys(_FROM_1, _stored(np.ones(1))),
        "repeats": _stored(np.zeros(classes)),
        "unweighted_mass": overall.get("mass", _NOTHING),
        "recent.weights": _stored(np.ones(rows)),
        "recent.versions": _stored(np.full(rows, version - 1, np.int64)),
    }


def _match(state: State, layout: Layout, stored: Statistics) -> dict[int, NamedArrays]:
    """Number the stored sections as `layout` does, dropping those of absent features."""
    numbers = {name: f for f, name in enumerate(layout.names)}
    sections = {numbers[name]: part for name, part in stored.features.items() if name in numbers}
    for place, pair in enumerate(stored.pairs[: len(layout.pairs)]):
        if pair and all(
            numbers.get(name, -1) in range(layout.discrete.stop) for name in pair.features
        ):
            state.pairs.features[place] = [numbers[name] for name in pair.features]
            sections[layout.pairs[place]] = pair.statistics
    return {-1: stored.overall, **sections}


def _entries(section: NamedArrays | None, role: str, classes: int) -> int:
    """A table's size, checked before any room is made for it."""
    if section is None:
        return 0
    entries = len(section.get(f"{role}.keys", b"")) // 8
    _require(len(section.get(f"{role}.counts", b"")) == entries * classes * 16, f"{role}.counts")
    return entries


def _fill(view: Array, name: str, data: memoryview | None) -> None:
    _require(data is not None and len(data) == view.nbytes, name)
    found = np.frombuffer(data or b"", view.dtype.newbyteorder("<")).reshape(view.shape)
    low, high = _BOUNDS[name.rpartition(".")[2]]
    known = found[found == found] if name in ("recent", "bounds") else found
    _require(not known.size or low <= known.min().item() <= known.max().item() <= high, name)
    view[...] = found


def _require(holds: object, name: str) -> None:
    if not holds:
        raise ValueError(f"`{name}` is missing, of the wrong size or out of range")
