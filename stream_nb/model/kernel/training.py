"""Learning how far to trust each lane of evidence."""

import math
from typing import Any

import numpy as np

from stream_nb.columns.jit import step
from stream_nb.model.kernel.state import LONG, Array, Row, Tally, Weights

BURST = 14.0  # a run of one class less likely than e^-14 says more about order than the world
FIRST_REFIT = 8
BIAS_RATE = 0.05
SCALE_RATE = 0.15
OWN_RATE = 0.5  # of a lane's rate
MAX_RELATIVE_WEIGHT = 1e6  # of an example to the mean; keeps squared gradients within a float32
FORGETTING = 1e-4  # of AdaGrad's sums, so that steps never stop


@step
def in_burst(tally: Tally, label: int) -> bool:
    """Extend or begin the run of one class, and say whether it is too long to be chance."""
    now = tally.scalars[0]
    if label != now["run_class"]:
        total = 0.5 * max(now["known"], label + 1) * tally.unit[LONG]
        for k in range(now["known"]):
            total += tally.unweighted_mass[k, LONG]
        now["run_class"], now["run_length"], now["refit_at"] = label, 0, FIRST_REFIT
        own = tally.unweighted_mass[label, LONG] + 0.5 * tally.unit[LONG]
        now["run_step"] = math.log(total / own)
    now["run_length"] += 1
    burst: bool = now["run_length"] > 1 and now["run_length"] * now["run_step"] > BURST
    return burst


@step
def _importance(tally: Tally, label: int, known: int, weight: float) -> float:
    """How many average examples this one stands for.

    That follows from its own weight, and from how many of its class were skipped in bursts.
    """
    unit = tally.unit[LONG]
    tally.trained[label] += weight * unit
    mass = unweighted = trained = 0.0
    for k in range(known):
        mass += tally.mass[k, LONG]
        unweighted += tally.unweighted_mass[k, LONG]
        trained += tally.trained[k]
    slack = 5 * unit
    due = tally.mass[label, LONG] / (mass + 1e-9) * trained
    behind = min(max((due + slack) / (tally.trained[label] + slack), 0.1), 30.0)
    relative = weight * (unweighted + unit) / (mass + weight * unit)
    importance: float = behind * min(relative, MAX_RELATIVE_WEIGHT)
    return importance


@step
def _decay(now: Any) -> float:
    decay: float = 1 - FORGETTING * now["novelty"] * now["rate_scale"]
    return decay


@step
def _adagrad(
    now: Any,
    value: Array,
    squared_gradients: Array,
    rate: Array,
    gradient: Array,
    times: float,
    step_size: float,
) -> None:
    worth, decay = np.float32(now["novelty"]), _decay(now)
    for j in range(len(value)):
        g = gradient[j] * np.float32(times)
        squared_gradients[j] = (
            squared_gradients[j] * np.float32(decay) + np.float32(1 - decay) + worth * g * g
        )
        value[j] -= np.float32(step_size) * worth * rate[j] * g / np.sqrt(squared_gradients[j])


@step
def step_weights(tally: Tally, weights: Weights, row: Row, label: int, weight: float) -> float:
    """One step down the log loss of the scores in `row`. Returns the example's importance."""
    now = tally.scalars[0]
    known, gradient, worth, decay = now["known"], row.lanes, now["novelty"], _decay(now)
    importance = _importance(tally, label, known, weight)
    for j in range(len(gradient)):
        gradient[j] = 0
    too_sure = 0.0  # the gradient along the weights themselves
    for k in range(known):
        error = importance * (row.probabilities[k] - (k == label))
        if abs(error) < 1e-5:
            continue
        too_sure += error * (row.scores[k] - row.scores[label])
        for j in range(len(gradient)):
            gradient[j] += np.float32(error) * row.evidence[k, j]
        weights.bias_squared_gradients[k] = (
            weights.bias_squared_gradients[k] * decay + (1 - decay) + worth * error * error
        )
        weights.bias[k] -= BIAS_RATE * worth * error / math.sqrt(weights.bias_squared_gradients[k])
        if known > 2:
            own, squared_gradients = weights.own[k], weights.own_squared_gradients[k]
            _adagrad(now, own, squared_gradients, weights.rate, row.evidence[k], error, OWN_RATE)
    now["scale_squared_gradients"] = (
        now["scale_squared_gradients"] * decay + worth * too_sure * too_sure
    )
    scale = np.float32(
        1
        - SCALE_RATE
        * now["rate_scale"]
        * worth
        * too_sure
        / math.sqrt(now["scale_squared_gradients"] + 1)
    )
    for j in range(len(gradient)):
        weights.value[j] *= scale
    _adagrad(now, weights.value, weights.squared_gradients, weights.rate, gradient, 1.0, 1.0)
    return importance
