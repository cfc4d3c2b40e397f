"""Frames of every make give what their rows give as dicts."""

import datetime
import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.utils import estimator_checks

from stream_nb import NaiveBayes, NaiveBayesClassifier
from tests.support.model_streams import MIXED, MODES, mixed

DAYS = [datetime.datetime(2026, 1, 1, 9), datetime.datetime(2026, 2, 1), None]
BANDS = pd.IntervalIndex.from_breaks([0.0, 10.0, 20.0])


def same_as_dicts(kind, values, X):
    """The whole stored model is compared."""
    y = np.arange(len(values)) % 2
    one, many = (NaiveBayes(kinds={"x": kind}) for _ in range(2))
    for value, label in zip(values, y.tolist(), strict=True):
        one.learn_one({"x": value}, label)
    many.learn_many(X, y)
    assert many.__getstate__()["_model"] == one.__getstate__()["_model"]


@pytest.mark.parametrize(
    ("kind", "values", "dtypes"),
    [
        ("numeric", [1, None, -3], ["Int64", "Float32", "int8[pyarrow]", "category", "Sparse"]),
        ("numeric", ["12%", "$1,200.50", "N/A", None, "3"], ["string", "category"]),
        ("numeric", [True, False, None], ["boolean", "bool[pyarrow]"]),
        ("numeric", [1.5, "2", Decimal("3.25"), True, pd.NA], []),
        ("binary", ["Y", "n", "\\N", None, "t"], ["str", "string[python]", "category"]),
        ("binary", [True, False, None], ["boolean", "category"]),
        ("categorical", [1, None, 2], ["Int64", "float64", "category"]),
        ("categorical", [0.1, 0.7, None], ["float32", "Float32"]),
        ("categorical", [True, 1, "1", 1.0, "Gold ", None, np.nan], []),
        ("categorical", ["a", 2, None], ["category"]),
        ("categorical", [*BANDS, None], ["category", "interval"]),
        ("categorical", DAYS, ["datetime64[ns]", "timestamp[ms][pyarrow]", "category"]),
        (
            "categorical",
            [["b", "a"], [], None, ["a", None]],
            [pd.ArrowDtype(pa.list_(pa.string()))],
        ),
        ("categorical", [["b", 1], "b", ("a", "b"), np.array([1, 2]), {"a"}], []),
        ("categorical", [None, None], ["null[pyarrow]", "str", "float64"]),
        ("text", ["too slow", " ", None, "很差"], ["str", "large_string[pyarrow]", "category"]),
        ("text", ["too slow", 404, ["C++", "slow app"], pd.NaT], []),
    ],
)
def test_pandas_columns_of_every_type(kind, values, dtypes):
    objects = pd.Series(values * 3, dtype=object)
    for dtype in (object, *dtypes):
        column = objects.astype(float).astype(dtype) if dtype == "Sparse" else objects.astype(dtype)
        same_as_dicts(kind, values * 2, column.to_frame("x")[len(values) :])
    same_as_dicts(kind, values * 2, {"x": values * 2})


@pytest.mark.parametrize(
    ("kind", "values", "dtype"),
    [
        ("numeric", [1, None, 200], pl.UInt8),
        ("numeric", [Decimal("1.10"), None], pl.Decimal(9, 2)),
        ("numeric", ["12%", "NA", "3", None], pl.String),
        ("numeric", ["12%", None, "3"], pl.Categorical),
        ("binary", [True, None, False], pl.Boolean),
        ("categorical", ["a", None, "B"], pl.Categorical),
        ("categorical", ["a", None, "B"], pl.Enum(["B", "unused", "a"])),
        ("categorical", DAYS, pl.Datetime("ns")),
        ("categorical", [datetime.date(2026, 1, 1), None], pl.Date),
        ("categorical", [["b", "a"], [], None, ["a", None]], pl.List(pl.String)),
        ("categorical", [["b", "a"], [], None], pl.List(pl.Categorical)),
        ("categorical", [[1, 2], [3, 1]], pl.Array(pl.Int64, 2)),
        ("categorical", [None, None], pl.Null),
        ("text", ["a text that is too long to be inlined", None, "ok"], pl.String),
    ],
)
def test_polars_and_pyarrow_columns_of_every_type(kind, values, dtype):
    frame = pl.DataFrame({"x": pl.Series(values, dtype=dtype)})
    frame = pl.concat([frame, frame], rechunk=False)
    table = frame.to_arrow()
    for X in (frame, table, table.to_reader(), frame.to_dict(), {"x": table["x"]}):
        same_as_dicts(kind, values * 2, X)


CELLS = st.none() | st.booleans() | st.integers(-9, 9) | st.floats() | st.text(max_size=3)


@given(st.sampled_from(["categorical", "text"]), st.lists(CELLS | st.lists(CELLS), min_size=1))
def test_any_mix_of_objects(kind, values):
    same_as_dicts(kind, values, pd.DataFrame({"x": pd.Series(values, dtype=object)}))


