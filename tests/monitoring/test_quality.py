"""The quality figures, against scikit-learn on the same predictions."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics
from sklearn.dummy import DummyClassifier

from stream_nb.model.model import Model
from stream_nb.model.scores import Evaluations
from stream_nb.monitoring.class_index import ClassIndex
from stream_nb.monitoring.quality import Quality
from tests.support.monitored import Monitored, labelled

X = {"x": "numeric"}
STREAMS = {
    "balanced": ({"shares": [0.5, 0.5]}, "adaptive"),
    "rare": ({"shares": [0.995, 0.005]}, "adaptive"),
    "five classes": ({"classes": tuple("abcde"), "gap": 1}, "adaptive"),
    "overconfident": ({"shares": [0.7, 0.3], "gap": 1}, "textbook"),
}


@pytest.fixture(scope="module", params=STREAMS)
def served(request):
    """The monitor's snapshot, and the actual classes, predictions and probabilities behind it."""
    options, mode = STREAMS[request.param]
    columns = labelled(np.random.default_rng(1), 23_456, **options)
    copies = {f"copy{n}": columns["x"] for n in range(20 if mode == "textbook" else 0)}
    run = Monitored(X | dict.fromkeys(copies, "numeric"), model={"mode": mode})
    evaluations = run.feed(columns | copies, batch=10**6)[0].evaluations
    return (
        run.monitor.measurements(),
        evaluations.actual,
        evaluations.predicted,
        evaluations.probabilities,
    )


def for_sklearn(probabilities):
    return probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities


def test_overall_figures(served):
    now, actual, predicted, probabilities = served
    scores = for_sklearn(probabilities)
    own = probabilities[np.arange(len(actual)), actual]
    assert now.figures.accuracy == approx(metrics.accuracy_score(actual, predicted))
    assert now.recent_accuracy == approx(np.mean((actual == predicted)[-1_000:]))
    assert now.figures.log_loss == approx(-np.log(own.clip(1e-6)).mean())
    if own.min() > 1e-6:
        assert now.figures.log_loss == approx(metrics.log_loss(actual, scores))
    assert now.figures.brier == approx(metrics.brier_score_loss(actual, scores))
    auc = metrics.roc_auc_score(actual, scores, multi_class="ovr")
    assert now.figures.auc == approx(auc, abs=0.001)
    assert now.counts.expected_accuracy == approx(probabilities.max(1).mean(), abs=0.001)


def test_figures_of_each_class(served):
    now, actual, predicted, _ = served
    assert (now.figures.confusion == metrics.confusion_matrix(actual, predicted)).all()
    expected = metrics.precision_recall_fscore_support(
        actual, predicted, average=None, zero_division=np.nan
    )
    found = [(c.precision, c.recall, c.f1, c.labels) for c in now.figures.per_class]
    np.testing.assert_allclose(np.array(found, float).T, expected)


def test_baseline_is_the_prior(served):
    now, actual, _, probabilities = served
    dummy = DummyClassifier().fit(probabilities, actual)
    prior = for_sklearn(dummy.predict_proba(probabilities))
    assert now.figures.baseline_accuracy == approx(dummy.score(probabilities, actual))
    assert now.figures.baseline_log_loss == approx(metrics.log_loss(actual, prior))
    assert now.figures.baseline_brier == approx(metrics.brier_score_loss(actual, prior))


def test_bands_and_thresholds(served):
    now, actual, _, probabilities = served
    figures = now.figures
    truths = actual[:, None] == np.arange(len(figures.classes))
    shown = figures.classes.index("yes") if len(figures.classes) == 2 else slice(None)
    scores, truth = probabilities[:, shown].ravel(), truths[:, shown].ravel()
    assert sum(band.scores for band in figures.calibration) == len(scores)
    for band in figures.calibration:
        inside = (scores >= band.low) & ((scores < band.high) | (band.high == 1))
        assert band[2:] == approx((inside.sum(), scores[inside].mean(), truth[inside].mean()))
    assert bool(figures.thresholds) == (len(figures.classes) == 2)
    for threshold, *found in figures.thresholds:
        flagged = scores >= threshold
        precision = metrics.precision_score(truth, flagged)
        recall = metrics.recall_score(truth, flagged)
        assert found == approx([flagged.mean(), precision, recall, precision / truth.mean()])


def test_pair_counters_give_the_auc_too(served):
    ordered, pairs = served[0].figures.pairs
    assert ordered / pairs == approx(served[0].figures.auc, abs=0.01)


@settings(max_examples=50)
@given(
    log_odds=st.sampled_from([(0, 0.02), (7, 0.3), (-7, 0.3), (3, 8), (0, 50), (300, 50)]),
    seed=st.integers(0, 1_000),
)
def test_auc_holds_for_timid_and_for_extreme_scores(log_odds, seed):
    offset, scale = log_odds
    random = np.random.default_rng(seed)
    actual = random.integers(2, size=3_000).astype(np.int32)
    yes = np.exp(-np.logaddexp(0, offset - scale * random.normal(actual - 0.5)))
    slots = ClassIndex(2)
    quality = Quality(slots)
    evaluations = Evaluations(
        ["no", "yes"], actual, actual, np.column_stack([1 - yes, yes]), actual
    )
    quality.add(evaluations, 0, len(actual), np.zeros(slots.capacity))
    assert quality.figures(None).auc == approx(metrics.roc_auc_score(actual, yes), abs=0.005)


def test_nothing_evaluated_gives_no_figures():
    run = Monitored(X)
    run.feed({"x": [1, 2, "three"]})
    now = run.monitor.measurements()
    assert (now.counts.events, now.counts.predictions, now.counts.rejected.total()) == (3, 2, 1)
    assert now.figures.accuracy is now.recent_accuracy is now.figures.log_loss is None


def test_classes_go_by_name_when_the_model_is_replaced():
    run = Monitored(X)
    run.feed({"x": [0, 9] + [0] * 10, "y": ["no", "yes"] + ["no"] * 10})
    run.engine.use(Model(run.config.feature_schema, run.config.model_settings))
    run.feed({"x": [9, 0] + [9] * 3, "y": ["YES", "No"] + ["yes"] * 3})
    now = run.monitor.measurements()
    assert [(c.name, c.labels) for c in now.figures.per_class] == [("no", 10), ("yes", 3)]
    assert now.counts.learned == {"no": 12, "yes": 5}


def test_readers_see_whole_batches():
    run = Monitored(X)
    with ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(run.feed, labelled(np.random.default_rng(0), 30_000), 300)
        seen = [run.monitor.measurements()]
        while not feeding.done():
            seen.append(run.monitor.measurements())
    feeding.result()
    for now in seen:
        assert now.counts.events % 300 == 0
        assert now.counts.events == now.counts.learned.total() == now.counts.predictions
        assert now.figures.confusion.sum() == now.figures.evaluated


def test_the_accuracy_curve_stays_short_and_true():
    run = Monitored(X)
    evaluations = run.feed(labelled(np.random.default_rng(0), 40_000), batch=10**6)[0].evaluations
    curve = run.monitor.measurements().curve
    assert 300 <= len(curve) < 600
    right = evaluations.actual == evaluations.predicted
    for event, accuracy in curve:
        assert accuracy == approx(right[evaluations.positions < event][-1_000:].mean())
