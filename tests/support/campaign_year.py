"""A simulated year of activity, with or without a retention campaign.

Now and then a customer loses interest: they log in far less, and cancel within weeks unless they
come round. The campaign calls whoever is flagged and not held out, and saves 70% of those who
would have left. `python -m tests.support.campaign_year SEED...` prints the comparison.
"""

import json
import sys
from typing import NamedTuple

import numpy as np

from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.formats.predictions import PredictionWriter
from stream_nb.monitoring.monitor import Monitor
from tests.support.activity import DAY, START
from tests.support.events import deserialize

DAYS, FIRST_CALL, JUDGED_FROM, SAVED = 365, 120, 275, 0.7
LOGINS = {"aggregate": "count", "where": {"type": "login"}}
SETTINGS = {
    "events": {"id": "id", "time": "at"},
    "features": {
        "recent": LOGINS | {"half_life": "4d"},
        "usual": LOGINS | {"half_life": "30d"},
        "silent": {"aggregate": "since_last", "where": {"type": "login"}},
        "tickets": {"aggregate": "count", "where": {"type": "ticket"}, "half_life": "7d"},
    },
    "score": {"every": "2d", "stop": {"type": "cancel"}, "forget_after": "90d"},
    "model": {"positive_class": "yes", "threshold": 0.3},
}
LABELS = {"wait": "30d", "when": {"yes": {"type": "cancel"}}, "default": "no", "holdout": 0.1}


class CampaignYear(NamedTuple):
    """Over its last three months. Calls change who is there, so the holdout shows the model."""

    flagged: float  # the share of scores
    flagged_score: float  # their mean
    holdout_score: float  # the mean of all its scores
    counts: object


def simulate(seed, calls, corrected=True, customers=5_000):
    labels = LABELS | ({"treated": {"type": "call"}} if corrected else {})
    config = Config.model_validate(SETTINGS | {"labels": labels})
    engine, writer = Engine(config), PredictionWriter(config)
    monitor = Monitor(config)
    world, luck = np.random.default_rng(seed), np.random.default_rng(seed + 1)
    ids, habit = np.arange(customers), world.gamma(6, 0.1, customers).clip(0.2, 0.95)
    days_left, leaves = np.zeros(customers, int), np.zeros(customers, bool)  # of lost interest
    called, to_call, judged = np.full(customers, -99), set(), []
    for day in range(DAYS):
        draws = world.random((5, customers))
        fading = (days_left == 0) & (draws[0] < 0.003)
        days_left[fading], leaves[fading] = 15 + 20 * draws[1, fading], draws[2, fading] < 0.75
        call = np.isin(ids, list(to_call)) & (called < day - 30)
        called[call], to_call = day, set()
        leaves[call & (luck.random(customers) < SAVED)] = False
        kinds = {
            "call": call,
            "login": draws[3] < habit * np.where(days_left > 0, 0.1, 1),
            "ticket": draws[4] < np.where(days_left > 0, 0.1, 0.005),
            "cancel": (days_left == 1) & leaves,
        }
        events = [
            b'{"id":%d,"at":%d,"type":"%s"}'
            % (who, START + day * DAY + hour * 3_600_000, kind.encode())
            for hour, (kind, has) in enumerate(kinds.items())
            for who in ids[has].tolist()
        ]
        ids[kinds["cancel"]] += customers  # a newcomer takes the place
        called[kinds["cancel"]], days_left = -99, np.maximum(days_left - 1, 0)
        batch = deserialize(config, events)
        while batch or engine.busy:
            monitor.record(outcome := engine.process(batch))
            batch = batch.after(len(outcome.batch))
            if day < FIRST_CALL or not (calls or day >= JUDGED_FROM):
                continue
            made = json.loads(
                b"[%s]" % b",".join(writer.records((), outcome.scored, outcome.scores)[1])
            )
            if calls:
                to_call |= {
                    p["id"] for p in made if p["prediction"] == "yes" and "holdout" not in p
                }
            if day >= JUDGED_FROM:
                judged += [(p["probabilities"]["yes"], "holdout" in p) for p in made]
    engine.close()
    scores, held = np.array(judged).T
    flagged, held = scores >= config.model.threshold, held > 0
    figures = flagged.mean(), scores[flagged].mean() if flagged.any() else 0
    counts = monitor.measurements().counts
    return CampaignYear(*figures, scores[held].mean(), counts)


if __name__ == "__main__":
    for seed in map(int, sys.argv[1:]):
        usual = simulate(seed, calls=False)
        print(f"seed {seed}, no campaign:", *(f"{figure:.4f}" for figure in usual[:3]))
        for corrected in (True, False):
            year = simulate(seed, True, corrected)
            ratios = (f"{a / b:.2f}" for a, b in zip(year[:3], usual[:3], strict=True))
            print(f"  {'with' if corrected else 'without'} labels.treated:", *ratios)
