"""Lists in a categorical feature. Each item is counted in its table, as a single value is.

Such a feature is missing in `Row.values`, so it takes no part in pairs.
"""

import math

import numpy as np

from stream_nb.columns.jit import step
from stream_nb.model.kernel.arithmetic import clip
from stream_nb.model.kernel.counts import add, find, insert, is_crowded
from stream_nb.model.kernel.evidence import CELL_PRIOR, LIMIT, Omitted
from stream_nb.model.kernel.reading import ENTRY, FIRST, KEY, LAST, LIST, item_end, key_of
from stream_nb.model.kernel.state import Array, Inputs, Row, Spec, Tables


@step
def read(spec: Spec, tables: Tables, batch: Inputs, i: int, row: Row) -> bool:
    """Returns whether the tables have room for all of the row's items."""
    n, fit, texts = 0, True, len(batch.ends) - 1 - len(batch.keys)
    for f in range(len(spec.binary)):
        code = batch.codes[i, spec.columns[batch.numbers.shape[1] + f]]
        if code >= 0 and batch.keys[code] == LIST:
            first, end = batch.ends[texts + code] + 2, batch.ends[texts + code + 1]
            while first < end:
                last = item_end(batch.utf8, first, end)
                key = key_of(batch.utf8, first, last)
                row.items[n, KEY], row.items[n, ENTRY] = key, find(tables, f, key)
                row.items[n, FIRST], row.items[n, LAST] = first, last
                n, first = n + 1, last + 1
            fit &= tables.held[f] + n - row.item_ends[f] <= tables.start[f + 1] - tables.start[f]
        row.item_ends[f + 1] = n
    return fit


@step
def weigh(tables: Tables, row: Row, known: int, without: Omitted) -> None:
    """Adaptive mode: the sum of the known items' evidence, over the root of their number."""
    for f in range(len(row.item_ends) - 1):
        for m in range(2 if row.item_ends[f] < row.item_ends[f + 1] else 0):
            centre, n = 0.0, 0
            for k in range(known):
                less = (without[2] if m else without[1]) if k == without[0] else 0.0
                total, product, n = 0.0, 1.0, 0
                for item in range(row.item_ends[f], row.item_ends[f + 1]):
                    found = row.items[item, ENTRY]
                    if found >= 0:
                        count = max(tables.counts[np.uint64(found), k, m] - less, 0.0)
                        product *= count * row.by_class[k, m] + CELL_PRIOR * known
                        n += 1
                        if product > 1e200:  # one log serves many items
                            total, product = total + math.log(product), 1.0
                row.scores[k] = total + math.log(product)
                centre += row.scores[k] / known
            for k in range(known):
                evidence = (row.scores[k] - centre) / math.sqrt(max(n, 1))
                row.evidence[k, 2 + 2 * f + m] = clip(evidence, LIMIT)


@step
def learn(tables: Tables, utf8: Array, row: Row, label: int, long: float, short: float) -> bool:
    """Returns whether a table has become crowded."""
    crowded = False
    for f in range(len(row.item_ends) - 1):
        for item in range(row.item_ends[f], row.item_ends[f + 1]):
            found = row.items[item, ENTRY]
            if found < 0:
                name = utf8[row.items[item, FIRST] : row.items[item, LAST]]
                found = insert(tables, f, row.items[item, KEY], name)
                crowded |= is_crowded(tables, f)
            add(tables, f, found, label, long, short)
    return crowded


@step
def keep(kept: Array, place: int, row: Row) -> None:
    """Write the row's first items over those at a place in `ReplayBuffer.items`."""
    f = 0
    for item in range(len(kept)):
        if item < row.item_ends[-1]:
            while item >= row.item_ends[f + 1]:
                f += 1
            kept[item, place, 0], kept[item, place, 1] = row.items[item, KEY], f
        else:
            kept[item, place, 0] = kept[item, place, 1] = 0


@step
def recall(kept: Array, place: int, tables: Tables, row: Row) -> None:
    n = 0
    for f in range(len(row.item_ends) - 1):
        while n < len(kept) and kept[n, place, 0] and kept[n, place, 1] == f:
            row.items[n, ENTRY] = find(tables, f, kept[n, place, 0])
            n += 1
        row.item_ends[f + 1] = n
