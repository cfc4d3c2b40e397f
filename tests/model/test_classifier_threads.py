import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from stream_nb import NaiveBayes
from stream_nb.model import snapshot
from stream_nb.model.model import Model

RANDOM = np.random.default_rng(0)
Y = np.arange(400) % 2
X = pd.DataFrame(RANDOM.normal(size=(400, 4)) + Y[:, None]).add_prefix("x")
ROWS = X.to_dict("records")


@pytest.fixture
def in_threads():
    """Run each job on a thread of its own, switching between them as often as Python can."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(8) as pool:
        yield lambda *jobs: [future.result() for future in list(map(pool.submit, jobs))]
    sys.setswitchinterval(interval)


def test_each_thread_gets_its_own_rows_score(in_threads):
    model = NaiveBayes()
    for x, y in zip(ROWS, Y, strict=True):
        model.learn_one(x, y)

    def answers():
        return [(model.predict_proba_one(x), model.predict_one(x)) for x in ROWS * 10]

    assert in_threads(*[answers] * 4) == [answers()] * 4


def test_every_example_is_learned_once_while_classes_and_features_appear(in_threads, tmp_path):
    model, path = NaiveBayes(), tmp_path / "m.snap"
    model.learn_many(X[:20], Y[:20])

    def one_by_one():
        for i, x in enumerate(ROWS):
            model.learn_one(x if i < 300 else x | {f"new {i // 20}": "a"}, i % (2 + i // 50))
            assert sum(model.predict_proba_one(x).values()) == pytest.approx(1)

    def in_frames():
        for start in range(0, 400, 20):
            model.learn_many(X[start : start + 20], Y[:20])
            np.testing.assert_allclose(model.predict_proba_many(X).sum(axis="columns"), 1)

    def copies():
        for x in ROWS[:10]:
            model.save(path)
            for copy in (pickle.loads(pickle.dumps(model)), model.clone(include_attributes=True)):
                assert copy.explain_one(x).prediction == copy.predict_one(x)

    in_threads(one_by_one, one_by_one, one_by_one, in_frames, copies)
    model.save(path)
    assert snapshot.loads(path.read_bytes()).version == 20 + 4 * 400


def test_an_interrupt_just_after_a_class_is_added_leaves_the_model_usable(monkeypatch):
    model, run_rows = NaiveBayes(), Model.run_rows
    for x, y in zip(ROWS, Y, strict=True):
        model.learn_one(x, y)
    model.predict_one(x)

    def interrupted(*arguments):
        run_rows(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Model, "run_rows", interrupted)
        with pytest.raises(KeyboardInterrupt):
            model.learn_many(X, Y + 2)
    found = model.predict_proba_one(x)
    assert (list(found), sum(found.values())) == ([0, 1, 2, 3], pytest.approx(1))
