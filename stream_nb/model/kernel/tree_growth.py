"""Growing one boosted tree from histograms of the recent examples' gradients."""

import math

from stream_nb.columns.jit import entry, step
from stream_nb.model.kernel.state import DEPTH, Array, Trees
from stream_nb.model.kernel.trees import bounded_softmax, walk

BINS = 64  # of a feature. One more is for categories too rare to test, and the last is missing
RARE, ABSENT = BINS, BINS + 1
RATE, PRIOR = 0.12, 1.5  # a node's value is RATE * gradient / (curvature + PRIOR)


@entry
def cut_bins(values: Array, order: Array, is_numeric: bool, bins: Array, tests: Array) -> int:
    """Give one feature's examples their bins, and each bin its threshold. Returns how many."""
    present, distinct = 0, 1
    while present < len(order) and values[order[present]] == values[order[present]]:
        distinct += present > 0 and values[order[present]] > values[order[present - 1]]
        present += 1
    for i in range(present, len(order)):
        bins[order[i]] = ABSENT
    made = start = 0
    while start < present:
        x, stop = values[order[start]], start + 1
        while stop < present and values[order[stop]] == x:
            stop += 1
        is_due = start * BINS >= made * present if is_numeric else (stop - start) * BINS >= present
        if is_new := is_due or distinct <= BINS:
            tests[made] = (x + values[order[start - 1]]) / 2 if is_numeric and start else x
            made += 1
        for i in range(start, stop):
            bins[order[i]] = made - 1 if is_new or is_numeric else RARE
        start = stop
    return made


@entry
def score_rows(trees: Trees, values: Array, reached: Array, scores: Array) -> None:
    for i in range(len(values)):
        walk(trees, values[i], reached, scores[i])


@step
def _best_split(sums: Array, used: int, is_numeric: bool) -> tuple[float, int]:
    """The gain and the bin. Zeroes `sums`."""
    gradient, curvature = sums[RARE, 0], sums[RARE, 1]
    for b in range(used):
        gradient, curvature = gradient + sums[b, 0], curvature + sums[b, 1]
    best, whole = (0.0, -1), gradient * gradient / (curvature + PRIOR)
    g = h = 0.0
    for b in range(used - 1, -1, -1):
        if sums[b, 1] > 0:
            g, h = g * is_numeric + sums[b, 0], h * is_numeric + sums[b, 1]
            fails, holds = (gradient - g) / (curvature - h + PRIOR), g / (h + PRIOR)
            gain = fails * (gradient - g) + holds * g - whole
            if gain > best[0] + 1e-9:
                best = gain, b
        sums[b, 0] = sums[b, 1] = 0.0
    sums[RARE, 0] = sums[RARE, 1] = 0.0
    return best


@entry
def find_slopes(
    examples: tuple[Array, Array, Array], signs: Array, by_output: Array, slopes: Array
) -> None:
    """Each example's gradient and curvature: by output, and summed with these `signs`."""
    labels, weights, scores = examples
    first = scores.shape[1] - len(signs)
    for i in range(len(labels)):
        chances = by_output[i, 0]
        bounded_softmax(scores[i], chances)
        gradient = curvature = 0.0
        for k in range(first, scores.shape[1]):
            by_output[i, 1, k] = weights[i] * chances[k] * (1 - chances[k])
            by_output[i, 0, k] = weights[i] * ((k == labels[i]) - chances[k])
            gradient += signs[k - first] * by_output[i, 0, k]
            curvature += abs(signs[k - first]) * by_output[i, 1, k]
        slopes[i, 0], slopes[i, 1] = gradient, curvature


@entry
def fill(trees: Trees, t: int, nodes: Array, by_output: Array, scores: Array, sums: Array) -> None:
    """Give tree t its values, and add them to the examples' scores."""
    for output in range(len(trees.priors)):
        k, values = scores.shape[1] - len(trees.priors) + output, trees.values[output, t]
        for node in range(len(sums)):
            sums[node, 0] = sums[node, 1] = 0.0
        for i in range(len(nodes)):
            sums[nodes[i], 0] += by_output[i, 0, k]
            sums[nodes[i], 1] += by_output[i, 1, k]
        for node in range(len(sums)):
            trees.curvatures[output, t, node] = sums[node, 1]
        for node in range(len(sums) - 1, 0, -1):
            values[node] = RATE * sums[node, 0] / (sums[node, 1] + PRIOR)
            sums[node >> 1, 0] += sums[node, 0]
            sums[node >> 1, 1] += sums[node, 1]
        for i in range(len(nodes)):
            scores[i, k] += values[nodes[i]]


@entry
def grow(
    trees: Trees,
    t: int,
    columns: tuple[Array, Array, Array, Array, int],
    tried: Array,
    slopes: Array,
    nodes: Array,
    scratch: tuple[Array, Array, Array],
) -> None:
    """Choose the conditions of the empty tree t, and fill `nodes` with where each example ends.

    `tried` has each level's columns.
    """
    features, bins, tests, used, numeric = columns
    sums, gains, chosen = scratch  # `chosen` has each node's column and bin
    for i in range(len(nodes)):
        nodes[i] = 1
    for node in range(len(gains)):
        gains[node] = 0
    for depth in range(DEPTH):
        first = 1 << depth
        for c in tried[depth]:
            for i in range(len(nodes)):
                node = nodes[i] if nodes[i] >= first else 0
                sums[node, bins[c, i], 0] += slopes[i, 0]
                sums[node, bins[c, i], 1] += slopes[i, 1]
            for node in range(first, 2 * first):
                gain, b = _best_split(sums[node], used[c], features[c] < numeric)
                if gain > gains[node]:
                    gains[node], chosen[node, 0], chosen[node, 1] = gain, c, b
                    trees.features[t, node], trees.bounds[t, node, 0] = features[c], tests[c, b]
                    trees.bounds[t, node, 1] = math.inf if features[c] < numeric else tests[c, b]
        for i in range(len(nodes)):
            node = nodes[i]
            if node >= first and gains[node] > 0:
                own, b = bins[chosen[node, 0], i], chosen[node, 1]
                is_true = own >= b if trees.features[t, node] < numeric else own == b
                nodes[i] = node if own == ABSENT else 2 * node + is_true