def test_each_make_infers_the_same_kinds_and_is_answered_in_kind():
    X, y = mixed(300)
    X["tags"] = [[label, "any"] for label in y]
    frames = [X, pl.from_pandas(X), pa.table(X), {name: X[name].tolist() for name in X}]
    labels = [pd.Series(y), pl.Series(y), pa.array(y), list(y)]
    answers = []
    for frame, given_labels in zip(frames, labels, strict=True):
        (model := NaiveBayes()).learn_many(frame, given_labels)
        answers.append((model.predict_proba_many(frame), model.predict_many(frame)))
    assert [tuple(map(type, answer)) for answer in answers] == [
        (pd.DataFrame, pd.Series),
        (pl.DataFrame, pl.Series),
        (pa.Table, pa.ChunkedArray),
        (np.ndarray, np.ndarray),
    ]
    assert answers[1][0].columns == answers[2][0].column_names == ["c0", "c1", "c2"]
    for probabilities, predicted in answers:
        assert np.array_equal(probabilities, answers[0][0])
        assert np.array(predicted).tolist() == y.tolist()


def test_the_fields_of_a_struct_have_dotted_names():
    model = NaiveBayes()
    model.learn_many(pa.table({"who": [{"plan": {"name": n}} for n in "ab" * 9]}), [0, 1] * 9)
    assert [model.predict_one({"who.plan.name": name}) for name in "ab"] == [0, 1]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"x": [1, 2], "z": [1]}, "from 1 to 2 rows"),
        ({"x": 1, "z": "ab"}, "x is a single value"),
        (np.arange(2), "two dimensions"),
        (pd.Series([1, 2]), "two dimensions"),
        (pl.LazyFrame({"x": [1, 2]}), "it is a LazyFrame"),
        (pa.table([[1, 2], [3, 4]], ["x", "x"]), "2 columns named x"),
        (pa.table({"x": ["1", "many"]}), "feature x is numeric, but got 'many'"),
        (pa.table({"x": [1e200, 1]}), "magnitude"),
        (pa.table({"x": [[1], [2]]}), "is a list, not a number"),
        (pd.DataFrame({"x": DAYS[:2]}), "feature x is numeric"),
        ({"tags": [list(range(1_001)), []]}, "over 1,000 items"),
    ],
)
def test_a_bad_frame_is_refused_with_the_cause(X, message):
    model = NaiveBayes(kinds={"x": "numeric"})
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.learn_many(X, [0, 1])
    assert pickle.dumps(model) == before


def test_arrays_and_dicts_load_neither_pyarrow_nor_pandas():
    program = """
import sys
sys.modules.update(pyarrow=None, pandas=None)
import numpy as np
from stream_nb import NaiveBayes
for X in (np.eye(2)[[0, 1] * 30], {"plan": ["a", "b"] * 30, "tags": [["a", "c"], []] * 30}):
    model = NaiveBayes()
    model.learn_many(X, [3, 4] * 30)
    print(model.predict_many(X)[:2], model.explain_many(X)[1].prediction)
"""
    found = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert found.stdout == "[3 4] 4\n" * 2, found.stderr


@pytest.mark.parametrize("mode", MODES)
def test_many_explanations_are_those_of_each_row(mode):
    (X, y), model = mixed(900), NaiveBayes(mode, MIXED)
    assert model.explain_many(X[:2]) == [None, None]
    model.learn_many(X, y)
    found = model.explain_many(X[:200])
    assert found == [model.explain_one(x) for x in X[:200].to_dict("records")]
    assert any(each.words for each in found)
    assert model.explain_many(X[:0]) == []


def test_a_placeholder_is_no_label_unless_it_is_declared():
    X, y = {"x": ["a", "b", "c"]}, ["EU", "NA", "?"]
    (model := NaiveBayes()).learn_many(X, y)
    assert list(model.predict_proba_one({})) == ["EU"]
    with pytest.raises(ValueError, match="list it in `classes`"):
        model.learn_one({"x": "b"}, "NA")
    (model := NaiveBayes(classes=["EU", "NA"])).learn_many(X, y)
    assert list(model.predict_proba_one({})) == ["EU", "NA"]
    with pytest.raises(ValueError, match="'Asia' is not in `classes`"):
        model.learn_one({"x": "b"}, "Asia")


def test_the_estimator_cross_validates_as_gaussian_nb_does():
    y = np.arange(90) % 3
    X = np.random.default_rng(0).normal(size=(90, 4)) + y[:, None]
    options = {"method": "predict_proba", "params": {"sample_weight": 1 + y}}
    ours = cross_val_predict(NaiveBayesClassifier("textbook"), X, y, **options)
    np.testing.assert_allclose(ours, cross_val_predict(GaussianNB(), X, y, **options), atol=1e-7)


@pytest.mark.parametrize(
    "check",
    [
        "classifiers_classes",
        "dataframe_column_names_consistency",
        "dont_overwrite_parameters",
        "estimators_pickle",
        "estimators_unfitted",
        "fit_idempotent",
        "methods_subset_invariance",
        "n_features_in_after_fitting",
        "no_attributes_set_in_init",
        "set_params",
    ],
)
def test_the_estimator_keeps_scikit_learns_conventions(check):
    getattr(estimator_checks, f"check_{check}")("NaiveBayesClassifier", NaiveBayesClassifier())
