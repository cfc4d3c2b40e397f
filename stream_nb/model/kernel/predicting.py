"""From scores to probabilities, a prediction and its reasons."""

import math

from stream_nb.columns.jit import step
from stream_nb.model.kernel.arithmetic import clip, softmax
from stream_nb.model.kernel.evidence import WORD_PRIOR, word_scale
from stream_nb.model.kernel.reading import ENTRY, FIRST, LAST
from stream_nb.model.kernel.state import LONG, Array, Outputs, Row, Spec, Tables, Tally, Weights

MAX_ODDS = 700.0  # in logs; beyond it a probability would be 0, and its log odds infinite
MAX_PART = 1e4  # keeps the sum of a row's reasons exact


@step
def best_class(row: Row, known: int, other_than: int) -> int:
    best = 1 if other_than == 0 else 0
    for k in range(known):
        if k != other_than and row.scores[k] > row.scores[best]:
            best = k
    return best


@step
def set_probabilities(row: Row, known: int) -> None:
    softmax(row.scores[:known], row.probabilities, MAX_ODDS)


@step
def decide(spec: Spec, row: Row, known: int) -> int:
    if not 0 <= spec.positive < known:
        return best_class(row, known, -1)
    if row.probabilities[spec.positive] >= spec.threshold:
        return spec.positive
    return best_class(row, known, spec.positive)


@step
def split_odds(spec: Spec, weights: Weights, row: Row, a: int, b: int) -> None:
    """Fill `row.parts` with each reason's share in the log odds of class a against class b."""
    parts = row.parts
    for source in range(len(parts)):
        parts[source] = 0.0
    if spec.adaptive:
        for j in range(len(spec.sources)):
            if spec.sources[j] >= 0:
                for_a = (weights.value[j] + weights.own[a, j]) * row.evidence[a, j]
                for_b = (weights.value[j] + weights.own[b, j]) * row.evidence[b, j]
                parts[spec.sources[j]] += for_a - for_b
    else:
        for f in range(len(spec.columns)):
            parts[f] = row.likelihoods[a, f] - row.likelihoods[b, f]
    # Where the probabilities stop short of the scores, the parts shrink with them.
    scale = MAX_ODDS / max(abs(row.scores[a] - row.scores[b]), MAX_ODDS)
    for source in range(len(parts)):
        parts[source] = clip(parts[source] * scale, MAX_PART)


@step
def merge_twins(pairs: Array, row: Row) -> None:
    """Two grids over the same two features make one reason."""
    parts = row.parts[len(row.parts) - len(pairs) :]
    for p in range(len(parts)):
        for q in range(p):
            a, b = pairs[p], pairs[q]
            if a[0] == b[0] and a[1] == b[1]:
                parts[q], parts[p] = parts[q] + parts[p], 0.0


@step
def name_reasons(row: Row, outputs: Outputs, place: int, a: int, b: int) -> None:
    """Move the largest parts from `row.parts` to the answer. A part of 0 is no reason."""
    base = math.log(row.probabilities[a]) - math.log(row.probabilities[b])
    for r in range(outputs.sources.shape[1]):
        best, largest = -1, -math.inf
        for source in range(len(row.parts)):
            if row.parts[source] > largest and row.parts[source] != 0:
                best, largest = source, row.parts[source]
        if best >= 0:
            outputs.sources[place, r] = best
            outputs.log_odds[place, r] = row.parts[best]
            base -= row.parts[best]
            row.parts[best] = 0.0
    outputs.base[place] = base


@step
def name_words(
    spec: Spec, tally: Tally, tables: Tables, row: Row, f: int, a: int, b: int, spans: Array
) -> None:
    """Fill `spans` with the words of text feature f that speak most for class a against b."""
    t = 2 * f if spec.adaptive else f
    table, known = len(row.keys) + t, tally.scalars[0]["known"]
    if spec.adaptive:
        scale_a = word_scale(tally, tables, table, a, LONG, known)
        scale_b = word_scale(tally, tables, table, b, LONG, known)
        prior_a = prior_b = WORD_PRIOR * known
    else:
        scale_a = 1 / (tables.totals[table, a, LONG] + spec.alpha * tables.held[table] + 1e-9)
        scale_b = 1 / (tables.totals[table, b, LONG] + spec.alpha * tables.held[table] + 1e-9)
        prior_a, prior_b = (spec.alpha + 1e-9) * scale_a, (spec.alpha + 1e-9) * scale_b
    for rank in range(len(spans)):
        best, strongest = -1, 1.0
        for w in range(row.word_ends[t], row.word_ends[t + 1]):
            found = row.words[w, ENTRY]
            if found >= 0 and tables.stamps[found] != -tally.scalars[0]["stamp"]:
                ratio = tables.counts[found, a, LONG] * scale_a + prior_a
                ratio /= tables.counts[found, b, LONG] * scale_b + prior_b
                if ratio > strongest:
                    best, strongest = w, ratio
        if best >= 0:
            tables.stamps[row.words[best, ENTRY]] = -tally.scalars[0]["stamp"]  # name it once
            spans[rank, 0], spans[rank, 1] = row.words[best, FIRST], row.words[best, LAST]


@step
def explain(
    spec: Spec, tally: Tally, tables: Tables, row: Row, outputs: Outputs, place: int, a: int, b: int
) -> None:
    name_reasons(row, outputs, place, a, b)
    for r in range(outputs.sources.shape[1]):
        f = outputs.sources[place, r] - len(row.values)
        if 0 <= f < spec.texts:
            ahead, behind = (a, b) if outputs.log_odds[place, r] > 0 else (b, a)
            name_words(spec, tally, tables, row, f, ahead, behind, outputs.words[place, r])


@step
def note_influence(tally: Tally, row: Row) -> None:
    share = max(1 / tally.scalars[0]["version"], 1 / 64)
    for source in range(len(row.parts)):
        size = min(abs(row.parts[source]), 20.0)
        tally.influence[source] += share * (size - tally.influence[source])
