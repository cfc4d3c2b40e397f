"""A simulated year of churn. `python -m tests.support.churn_year SEED...` prints each week's ratio.

Every customer is scored daily, and 0.5% of them cancel within any 30 days. Who cancels depends on
the plan and on complaints, and usage sags in the weeks before. Cancellations are exported once a
day, sorted by customer, except during a five-day outage, after which the backlog comes at once.
"""

import sys
from dataclasses import dataclass

import numpy as np

from stream_nb.engine.engine import Engine
from stream_nb.formats.deserializer import Records
from tests.support.events import deserialize
from tests.support.reference_join import join_config

DAY = 86_400_000
START = 1_600_000_000_000 // DAY * DAY
DAYS, WAIT_DAYS, RATE = 365, 30, 0.005
OUTAGE = range(150, 155)
FEATURES = {"usage": "numeric", "complaints": "numeric", "plan": "categorical"}
_EVENT = b'{"usage":%.6f,"complaints":%d,"plan":%d}'


@dataclass
class Year:
    weekly_ratios: list[float]  # mean score over true rate, from the third wait on
    churners: int  # examples of churners that were learned as such
    churners_learned_as_stayers: int
    stayers_learned_as_churners: int


def simulate(seed, customers=6_000, partitions=2):
    rng = np.random.default_rng(seed)
    config = join_config(FEATURES, events={"label": "churned"}, wait=f"{WAIT_DAYS}d", default="no")
    engine = Engine(config)
    ids, plan, complaints, leaves_at, cancellations = _population(rng, customers)
    times = START + np.arange(DAYS) * DAY + DAY // 4
    truth = leaves_at[ids] - times[:, None] <= WAIT_DAYS * DAY
    usage = rng.normal(50, 10, ids.shape) - 12 * truth
    # Each example's usage carries its true class in the last digit, to check what is learned.
    usage = usage.round(4) + truth * 1e-6
    mean_scores, tally, backlog = np.zeros(DAYS), np.zeros((2, 2), int), []

    def feed(keys, values, stamps):
        records = Records(
            values, int, [b"%d" % k for k in keys], stamps, [k % partitions for k in keys]
        )
        records, total = deserialize(config, records), 0.0
        while records:
            outcome = engine.process(records)
            records = records.after(len(outcome.batch))
            scores, learned = outcome.scores, outcome.learned
            if "yes" in scores.classes:
                total += scores.probabilities[:, scores.classes.index("yes")].sum()
            actual = (learned.rows.numbers[:, 0] * 1e6).round().astype(int) % 100
            taught = np.array([name == "yes" for name in learned.names], int)[learned.labels]
            np.add.at(tally, (actual, taught), 1)
        return total

    for day, today in enumerate(ids):
        rows = zip(*(c.tolist() for c in (usage[day], complaints[today], plan[today])), strict=True)
        events = [_EVENT % row for row in rows]
        mean_scores[day] = feed(today.tolist(), events, [int(times[day])] * customers) / customers
        backlog += cancellations[day]
        if day not in OUTAGE:
            export, backlog = sorted(backlog), []
            feed(export, [b'{"churned":"yes"}'] * len(export), leaves_at[export].tolist())
            engine.join.finish()  # as the service does once it has read them all
    engine.close()
    weeks = range(2 * WAIT_DAYS, DAYS - 6, 7)
    ratios = [mean_scores[w : w + 7].mean() / truth[w : w + 7].mean() for w in weeks]
    return Year(ratios, int(tally[1, 1]), int(tally[1, 0]), int(tally[0, 1]))


def _population(rng, customers):
    """A newcomer takes each leaver's seat. Cancellations run on for a wait past the year's end."""
    daily = round(customers * RATE / WAIT_DAYS)
    everyone = customers + daily * (DAYS + WAIT_DAYS)
    plan, complaints = rng.integers(3, size=everyone), rng.poisson(1, everyone)
    risk = np.array([3.0, 1.0, 0.5])[plan] * 1.4**complaints
    leaves_at = np.full(everyone, 2**62)
    seats, ids, cancellations = np.arange(customers), [], []
    for day in range(DAYS + WAIT_DAYS):
        ids.append(seats.copy())
        chosen = rng.choice(customers, daily, replace=False, p=risk[seats] / risk[seats].sum())
        leaves_at[seats[chosen]] = START + day * DAY + rng.integers(DAY // 3, DAY, daily)
        cancellations.append(seats[chosen].tolist())
        seats[chosen] = customers + day * daily + np.arange(daily)
    return np.array(ids[:DAYS]), plan, complaints, leaves_at, cancellations


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        year = simulate(int(argument))
        print(f"seed {argument}: {year.churners_learned_as_stayers} churners learned as stayers")
        print(" ".join(f"{ratio:.2f}" for ratio in year.weekly_ratios))
