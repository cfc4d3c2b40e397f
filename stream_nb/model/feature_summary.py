"""What a model has learned, in a form for people."""

from dataclasses import dataclass, field

import numpy as np

from stream_nb.columns.rows import Kind, Schema
from stream_nb.model.kernel.state import LONG, NAME_BYTES, Array, State
from stream_nb.model.layout import Layout, Part
from stream_nb.model.maintenance import entries_of

TOP_VALUES = 12
_CANDIDATES = 1_000


@dataclass(frozen=True)
class Spread:
    """A numeric feature within one class. Counts are faded in adaptive mode."""

    count: float
    mean: float
    variance: float


@dataclass(frozen=True)
class Value:
    """A category or word."""

    name: str
    count: float  # over all classes
    shares: dict[str, float]  # by class: the part of that class's values that are this one


@dataclass(frozen=True)
class FeatureSummary:
    name: str
    kind: Kind
    influence: float  # the mean size of its log odds in recent examples, with half of its pairs'
    spreads: dict[str, Spread] = field(default_factory=dict)  # numeric: by class
    values: list[Value] = field(
        default_factory=list
    )  # other kinds: the commonest, or the most telling words


def summarise(
    state: State, layout: Layout, schema: Schema, classes: list[str]
) -> list[FeatureSummary]:
    """One summary for each feature, in the schema's order."""
    tables = {part: table for table, part in enumerate(layout.tables)}
    influences = state.tally.influence[: len(layout.names)].copy()
    for pair, features in zip(layout.pairs, state.pairs.features, strict=True):
        influences[features[features >= 0]] += state.tally.influence[pair] / 2
    summaries = {}
    for f, name in enumerate(layout.names):
        kind, influence = schema.kinds[name], float(influences[f])
        if kind == "numeric":
            summaries[name] = FeatureSummary(name, kind, influence, _spreads(state, f, classes))
        else:
            table = tables[Part(f, "words" if kind == "text" else "values")]
            values = _values(state, table, classes, telling=kind == "text")
            summaries[name] = FeatureSummary(name, kind, influence, values=values)
    return [summaries[name] for name in schema.kinds]


def _spreads(state: State, f: int, classes: list[str]) -> dict[str, Spread]:
    unit = float(state.tally.unit[LONG])
    counts, means, squares = (array[1:, 2 * f + LONG].tolist() for array in state.moments)
    return {
        name: Spread(count / unit, mean, square / count)
        for name, count, mean, square in zip(classes, counts, means, squares, strict=True)
        if count > 0
    }


def _values(state: State, table: int, classes: list[str], telling: bool) -> list[Value]:
    """The commonest, or those of the common ones that best tell the classes apart."""
    span = entries_of(state.tables, table)
    counts = state.tables.counts[span, :, LONG]
    usage = np.einsum("ek->e", counts)
    totals = np.maximum(state.tables.totals[table, :, LONG], 1e-300)
    most = _CANDIDATES if telling else TOP_VALUES
    top = np.argpartition(-usage, min(most, len(usage) - 1))[:most]
    merits = usage[top]
    if telling and len(top):  # the G statistic of each word against the classes' sizes
        expected = np.outer(usage[top], totals / totals.sum()) + 1e-300
        merits = (counts[top] * np.log(counts[top] / expected + 1e-300)).sum(1)
    return [
        Value(
            display(state.tables.names[span][entry]),
            float(usage[entry] / state.tally.unit[LONG]),
            dict(zip(classes, (counts[entry] / totals).tolist(), strict=True)),
        )
        for entry in top[np.lexsort((top, -merits))[:TOP_VALUES]].tolist()
    ]


def display(name: Array) -> str:
    utf8 = name.tobytes().rstrip(b"\0")
    return utf8.decode(errors="ignore") + ("…" if len(utf8) == NAME_BYTES else "")
