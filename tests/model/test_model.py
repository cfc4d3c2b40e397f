"""What both modes promise."""

import functools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.columns.rows import MISSING, Rows, Schema, recode
from stream_nb.model import snapshot
from stream_nb.model.model import Model, is_compiled, warm_up
from stream_nb.model.settings import Settings
from tests.support.model_streams import MIXED, MODES, TABULAR, chances, examples, mixed, trained

N = 2_500


@pytest.fixture(params=MODES)
def mode(request):
    return request.param


@functools.cache
def whole_run(mode, text):
    """A stream with late classes, unlabelled rows, a sorted stretch and evictions."""
    kinds, (X, y) = MIXED if text else TABULAR, mixed(N)
    order = np.r_[:600, 600 + np.argsort(y[600:1800], kind="stable"), 1800:N]
    X, y = X.iloc[order], y[order].astype(object)
    y[::7], y[2000::50] = None, "late"
    make = functools.partial(
        Model, Schema(kinds), Settings(mode=mode, max_categories=12, max_words=40)
    )
    stream, model = examples(kinds, X, y), make()
    return make, stream, model.run(stream, reasons=2), snapshot.dumps(model, rows_from=0)


def named(reasons):
    names = reasons.names
    return [[names[f] for f in row if f != MISSING] for row in reasons.features]


@settings(max_examples=25)
@given(st.sampled_from(MODES), st.booleans(), st.sets(st.integers(0, N), max_size=8), st.booleans())
def test_cuts_and_restarts_change_nothing(mode, text, cuts, restart):
    make, stream, whole, final = whole_run(mode, text)
    model = make()
    for piece in np.split(np.arange(N), sorted(cuts)):
        scores = model.run(stream.take(piece), reasons=2)
        width = len(scores.classes)
        assert np.array_equal(scores.probabilities, whole.probabilities[piece, :width])
        assert np.array_equal(scores.versions, whole.versions[piece])
        assert np.array_equal(scores.reasons.log_odds, whole.reasons.log_odds[piece])
        assert named(scores.reasons) == named_of(mode, text, piece)
        if restart:
            model = snapshot.loads(snapshot.dumps(model, rows_from=0))
    assert snapshot.dumps(model, rows_from=0) == final


def named_of(mode, text, rows):
    everything = named(whole_run(mode, text)[2].reasons)
    return [everything[row] for row in rows]


@pytest.mark.parametrize("size", [1, 7])
def test_tiny_batches_that_are_not_scored_teach_the_same(mode, size):
    make, stream, _, final = whole_run(mode, False)
    model = make()
    for start in range(0, N, size):
        model.learn(stream.take(np.arange(start, min(start + size, N))))
    assert snapshot.dumps(model, rows_from=0) == final


def test_the_order_of_features_and_values_and_the_mask_change_nothing(mode):
    make, stream, whole, _ = whole_run(mode, True)
    schema, rows = Schema(dict(reversed(MIXED.items()))), stream.rows
    codes = recode(rows.codes, range(len(rows.values) - 1, -1, -1))
    turned = stream.take(np.arange(N))
    turned.rows = Rows(rows.numbers, codes, rows.values[::-1], rows.texts).conform(
        Schema(MIXED), schema
    )
    mask = np.arange(N) % 3 == 0
    scores = Model(schema, make().settings).run(turned, mask)
    assert np.array_equal(scores.probabilities, whole.probabilities[mask])


def test_it_warms_up_until_two_classes_are_learned(mode):
    kinds = {"x": "numeric"}
    scores = Model(Schema(kinds), Settings(mode=mode)).run(
        examples(kinds, {"x": [1, 2, 9, 9]}, [*"AABB"])
    )
    assert scores.known.tolist() == [0, 1, 1, 2]
    assert scores.versions.tolist() == [0, 1, 2, 3]
    assert scores.predicted.tolist() == [MISSING, MISSING, MISSING, 1]
    assert scores.probabilities.sum(1) == pytest.approx([0, 0, 0, 1])


