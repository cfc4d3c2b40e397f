"""The way down a boosted tree, in words: `minutes ≥ 264.5 and voicemail = no`."""

import numpy as np
from numpy.typing import NDArray

from stream_nb.model.feature_summary import display
from stream_nb.model.kernel.state import Array, State
from stream_nb.model.layout import Layout
from stream_nb.model.maintenance import entries_of


def rules_of(state: State, layout: Layout, nodes: Array) -> NDArray[np.object_]:
    """`nodes` is as in `Outputs`. A rule about one feature says nothing new, and gives None."""
    distinct, places = np.unique(nodes, return_inverse=True)
    found = [_rule(state, layout, node) for node in distinct.tolist()]
    return np.array(found, object)[places]


def _rule(state: State, layout: Layout, place: int) -> str | None:
    tree, node = divmod(place, state.trees.values.shape[-1])
    conditions: dict[tuple[int, str], str] = {}  # from the last, which is the tightest
    while node > 1:
        node, holds = divmod(node, 2)
        f, bound = state.trees.features.item(tree, node), state.trees.bounds.item(tree, node, 0)
        if f in layout.numeric:
            sign = "≥" if holds else "<"
            conditions.setdefault((f, sign), f"{sign} {bound:.12g}")
        elif (f, "=") not in conditions:
            condition = (
                f"{'=' if holds else '≠'} {_category(state, f - len(layout.numeric), bound)}"
            )
            conditions[f, "=" if holds else condition] = condition
    if len({f for f, _ in conditions}) < 2:
        return None
    return " and ".join(
        f"{layout.names[f]} {each}" for (f, _), each in reversed(conditions.items())
    )


def _category(state: State, table: int, key: float) -> str:
    span = entries_of(state.tables, table)
    names = state.tables.names[span][state.tables.keys[span] == int(key)]
    return display(names[0]) if len(names) else "(evicted)"
