"""Calibrating two classes' scores on those that were served, once their labels have come.

The weights are learned on fresher evidence than late labels let us serve, so on a stream that
drifts they are too sure. A slope of at most 1 draws the log odds back toward the prior's.
"""

import math

from stream_nb.columns.jit import step
from stream_nb.model.kernel.arithmetic import clip
from stream_nb.model.kernel.state import LONG, Row, Tally
from stream_nb.model.kernel.trees import MOST_ODDS

# After a sudden change, all that is still waiting was scored wrongly, though the model may have
# recovered. So the slope moves only a few times in a delay, and never far.
STEPS_IN_A_DELAY, MAX_STEP, LEAST_SLOPE = 4, 0.05, 0.1
FEWEST_EXAMPLES, LEAST_CURVATURE = 256, 10.0  # for a step
RATE = 0.1  # of Newton's step


@step
def _prior(tally: Tally) -> float:
    half = 0.5 * tally.unit[LONG]
    return math.log((tally.mass[1, LONG] + half) / (tally.mass[0, LONG] + half))


@step
def apply(tally: Tally, row: Row) -> None:
    prior, odds = _prior(tally), row.scores[1] - row.scores[0]
    row.scores[1] = row.scores[0] + prior + tally.scalars[0]["slope"] * (odds - prior)


@step
def learn(tally: Tally, odds: float, delay: float, label: int, importance: float) -> None:
    """`odds` are as they were before calibration, `delay` examples ago."""
    now, prior = tally.scalars[0], _prior(tally)
    excess = clip(odds - prior, MOST_ODDS)
    chance, weight = 1 / (1 + math.exp(-prior - now["slope"] * excess)), min(importance, 100.0)
    now["slope_gradient"] += weight * excess * (label - chance)
    now["slope_curvature"] += weight * excess * excess * chance * (1 - chance)
    now["slope_examples"] += 1
    is_due = now["slope_examples"] >= max(FEWEST_EXAMPLES, delay / STEPS_IN_A_DELAY)
    if is_due and now["slope_curvature"] > LEAST_CURVATURE:
        move = clip(RATE * now["slope_gradient"] / now["slope_curvature"], MAX_STEP)
        now["slope"] = min(max(now["slope"] + move, LEAST_SLOPE), 1.0)
        now["slope_gradient"] = now["slope_curvature"] = 0.0
        now["slope_examples"] = 0
