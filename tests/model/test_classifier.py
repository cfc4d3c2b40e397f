import copy
import doctest
import math
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from river import checks, datasets, evaluate, metrics, preprocessing
from sklearn.naive_bayes import GaussianNB

from stream_nb import NaiveBayes
from stream_nb.model import classifier, estimator, snapshot
from tests.support.model_streams import MIXED, MODES, chances, mixed, trained


@pytest.mark.parametrize("mode", MODES)
def test_rivers_checks_pass_with_none_skipped(mode):
    assert not NaiveBayes(mode)._unit_test_skips()
    checks.check_estimator(NaiveBayes(mode))


def test_it_works_in_a_pipeline():
    model = preprocessing.StandardScaler() | NaiveBayes()
    assert (
        evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get() > 0.85
    )


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("columns", [["a", "b"], list(MIXED)])
def test_rows_frames_and_the_service_model_agree(mode, columns):
    X, y = mixed(400)
    X, kinds = X[columns], {name: MIXED[name] for name in columns}
    given = {"note": "text"} if "note" in kinds else None
    one, many = NaiveBayes(mode, given), NaiveBayes(mode, given)
    for i, (x, label) in enumerate(zip(X.to_dict("records"), y, strict=True)):
        if i % 3:
            one.predict_proba_one(x)
        one.learn_one(x, label)
    many.learn_many(X, pd.Series(y))
    expected = chances(trained(kinds, X, y, mode=mode), X).sort_index(axis="columns")
    assert np.array_equal(pickle.loads(pickle.dumps(one)).predict_proba_many(X), expected)
    assert np.array_equal(many.predict_proba_many(X), expected)
    assert np.array_equal(pd.DataFrame(map(one.predict_proba_one, X.to_dict("records"))), expected)


def test_textbook_mode_equals_gaussian_nb_with_numbered_columns():
    y = pd.Series(np.arange(90) % 3)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 12))).add(y, axis=0)
    model = NaiveBayes("textbook")
    model.learn_many(X, y)
    np.testing.assert_allclose(
        model.predict_proba_many(X), GaussianNB().fit(X, y).predict_proba(X), atol=1e-9
    )
    assert model.predict_many(X).tolist() == GaussianNB().fit(X, y).predict(X).tolist()


def test_a_column_that_starts_blank_is_still_learned():
    model, X = NaiveBayes(), pd.DataFrame({"plan": ["", None, *"ab" * 20]})
    model.learn_many(X, pd.Series([0, 1] * 21))
    assert model.predict_many(X[2:4]).tolist() == [0, 1]


def test_an_explanation_adds_up():
    X, y = mixed(500)
    model, x = NaiveBayes(kinds=MIXED), X.iloc[3].to_dict()
    assert model.explain_one(x) is None
    model.learn_many(X, pd.Series(y))
    why, p = model.explain_one(x), model.predict_proba_one(x)
    assert why.prediction == model.predict_one(x)
    odds = math.log(p[why.prediction] / p[why.runner_up])
    assert why.base + sum(why.reasons.values()) == pytest.approx(odds, abs=1e-9)


@pytest.mark.parametrize("labels", [(False, True), (0, 1), ("0", "1"), tuple(np.arange(2))])
def test_saving_keeps_the_labels_types_and_the_inferred_kinds(labels, tmp_path):
    model, x = NaiveBayes(), {"n": 1, "flag": True, "name": "x"}
    for i in range(20):
        model.learn_one(
            {"n": i, "flag": i % 2 == 0, "name": "xyz"[i % 3], "gap": None}, labels[i % 2]
        )
    model.save(tmp_path / "m.snap")
    assert NaiveBayes.load(tmp_path / "m.snap").predict_proba_one(x) == model.predict_proba_one(x)
    kinds = snapshot.loads((tmp_path / "m.snap").read_bytes()).schema.kinds
    assert kinds == {"n": "numeric", "flag": "binary", "name": "categorical"}


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ({"a": "abc", "b": 1}, 0, "feature a is numeric"),
        ({"a": 1, "b": math.inf}, 0, "feature b is numeric, but got inf"),
        ({"a": 1, "b": 1}, None, "label is missing"),
        ({"a": 1, "b": 1}, 2, "max_classes"),
    ],
)
def test_a_bad_example_is_refused_and_teaches_nothing(x, y, message):
    model = NaiveBayes(max_classes=2)
    for i in range(6):
        model.learn_one({"a": i, "b": -i}, i % 2)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.learn_one(x, y)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    "setting", [{"mode": "fast"}, {"alpha": -1}, {"max_words": 0}, {"kinds": {"a": "int"}}]
)
def test_a_bad_setting_is_refused_at_once(setting):
    with pytest.raises(ValueError, match=r"use one of|should be"):
        NaiveBayes(**setting)


