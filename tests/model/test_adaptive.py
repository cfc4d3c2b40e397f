"""What adaptive mode promises beyond plain Naive Bayes."""

import numpy as np
import pandas as pd
import pytest

from stream_nb.columns.rows import Schema
from stream_nb.model.model import Model
from stream_nb.model.settings import Settings
from tests.support.model_streams import MIXED, TABULAR, chances, examples, log_loss, mixed, trained

KINDS = {**dict.fromkeys("abcd", "numeric"), "plan": "categorical"}


def customers(n, seed, offset=0.0):
    """Rows, labels and the true probabilities. `d` nearly repeats `a`."""
    random = np.random.default_rng(seed)
    z, plan = random.normal(size=(n, 4)), random.integers(0, 4, n)
    z[:, 3] = z[:, 0] + 0.2 * z[:, 3]
    truth = 1 / (1 + np.exp(-(1.2 * z[:, 0] - 0.8 * z[:, 1] + (plan == 0) + offset)))
    frame = pd.DataFrame(40 + 10 * z, columns=[*"abcd"]).assign(plan=plan)
    return frame, (random.random(n) < truth).astype(int), truth


def test_it_comes_close_to_the_true_probabilities():
    X, y, truth = customers(10_000, 1)
    best = log_loss(pd.DataFrame({"0": 1 - truth, "1": truth}), y)
    assert log_loss(chances(trained(KINDS, *customers(20_000, 0)[:2]), X), y) < 1.04 * best


def test_it_finds_an_interaction_and_names_the_pair(monkeypatch):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(4_000, 6)), columns=[*"abcdef"])
    kinds, y = dict.fromkeys(X, "numeric"), (X.b * X.e > 0).astype(int)
    assert log_loss(chances(trained(kinds, X[:3000], y[:3000]), X[3000:]), y[3000:]) < 0.2
    # Or the trees would take it over, and reasons would name rules instead.
    monkeypatch.setattr("stream_nb.model.refitting.grow_trees", lambda *_: None)
    model = trained(kinds, X[:3000], y[:3000])
    assert log_loss(chances(model, X[3000:]), y[3000:]) < 0.2
    reasons = model.run(examples(kinds, {"a": [0], "b": [2], "e": [2]}), reasons=1).reasons
    assert reasons.names[reasons.features[0, 0]] == "b \u00d7 e"


@pytest.mark.parametrize("kinds", [TABULAR, MIXED])
@pytest.mark.parametrize("classes", [2, 7])
def test_rows_sorted_by_class_teach_nearly_as_well(kinds, classes):
    (X, y), (fresh, answers) = mixed(5_000, 0, classes), mixed(3_000, 1, classes)
    order = np.argsort(y, kind="stable")
    shuffled, ordered = trained(kinds, X, y), trained(kinds, X.iloc[order], y[order])
    assert log_loss(chances(ordered, fresh), answers) < 1.25 * log_loss(
        chances(shuffled, fresh), answers
    )


@pytest.mark.parametrize("place", [0, 5, 50, 2_500, 4_990])
def test_one_wild_value_costs_under_one_percent(place):
    (X, y, _), (fresh, answers, _) = customers(5_000, 0), customers(20_000, 1)
    clean = log_loss(chances(trained(KINDS, X, y), fresh), answers)
    X.loc[place, "b"] = 1e12
    assert log_loss(chances(trained(KINDS, X, y), fresh), answers) < 1.01 * clean


@pytest.mark.parametrize(
    "order", ["shuffled", "positives last each day", "each customer five times"]
)
def test_rare_positives_keep_the_mean_score_near_their_rate(order):
    X, y, _ = customers(400_000, 0, -6.6)
    rows = {
        "shuffled": np.arange(len(y)),
        "positives last each day": np.lexsort((y, np.arange(len(y)) // 50_000)),
        "each customer five times": np.arange(100_000).repeat(5),
    }[order]
    fresh, _, truth = customers(50_000, 1, -6.6)
    assert truth.mean() == pytest.approx(0.005, rel=0.1)
    found = chances(trained(KINDS, X.iloc[rows], y[rows]), fresh)["1"]
    assert found.mean() == pytest.approx(truth.mean(), rel=0.25)


def test_accuracy_is_back_within_2000_examples_of_swapped_labels():
    (X, y, _), (fresh, answers, _) = customers(22_000, 0), customers(20_000, 1)
    model = trained(KINDS, X[:20_000], y[:20_000])
    before = ((chances(model, fresh)["1"] > 0.5) == answers).mean()
    model.learn(examples(KINDS, X[20_000:], 1 - y[20_000:]))
    assert ((chances(model, fresh)["0"] > 0.5) == answers).mean() > before - 0.02


def test_the_shape_of_an_unseen_word_is_evidence():
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 500)
    notes = [
        f"call {random.integers(10**9, 10**10)}" if spam else f"call x{i}y"
        for i, spam in enumerate(y)
    ]
    assert (
        chances(trained({"t": "text"}, {"t": notes}, y), {"t": ["call 5550001234"]})["1"][0] > 0.9
    )


def test_rescaling_the_memories_leaves_no_mark_on_the_scores():
    X, y, truth = customers(80_000, 0)  # the short memory is rescaled every 35,000 or so
    scores = Model(Schema(KINDS), Settings()).run(examples(KINDS, X, y))
    gaps = np.abs(scores.probabilities[:, scores.classes.index("1")] - truth)
    assert gaps[10_000:].reshape(-1, 500).mean(1).max() < 0.1
