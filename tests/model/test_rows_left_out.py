"""Snapshots that lack some or all of the replay buffer's rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stream_nb.model import snapshot
from stream_nb.model.kernel.state import RECENT
from tests.support.model_streams import MIXED, chances, examples, log_loss, mixed, trained

pytestmark = pytest.mark.filterwarnings("error")


def rows_in(data, X):
    """The rows whose value of `b` the bytes hold."""
    return [row for row, b in enumerate(X.b) if np.float64(b).tobytes() in data]


def test_by_default_a_snapshot_holds_no_row_and_scores_the_same():
    X, y = mixed(1_000)
    kinds = {name: kind for name, kind in MIXED.items() if name in ("b", "note")}
    model = trained(kinds, X, y)  # no pairs: the edges of their bands are single values
    assert rows_in(snapshot.dumps(model), X) == []
    assert rows_in(snapshot.dumps(model, rows_from=0), X) == [*range(1_000)]
    model = trained(MIXED, X, y)
    opened = snapshot.loads(snapshot.dumps(model))
    pd.testing.assert_frame_equal(chances(opened, X), chances(model, X), check_exact=True)


def test_rows_are_kept_by_the_version_at_which_they_were_learned():
    X, y = mixed(3_000)
    model = trained({"b": "numeric"}, X, y)
    model = snapshot.loads(snapshot.dumps(model, rows_from=2_500))
    assert rows_in(snapshot.dumps(model, rows_from=0), X) == [*range(2_500, 3_000)]
    assert rows_in(snapshot.dumps(model, rows_from=2_999), X) == [2_999]
    assert snapshot.dumps(model, rows_from=3_000) == snapshot.dumps(model)
    more = mixed(RECENT - 400, 1)  # 100 more than there is room for
    model.learn(examples({"b": "numeric"}, *more))
    left = rows_in(snapshot.dumps(model, rows_from=0), X)
    assert len(left) == 400
    assert left[-300:] == [*range(2_700, 3_000)]


def test_the_rows_of_release_0_1_0_count_as_learned_last():
    model = snapshot.loads((Path(__file__).parent / "fixtures/format-1-adaptive.snap").read_bytes())
    assert snapshot.dumps(model, model.version - 1) == snapshot.dumps(model, rows_from=0)
    assert snapshot.dumps(model, model.version) == snapshot.dumps(model)
    assert len(snapshot.dumps(model)) < len(snapshot.dumps(model, rows_from=0))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("later", ["shuffled", "sorted", "one class"])
def test_a_model_without_its_rows_learns_as_well_as_one_with_them(classes, later):
    whole = trained(MIXED, *mixed(3_000, 0, classes))
    bare = snapshot.loads(snapshot.dumps(whole))
    X, y = mixed(3_000, 1, classes)
    order = {
        "shuffled": np.arange(len(y)),
        "sorted": np.argsort(y, kind="stable"),
        "one class": np.flatnonzero(y == "c1"),
    }[later]
    fresh, truth = mixed(2_000, 2, classes)
    for model in (whole, bare):
        model.learn(examples(MIXED, X.iloc[order], y[order]))
    assert log_loss(chances(bare, fresh), truth) < 1.1 * log_loss(chances(whole, fresh), truth)


def test_a_buffer_of_one_narrow_class_does_not_pass_for_the_spread_of_all():
    random, kinds = np.random.default_rng(0), {"x": "numeric"}
    y = np.arange(200) % 2
    model = trained(kinds, {"x": random.normal(size=200) + 1e6 * y}, y)
    model = snapshot.loads(snapshot.dumps(model))
    model.learn(examples(kinds, {"x": random.normal(size=200)}, np.zeros(200, int)))
    assert model.describe()[0].spreads["1"].mean == pytest.approx(1e6, abs=1)
