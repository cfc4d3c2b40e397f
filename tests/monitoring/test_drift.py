"""What raises an alarm, what does not, and when one ends."""

import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from river.drift import ADWIN

from benchmarks.drift.sixteen_features import Stream
from stream_nb.monitoring import concept, shift
from stream_nb.monitoring.concept import ConceptDrift
from tests.support.monitored import Monitored, labelled

X = {"x": "numeric"}
SIX = {f"x{n}": "numeric" for n in range(6)}


@pytest.fixture
def random():
    return np.random.default_rng(7)


def six(random, n, swapped=False):
    truth = random.random(n) < 0.5
    return {name: random.normal(0.8 * truth) for name in SIX} | {"y": truth != swapped}


def sentences(random, n, prefix="w", length=8):
    words = random.zipf(1.3, (n, length)) % 5_000
    return np.array([" ".join(f"{prefix}{word}" for word in row) for row in words], object)


def sparse(random, values, share):
    return np.where(random.random(len(values)) < share, values, None)


# The kind, and values for (random, n) before and after the change.
CHANGES = {
    "small spread": (
        "numeric",
        lambda r, n: r.normal(1_000, 0.1, n),
        lambda r, n: r.normal(1_000.1, 0.1, n),
    ),
    "wider": ("numeric", lambda r, n: r.normal(0, 1, n), lambda r, n: r.normal(0, 2, n)),
    "constant up": ("numeric", lambda r, n: np.full(n, 5), lambda r, n: np.full(n, 5.001)),
    "constant down": ("numeric", lambda r, n: np.full(n, 5), lambda r, n: np.full(n, 4.999)),
    "gone": ("numeric", lambda r, n: r.normal(size=n), lambda r, n: np.full(n, None)),
    "appears": ("numeric", lambda r, n: np.full(n, None), lambda r, n: r.normal(size=n)),
    "sparse gone": (
        "numeric",
        lambda r, n: sparse(r, r.normal(size=n), 0.2),
        lambda r, n: np.full(n, None),
    ),
    "flag": ("binary", lambda r, n: r.random(n) < 0.2, lambda r, n: r.random(n) < 0.6),
    "new category": (
        "categorical",
        lambda r, n: r.choice(["a", "b"], n),
        lambda r, n: r.choice(["a", "b", "c"], n),
    ),
    "other categories": (
        "categorical",
        lambda r, n: r.integers(0, 1_000, n),
        lambda r, n: r.integers(1_000, 2_000, n),
    ),
    "other words": ("text", sentences, lambda r, n: sentences(r, n, prefix="v")),
    "shorter texts": ("text", sentences, lambda r, n: sentences(r, n, length=4)),
    "no text": ("text", sentences, lambda r, n: np.full(n, "")),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_feature_is_named_alone_without_labels(random, change):
    kind, before, after = CHANGES[change]
    run = Monitored({"note": "text", "f": kind, "plan": "categorical", "x": "numeric"})
    for values, n in ((before, 5_123), (after, 2_000)):
        others = {"note": sentences(random, n), "plan": random.choice(3, n), "x": random.random(n)}
        run.feed({"f": values(random, n), **others})
    (start,) = run.alarms()["f"]
    assert start > 5_123
    assert list(run.alarms()) == run.monitor.measurements().drifting_features == ["f"]
    assert 0.15 < run.monitor.measurements().feature_drift["f"].score <= 1


def test_the_score_is_the_hellinger_distance(random):
    run = Monitored({"f": "binary"})
    run.feed({"f": np.arange(5_000) % 10 < 1})
    run.feed({"f": np.arange(1_000) % 10 < 6})
    distance = np.sqrt(1 - np.sqrt(0.1 * 0.6) - np.sqrt(0.9 * 0.4))
    assert run.monitor.measurements().feature_drift["f"].score == approx(distance, abs=0.002)


def test_a_million_steady_events_and_a_slight_shift_raise_no_alarm(random):
    run = Monitored(X)
    for offset in [0] * 10 + [0.01] * 2:
        columns = labelled(random, 100_000)
        run.feed(columns | {"x": columns["x"] + offset})
    assert run.alarms() == {}


@pytest.mark.parametrize("intercept", [-1, -6.6])
def test_awkward_steady_features_raise_no_alarm(intercept):
    stream = Stream(seed=100, intercept=intercept)
    stream.feed(60_000)
    assert list(stream.alarms()) == []


def test_fresh_ids_raise_no_alarm():
    run = Monitored({"id": "categorical"})
    run.feed({"id": [f"c-{n}" for n in range(60_000)]})
    assert run.alarms() == {}


@pytest.mark.parametrize("mode", ["adaptive", "textbook"])
def test_learning_many_rare_classes_raises_no_alarm(random, mode):
    shares = 1 / np.arange(1, 101)
    run = Monitored(X, model={"mode": mode})
    run.feed(labelled(random, 10_000, [f"c{n}" for n in range(100)], shares / shares.sum()))
    assert run.alarms() == {}


@pytest.mark.parametrize("seed", range(4))
def test_learning_from_scarce_labels_raises_no_alarm(seed):
    random, run = np.random.default_rng(seed), Monitored(X)
    columns = labelled(random, 30_000, [f"c{n}" for n in range(20)])
    run.feed(columns | {"y": sparse(random, columns["y"], 0.02)})
    assert run.alarms() == {}


def test_an_alarm_clears_when_the_feature_returns(random):
    run = Monitored(X)
    for mean, drifting in ((0, []), (1, ["x"]), (0, [])):
        run.feed({"x": random.normal(mean, size=3_000)})
        assert run.monitor.measurements().drifting_features == drifting
    assert len(run.alarms()["x"]) == 1


def test_a_lasting_shift_becomes_the_reference(random, monkeypatch):
    run = Monitored(X)
    run.feed({"x": random.normal(size=3_000)})
    run.feed({"x": random.normal(100, size=25_000)})
    assert run.monitor.measurements().drifting_features == ["x"]
    assert run.monitor.measurements().feature_drift["x"].score > 0.5

    later = time.time() + shift.HOLD_SECONDS
    monkeypatch.setattr(shift.time, "time", lambda: later)
    assert run.monitor.measurements().drifting_features == []
    assert run.monitor.measurements().feature_drift["x"].score < 0.1

    run.feed({"x": random.normal(101, size=2_000)})  # beyond every one of the first bins
    assert [event > 28_000 for event in run.alarms()["x"]] == [False, True]


def test_a_slow_slide_is_caught(random):
    run = Monitored(X)
    run.feed({"x": random.normal(np.linspace(0, 1, 200_000))})
    assert "x" in run.alarms()


@pytest.mark.parametrize("mode", ["adaptive", "textbook"])
def test_swapped_labels_alarm_once_within_500(random, mode):
    run = Monitored(SIX, model={"mode": mode})
    run.feed(six(random, 3_000))
    run.feed(six(random, 900, swapped=True))
    assert list(run.alarms()) == ["concept"]
    (start,) = run.alarms()["concept"]
    assert 3_000 < start <= 3_500


@pytest.mark.parametrize(
    ("before", "after", "alarms"), [(0.9, 0.3, 0), (0.5, 0.55, 0), (0.5, 0.7, 1), (0, 0.3, 1)]
)
def test_only_a_real_rise_in_loss_alarms(random, before, after, alarms):
    detector = ConceptDrift()
    losses = np.repeat([before, after], 2_000) * random.normal(1, 0.1, 4_000)
    assert sum(map(detector.add, losses.tolist())) == alarms


def test_the_private_detector_is_rivers_public_adwin(random):
    public, private, changes = ADWIN(0.05, clock=1, min_window_length=1), concept._adwin(), 0
    for value in random.normal(np.repeat([0, 3, 1, 5], 300)).tolist():
        public.update(value)
        assert private.update(value) == public.drift_detected
        if public.drift_detected:
            private, changes = concept._adwin(), changes + 1
    assert changes >= 3


def test_a_rise_right_after_a_fall_alarms(random):
    detector = ConceptDrift()
    losses = np.repeat([0.7, 0.4, 1.5], [100, 10, 10]) * random.normal(1, 0.1, 120)
    assert sum(map(detector.add, losses.tolist())) == 1


def test_a_rare_label_that_turns_common_alarms(random):
    run = Monitored(X)
    run.feed(labelled(random, 10_000, shares=[0.995, 0.005]))
    assert not run.monitor.measurements().label_drift.drifting
    run.feed(labelled(random, 1_500, shares=[0.9, 0.1]))
    assert run.monitor.measurements().label_drift.drifting


def test_predictions_drift_without_labels(random):
    run = Monitored(X)
    run.feed(labelled(random, 5_000, shares=[0.8, 0.2]))
    run.feed({"x": random.normal(2, size=1_500)})
    assert set(run.alarms()) == {"x", "prediction"}


def test_late_labels_alarm_at_the_record_that_brought_them(random):
    source, run = Monitored(SIX), Monitored(SIX)
    for outcome in source.feed(six(random, 3_000)) + source.feed(six(random, 3_000, True)):
        burst = replace(outcome.evaluations, positions=np.full(len(outcome.evaluations), 41))
        run.monitor.record(replace(outcome, evaluations=burst))
    assert run.alarms() == {"concept": [3_042]}


def eventful(batch):
    """Rejections, a shift in each kind of feature, and swapped labels."""
    random = np.random.default_rng(3)
    run = Monitored(SIX | {"plan": "categorical", "note": "text"})
    parts = [
        six(random, 2_600, swapped=bool(after))
        | {"plan": random.choice(2 + after, 2_600), "note": sentences(random, 2_600, "wv"[after])}
        for after in (0, 1)
    ]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    columns["x0"] = np.where(np.arange(5_200) % 97, columns["x0"].astype(object), "bad")
    run.feed(columns, batch)
    now = run.monitor.measurements()
    scores = [drift.score for drift in now.feature_drift.values()]
    return (
        run.alarms(),
        (
            now.counts.events,
            now.figures.accuracy,
            now.figures.log_loss,
            now.recent_accuracy,
            now.drifting_features,
        ),
        now.curve,
        now.missing,
        scores,
    )


@settings(max_examples=6)
@given(st.integers(3, 3_000))
def test_batch_cuts_change_nothing(batch):
    whole = eventful(10**6)
    assert set(whole[0]) == {"concept", "plan", "note"}
    assert eventful(batch) == whole


def test_event_numbers_count_rejected_records(random):
    run = Monitored(X)
    run.send([b"{"] * 7)
    run.feed({"x": [0] * 3_000 + [1] * 500})
    assert run.alarms() == {"x": [3_507]}
