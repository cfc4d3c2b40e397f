"""Examples that count for more or less than one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

from stream_nb.columns.rows import MAX_WEIGHT, Schema
from stream_nb.model import snapshot
from stream_nb.model.model import Model
from stream_nb.model.settings import Settings
from tests.support.model_streams import MIXED, MODES, chances, examples, mixed, trained


def weighted(kinds, X, y, weights, **settings):
    model = Model(Schema(kinds), Settings(**settings))
    model.learn(replace(examples(kinds, X, y), weights=weights))
    return model


@pytest.mark.parametrize(
    ("names", "oracle", "encode"),
    [
        (["a", "b"], GaussianNB(var_smoothing=0.1), lambda X: X[["a", "b"]]),
        (["plan"], CategoricalNB(), lambda X: X.plan.factorize()[0][:, None]),
        (["app"], BernoulliNB(), lambda X: X[["app"]]),
        (["note"], MultinomialNB(), lambda X: CountVectorizer().fit_transform(X.note)),
    ],
)
def test_textbook_weights_are_scikit_learns_sample_weight(names, oracle, encode):
    X, y = mixed(400)
    X, weights = X.fillna(0.0), np.random.default_rng(0).lognormal(0, 2, 400)
    kinds = {name: MIXED[name] for name in names}
    model = weighted(kinds, X, y, weights, mode="textbook", var_smoothing=0.1)
    expected = oracle.fit(encode(X), y, sample_weight=weights).predict_proba(encode(X))
    np.testing.assert_allclose(chances(model, X).sort_index(axis=1), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("mode", MODES)
def test_weight_1_is_the_default_and_weight_0_teaches_nothing(mode):
    X, y = mixed(900)
    kept = np.arange(900) % 3 > 0
    model = weighted(MIXED, X, np.where(kept, y, "never"), kept * 1.0, mode=mode)
    plain = trained(MIXED, X[kept], y[kept], mode=mode)
    assert snapshot.dumps(model, rows_from=0) == snapshot.dumps(plain, rows_from=0)


@pytest.mark.parametrize("scale", [1, 1_000])
def test_weights_that_balance_a_rare_class_give_the_balanced_probabilities(scale):
    random = np.random.default_rng(0)
    y = (random.random(30_000) < 0.03).astype(int)
    X, weights = {"x": random.normal(size=len(y)) + 2 * y}, np.where(y, 97 / 3, 1) * scale
    model, x = weighted({"x": "numeric"}, X, y, weights), np.linspace(-1, 3, 21)
    assert model.version == len(y)
    assert np.abs(chances(model, {"x": x})["1"] - 1 / (1 + np.exp(2 - 2 * x))).mean() < 0.05


def test_the_heavier_of_two_opposite_sources_wins():
    random = np.random.default_rng(0)
    x, trusted = random.integers(0, 2, 4_000), random.random(4_000) < 0.25
    model = weighted({"x": "binary"}, {"x": x}, np.where(trusted, x, 1 - x), 1 + 11.0 * trusted)
    assert chances(model, {"x": [1]})["1"][0] == pytest.approx(3 / 3.75, abs=0.08)


@pytest.mark.parametrize("mode", MODES)
def test_cuts_and_restarts_change_nothing(mode):
    X, y = mixed(2_000)
    order = np.r_[:500, 500 + np.argsort(y[500:], kind="stable")]
    X, y, weights = X.iloc[order], y[order], np.random.default_rng(0).lognormal(0, 1, 2_000)
    stream = replace(examples(MIXED, X, y), weights=weights)
    model = Model(Schema(MIXED), Settings(mode=mode))
    for piece in np.split(np.arange(2_000), [3, 700, 1_500]):
        model = snapshot.loads(snapshot.dumps(model, rows_from=0))
        model.learn(stream.take(piece))
    whole = weighted(MIXED, X, y, weights, mode=mode)
    assert snapshot.dumps(model, rows_from=0) == snapshot.dumps(whole, rows_from=0)


extremes = st.sampled_from([0, 5e-324, 1e-30, 1e-9, 1, MAX_WEIGHT])
numbers = st.sampled_from([np.nan, 0, 1, 2, 1e100, -1e100, 1e-160])


@given(
    st.sampled_from(MODES),
    st.lists(st.tuples(numbers, numbers, st.sampled_from("ABC"), extremes), max_size=60),
)
def test_extreme_weights_give_probabilities_and_a_snapshot_that_opens(mode, rows):
    frame = pd.DataFrame(rows, columns=[*"xyzw"])
    model = weighted(dict.fromkeys("xy", "numeric"), frame, frame.z, frame.w, mode=mode)
    found = chances(snapshot.loads(snapshot.dumps(model, rows_from=0)), frame)
    np.testing.assert_allclose(found.sum(axis=1).astype(float), len(model.classes) > 1)


@pytest.mark.parametrize("weights", [[1, -1], [1, np.nan], [1, np.inf], [1], [[1, 1]]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="weight"):
        weighted({"x": "numeric"}, {"x": [1, 2]}, [*"AB"], np.array(weights))
