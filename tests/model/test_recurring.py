"""Customers who are scored daily come back as nearly the same example, day after day."""

import numpy as np
import pytest

from stream_nb.columns.rows import MISSING, Examples, Rows
from stream_nb.config import Config
from stream_nb.model import snapshot
from stream_nb.model.model import Model
from stream_nb.model.settings import Settings
from tests.support.model_streams import TABULAR, chances, examples, log_loss, mixed, trained


@pytest.mark.parametrize("imported", [False, True])
def test_recurring_customers_are_not_learned_by_heart(imported):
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

    def labelled():
        rows, risk = month()
        return Examples(rows, (random.random(len(rows)) < risk).astype(np.int32), ["no", "yes"])

    if imported:
        model = Model(config.feature_schema, Settings())
        model.learn(labelled())
        model = snapshot.loads(snapshot.dumps(model), settings=config.model_settings)
    for _ in range(4):
        customers = labelled()
        for _ in range(30):
            model.learn(customers.take(random.permutation(len(customers))))
    rows, risk = month()
    scores = model.run(Examples(rows, np.full(len(rows), MISSING, np.int32), []))

    def loss(p):
        return -(risk * np.log(p) + (1 - risk) * np.log(1 - p)).mean()

    served = loss(scores.probabilities[:, scores.classes.index("yes")])
    assert served < (loss(risk) + loss(risk.mean())) / 2  # nearer the truth than the base rate


def test_an_imported_model_loses_its_fine_bins_and_pairs():
    model = trained(TABULAR, *mixed(2_000))
    assert (model.state.pairs.features >= 0).any()
    model = snapshot.loads(snapshot.dumps(model), settings=Settings(recurring=True))
    stream = examples(TABULAR, *mixed(500, 1))
    reasons = model.run(stream, reasons=20).reasons
    assert {reasons.names[f] for f in reasons.features.ravel() if f != MISSING} == {*TABULAR}
    either_side = {"a": [1.125 - 1e-9, 1.125]}  # of the edge between two fine bins
    assert np.ptp(chances(model, either_side).to_numpy(), axis=0).max() < 1e-6


def test_a_model_whose_subjects_stop_recurring_scores_the_same_and_then_catches_up():
    coarse, (X, y) = trained(TABULAR, *mixed(2_000), recurring=True), mixed(2_000, 2)
    model = snapshot.loads(snapshot.dumps(coarse), settings=Settings())
    assert chances(model, X).equals(chances(coarse, X))
    fresh = trained(TABULAR, *mixed(2_000))
    for each in (model, coarse, fresh):
        each.learn(examples(TABULAR, *mixed(6_000, 1)))
    loss, coarse_loss, fresh_loss = (log_loss(chances(m, X), y) for m in (model, coarse, fresh))
    assert loss < 1.05 * fresh_loss < coarse_loss
