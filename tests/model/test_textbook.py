import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

from tests.support.model_streams import MIXED, chances, mixed, trained


def textbook(kinds, columns, labels, **settings):
    return trained(kinds, columns, labels, mode="textbook", **settings)


def assert_same(model, columns, expected):
    found = chances(model, columns).sort_index(axis=1)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("n", [12, 100, 3000])
@pytest.mark.parametrize("smoothing", [1e-9, 0.1])
def test_numeric_equals_gaussian_nb(n, smoothing):
    random = np.random.default_rng(1)
    y = np.arange(n) % 3
    X = pd.DataFrame((random.normal(size=(n, 3)) + y[:, None]) * [1, 50, 1e-3], columns=[*"xyz"])
    model = textbook(dict.fromkeys(X, "numeric"), X, y, var_smoothing=smoothing)
    assert_same(
        model, X + 0.01, GaussianNB(var_smoothing=smoothing).fit(X, y).predict_proba(X + 0.01)
    )


@pytest.mark.parametrize("alpha", [1.0, 0.1])
@pytest.mark.parametrize(
    ("kind", "oracle", "values"), [("categorical", CategoricalNB, 40), ("binary", BernoulliNB, 2)]
)
def test_discrete_equals_scikit_learn(kind, oracle, values, alpha):
    random = np.random.default_rng(2)
    X = pd.DataFrame(random.integers(0, values, (900, 3)), columns=[*"xyz"])
    y = (X.x + random.integers(0, 2, 900)) % 3
    model = textbook(dict.fromkeys(X, kind), X, y, alpha=alpha)
    assert_same(model, X, oracle(alpha=alpha).fit(X, y).predict_proba(X))


def test_a_binary_value_that_no_class_has_seen_is_evidence():
    X, y = [[0], [0], [0]], [0, 0, 1]
    model = textbook({"x": "binary"}, {"x": [0, 0, 0]}, y)
    assert_same(model, {"x": [1]}, BernoulliNB().fit(X, y).predict_proba([[1]]))


texts = st.text(
    st.characters() | st.sampled_from("ab_1 \u0130\u03a3\u00df\u0301\ud800"), max_size=30
)


@given(st.lists(texts, min_size=4, max_size=12))
def test_text_equals_multinomial_nb_for_any_unicode(documents):
    learned, y = [*documents[2:], "one word word"], np.arange(len(documents) - 1) % 2
    words = CountVectorizer().fit(learned)
    expected = (
        MultinomialNB().fit(words.transform(learned), y).predict_proba(words.transform(documents))
    )
    model = textbook({"t": "text"}, {"t": pd.Series(learned, dtype=object)}, y)
    assert model.vocabulary()["t"] == (len(words.vocabulary_), 0)
    assert_same(model, {"t": pd.Series(documents, dtype=object)}, expected)


def test_mixed_features_add_their_likelihoods_to_one_given_prior():
    X, y = mixed(500)
    X, priors = X.fillna(0.0), [0.7, 0.2, 0.1]
    parts = [
        (GaussianNB(), X[["a", "b"]]),
        (CategoricalNB(), X.plan.factorize()[0][:, None]),
        (BernoulliNB(), X[["app"]]),
        (MultinomialNB(), CountVectorizer().fit_transform(X.note)),
    ]
    learned = np.log(np.unique(y, return_counts=True)[1] / len(y))
    odds = priors * np.exp(
        sum(nb.fit(x, y).predict_joint_log_proba(x) - learned for nb, x in parts)
    )
    model = textbook(MIXED, X, y, priors=dict(zip(["C0", "c1", "c2"], priors, strict=True)))
    assert_same(model, X, odds / odds.sum(1, keepdims=True))


def test_play_tennis():
    columns = {
        "outlook": ["sunny"] * 2 + ["rain"] * 7 + ["sunny"] * 3 + ["rain"] * 2,
        "heat": ["hot"] * 2 + ["mild"] * 7 + ["hot"] * 2 + ["mild"] * 3,
    }
    model = textbook(
        dict.fromkeys(columns, "categorical"), columns, ["yes"] * 9 + ["no"] * 5, alpha=0
    )
    found = chances(model, {"outlook": ["sunny"], "heat": ["hot"]})
    assert found.yes[0] == pytest.approx((2 / 63) / (2 / 63 + 3 / 35), abs=1e-12)


def test_fruit():
    fruit = {
        "orange": (650, 350, 450, 0),
        "banana": (400, 400, 300, 350),
        "other": (150, 50, 100, 50),
    }
    columns = {
        name: np.concatenate([np.arange(counts[0]) < counts[i] for counts in fruit.values()])
        for i, name in enumerate(["yellow", "sweet", "long"], 1)
    }
    labels = np.repeat(list(fruit), [counts[0] for counts in fruit.values()])
    model = textbook(dict.fromkeys(columns, "binary"), columns, labels, alpha=0)
    found = chances(model, {name: [True] for name in columns})
    assert found.banana[0] == pytest.approx(0.9594, abs=5e-5)
    assert found.orange[0] < 1e-290


def test_a_far_value_goes_to_the_nearer_class():
    model = textbook({"x": "numeric"}, {"x": [0, 2, 10, 12]}, [*"AABB"])
    assert chances(model, {"x": [100]}).B[0] == pytest.approx(1)
