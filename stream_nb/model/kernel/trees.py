"""Scoring by the boosted trees, mixing that with Naive Bayes, and learning from one example.

A tree's nodes are numbered from 1, and node n leads to 2n + 1 if its condition holds, else to 2n.
"""

import math

import numpy as np

from stream_nb.columns.jit import step
from stream_nb.model.kernel.arithmetic import softmax
from stream_nb.model.kernel.state import DEPTH, Array, Outputs, Row, Tally, Trees

LEAF_RATE, LEAF_PRIOR = 0.15, 10.0  # of the Newton step that each example gives its leaves
MIX_NOISE = 3e-4  # of the first variances, added at each example so that the mix keeps moving
FIRST_VARIANCES = (0.01, 0.01, 0.1)
GAIN_MEMORY = 2_000  # examples
LEAST_GAIN, LEAST_SHARE = 0.003, 0.1  # of the loss and of the mix, for the trees to be served
LEAST_EVIDENCE = 9.0  # the gain in all, in nats, where a class is so rare that luck could give it
TRIAL, SAMPLE = 2_048, 16  # after that many examples, unserved trees see one in this many
MOST_ODDS = 14.0
BAYES, BOOSTED, MIXED = range(3)  # the rows of `Row.by_model`
_SUM, _UP, _DOWN = 0, 1, 3  # the columns of `Row.steps`


@step
def walk(trees: Trees, values: Array, reached: Array, scores: Array) -> None:
    """Level by level, without branches. A row stops at a leaf, or where it lacks the feature."""
    grown = min(trees.scalars[0]["grown"], len(reached))
    for t in range(grown):
        reached[t] = 1
    for _ in range(DEPTH):
        for t in range(grown):
            node = reached[t]
            x = values[trees.features[t, node]]
            gap = x - trees.bounds[t, node, 0]
            holds = np.uint64((gap >= 0) & (x <= trees.bounds[t, node, 1]))
            reached[t] = node + ((node + holds) & (np.uint64(0) - np.uint64(gap == gap)))
    first = len(scores) - len(trees.priors)
    scores[0] = 0.0
    for output in range(len(trees.priors)):
        total = trees.priors[output]
        for t in range(grown):
            total += trees.values[output, t, reached[t]]
        scores[first + output] = total


@step
def are_due(tally: Tally, trees: Trees, is_kept: bool) -> bool:
    """Whether the row in hand goes through the trees. It `is_kept` in the replay buffer."""
    now, own = tally.scalars[0], trees.scalars[0]
    is_on_trial = now["version"] < TRIAL or (now["recurring"] and now["sampled_share"] < 0.5)
    is_sampled = is_kept and (is_on_trial or now["version"] % SAMPLE == 0)
    due: bool = own["grown"] > 0 and (own["served"] or is_sampled)
    return due


@step
def score(trees: Trees, row: Row, known: int) -> None:
    """Add the trees' scores and the mix's to `row.by_model`."""
    mix, scores = trees.mix, row.by_model
    walk(trees, row.values, row.reached, scores[BOOSTED, :known])
    for k in range(known):
        scores[MIXED, k] = (mix[1] - mix[2]) * scores[BAYES, k] + mix[2] * scores[BOOSTED, k]
    scores[MIXED, 1] += mix[0]


@step
def share_out(trees: Trees, row: Row, subject: int, rival: int) -> None:
    """Turn Naive Bayes's `row.parts` into the mix's. A step down a tree goes to its feature."""
    for source in range(len(row.parts)):
        row.parts[source] *= trees.mix[1] - trees.mix[2]
    for f in range(len(row.steps)):
        for column in range(row.steps.shape[1]):
            row.steps[f, column] = 0
    is_binary, last = len(trees.priors) == 1, len(trees.priors) - 1
    ahead, behind = trees.values[min(subject, last)], trees.values[min(rival, last)]
    plus = 0.0 if is_binary and subject == 0 else trees.mix[2]
    minus = 0.0 if is_binary and rival == 0 else trees.mix[2]
    for t in range(min(trees.scalars[0]["grown"], len(row.reached))):
        node = np.int64(row.reached[t])
        while node > 1:
            move = plus * (ahead[t, node] - ahead[t, node >> 1])
            move -= minus * (behind[t, node] - behind[t, node >> 1])
            f, side = trees.features[t, node >> 1], _UP if move > 0 else _DOWN
            row.parts[f] += move
            row.steps[f, _SUM] += move
            if abs(move) > row.steps[f, side]:
                row.steps[f, side] = abs(move)
                row.steps[f, side + 1] = t * ahead.shape[1] + node
            node >>= 1


