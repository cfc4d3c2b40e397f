"""Customers who are scored daily come back as nearly the same example, day after day."""

import numpy as np
import pytest

from stream_nb.columns.rows import MISSING, Examples, Rows, Schema
from stream_nb.config import Config
from stream_nb.model import snapshot
from stream_nb.model.model import Model
from stream_nb.model.pairs import shortlist
from stream_nb.model.settings import Settings
from tests.support import recurring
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


def test_an_imported_model_loses_its_fine_bins():
    model = trained(TABULAR, *mixed(2_000))
    model = snapshot.loads(snapshot.dumps(model), settings=Settings(recurring=True))
    model.learn(examples(TABULAR, *mixed(500, 1)))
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
    assert max(loss, coarse_loss) < 1.05 * fresh_loss
    either_side = {"a": [1.125 - 1e-9, 1.125]}
    assert np.ptp(chances(model, either_side).to_numpy(), axis=0).max() > 1e-4


@pytest.mark.parametrize("noise", [0, 0.1], ids=["the same rows", "the same ids"])
@pytest.mark.parametrize("declared", [False, True])
def test_recurring_customers_cost_little_and_leave_interactions(declared, noise):
    for risk, bound in (recurring.smooth, 1.03), (recurring.interacting, 0.92):
        lessons = list(recurring.days(risk, 2_000, 20, noise))
        plain = recurring.loss_on_new(risk, lessons, mode="textbook")
        assert recurring.loss_on_new(risk, lessons, recurring=declared) < bound * plain


@pytest.mark.parametrize("customers", [1, 200])
def test_ids_that_recur_with_unrelated_labels_change_nothing(customers):
    plain, named = (examples(TABULAR, *mixed(6_000)) for _ in range(2))
    ids = np.random.default_rng(0).integers(1, 2**32, customers, np.uint32)
    named.subjects = np.resize(ids, len(named))
    found = [Model(Schema(TABULAR), Settings()).run(each).probabilities for each in (plain, named)]
    assert np.abs(found[0] - found[1]).mean() < 0.005


def test_a_restart_among_recurring_customers_changes_nothing():
    lessons = Examples.concat(list(recurring.days(recurring.interacting, 500, 8, 0.1)))
    whole = Model(recurring.SCHEMA, Settings()).run(lessons).probabilities
    model = Model(recurring.SCHEMA, Settings())
    for part in np.array_split(np.arange(len(lessons)), 15):
        assert np.array_equal(model.run(lessons.take(part)).probabilities, whole[part])
        model = snapshot.loads(snapshot.dumps(model, rows_from=0))
    assert model.state.tally.scalars["recurring"]


def test_with_ten_positives_a_month_the_mean_score_stays_near_the_true_risk():
    weeks = np.concatenate([recurring.mean_scores(seed, 1_000, count=400) for seed in range(3)])
    assert (abs(weeks - 1) < 0.25).mean() > 0.8


def test_a_running_feature_that_stands_for_the_date_is_offered_to_no_pair_or_tree():
    model = Model(recurring.SCHEMA, Settings(growing=True))
    [lesson] = recurring.days(recurring.interacting, 2_000, 1, 0.1)
    lesson.rows.numbers[:, 0] += np.arange(len(lesson))
    model.learn(lesson)
    assert set(shortlist(model.state).tolist()) == {1, 2, 3, 4, 5}


def test_rows_that_differ_only_in_their_text_are_no_repeats():
    prices = np.resize(np.arange(200) + 0.5, 3_000)
    columns = {"price": prices, "note": [f"word{i}" for i in range(len(prices))]}
    with_text = trained({"price": "numeric", "note": "text"}, columns, prices > 100)
    without = trained({"price": "numeric"}, columns, prices > 100)
    assert [m.state.tally.scalars["recurring"][0] for m in (with_text, without)] == [False, True]
