import numpy as np
import pytest

from stream_nb.columns.rows import MISSING, Examples, Rows, Schema
from stream_nb.columns.values import spell
from stream_nb.model import snapshot
from stream_nb.model.classes import Classes
from stream_nb.model.model import Model
from stream_nb.model.scores import Predictions
from stream_nb.model.settings import Settings
from stream_nb.monitoring.class_index import ClassIndex


@pytest.mark.parametrize(
    ("labels", "names", "codes"),
    [
        ([True, 0, 1, "1", 1.0, "TRUE", "Yes", False, "no"], ["true", "0"], "010000011"),
        ([2, 1, 0, "1.0", True], ["2", "1", "0"], "01211"),
        (["y", "t", "n", "f", 1, -1, "01"], ["y", "t", "n", "f", "1", "-1", "01"], "0123456"),
    ],
)
def test_labels_that_mean_the_same_are_one_class_as_first_spelled(labels, names, codes):
    classes = Classes(limit=10)
    found = classes.encode(np.arange(len(labels), dtype=np.int32), list(map(spell, labels)))
    assert (classes.names, found.tolist()) == (names, list(map(int, codes)))


def test_the_same_spelling_wins_over_the_same_meaning():
    assert Classes(["true", "1"]).codes(["1", "True", "yes", "0"]) == [1, 0, 0, MISSING]


def test_a_stored_model_keeps_two_classes_that_mean_the_same():
    schema = Schema({"x": "numeric"})
    rows, labels = Rows.blank(schema, 4), np.array([0, 1, 2, 2], np.int32)
    stored = Model(schema, Settings(), ["true", "false", "1"])
    stored.learn(Examples(rows, labels, stored.classes))
    model = snapshot.loads(snapshot.dumps(stored))
    model.learn(Examples(rows, labels, ["yes", "0", "1"]))
    assert model.class_counts() == {"true": 2, "false": 2, "1": 4}


def test_two_models_classes_match_by_meaning_but_those_of_one_stay_apart():
    index = ClassIndex(10)
    assert index.of(["true", "false"]).tolist() == [0, 1]
    assert index.of(["0", "1"]).tolist() == [1, 0]
    assert index.of(["1", "0", "true"]).tolist() == [2, 1, 0]
    rest = np.array([0], np.int32), np.zeros((1, 2))
    first = Predictions(["true", "false"], np.array([[0.9, 0.1]]), *rest)
    second = Predictions(["1", "0", "true"], np.array([[0.5, 0.3, 0.2]]), *rest)
    both = Predictions.concat([first, second])
    assert both.classes == index.names == ["true", "false", "1"]
    assert both.probabilities[1].tolist() == [0.2, 0.3, 0.5]