@step
def name_nodes(row: Row, outputs: Outputs, place: int) -> None:
    """A reason that is mostly the trees' gets the node of its feature's largest step."""
    for r in range(outputs.sources.shape[1]):
        f, odds = outputs.sources[place, r], outputs.log_odds[place, r]
        if 0 <= f < len(row.steps) and 2 * row.steps[f, _SUM] * odds > odds * odds:
            outputs.nodes[place, r] = row.steps[f, (_UP if odds > 0 else _DOWN) + 1]


@step
def bounded_softmax(scores: Array, chances: Array) -> None:
    """Also moves the scores, so that the highest is 0 and none is below `-MOST_ODDS`."""
    top = softmax(scores, chances, MOST_ODDS)
    for k in range(len(scores)):
        scores[k] = max(scores[k] - top, -MOST_ODDS)


@step
def learn(tally: Tally, trees: Trees, row: Row, label: int, importance: float) -> None:
    """Move the row's leaves and the mix, and decide whether the mix is worth serving."""
    own, now, chances = trees.scalars[0], tally.scalars[0], row.chances
    known, weight = now["known"], min(importance, 100.0)
    for model in range(3):
        bounded_softmax(row.by_model[model, :known], chances[model])
    for output in range(len(trees.priors)):
        k = known - len(trees.priors) + output
        pull = np.float32(LEAF_RATE * weight * ((k == label) - chances[BOOSTED, k]))
        curvature = np.float32(weight * chances[BOOSTED, k] * (1 - chances[BOOSTED, k]))
        values, curvatures = trees.values[output], trees.curvatures[output]
        for t in range(min(own["grown"], len(row.reached))):
            node = row.reached[t]
            curvatures[t, node] += curvature
            values[t, node] += pull / (curvatures[t, node] + np.float32(LEAF_PRIOR))

    own["seen"] += 1
    gain = weight * math.log(chances[MIXED, label] / chances[BAYES, label])
    memory = min(own["seen"] + 100, GAIN_MEMORY / now["rate_scale"])
    own["gain"] += (gain - own["gain"]) / memory
    _learn_mix(trees, row, known, label, weight, now["rate_scale"])
    has_gained = own["gain"] > LEAST_GAIN * now["loss_lately"]
    has_gained &= own["gain"] * memory > LEAST_EVIDENCE * (1 - now["rate_scale"])
    own["served"] = has_gained and trees.mix[2] > LEAST_SHARE


@step
def _learn_mix(trees: Trees, row: Row, known: int, label: int, weight: float, pace: float) -> None:
    """An extended Kalman filter. Neither model's share may fall below 0."""
    bayes, boosted, chances = row.by_model[BAYES], row.by_model[BOOSTED], row.chances[MIXED]
    mean_bayes = mean_boosted = 0.0
    for k in range(known):
        mean_bayes += chances[k] * bayes[k]
        mean_boosted += chances[k] * boosted[k]
    slope, c = (0.0, 0.0, 0.0), trees.covariance
    for k in range(known):
        first, error = bayes[k] - mean_bayes, weight * ((k == label) - chances[k])
        x = ((known == 2) * (k - chances[1]), first, boosted[k] - mean_boosted - first)
        slope = (slope[0] + error * x[0], slope[1] + error * x[1], slope[2] + error * x[2])
        along, curvature = _times(c, x), weight * (chances[k] + 1e-3 * pace)
        spread = max(along[0] * x[0] + along[1] * x[1] + along[2] * x[2], 0.0)
        for i in range(3):
            for j in range(3):
                c[i, j] -= along[i] * along[j] * (curvature / (1 + curvature * spread))
    moves = _times(c, slope)
    for i in range(3):
        trees.mix[i] += moves[i]
        c[i, i] += MIX_NOISE * pace * FIRST_VARIANCES[i] * (c[i, i] < 10 * FIRST_VARIANCES[i])
    trees.mix[1] = max(trees.mix[1], 0.0)
    trees.mix[2] = min(max(trees.mix[2], 0.0), trees.mix[1])


@step
def _times(c: Array, x: tuple[float, float, float]) -> tuple[float, float, float]:
    return (
        c[0, 0] * x[0] + c[0, 1] * x[1] + c[0, 2] * x[2],
        c[1, 0] * x[0] + c[1, 1] * x[1] + c[1, 2] * x[2],
        c[2, 0] * x[0] + c[2, 1] * x[1] + c[2, 2] * x[2],
    )
