"""Customers who are scored daily come back as nearly the same example, day after day."""

import numpy as np

from stream_nb.columns.rows import MISSING, Examples, Rows
from stream_nb.config import Config
from stream_nb.model.model import Model


def test_recurring_customers_are_not_learned_by_heart():
    config = Config(
        events={"label": "left"},
        features={f"x{j}": "numeric" for j in range(6)},
        labels={"wait": "30d", "default": "no"},
    )
    model, random = Model(config.feature_schema, config.model_settings), np.random.default_rng(0)

    def month():
        rows = Rows.blank(model.schema, 3_000)
        x = random.normal(size=rows.numbers.shape)
        rows.numbers[:] = 50 + 10 * x
        return rows, 1 / (1 + np.exp(4 - x[:, 0] + 0.6 * x[:, 1]))

    for _ in range(4):
        rows, risk = month()
        examples = Examples(rows, (random.random(len(rows)) < risk).astype(np.int32), ["no", "yes"])
        for _ in range(30):
            model.learn(examples.take(random.permutation(len(rows))))
    rows, risk = month()
    scores = model.run(Examples(rows, np.full(len(rows), MISSING, np.int32), []))

    def loss(p):
        return -(risk * np.log(p) + (1 - risk) * np.log(1 - p)).mean()

    served = loss(scores.probabilities[:, scores.classes.index("yes")])
    assert served < (loss(risk) + loss(risk.mean())) / 2  # nearer the truth than the base rate
