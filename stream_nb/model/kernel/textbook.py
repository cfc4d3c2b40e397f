"""Plain Naive Bayes scores, equal to scikit-learn's."""

import math

from stream_nb.columns.jit import step
from stream_nb.model.kernel.reading import ENTRY
from stream_nb.model.kernel.state import LONG, Moments, Row, Spec, Tables, Tally

TINY = 1e-300  # stands in for zero, so that every log is finite


@step
def gaussians(spec: Spec, moments: Moments, row: Row, known: int) -> None:
    count, mean, squares = moments
    widest = 0.0
    for lane in range(LONG, len(row.numbers), 2):
        widest = max(widest, squares[0, lane] / max(count[0, lane], 1.0))
    for lane in range(LONG, len(row.numbers), 2):
        x = row.numbers[lane]
        for k in range(known):
            likelihood = 0.0
            if x == x and squares[0, lane] > 0:
                own = k + 1 if count[k + 1, lane] > 0 else 0
                variance = squares[own, lane] / count[own, lane] + spec.var_smoothing * widest
                variance = max(variance, TINY)
                distance = min((x - mean[own, lane]) ** 2 / variance, 1 / TINY)
                likelihood = -0.5 * (math.log(variance) + distance)
            row.likelihoods[k, lane // 2] = likelihood


@step
def log_share(spec: Spec, tables: Tables, table: int, found: int, k: int, values: int) -> float:
    """The smoothed log probability of one value among `values`, in class k."""
    count = tables.counts[found, k, LONG] if found >= 0 else 0.0
    total = tables.totals[table, k, LONG] + spec.alpha * values
    return math.log(max((count + spec.alpha) / total, TINY) if total > 0 else 1 / values)


@step
def categories(spec: Spec, tables: Tables, row: Row, known: int) -> None:
    for f in range(len(spec.binary)):
        found = row.entries[f]
        values = 2 if spec.binary[f] else tables.held[f]
        tells = found >= 0 or (spec.binary[f] and row.keys[f] != 0)
        for k in range(known):
            likelihood = log_share(spec, tables, f, found, k, values) if tells else 0.0
            row.likelihoods[k, len(row.numbers) // 2 + f] = likelihood


@step
def items(spec: Spec, tables: Tables, row: Row, known: int) -> None:
    for f in range(len(spec.binary)):
        for item in range(row.item_ends[f], row.item_ends[f + 1]):
            found = row.items[item, ENTRY]
            for k in range(known if found >= 0 else 0):
                likelihood = log_share(spec, tables, f, found, k, tables.held[f])
                row.likelihoods[k, len(row.numbers) // 2 + f] += likelihood


@step
def words(spec: Spec, tables: Tables, row: Row, known: int) -> None:
    for f in range(spec.texts):
        table = len(row.keys) + f
        for k in range(known):
            likelihood = 0.0
            for w in range(row.word_ends[f], row.word_ends[f + 1]):
                found = row.words[w, ENTRY]
                if found >= 0:
                    likelihood += log_share(spec, tables, table, found, k, tables.held[table])
            row.likelihoods[k, len(row.values) + f] = likelihood


@step
def add_up(spec: Spec, tally: Tally, row: Row, known: int) -> None:
    for k in range(known):
        prior = spec.priors[k] if len(spec.priors) else tally.mass[k, LONG]
        row.scores[k] = math.log(max(prior, TINY))
    for f in range(len(spec.columns)):
        # Taking off the best keeps one huge term from rounding the other features away.
        best = row.likelihoods[0, f]
        for k in range(known):
            best = max(best, row.likelihoods[k, f])
        for k in range(known):
            row.scores[k] += row.likelihoods[k, f] - best


@step
def score(spec: Spec, tally: Tally, moments: Moments, tables: Tables, row: Row) -> None:
    """Fill `row.likelihoods` and `row.scores`."""
    known = tally.scalars[0]["known"]
    gaussians(spec, moments, row, known)
    categories(spec, tables, row, known)
    if row.item_ends[-1]:
        items(spec, tables, row, known)
    words(spec, tables, row, known)
    add_up(spec, tally, row, known)
