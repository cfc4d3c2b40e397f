"""Labels that come late on a stream that drifts, so that served scores would be too sure."""

import json
from functools import cache

import numpy as np
import pytest

from stream_nb.columns.packing import pack_columns, unpack_columns
from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.formats.deserializer import Records
from stream_nb.model import snapshot
from stream_nb.model.model import Model
from tests.support.events import deserialize

N, DELAY, START = 24_000, 400, 1_600_000_000_000


@cache
def stream():
    """The feature's effect wanders, and has half forgotten itself after the delay."""
    random, effect = np.random.default_rng(0), np.zeros(N)
    for i, step in enumerate(random.normal(0, 0.2, N - 1)):
        effect[i + 1] = 0.998 * effect[i] + step
    x = random.normal(size=N).round(3)
    return x, random.random(N) < 1 / (1 + np.exp(-x * (1 + effect)))


def run(join, size):
    """An event each second. With `join`, its label is due when the delay has passed."""
    settings = {"events": {"id": "id", "label": "y"}, "features": {"x": "numeric"}}
    labels = {"wait": f"{DELAY}s", "grace": "0s", "default": "no"} if join else None
    config = Config(**settings, labels=labels, output={"reasons": 1})
    engine, outcomes = Engine(config, delay=0 if join else DELAY), []
    values = [
        json.dumps({"id": i, "x": x, "y": "yes" if y else "no"}).encode()
        for i, (x, y) in enumerate(zip(*stream(), strict=True))
    ]
    times = [START + 1_000 * i for i in range(N)]
    if join:  # the label is a record of its own, which follows the event
        parts = [json.loads(value) for value in values]
        pairs = [({"id": p["id"], "x": p["x"]}, {"id": p["id"], "y": p["y"]}) for p in parts]
        values = [json.dumps(each).encode() for pair in pairs for each in pair]
        times = np.repeat(times, 2).tolist()
    for at in range(0, len(values), size):
        batch = deserialize(
            config, Records(values[at : at + size], int, None, times[at : at + size])
        )
        while batch or engine.busy:
            outcomes.append(engine.process(batch))
            batch = batch.after(len(outcomes[-1].batch))
    engine.close()
    return engine.model, outcomes


def chances(outcomes):
    parts = [each.scores for each in outcomes]
    return np.concatenate(
        [
            p.probabilities[:, p.classes.index("yes")] if "yes" in p.classes else np.zeros(len(p))
            for p in parts
        ]
    )


def excess_confidence(found, labels):
    return (np.maximum(found, 1 - found) - ((found > 0.5) == labels))[N // 2 :].mean()


@pytest.mark.parametrize("join", [False, True])
def test_they_are_calibrated_wherever_batches_are_cut(join):
    _, outcomes = run(join, 5_000)
    found, labels = chances(outcomes), stream()[1]
    before = 1 / (1 + np.exp(-np.concatenate([o.scores.uncalibrated[:, 0] for o in outcomes])))
    assert excess_confidence(before, labels) > 0.05
    assert abs(excess_confidence(found, labels)) < 0.6 * excess_confidence(before, labels)
    assert np.array_equal(chances(run(join, 333)[1]), found)


def test_a_replica_that_reads_the_examples_has_the_same_model():
    model, outcomes = run(False, 1_000)
    replica = Model(model.schema, model.settings)
    for each in outcomes:
        replica.learn(unpack_columns(pack_columns(each.learned), model.schema, model.schema))
        replica = snapshot.loads(snapshot.dumps(replica, rows_from=0))
    assert snapshot.dumps(replica, rows_from=0) == snapshot.dumps(model, rows_from=0)


def test_a_reason_is_its_share_of_the_calibrated_odds():
    model, outcomes = run(False, 5_000)
    probe = outcomes[-1].scored.examples
    probe.labels[:] = -1
    scores = model.run(probe, reasons=1, explained_class="yes")
    yes = scores.probabilities[:, scores.classes.index("yes")]
    assert np.ptp(yes) > 0.1
    assert np.ptp(np.log(yes / (1 - yes)) - scores.reasons.log_odds[:, 0]) < 1e-4