def test_a_class_with_no_spread_is_not_ignored(mode):
    model = trained({"x": "numeric"}, {"x": [0, 0, 4, 6]}, [*"AABB"], mode=mode)
    assert chances(model, {"x": [0]}).A[0] > 0.6


numbers = st.floats(-1e100, 1e100) | st.sampled_from([np.nan, 0, 1e99, -1e100, 5e-324, 1e-160])


@given(
    st.sampled_from(MODES),
    st.lists(st.tuples(numbers, numbers, st.sampled_from("ABC")), max_size=60),
)
def test_any_numbers_give_probabilities_and_reasons_that_add_up(mode, rows):
    kinds, frame = dict.fromkeys("xy", "numeric"), pd.DataFrame(rows, columns=[*"xyz"])
    model = Model(Schema(kinds), Settings(mode=mode))
    assert_reasons_add_up(model.run(examples(kinds, frame, frame.z), reasons=2))
    snapshot.loads(snapshot.dumps(model, rows_from=0))


def assert_reasons_add_up(scores):
    ready = scores.known > 1
    ranked, reasons = np.sort(scores.probabilities[ready]), scores.reasons
    assert np.isfinite(reasons.log_odds).all()
    assert (np.diff(reasons.log_odds)[reasons.features[:, 1:] != MISSING] <= 0).all()
    if ready.any():
        np.testing.assert_allclose(ranked.sum(1), 1)
        total = (reasons.base + reasons.log_odds.sum(1))[ready]
        np.testing.assert_allclose(total, np.log(ranked[:, -1] / ranked[:, -2]), rtol=0, atol=1e-9)


def test_reasons_add_up_on_a_mixed_stream(mode):
    assert_reasons_add_up(whole_run(mode, True)[2])


def test_with_every_reason_named_the_base_does_not_depend_on_the_row(mode):
    model = trained(MIXED, *mixed(1000, classes=2), mode=mode)
    scores = model.run(examples(MIXED, mixed(200, 1)[0]), reasons=30)
    base = np.where(scores.predicted == 0, 1, -1) * scores.reasons.base
    assert np.ptp(base) < 1e-4


def test_reasons_name_the_telling_feature_and_words_but_no_missing_feature(mode):
    kinds = {"note": "text", "x": "numeric"}
    columns = {"note": ["please CANCEL now", "please renew now"] * 20, "x": np.arange(40) % 3}
    model = trained(kinds, columns, ["leaves", "stays"] * 20, mode=mode)
    reasons = model.run(examples(kinds, {"note": ["Cancel, cancel it"]}), reasons=2).reasons
    assert named(reasons) == [["note"]]
    assert reasons.log_odds[0, 0] > 1
    assert reasons.words == {(0, 0): ["cancel"]}


def test_a_threshold_decides_the_prediction_and_the_sign_of_its_odds(mode):
    model = trained(TABULAR, *mixed(300, classes=2), mode=mode, positive_class="C1", threshold=0.2)
    scores = model.run(examples(TABULAR, mixed(300, 1)[0]), reasons=1)
    positive = scores.classes.index("c1")
    p = scores.probabilities[:, positive]
    assert ((p > 0.2) & (p < 0.5)).any()
    assert np.array_equal(scores.predicted == positive, p >= 0.2)
    odds = np.where(p >= 0.2, 1, -1) * np.log(p / (1 - p))
    np.testing.assert_allclose(scores.reasons.base + scores.reasons.log_odds[:, 0], odds, atol=1e-7)


def test_a_large_offset_does_not_spoil_the_variance():
    model = trained({"x": "numeric"}, {"x": 1e9 + np.arange(1, 4)}, [*"AAA"], mode="textbook")
    spread = model.describe()[0].spreads["A"]
    assert (spread.count, spread.mean, spread.variance) == (3, 1e9 + 2, pytest.approx(2 / 3))


