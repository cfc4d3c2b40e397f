"""The arrays that hold a model while it runs.

Statistics are kept in two memories, side by side: lane `2 * i + LONG` and lane `2 * i + SHORT`.
Nothing is faded example by example. Instead each example weighs a little more than the last
(`Tally.unit`), and a stored count divided by the unit is a faded count.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LONG, SHORT = 0, 1
NAME_BYTES = 48  # of a category or word, kept for display; its key covers all of it

SCALARS = np.dtype(
    [
        ("version", np.int64),  # examples learned
        ("known", np.int64),  # classes learned
        ("run_class", np.int64),  # of the latest example
        ("run_surprise", np.float64),  # -log probability of the current run of that class
        ("run_step", np.float64),  # what each further example adds to it
        ("stamp", np.int64),  # tells one pass over a text from the next
        ("crowded", np.bool_),  # a table needs room before the next row
    ],
    align=True,
)


class Plan(NamedTuple):
    """What is fixed by the features and settings. See `Layout` for the order of things."""

    adaptive: bool
    alpha: float
    var_smoothing: float
    positive: int  # a class, or -1
    threshold: float
    columns: Array  # (features,); each feature's column among those of its type in `Rows`
    binary: Array  # (discrete features,)
    sources: Array  # (lanes,); the reason that each lane of evidence counts toward
    priors: Array  # (classes,); empty when they are learned
    word_characters: Array  # (code points,)


class Tally(NamedTuple):
    scalars: Array  # (1,) of SCALARS
    unit: Array  # (2,); the weight of the next example
    examples: Array  # (classes,); never faded
    mass: Array  # (classes, 2)
    influence: Array  # (reasons,)


class Moments(NamedTuple):
    """Welford's statistics. Row 0 pools all classes, and row `k + 1` is class k."""

    count: Array  # type: ignore[assignment]  # (classes + 1, 2 * numeric features)
    mean: Array
    squares: Array  # the sum of squared deviations


class Tables(NamedTuple):
    """Counts by key. Table t owns the entries from `start[t]` to `start[t + 1]`."""

    start: Array  # (tables + 1,); each table's room is a power of two
    held: Array  # (tables,); entries in use, which come first
    cap: Array  # (tables,)
    evicted: Array  # (tables,)
    totals: Array  # (tables, classes, 2); the sum of each table's counts
    slots: Array  # (SPREAD * entries,); open addressing: an entry's place in its table, or -1
    keys: Array  # (entries,)
    names: Array  # (entries, NAME_BYTES)
    counts: Array  # (entries, classes, 2)
    stamps: Array  # (entries,); the last pass over a text that met this word


class Weights(NamedTuple):
    """How far each lane of evidence is trusted, and AdaGrad's sums of squared gradients."""

    value: Array  # (lanes,)
    energy: Array  # (lanes,)
    rate: Array  # (lanes,)
    bias: Array  # (classes,)
    bias_energy: Array  # (classes,)


class Row(NamedTuple):
    """Scratch space for the row in hand. Nothing in it outlasts the row."""

    numbers: Array  # (2 * numeric features,); each value twice, once for each memory
    keys: Array  # (tables with one key a row,); 0 is missing
    entries: Array  # the same shape; -1 where the table lacks the key
    word_ends: Array  # (text features + 1,); feature f's words run from [f] to [f + 1]
    words: Array  # (room, 4); key, entry, and the first and last byte of each word
    evidence: Array  # (classes, lanes)
    lanes: Array  # (lanes,)
    by_class: Array  # (classes, 4)
    likelihoods: Array  # (classes, features); textbook
    scores: Array  # (classes,)
    probabilities: Array  # (classes,)
    parts: Array  # (reasons,)


class State(NamedTuple):
    plan: Plan
    tally: Tally
    moments: Moments
    tables: Tables
    weights: Weights
    row: Row


class Batch(NamedTuple):
    """Rows as the kernel reads them. Strings are numbered: first the texts, then the values."""

    numbers: Array  # (n, numeric features)
    codes: Array  # (n, discrete features)
    labels: Array  # (n,); a class, or -1
    places: Array  # (n,); the row of `Answers` to fill, or -1
    utf8: Array  # all strings, end to end
    ends: Array  # (strings + 1,); string s runs from [s] to [s + 1]
    keys: Array  # (values,); 0 until the value is first used


class Answers(NamedTuple):
    known: Array  # (n,)
    probabilities: Array  # (n, classes)
    predicted: Array  # (n,)
    versions: Array  # (n,)
    sources: Array  # (n, reasons)
    log_odds: Array  # (n, reasons)
    base: Array  # (n,)
    words: Array  # (n, reasons, words to name, 2); first and last byte