def two_numbers(rows=90):
    y = np.arange(rows)[::-1] % 2
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 2)), columns=["age", "fee"])
    return X.add(y, axis=0), y


def test_labels_that_mean_the_same_are_two_classes():
    (X, y), model = two_numbers(), NaiveBayes("textbook")
    spellings = [(False, True), (0, 1), ("0", "1"), (0.0, 1.0), (np.False_, np.True_)]
    for i, x in enumerate(X[:50].to_dict("records")):
        model.learn_one(x, spellings[i // 10][y[i]])
    model.learn_many(X[50:], y[50:])
    found = model.predict_proba_many(X)
    assert list(map(repr, found.columns)) == ["False", "True"]
    np.testing.assert_allclose(found, GaussianNB().fit(X, y).predict_proba(X), atol=1e-9)


def test_a_pickle_from_0_1_0_opens_and_its_equal_labels_share_a_probability():
    """It learned True and False, then 1 and 0, as four classes of five examples each."""
    model = pickle.loads((Path(__file__).parent / "fixtures" / "format-1.pickle").read_bytes())
    assert model.predict_proba_one({}) == {False: pytest.approx(0.5), True: pytest.approx(0.5)}
    assert model.predict_proba_many(pd.DataFrame({"a": [None]})).to_numpy().sum() == 1
    model.learn_one({"a": 1.5, "b": 1.5}, 1)
    assert model.predict_proba_one({})[True] == pytest.approx(11 / 21)


def test_decimals_are_numbers():
    (X, y), one, many = two_numbers(), NaiveBayes("textbook"), NaiveBayes("textbook")
    decimals = X.map(Decimal)
    many.learn_many(decimals, y)
    for x, label in zip(decimals.to_dict("records"), y, strict=True):
        one.learn_one(x, label)
    for model in (one, many):
        found = model.predict_proba_many(decimals)
        np.testing.assert_allclose(found, GaussianNB().fit(X, y).predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("holder", [list, tuple, np.array, pd.Series, pd.Categorical, pd.Index])
@pytest.mark.parametrize("gap", [None, math.nan, " "])
def test_labels_come_in_any_sequence_and_a_missing_one_skips_its_row(holder, gap):
    (X, y), model = two_numbers(), NaiveBayes("textbook")
    model.learn_many(X, holder(np.array([gap, *y[1:].tolist()], object)))
    expected = GaussianNB().fit(X[1:], y[1:]).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba_many(X), expected, atol=1e-9)


def test_weights_are_those_of_scikit_learn():
    (X, y), one, many = two_numbers(), NaiveBayes("textbook"), NaiveBayes("textbook")
    w = np.random.default_rng(0).choice([0, 0.5, 1, 2], len(y))
    many.learn_many(X, y, w=pd.Series(w))
    for x, label, weight in zip(X.to_dict("records"), y, w, strict=True):
        one.learn_one(x, label, w=weight)
    expected = GaussianNB().fit(X, y, sample_weight=w).predict_proba(X)
    for model in (one, many):
        model.learn_one({"age": 1, "fee": 1}, "a class of no weight", w=0)
        np.testing.assert_allclose(model.predict_proba_many(X), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("labels", "ordered"), [([1, 0], [0, 1]), ([10, 9, 2], [2, 9, 10]), (["b", 1], [1, "b"])]
)
def test_probabilities_are_in_sorted_order(labels, ordered):
    model, X = NaiveBayes("textbook"), pd.DataFrame({"x": ordered}).astype(str).add("!")
    for label in labels:
        model.learn_one({"x": f"{label}!"}, label)
    found = model.predict_proba_many(X)
    assert found.columns.tolist() == list(model.predict_proba_one({})) == ordered
    assert found.to_numpy().argmax(1).tolist() == list(range(len(labels)))
    assert model.predict_many(X).tolist() == ordered


def test_features_under_other_names_are_an_error_that_names_them():
    (X, y), model = two_numbers(), NaiveBayes()
    model.learn_many(X, y)
    upper = X.rename(columns=str.upper)
    x = upper.iloc[0].to_dict()
    for call, *arguments in [
        (model.predict_proba_many, upper),
        (model.predict_many, upper),
        (model.learn_many, upper, y),
        (model.predict_proba_one, x),
        (model.predict_one, x),
        (model.explain_one, x),
        (model.learn_one, x, 1),
    ]:
        with pytest.raises(ValueError, match="it has 'age', 'fee', but got 'AGE', 'FEE'"):
            call(*arguments)
    with pytest.raises(ValueError, match="none of the model's features"):
        model.predict_many(X.set_axis([0, 1], axis="columns"))
    assert model.predict_proba_one({"a new word": 1}) == model.predict_proba_one({})


@pytest.mark.parametrize(
    ("learn", "message"),
    [
        (lambda m, X, y: m.learn_many(X[["age", "fee", "fee"]], y), "2 columns named fee"),
        (lambda m, X, y: m.predict_many(X[["age", "fee", "fee"]]), "2 columns named fee"),
        (lambda m, X, y: m.learn_many(X.assign(new=1.5), y[1:]), "90 rows, but y has 89"),
        (lambda m, X, y: m.learn_many(X[1:], y), "89 rows, but y has 90"),
        (lambda m, X, y: m.learn_many(X, np.c_[y, y]), "one dimension"),
        (lambda m, X, y: m.learn_many(X, y, w=[1, 2]), "weights have the shape"),
        (lambda m, X, y: m.learn_many(X, y, w=math.inf), "a weight must be"),
        (lambda m, X, y: m.learn_one({"age": 1, "fee": 1}, 1, w=-1), "a weight must be"),
        (lambda m, X, y: m.learn_one({"age": 1, "fee": 1}, 1, w=math.nan), "a weight must be"),
        (lambda m, X, y: m.learn_one({"age": "old", "new": 1}, 1), "feature age is numeric"),
    ],
)
def test_a_misshapen_call_is_refused_and_changes_nothing(learn, message):
    (X, y), model = two_numbers(), NaiveBayes()
    for x, label in zip(X.to_dict("records"), y, strict=True):
        model.learn_one(x, label)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        learn(model, X, y)
    assert pickle.dumps(model) == before


def test_empty_frames_and_models_with_under_two_classes():
    (X, y), model = mixed(50), NaiveBayes(kinds=MIXED)
    model.learn_many(X[:0], [])
    assert model.predict_many(X[:2]).tolist() == [None, None]
    model.learn_many(X[:1], y[:1])
    assert model.predict_many(X[5:7]).to_dict() == {5: y[0], 6: y[0]}
    model.learn_many(X, y)
    assert model.predict_proba_many(X[:0]).shape == (0, 3)
    assert model.predict_many(pd.DataFrame()).empty


def test_a_copy_is_whole_and_goes_its_own_way():
    (X, y), model = two_numbers(), NaiveBayes()
    rows = list(zip(X.to_dict("records"), y, strict=True))
    for x, label in rows[:40]:
        model.learn_one(x, label)
    copies = [copy.copy(model), copy.deepcopy(model), model.clone(include_attributes=True)]
    for each in (model, *copies):
        for x, label in rows[40:]:
            each.learn_one(x, label)
        assert each.predict_proba_one(x) == model.predict_proba_one(x)


@pytest.mark.parametrize("examples", [False, True])
def test_a_saved_model_holds_rows_only_if_asked(examples, tmp_path):
    (X, y), model = two_numbers(), NaiveBayes()
    model.learn_many(X, y)
    model.save(tmp_path / "m.snap", examples=examples)
    data = (tmp_path / "m.snap").read_bytes()
    assert {value.tobytes() in data for value in X["fee"].to_numpy()} == {examples}


def test_the_documented_examples_run(tmp_path, monkeypatch):
    page = Path(__file__).parents[2] / "docs" / "python.md"
    monkeypatch.chdir(tmp_path)
    results = [doctest.testmod(module) for module in (classifier, estimator)]
    for result in (doctest.testfile(str(page), module_relative=False), *results):
        assert result.attempted
        assert not result.failed
