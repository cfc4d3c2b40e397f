"""Made-up customers who come again and again. `python -m tests.support.recurring` prints figures.

Their true risk is known, so a model is judged by its expected log loss on new customers.
"""

import numpy as np

from stream_nb.columns.rows import MISSING, Examples, Rows, Schema
from stream_nb.model.model import Model
from stream_nb.model.settings import Settings

SCHEMA = Schema(dict.fromkeys("abcdef", "numeric"))
WAIT = 30


def smooth(x):
    return 1 / (1 + np.exp(1 - x[:, 0] + 0.5 * x[:, 1]))


def interacting(x):
    rule = (x[:, 0] > 0.3) & (x[:, 1] < 0) & (x[:, 2] > -0.5)
    return 1 / (1 + np.exp(1 - 0.5 * x[:, 3] - 4 * rule + 2 * (x[:, 4] * x[:, 5] > 0)))


def daily_rows(x, labels=MISSING, ids=None):
    rows = Rows.blank(SCHEMA, len(x))
    rows.numbers[:] = 50 + 10 * x
    return Examples(rows, np.full(len(x), labels, np.int32), ["no", "yes"], subjects=ids)


def scores(model, x):
    return model.run(daily_rows(x)).probabilities[:, model.classes.index("yes")]


def days(risk, customers, count, noise):
    """The same customers and labels each day. Only noisy rows come with their ids."""
    random = np.random.default_rng(0)
    x, ids = random.normal(size=(customers, 6)), random.integers(1, 2**32, customers, np.uint32)
    labels = random.random(customers) < risk(x)
    for _ in range(count):
        today = daily_rows(x + random.normal(0, noise, x.shape), labels, ids if noise else None)
        yield today.take(random.permutation(customers))


def loss_on_new(risk, lessons, **settings):
    model, x = (
        Model(SCHEMA, Settings(**settings)),
        np.random.default_rng(1).normal(size=(20_000, 6)),
    )
    for each in lessons:
        model.learn(each)
    truth, found = risk(x), scores(model, x).clip(1e-6, 1 - 1e-6)
    return -(truth * np.log(found) + (1 - truth) * np.log(1 - found)).mean()


def mean_scores(seed, customers=2_000, monthly=10, count=450):
    """Each week's from day 180, over the true mean risk. A newcomer replaces each who leaves."""
    random, model = np.random.default_rng(seed), Model(SCHEMA, Settings(recurring=True))
    x, ids = random.normal(size=(customers, 6)), random.integers(1, 2**32, customers, np.uint32)
    waiting, ratios = [], []
    for day in range(count):
        hazard = monthly / WAIT / customers * np.exp(x[:, 0] - 0.6 * x[:, 1] - 0.68)
        seen = x + random.normal(0, 0.2, x.shape)
        waiting.append(daily_rows(seen, 0, ids.copy()))
        if day >= 180 and day % 7 == 0:
            ratios.append(scores(model, seen).mean() / (1 - np.exp(-WAIT * hazard)).mean())
        gone = np.flatnonzero(random.random(customers) < hazard)
        for each in waiting:
            each.labels[gone[each.subjects[gone] == ids[gone]]] = 1
        x[gone], ids[gone] = random.normal(size=x[gone].shape), random.integers(1, 2**32, len(gone))
        if len(waiting) == WAIT:
            model.learn(waiting.pop(0).take(random.permutation(customers)))
    return np.array(ratios)


if __name__ == "__main__":
    for risk in smooth, interacting:
        for shape in (300, 30, 0), (2_000, 20, 0), (10_000, 30, 0.1):
            lessons = list(days(risk, *shape))
            choices = {}, {"recurring": True}, {"mode": "textbook"}
            losses = [loss_on_new(risk, lessons, **each) for each in choices]
            print(risk.__name__, shape, np.round([*losses, loss_on_new(risk, lessons[:1])], 3))
    weeks = np.array([mean_scores(seed) for seed in range(10, 22)])
    near = (abs(weeks - 1) < 0.25).mean()
    print(f"{near:.0%} of weeks within 25%; {weeks.min():.2f} to {weeks.max():.2f}")