@pytest.mark.parametrize("feature", ["plan", "note"])
def test_a_late_value_and_a_late_class_are_learned(mode, feature):
    model = trained(MIXED, *mixed(10_000), mode=mode)
    X, y = mixed(3_000, 1)
    X.loc[::10, feature], y[::10] = "novelty", "c9"
    model.learn(examples(MIXED, X, y))
    assert chances(model, {feature: ["novelty"]}).c9[0] > 0.5


def test_scoring_changes_nothing(mode):
    model = trained(MIXED, *mixed(500), mode=mode)
    before, fresh = snapshot.dumps(model, rows_from=0), [f"new{i}" for i in range(1000)]
    model.run(examples(MIXED, {"plan": fresh, "note": fresh}), reasons=3)
    assert snapshot.dumps(model, rows_from=0) == before


@pytest.mark.parametrize(("kind", "n"), [("categorical", 1_000_000), ("text", 100_000)])
def test_endless_values_stay_within_the_cap_and_shut_nothing_out(mode, kind, n):
    kinds, cap = {"id": kind}, Settings().max_categories
    random = np.random.default_rng(0)
    model = trained(
        kinds,
        {"id": [f"id{i}" for i in range(n)]},
        random.choice([*"AB"], n),
        mode=mode,
        max_words=cap,
    )
    held, evicted = model.vocabulary()["id"]
    assert held <= cap
    assert held + evicted == n
    assert len(model.state.tables.keys) < 2 * cap
    y = random.choice([*"AB"], 20_000)
    ids = np.where(
        (y == "B") & (random.random(len(y)) < 0.02), "vip", [f"more{i}" for i in range(len(y))]
    )
    model.learn(examples(kinds, {"id": ids}, y))
    assert chances(model, {"id": ["vip"]}).B[0] > 0.8


def test_a_table_full_of_common_values_still_takes_a_new_one(mode):
    old = np.repeat([f"old{i}" for i in range(100)], 200)
    new = [
        value
        for i in range(3000)
        for value in (f"once{i}", f"old{i % 100}", "newcomer" if i % 10 == 0 else "")
    ]
    values = [*old, *new]
    labels = ["B" if value == "newcomer" or i % 2 else "A" for i, value in enumerate(values)]
    model = trained({"v": "categorical"}, {"v": values}, labels, mode=mode, max_categories=100)
    assert model.describe()[0].values[0].name == "newcomer"


def test_classes_match_by_folded_name_and_stop_at_the_limit(mode):
    labels = ["Yes", "yes ", "YES", "no", "maybe"]
    model = trained(
        {"x": "numeric"}, {"x": range(5)}, labels, mode=mode, classes=("NO",), max_classes=2
    )
    assert model.class_counts() == {"Yes": 3, "NO": 1}
    assert model.version == 4


def test_describe_ranks_features_and_gives_shares(mode):
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 3000)
    columns = {
        "noise": random.normal(size=3000),
        "signal": y + random.normal(size=3000),
        "c": np.where(y, "é" * 40, "k"),
    }
    kinds = {"noise": "numeric", "signal": "numeric"}
    noise, signal = trained(kinds, columns, y, mode=mode).describe()
    assert signal.influence > 3 * noise.influence >= 0
    assert signal.spreads["1"].mean == pytest.approx(columns["signal"][y == 1].mean(), abs=0.01)
    values = trained({"c": "categorical"}, columns, y, mode=mode).describe()[0].values
    assert {value.name: value.shares["1"] for value in values} == {
        "k": 0,
        "é" * 24 + "…": pytest.approx(1),
    }


def test_an_empty_model_and_an_empty_batch_work(mode):
    model = snapshot.loads(snapshot.dumps(Model(Schema(MIXED), Settings(mode=mode))))
    assert len(model.run(examples(MIXED, {"a": []}), reasons=2)) == 0
    assert [feature.name for feature in model.describe()] == list(MIXED)


def test_warming_up_leaves_the_kernel_compiled():
    warm_up()
    assert is_compiled()


def test_imports_stay_light():
    program = (
        "import sys, stream_nb; assert 'numba' not in sys.modules; stream_nb.NaiveBayes; "
        "assert not {'kafka', 'confluent_kafka', 'prometheus_client'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
