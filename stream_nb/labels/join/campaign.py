"""Weights under which the model learns the risk of a customer whom no campaign reaches.

A treated customer's outcome says nothing about that risk, so it is not learned. But the treated
are the riskiest, and without them the rest would look too safe. So customers of the holdout stand
in for them, by inverse probability weighting. For each band of scores and each outcome, we compare
how many others stayed untreated with how many the holdout says there were in all. The share that
is missing is what each example of the holdout makes up for.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from stream_nb.columns.batch import NEVER
from stream_nb.columns.ids import held_out
from stream_nb.columns.jit import entry
from stream_nb.columns.rows import MISSING, Floats, Ints, Mask
from stream_nb.config import Config
from stream_nb.labels.join.waiting_format import CampaignValue, malformed
from stream_nb.model.classes import Classes
from stream_nb.model.scores import Predictions

GROUPS = ("untreated", "holdout", "treated")
_UNTREATED, _HOLDOUT, _TREATED = range(3)

_BANDS, _BAND_WIDTH = 24, 0.5  # in log odds, with the threshold between the middle two
_SHAPE = (_BANDS, 2, len(GROUPS))  # the middle axis is whether the outcome was the positive class
_HALF_LIFE = 3  # of the tallies, in waits
_PRIOR = 30.0  # imagined examples of the holdout, for which the outcome makes no difference
_MAX_STAND_IN = 20.0  # the weight of an untreated example, where there is no holdout


class Settled(NamedTuple):
    """One partition's examples that waited, in order."""

    ids: Ints  # hashed
    times: Ints
    treated: Mask
    labels: Ints  # indices into `names`
    names: list[str]
    served: Predictions


class Campaign:
    def __init__(self, config: Config) -> None:
        assert config.labels
        self._holdout, self._half_life = config.labels.holdout, _HALF_LIFE * config.labels.wait_ms
        self._positive, self._threshold = config.positive_class, config.model.threshold

    def weigh(
        self, state: CampaignValue, examples: Settled, flagged: Counter[tuple[str, bool]]
    ) -> tuple[CampaignValue, Floats]:
        """Also counts the `flagged`, by group and by whether their class was the positive one."""
        served = examples.served
        [column] = Classes(served.classes).codes([self._positive])
        scores = served.probabilities[:, column] if column != MISSING else 0 * examples.times
        bands = np.floor((_log_odds(scores) - _log_odds(self._threshold)) / _BAND_WIDTH)
        bands = np.clip(bands + _BANDS // 2, 0, _BANDS - 1).astype(np.int64)
        is_positive = np.array(Classes([self._positive]).codes(examples.names)) != MISSING
        outcomes = is_positive[examples.labels].astype(np.int64)
        groups = np.where(examples.treated, _TREATED, held_out(examples.ids, self._holdout))

        cells = (2 * groups + outcomes)[(served.predicted == column) & (column != MISSING)]
        for cell, count in enumerate(np.bincount(cells).tolist()):
            flagged[GROUPS[cell // 2], bool(cell % 2)] += count

        if len(state.tallies) not in (0, 8 * math.prod(_SHAPE)):
            raise malformed()
        tallies = np.zeros(_SHAPE)
        if state.tallies:
            tallies[:] = np.frombuffer(state.tallies, "<f8").reshape(_SHAPE)
        weights, columns = np.ones(len(groups)), (examples.times, bands, outcomes, groups)
        halves_at = _weigh(
            columns, tallies, state.halves_at, self._half_life, float(self._holdout), weights
        )
        stored = tallies.astype("<f8").tobytes() if halves_at != NEVER else b""
        return CampaignValue(stored, halves_at), weights


def warm_up() -> None:
    none = np.arange(0)
    _weigh((none, none, none, none), np.zeros(_SHAPE), NEVER, 1, 0.0, np.ones(0))


def _log_odds(scores: Floats | Ints | float) -> Floats:
    within = np.clip(np.nan_to_num(scores), 1e-9, 1 - 1e-9)
    odds: Floats = np.log(within / (1 - within))
    return odds


@entry
def _weigh(
    examples: tuple[Ints, Ints, Ints, Ints],
    tallies: Floats,
    halves_at: int,
    half_life: int,
    holdout: float,
    weights: Floats,
) -> int:
    """Tallies begin with the first treated example. Returns when they are next halved."""
    times, bands, outcomes, groups = examples
    for at in range(len(weights)):
        band, outcome, group = tallies[bands[at]], outcomes[at], groups[at]
        if halves_at == NEVER and group != _TREATED:
            continue
        if times[at] >= halves_at:
            halves_at = times[at] + half_life
            for each in tallies:
                for cell in each:
                    for g in range(len(cell)):
                        cell[g] /= 2
        band[outcome, group] += 1
        treated = band[0, _TREATED] + band[1, _TREATED]
        untreated = band[0, _UNTREATED] + band[1, _UNTREATED]
        if group == _TREATED:
            weights[at] = 0
        elif holdout == 0:
            weights[at] = min(1 + treated / untreated, _MAX_STAND_IN)
        elif group == _HOLDOUT and treated > 0:
            others, held = (1 - holdout) / holdout, band[outcome, _HOLDOUT]  # others for each one
            prior = _PRIOR * untreated / (untreated + treated)
            missing = 1 - (band[outcome, _UNTREATED] / others + prior) / (held + _PRIOR)
            weights[at] = 1 + max(0.0, min(others * missing, treated / held))
    return halves_at
