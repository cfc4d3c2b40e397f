"""Adaptive mode's scores: the weighted sum of all evidence."""

from stream_nb.columns.jit import step
from stream_nb.model.kernel import evidence, items
from stream_nb.model.kernel.arithmetic import dot
from stream_nb.model.kernel.state import Moments, Row, Tables, Tally, Weights


@step
def score(
    tally: Tally,
    moments: Moments,
    tables: Tables,
    weights: Weights,
    row: Row,
    pairs: int,
    without: evidence.Omitted,
) -> None:
    """Fill `row.evidence` and `row.scores`."""
    known = tally.scalars[0]["known"]
    evidence.priors(tally, row, known)
    evidence.cells(tables, row, len(row.keys) - pairs, known, without)
    evidence.pair_cells(tally, tables, row, len(row.keys) - pairs, known, without)
    evidence.curves(tally, moments, row, known)
    evidence.take_logs(row, known)
    if row.item_ends[-1]:
        items.weigh(tables, row, known, without)
    evidence.words(tally, tables, row, known, without)
    for k in range(known):
        row.scores[k] = weights.bias[k] + dot(weights.value, row.evidence[k])
        if known > 2:
            row.scores[k] += dot(weights.own[k], row.evidence[k])
