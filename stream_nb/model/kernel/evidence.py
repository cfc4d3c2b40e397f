"""Adaptive mode's evidence: for each class, a log likelihood in each lane. See `Layout`."""

import math

import numpy as np

from stream_nb.columns.jit import step
from stream_nb.model.kernel.arithmetic import clip, fast_log
from stream_nb.model.kernel.reading import ENTRY
from stream_nb.model.kernel.state import LONG, SHORT, Moments, Row, Tables, Tally

LIMIT = 4.0  # of one lane's evidence, so that no single value can settle a score
CELL_PRIOR = 1.5  # imagined examples of each class in every category and bin
WORD_PRIOR = 0.3

Omitted = tuple[int, float, float]  # an example to leave out: its class, and its two weights


@step
def priors(tally: Tally, row: Row, known: int) -> None:
    """Also leaves in `by_class` what turns a stored count into count / prior."""
    for m in range(2):
        unit = tally.unit[m]
        total = 0.5 * known * unit
        for k in range(known):
            total += tally.mass[k, m]
        for k in range(known):
            prior = (tally.mass[k, m] + 0.5 * unit) / total
            row.evidence[k, m] = prior
            row.by_class[k, m] = 1 / (prior * unit)


@step
def cells(tables: Tables, row: Row, n: int, known: int, without: Omitted) -> None:
    """The first n tables: categories and bins."""
    for k in range(known):
        out = row.evidence[k, 2:]
        long, short = row.by_class[k, LONG], row.by_class[k, SHORT]
        less = without[1:] if k == without[0] else (0.0, 0.0)
        for table in range(n):
            found = row.entries[table]
            a = b = CELL_PRIOR * known
            if found >= 0:
                a += max(tables.counts[np.uint64(found), k, LONG] - less[LONG], 0.0) * long
                b += max(tables.counts[np.uint64(found), k, SHORT] - less[SHORT], 0.0) * short
            out[2 * table + LONG] = a
            out[2 * table + SHORT] = b


@step
def pair_cells(
    tally: Tally, tables: Tables, row: Row, first: int, known: int, without: Omitted
) -> None:
    """As `cells`, but a pair is younger than the model, so its table has priors of its own."""
    long, short, totals = tally.unit[LONG], tally.unit[SHORT], tables.totals[first:]
    entries, sums = row.entries[first:], row.pair_totals
    for p in range(len(entries)):
        sums[p, LONG], sums[p, SHORT] = 0.5 * known, 0.5 * known
    for k in range(known):
        for p in range(len(entries)):
            sums[p, LONG] += totals[p, k, LONG] * (1 / long)
            sums[p, SHORT] += totals[p, k, SHORT] * (1 / short)
    for k in range(known):
        out = row.evidence[k, 2 + 2 * first :]
        less = without[1:] if k == without[0] else (0.0, 0.0)
        for p in range(len(entries)):
            a = b = CELL_PRIOR * known
            if entries[p] >= 0:
                counts = tables.counts[np.uint64(entries[p]), k]
                a += (
                    max(counts[LONG] - less[LONG], 0.0)
                    * sums[p, LONG]
                    / (totals[p, k, LONG] + 0.5 * long)
                )
                b += (
                    max(counts[SHORT] - less[SHORT], 0.0)
                    * sums[p, SHORT]
                    / (totals[p, k, SHORT] + 0.5 * short)
                )
            out[2 * p + LONG] = a
            out[2 * p + SHORT] = b


@step
def curves(tally: Tally, moments: Moments, row: Row, known: int) -> None:
    """Student's t with 4 degrees of freedom, shrunk toward the pooled mean and variance."""
    count, mean, squares = moments
    long, short = tally.unit[LONG], tally.unit[SHORT]
    for k in range(known):
        out = row.evidence[k, 2 + 2 * len(row.keys) :]
        for j in range(len(row.numbers)):
            unit = short if j & 1 else long
            n = count[k + 1, j]
            share = 1 / (n + unit)
            precision = count[0, j] / squares[0, j]
            gap = row.numbers[j] - mean[0, j] - (mean[k + 1, j] - mean[0, j]) * (n * share)
            variance = np.float32((squares[k + 1, j] * precision + unit + 0.02 * n) * share)
            distance = gap * gap * precision
            tail = np.float32(1) + np.float32(0.25 * min(distance, 1e5)) / variance
            density = np.float32(1) / (tail * tail * np.sqrt(tail * variance))
            out[j] = density if distance == distance and precision < 1e300 else np.float32(1)


@step
def take_logs(row: Row, known: int) -> None:
    """Logs, centred over the classes. A lane in which all classes agree comes to exactly 0."""
    lanes, first = 2 + 2 * len(row.keys) + len(row.numbers), row.evidence[0]
    share, centre = np.float32(1 / known), row.lanes
    for j in range(lanes):
        centre[j] = 0
    for k in range(1, known):
        out = row.evidence[k]
        for j in range(lanes):
            out[j] = fast_log(out[j] / first[j])
            centre[j] += out[j] * share
    for j in range(lanes):
        first[j] = 0
    for k in range(known):
        out = row.evidence[k]
        for j in range(lanes):
            out[j] = clip(out[j] - centre[j], np.float32(LIMIT))


@step
def word_scale(tally: Tally, tables: Tables, table: int, k: int, m: int, known: int) -> float:
    """What turns a stored count into count / class k's share of all words."""
    unit = tally.unit[m]
    total = 0.5 * known * unit
    for other in range(known):
        total += tables.totals[table, other, m]
    scale: float = total / ((tables.totals[table, k, m] + 0.5 * unit) * unit)
    return scale


@step
def drop_repeats(tally: Tally, tables: Tables, row: Row) -> None:
    """Mark each known word after its first use in a text with the entry -2."""
    stamp = tally.scalars[0]["stamp"]
    for w in range(row.word_ends[-1]):
        found = row.words[w, ENTRY]
        if found >= 0:
            row.words[w, ENTRY] = -2 if tables.stamps[found] == stamp else found
            tables.stamps[found] = stamp


@step
def words(tally: Tally, tables: Tables, row: Row, known: int, without: Omitted) -> None:
    for f in range(len(row.word_ends) - 1):
        table = len(row.keys) + f
        for m in range(2):
            lane = 2 + 2 * len(row.keys) + len(row.numbers) + 4 * f + m
            centre, n = 0.0, 0
            for k in range(known):
                scale = word_scale(tally, tables, table, k, m, known)
                less = (without[2] if m else without[1]) if k == without[0] else 0.0
                total, product, n = 0.0, 1.0, 0
                for w in range(row.word_ends[f], row.word_ends[f + 1]):
                    found = row.words[w, ENTRY]
                    n += found != -2
                    if found >= 0:
                        count = max(tables.counts[np.uint64(found), k, m] - less, 0.0)
                        product *= count * scale + WORD_PRIOR * known
                        if not 1e-200 < product < 1e200:  # one log serves many words
                            total, product = total + math.log(product), 1.0
                row.scores[k] = total + math.log(product)
                centre += row.scores[k] / known
            for k in range(known):
                row.evidence[k, lane] = (row.scores[k] - centre) / math.sqrt(max(n, 1))
                row.evidence[k, lane + 2] = (row.scores[k] - centre) / 8
