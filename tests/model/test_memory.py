"""The limit on a model's memory, and the copies that saving and opening take."""

import functools
import tracemalloc

import numpy as np
import pytest

from stream_nb.columns.rows import Schema
from stream_nb.config import Config
from stream_nb.model import budget, snapshot
from stream_nb.model.layout import Layout
from stream_nb.model.model import Model
from stream_nb.model.settings import Settings
from tests.support.model_streams import MODES, chances, examples, trained

KINDS = {"id": "categorical", "plan": "categorical", "note": "text", "x": "numeric"}
N = 12_000


@functools.cache
def stream():
    """Endless ids and words. Two classes fill the tables, and then 38 more come."""
    random = np.random.default_rng(0)
    y = np.r_[random.integers(0, 2, N // 2), random.integers(0, 40, N // 2)]
    columns = {
        "id": [f"id{i}" for i in range(N)],
        "plan": y,
        "note": [f"one{i} two{i} class{k}" for i, k in enumerate(y)],
        "x": random.normal(size=N),
    }
    return examples(KINDS, columns, y)


def limited(mode):
    return Model(Schema(KINDS), Settings(mode=mode, max_megabytes=5))


def size_of(model):
    """The table of word characters is shared by all models."""
    return sum(array.nbytes for part in model.state[1:] for array in part)


def peak_of(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("mode", MODES)
def test_the_largest_tables_give_way_as_classes_multiply(mode):
    model = limited(mode)
    for piece in np.split(np.arange(N), 24):
        model.learn(stream().take(piece))
        assert size_of(model) < 1.01 * (5 << 20)
    assert size_of(model) > 3 << 20
    assert model.vocabulary()["plan"] == (40, 0)
    found = chances(model, {"note": [f"class{k}" for k in range(40)]})
    assert found.idxmax(axis=1).tolist() == list(map(str, range(40)))


@pytest.mark.parametrize("mode", MODES)
def test_what_is_evicted_does_not_depend_on_cuts_or_restarts(mode):
    whole, model = limited(mode), limited(mode)
    whole.learn(stream())
    for piece in np.split(np.arange(N), [1, 900, 5_990, 6_003, 6_020, 7_000, 11_111]):
        model.learn(stream().take(piece))
        model = snapshot.loads(snapshot.dumps(model, rows_from=0))
    assert snapshot.dumps(model, rows_from=0) == snapshot.dumps(whole, rows_from=0)


def test_a_batch_of_new_classes_never_widens_full_tables():
    model, later = limited("textbook"), stream().take(np.arange(N // 2, N // 2 + 200))
    model.learn(stream().take(np.arange(N // 2)))
    assert peak_of(lambda: model.learn(later))[1] < 2.5 * (5 << 20)


def test_saving_and_opening_take_no_further_copy():
    words = [" ".join(f"w{i}x{j}" for j in range(50)) for i in range(200)]
    model = trained({"t": "text"}, {"t": words}, np.arange(200) % 100)
    data, peak = peak_of(lambda: snapshot.dumps(model))
    assert peak < 1.1 * len(data)
    opened, peak = peak_of(lambda: snapshot.loads(data))
    assert peak < 1.2 * size_of(opened)


def test_the_default_limit_holds_a_whole_vocabulary_for_every_class():
    config = Config(events={"label": "y"}, features={"t": "text"})
    settings = config.model_settings
    layout = Layout(config.feature_schema, settings)
    assert budget.entries_allowed(layout, settings.max_classes) > settings.max_words + 64
