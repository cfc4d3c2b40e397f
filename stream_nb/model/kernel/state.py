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
BANDS = 16  # at most, on each side of a pair
RECENT = 2_048  # places in the replay buffer
TREES, DEPTH = 128, 5
MOST_TREE_CLASSES = 16
SPREAD = 4  # slots for each entry: few probes collide, so their branches are predictable
WORDS_KEPT = 48  # of a recent text
ITEMS_KEPT = 64  # of all the lists in a recent example
BUCKET_BITS, WAYS = 13, 4  # of each half of `ReplayBuffer.subjects`
NAME_BYTES = 48  # of a category or word, kept for display; its key covers all of it

SCALARS = np.dtype(
    [
        ("version", np.int64),  # examples learned
        ("known", np.int64),  # classes learned
        ("rate_scale", np.float64),  # of learning and fading; under 1 if a class is nearly all
        ("scale_squared_gradients", np.float64),  # of the step that scales all weights
        ("loss_now", np.float64),  # the log loss of the last few examples
        ("loss_lately", np.float64),  # and of many more
        ("run_class", np.int64),  # of the latest example
        ("run_length", np.int64),  # how many examples in a row have had that class
        ("run_step", np.float64),  # -log of that class's prior when the run began
        ("refit_at", np.int64),  # the run length at which to consider refitting the weights
        ("skipped", np.int64),  # examples in bursts that no replay has made up for
        ("review_at", np.int64),  # the version at which the next periodic refit is due
        ("searched_at", np.int64),  # the version at the last search for pairs and trees
        ("filled", np.int64),  # places in use in `ReplayBuffer`
        ("cursor", np.int64),  # the place last written there
        ("stamp", np.int64),  # tells one pass over a text from the next
        ("subjects", np.int64),  # that were new when they came; see `recurrence`
        ("recurs_until", np.int64),  # the version up to which they count as recurring, or 0
        ("first_share", np.float64),  # of the rarest class's examples: those that were no repeats
        ("novelty", np.float64),  # what an example is worth: `first_share` while subjects recur
        ("sampled_share", np.float64),  # of examples, while they do
        ("slope", np.float64),  # see `calibration`
        ("slope_gradient", np.float64),  # summed since its last step
        ("slope_curvature", np.float64),
        ("slope_examples", np.int64),
        ("recurring", np.bool_),  # by the settings, or by `recurs_until`
        ("halted", np.bool_),  # the kernel has stopped for maintenance
    ],
    align=True,
)

TREE_SCALARS = np.dtype(
    [
        ("grown", np.int64),  # trees so far; each takes the place of the oldest
        ("rested", np.int64),  # reviews since the last at which some were grown
        ("seen", np.int64),  # examples that the mix has learned from
        ("gain", np.float64),  # by how much its log loss has lately been under Naive Bayes's
        ("served", np.bool_),
    ],
    align=True,
)


class Spec(NamedTuple):
    """What is fixed by the features and settings. See `Layout` for the order of things."""

    adaptive: bool
    growing: bool
    alpha: float
    var_smoothing: float
    positive: int  # a class, or -1
    threshold: float
    texts: int  # text features
    columns: Array  # (features,); each feature's column among those of its type in `Rows`
    binary: Array  # (discrete features,)
    sources: Array  # (lanes,); the reason that each lane of evidence counts toward
    priors: Array  # (classes,); empty when they are learned
    characters: Array  # (code points,); see `tokenizers.character_types`


class Tally(NamedTuple):
    scalars: Array  # (1,) of SCALARS
    unit: Array  # (2,); what the next example counts for, if its own weight is 1
    examples: Array  # (classes,); never faded
    mass: Array  # (classes, 2)
    unweighted_mass: Array  # (classes, 2); as if each example's weight were 1
    trained: Array  # (classes,); the part of the long mass that has stepped the weights
    repeats: Array  # (classes,); a CUSUM of subjects that last came with the same label
    influence: Array  # (reasons,)


class Moments(NamedTuple):
    """Welford's statistics. Row 0 pools all classes, and row `k + 1` is class k."""

    count: Array  # type: ignore[assignment]  # (classes + 1, 2 * numeric features)
    mean: Array
    squares: Array  # the sum of squared deviations


class Tables(NamedTuple):
    """Counts by key. Table t owns the entries from `start[t]` to `start[t + 1]`.

    The other arrays are widened for a batch's new classes beforehand, but tables only when such a
    class is about to be learned, since entries may have to be evicted first.
    """

    start: Array  # (tables + 1,)
    held: Array  # (tables,); entries in use, which come first
    cap: Array  # (tables,)
    spare: Array  # (1,); entries that the limit on memory still allows, in all tables together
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
    squared_gradients: Array  # (lanes,)
    rate: Array  # (lanes,)
    own: Array  # (classes, lanes); with over two classes, what each adds to `value`
    own_squared_gradients: Array
    bias: Array  # (classes,)
    bias_squared_gradients: Array  # (classes,)


