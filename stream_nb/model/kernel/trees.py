"""Scoring by the boosted trees, mixing that with Naive Bayes, and learning from one example.

A tree's nodes are numbered from 1, and node n leads to 2n + 1 if its condition holds, else to 2n.
All log odds here are of class 1 against class 0.
"""

import math

import numpy as np

from stream_nb.columns.jit import step
from stream_nb.model.kernel.arithmetic import clip
from stream_nb.model.kernel.state import DEPTH, Array, Outputs, Row, Tally, Trees

LEAF_RATE, LEAF_PRIOR = 0.15, 10.0  # of the Newton step that each example gives its leaves
MIX_NOISE = 3e-4  # of the first variances, added at each example so that the mix keeps moving
FIRST_VARIANCES = (0.01, 0.01, 0.1)
GAIN_MEMORY = 2_000  # examples
LEAST_GAIN, LEAST_SHARE = 0.003, 0.1  # of the loss and of the mix, for the trees to be served
LEAST_EVIDENCE = 9.0  # the gain in all, in nats, where a class is so rare that luck could give it
TRIAL, SAMPLE = 2_048, 16  # after that many examples, unserved trees see one in this many
MOST_ODDS = 14.0
_SUM, _UP, _DOWN = 0, 1, 3  # the columns of `Row.steps`


@step
def walk(trees: Trees, values: Array, reached: Array) -> float:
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
    odds: float = trees.scalars[0]["prior"]
    for t in range(grown):
        odds += trees.values[t, reached[t]]
    return odds


@step
def are_due(tally: Tally, trees: Trees, is_kept: bool) -> bool:
    """Whether the row in hand goes through the trees. It `is_kept` in the replay buffer."""
    now, own = tally.scalars[0], trees.scalars[0]
    is_on_trial = now["version"] < TRIAL or (now["recurring"] and now["sampled_share"] < 0.5)
    is_sampled = is_kept and (is_on_trial or now["version"] % SAMPLE == 0)
    due: bool = now["known"] == 2 and own["grown"] > 0 and (own["served"] or is_sampled)
    return due


@step
def score(trees: Trees, row: Row) -> None:
    """Fill `row.odds`: Naive Bayes's, the trees', and their mix."""
    bayes = row.scores[1] - row.scores[0]
    boosted = walk(trees, row.values, row.reached)
    mix = trees.mix
    row.odds[0], row.odds[1] = bayes, boosted
    row.odds[2] = mix[0] + mix[1] * bayes + mix[2] * (boosted - bayes)


@step
def share_out(trees: Trees, row: Row, subject: int) -> None:
    """Turn Naive Bayes's `row.parts` into the mix's. A step down a tree goes to its feature."""
    for source in range(len(row.parts)):
        row.parts[source] *= trees.mix[1] - trees.mix[2]
    for f in range(len(row.steps)):
        for column in range(row.steps.shape[1]):
            row.steps[f, column] = 0
    share = trees.mix[2] if subject else -trees.mix[2]
    for t in range(min(trees.scalars[0]["grown"], len(row.reached))):
        node = np.int64(row.reached[t])
        while node > 1:
            move = share * (trees.values[t, node] - trees.values[t, node >> 1])
            f, side = trees.features[t, node >> 1], _UP if move > 0 else _DOWN
            row.parts[f] += move
            row.steps[f, _SUM] += move
            if abs(move) > row.steps[f, side]:
                row.steps[f, side] = abs(move)
                row.steps[f, side + 1] = t * trees.values.shape[1] + node
            node >>= 1


@step
def name_nodes(row: Row, outputs: Outputs, place: int) -> None:
    """A reason that is mostly the trees' gets the node of its feature's largest step."""
    for r in range(outputs.sources.shape[1]):
        f, odds = outputs.sources[place, r], outputs.log_odds[place, r]
        if 0 <= f < len(row.steps) and 2 * row.steps[f, _SUM] * odds > odds * odds:
            outputs.nodes[place, r] = row.steps[f, (_UP if odds > 0 else _DOWN) + 1]


@step
def chance_of(odds: float) -> float:
    return 1 / (1 + math.exp(-clip(odds, MOST_ODDS)))


@step
def learn(tally: Tally, trees: Trees, row: Row, label: int, importance: float) -> None:
    """Move the row's leaves and the mix, and decide whether the mix is worth serving."""
    own, boosted = trees.scalars[0], chance_of(row.odds[1])
    weight = min(importance, 100.0)
    pull = np.float32(LEAF_RATE * weight * (label - boosted))
    curvature = np.float32(weight * boosted * (1 - boosted))
    for t in range(min(own["grown"], len(row.reached))):
        node = row.reached[t]
        trees.curvatures[t, node] += curvature
        trees.values[t, node] += pull / (trees.curvatures[t, node] + np.float32(LEAF_PRIOR))

    bayes, mixed = chance_of(row.odds[0]), chance_of(row.odds[2])
    gain = weight * math.log(mixed / bayes if label else (1 - mixed) / (1 - bayes))
    own["seen"] += 1
    now = tally.scalars[0]
    memory = min(own["seen"] + 100, GAIN_MEMORY / now["rate_scale"])
    own["gain"] += (gain - own["gain"]) / memory
    first = clip(row.odds[0], MOST_ODDS)
    inputs = (1.0, first, clip(row.odds[1], MOST_ODDS) - first)
    spread = weight * (mixed * (1 - mixed) + 1e-3 * now["rate_scale"])
    _step_mix(trees, inputs, weight * (label - mixed), spread, MIX_NOISE * now["rate_scale"])
    has_gained = own["gain"] > LEAST_GAIN * now["loss_lately"]
    has_gained &= own["gain"] * memory > LEAST_EVIDENCE * (1 - now["rate_scale"])
    own["served"] = has_gained and trees.mix[2] > LEAST_SHARE


@step
def _step_mix(
    trees: Trees, x: tuple[float, float, float], error: float, curvature: float, noise: float
) -> None:
    """A step of an extended Kalman filter. Neither model's share may fall below 0."""
    mix, c = trees.mix, trees.covariance
    along = (
        c[0, 0] * x[0] + c[0, 1] * x[1] + c[0, 2] * x[2],
        c[1, 0] * x[0] + c[1, 1] * x[1] + c[1, 2] * x[2],
        c[2, 0] * x[0] + c[2, 1] * x[1] + c[2, 2] * x[2],
    )
    scale = 1 / (1 + curvature * max(along[0] * x[0] + along[1] * x[1] + along[2] * x[2], 0.0))
    for i in range(3):
        mix[i] += along[i] * error * scale
        for j in range(3):
            c[i, j] -= along[i] * along[j] * (curvature * scale)
        c[i, i] += noise * FIRST_VARIANCES[i] * (c[i, i] < 10 * FIRST_VARIANCES[i])
    mix[1] = max(mix[1], 0.0)
    mix[2] = min(max(mix[2], 0.0), mix[1])
