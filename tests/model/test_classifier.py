import doctest
import math
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from river import checks, datasets, evaluate, metrics, preprocessing
from sklearn.naive_bayes import GaussianNB

from stream_nb import NaiveBayes
from stream_nb.model import classifier, snapshot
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
    expected = chances(trained(kinds, X, y, mode=mode), X)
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


def test_the_documented_examples_run(tmp_path, monkeypatch):
    page = Path(__file__).parents[2] / "docs" / "python.md"
    monkeypatch.chdir(tmp_path)
    types = np.repeat([1, 2, 3, 5, 6, 7], [70, 76, 17, 13, 9, 29])
    glass = pd.DataFrame(np.random.default_rng(0).normal(size=(214, 9)) + types[:, None])
    glass.assign(type=types).to_csv("glass.data", header=False)
    for result in (doctest.testfile(str(page), module_relative=False), doctest.testmod(classifier)):
        assert result.attempted
        assert not result.failed