class ReplayBuffer(NamedTuple):
    """The latest examples, shared evenly among the classes."""

    values: Array  # (places, numeric and discrete features); as `Row.values`
    words: Array  # (places, text tables, WORDS_KEPT); keys, then 0; full where a text is too long
    items: Array  # (ITEMS_KEPT, places, 2); a key and its discrete feature, or zeros
    labels: Array  # (places,)
    weights: Array  # (places,); as given with each example
    units: Array  # (places, 2); what each example counts for in the statistics
    versions: Array  # (places,); the model's, just before it learned the example
    probabilities: Array  # (places, classes); from scores that had not seen the example
    held: Array  # (classes,); places that each class has
    subjects: Array  # (2, buckets, WAYS); those of many more examples, the latest first


class Pairs(NamedTuple):
    """Pairs of features whose joint values are counted, in bands."""

    features: Array  # (pairs, 2); -1 in a vacant place
    edges: Array  # (pairs, 2, BANDS); where each band but the first begins, then infinity
    born: Array  # (pairs,); the version at which the pair was chosen


class Trees(NamedTuple):
    """Boosted trees, and the mix of their scores with Naive Bayes's.

    They have an output for each class, except that the first of two scores 0.
    """

    scalars: Array  # (1,) of TREE_SCALARS
    features: Array  # (trees, inner nodes)
    bounds: Array  # (trees, inner nodes, 2); the least and greatest value that pass; NaN in a leaf
    priors: Array  # (outputs,); the scores to which the trees add
    values: Array  # (outputs, trees, nodes)
    curvatures: Array  # the same shape; of the log loss, summed over the examples that end there
    mix: Array  # (3,); a bias for class 1 of two, both models' weights in all, and the trees'
    covariance: Array  # (3, 3); of `mix`


class Row(NamedTuple):
    """Scratch space for the row in hand. Nothing in it outlasts the row."""

    values: Array  # (numeric and discrete features,); numbers, then keys; NaN is missing
    numbers: Array  # (2 * numeric features,); each value twice, once for each memory
    keys: Array  # (tables with one key a row,); 0 is missing
    entries: Array  # the same shape; -1 where the table lacks the key
    word_ends: Array  # (text tables + 1,); table t's words run from [t] to [t + 1]
    words: Array  # (room, 4); key, entry, and the first and last byte of each word
    item_ends: Array  # (discrete features + 1,); likewise for lists. If the last is 0, ignore all
    items: Array  # (room, 4); as `words`
    evidence: Array  # (classes, lanes)
    lanes: Array  # (lanes,)
    by_class: Array  # (classes, 2)
    pair_totals: Array  # (pairs, 2)
    likelihoods: Array  # (classes, features); textbook
    scores: Array  # (classes,)
    probabilities: Array  # (classes,)
    parts: Array  # (reasons,)
    saved: Array  # (3, 2 * numeric features); the moments of a class during a replay
    reached: Array  # (trees,); the node at which the row ends in each
    by_model: Array  # (3, classes); the scores of Naive Bayes, of the trees, and of their mix
    chances: Array  # the same shape; their softmax
    steps: Array  # (features, 5); their sum, and the largest up and down, each with its node


class State(NamedTuple):
    spec: Spec
    tally: Tally
    moments: Moments
    tables: Tables
    weights: Weights
    buffer: ReplayBuffer
    pairs: Pairs
    trees: Trees
    row: Row


class Inputs(NamedTuple):
    """Rows as the kernel reads them. Strings are numbered: first the texts, then the values."""

    numbers: Array  # (n, numeric features)
    codes: Array  # (n, discrete features)
    labels: Array  # (n,); a class, or -1
    weights: Array  # (n,); above 0 where there is a label
    places: Array  # (n,); the row of `Outputs` to fill, or -1
    subjects: Array  # (n,), or empty; as in `Examples`
    served: Array  # (n,), or empty; the row of `Outputs.uncalibrated` with an example's own score
    utf8: Array  # all strings, end to end
    ends: Array  # (strings + 1,); string s runs from [s] to [s + 1]
    segmented: Array  # (texts,); it is not ASCII, and its feature has the tokenizer `unicode`
    keys: Array  # (values,); 0 until the value is first used, and negative for a list


class Outputs(NamedTuple):
    known: Array  # (n,)
    probabilities: Array  # (n, classes)
    predicted: Array  # (n,)
    versions: Array  # (n,)
    uncalibrated: Array  # (n and more, 2); log odds of class 1 against 0, and the version
    sources: Array  # (n, reasons)
    log_odds: Array  # (n, reasons)
    base: Array  # (n,)
    nodes: Array  # (n, reasons); a place among all nodes of the trees, or 0
    words: Array  # (n, reasons, words to name, 2); first and last byte
    explained: int  # the class that reasons speak for, or -1 for the predicted one
