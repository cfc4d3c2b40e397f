"""The boosted trees that adaptive mode mixes in where they help."""

import functools
import operator

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.columns.rows import MISSING, Schema
from stream_nb.model import snapshot
from stream_nb.model.model import Model
from stream_nb.model.settings import Settings
from tests.support.model_streams import chances, examples, log_loss, trained

KINDS = {**dict.fromkeys(("minutes", "calls", "age", "noise"), "numeric"), "plan": "categorical"}
SIGNS = {"≥": operator.ge, "<": operator.lt, "=": operator.eq, "≠": operator.ne}


def customers(n, seed, gaps=0.0):
    """Rows, labels and the true probabilities, which take three features at once."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(0, 100, (n, 4)), columns=[*KINDS][:4])
    X["plan"] = random.choice(["basic", "plus", "family"], n)
    is_heavy, is_basic = X.minutes > 63, X.plan == "basic"
    at_risk = np.where(is_heavy, is_basic ^ (X.calls > 42), (X.age < 27) & (X.calls > 70))
    truth = np.where(at_risk, 0.9, 0.04)
    return X.mask(random.random(X.shape) < gaps), (random.random(n) < truth).astype(int), truth


@functools.cache
def saved(gaps=0.0):
    return snapshot.dumps(trained(KINDS, *customers(8_000, 0, gaps)[:2]), rows_from=0)


def test_thresholds_on_three_features_come_close_to_the_truth():
    X, y, truth = customers(10_000, 1)
    best = log_loss(pd.DataFrame({"0": 1 - truth, "1": truth}), y)
    assert log_loss(chances(snapshot.loads(saved()), X), y) < 1.15 * best


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_reasons_add_up_to_the_odds_and_their_rules_hold_for_the_row(gaps):
    X = customers(300, 2, gaps)[0]
    scores = snapshot.loads(saved(gaps)).run(examples(KINDS, X), reasons=20, explained_class="1")
    reasons, yes = scores.reasons, scores.probabilities[:, scores.classes.index("1")]
    # With every reason named, what is left is the prior, which is the same for all rows.
    assert np.ptp(np.log(yes / (1 - yes)) - reasons.log_odds.sum(1)) < 1e-3
    named = np.argwhere(reasons.rules.astype(bool))
    assert len(named) > len(X)
    for row, place in named:
        conditions = [each.split() for each in reasons.rules[row, place].split(" and ")]
        assert reasons.names[reasons.features[row, place]] == conditions[-1][0]
        for name, sign, bound in conditions:
            assert SIGNS[sign](X[name][row], bound if name == "plan" else float(bound))
    for name in KINDS:
        assert (np.array([*reasons.names, ""])[reasons.features[X[name].isna()]] != name).all()


def test_where_they_add_nothing_the_scores_are_those_of_naive_bayes(monkeypatch):
    random = np.random.default_rng(0)
    y = random.integers(2, size=30_000)
    X = pd.DataFrame(random.normal(y[:, None] / 2, size=(len(y), 4)), columns=[*"abcd"])
    kinds = dict.fromkeys(X, "numeric")
    model = trained(kinds, X, y)
    assert model.state.trees.scalars["grown"] > 0
    monkeypatch.setattr("stream_nb.model.refitting.grow_trees", lambda *_: None)
    assert log_loss(chances(model, X), y) == pytest.approx(
        log_loss(chances(trained(kinds, X, y), X), y), rel=0.002
    )
    assert not model.run(examples(kinds, X[:100]), reasons=4).reasons.rules.any()


def test_they_return_when_a_long_plain_stream_turns_to_thresholds():
    X, y, _ = customers(80_000, 3)
    y[:40_000] = np.random.default_rng(0).random(40_000) < X.age[:40_000] / 200
    fresh, answers, truth = customers(10_000, 1)
    best = log_loss(pd.DataFrame({"0": 1 - truth, "1": truth}), answers)
    assert log_loss(chances(trained(KINDS, X, y), fresh), answers) < 1.3 * best


@settings(max_examples=8)
@given(st.sets(st.integers(1, 9_999), max_size=5))
def test_cuts_and_restarts_change_nothing(cuts):
    stream = examples(KINDS, *customers(10_000, 4, gaps=0.05)[:2])
    stream.labels[::9] = MISSING
    model, whole = (Model(Schema(KINDS), Settings()) for _ in range(2))
    expected = whole.run(stream, reasons=1)
    for piece in np.split(np.arange(len(stream)), sorted(cuts)):
        scores = model.run(stream.take(piece), reasons=1)
        width = len(scores.classes)
        assert np.array_equal(scores.probabilities, expected.probabilities[piece, :width])
        assert np.array_equal(scores.reasons.rules, expected.reasons.rules[piece])
        model = snapshot.loads(snapshot.dumps(model, rows_from=0))
    assert snapshot.dumps(model, rows_from=0) == snapshot.dumps(whole, rows_from=0)


@pytest.mark.parametrize("dropped", ["age", "plan"])
def test_a_dropped_feature_counts_as_missing_and_a_new_one_changes_nothing(dropped):
    X, kinds = customers(500, 5)[0], {name: KINDS[name] for name in KINDS if name != dropped}
    changed = snapshot.loads(saved(), Schema(kinds | {"added": "numeric"}))
    expected = chances(snapshot.loads(saved()), X.assign(**{dropped: None}))
    found = chances(changed, X.drop(columns=dropped).assign(added=1.0))
    assert found.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-5)


def test_a_new_class_makes_them_start_afresh():
    model, X = snapshot.loads(saved()), customers(200, 6)[0]
    model.learn(examples(KINDS, X[:5], ["other"] * 5))
    scores = model.run(examples(KINDS, X), reasons=3)
    assert scores.probabilities.sum(1) == pytest.approx(1) and not scores.reasons.rules.any()


def three_classes(n, seed):
    """Those at risk fall into two classes by their age."""
    X, y, risk = customers(n, seed)
    older = X.age.to_numpy() > 50
    return X, y * (1 + older), pd.DataFrame({"0": 1 - risk, "1": risk * ~older, "2": risk * older})


def test_with_three_classes_they_come_close_to_the_truth_and_reasons_still_add_up():
    model, (X, y, truth) = trained(KINDS, *three_classes(8_000, 0)[:2]), three_classes(5_000, 1)
    model = snapshot.loads(snapshot.dumps(model))
    assert log_loss(chances(model, X), y) < 1.2 * log_loss(truth, y)
    scores = model.run(examples(KINDS, X), reasons=20)
    rival, best = scores.probabilities.argsort(1)[:, -2:].T
    odds = np.diff(np.log(np.sort(scores.probabilities)[:, -2:])).ravel()
    left = pd.Series(odds - scores.reasons.log_odds.sum(1)).groupby([best, rival])
    assert (left.max() - left.min()).max() < 1e-3  # it is the two classes' priors
    assert scores.reasons.rules.any()
