"""Lists in categorical and text fields, from a record to a score."""

import json
import random

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import MultiLabelBinarizer

from stream_nb import NaiveBayes
from stream_nb.columns.lists import one_item_each
from stream_nb.columns.rows import Schema
from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.formats.batch_builder import BatchBuilder
from stream_nb.formats.decoded import Faults
from stream_nb.formats.deserializer import Records
from stream_nb.formats.objects.object_decoder import ObjectDecoder
from stream_nb.formats.predictions import PredictionWriter
from stream_nb.model import snapshot
from tests.support.activity import act, activity_config
from tests.support.events import DAY, START, deserialize, process
from tests.support.model_streams import MODES
from tests.support.simulation import Simulation

KINDS = ["categorical", "text"]
TAGS = [f"tag {n}" for n in range(40)]


def config(kind="categorical", **sections):
    features = {"x": "numeric", "tags": kind, "more": "categorical"}
    return Config.model_validate({"events": {"label": "y"}, "features": features} | sections)


def tagged(n, seed=0, sign="c++"):
    """Nearly every list is new, and one item tells the class. The other class has `c#`."""
    chance = random.Random(seed)
    events = []
    for _ in range(n):
        leaves = chance.random() < 0.4
        tags = [*chance.sample(TAGS, chance.randrange(6)), sign if leaves else "c#"]
        chance.shuffle(tags)
        more = chance.sample("abcd", 2)
        events.append({"x": chance.random(), "tags": tags, "more": more, "y": "ny"[leaves]})
    return events


def encoded(events):
    return [json.dumps(each).encode() for each in events]


def published(settings, events, engine=None):
    outcome = process(settings, engine or Engine(settings), encoded(events))
    assert not outcome.batch.rejections
    keys = [None] * len(outcome.scored)
    _, values = PredictionWriter(settings).records(keys, outcome.scored, outcome.scores)
    return list(map(json.loads, values))


def read(kind, *values):
    events = deserialize(config(kind), encoded({"x": 1, "tags": value} for value in values)).events
    rows = events.examples.rows
    names = [*rows.values, None]
    return rows.texts[:, 0].tolist() if kind == "text" else [names[c] for c in rows.codes[:, 0]]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sign", ["c++", 7, "tag 1, tag 2"])
def test_one_item_among_others_tells_the_class_and_is_the_reason(kind, mode, sign):
    events, settings = (
        tagged(300, sign=sign),
        config(kind, model={"mode": mode}, output={"reasons": 1}),
    )
    served = published(settings, events)[100:]
    truth = [each["y"] == "y" for each in events[100:]]
    assert roc_auc_score(truth, [each["probabilities"]["y"] for each in served]) > 0.99
    assert np.mean([each["reasons"][0]["feature"] == "tags" for each in served]) > 0.95


ITEMS = st.lists(st.text(max_size=4) | st.integers() | st.floats() | st.booleans(), max_size=20)


@given(st.sampled_from(KINDS), ITEMS, st.randoms())
def test_order_repeats_and_nulls_change_nothing(kind, items, chance):
    other = [*items, *items[:2], None, " "]
    chance.shuffle(other)
    first, second = read(kind, items, other)
    assert first == second


def test_an_item_is_read_as_a_single_value_is_and_an_empty_list_is_not_missing():
    found = read("categorical", [" TV"], [1.0, "1", 1], [True], [{"string": "a"}], [], [None], None)
    assert found == ["tv", "1", "true", "a", "[]", "[]", None]
    assert len(set(read("categorical", ["a b", "c"], ["a", "b c"], ["a\x1fb", "c"], [*"abc"]))) == 3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("packed", [False, True])
def test_a_list_that_is_too_long_or_nested_costs_its_record_alone(kind, packed):
    lists = [list(range(1_000)), list(range(1_001)), ["a", "b"], list(range(70_000))]
    lists += [[["a"]], [{"name": "a"}], ["b", "a"]]
    encode = (msgspec.msgpack if packed else msgspec.json).encode
    values, fields = [encode({"tags": each, "x": 2}) for each in lists], config(kind).event_fields
    decoded = ObjectDecoder(fields, packed).decode(values, Faults())
    batch = BatchBuilder(fields).build(decoded, Records(values, int))
    long, nested = (
        "tags is a list of over 1,000 items",
        "tags has a list or an object inside its list",
    )
    details = [(at, detail) for at, _, detail in batch.rejections]
    assert details == [(1, long), (3, long), (4, nested), (5, nested)]
    assert batch.events.examples.rows.numbers.tolist() == [[2]] * 3


def test_textbook_mode_is_multinomial_over_the_items():
    events = tagged(200)
    lists, y = [each["tags"] for each in events], [each["y"] for each in events]
    model, binarizer = NaiveBayes(mode="textbook", alpha=0.5), MultiLabelBinarizer()
    for tags, label in zip(lists, y, strict=True):
        model.learn_one({"tags": tags[0] if len(tags) == 1 else tags}, label)
    theirs = MultinomialNB(alpha=0.5).fit(binarizer.fit_transform(lists), y)
    ours = model.predict_proba_many(pd.DataFrame({"tags": [[*tags, "new"] for tags in lists]}))
    np.testing.assert_allclose(ours, theirs.predict_proba(binarizer.transform(lists)), atol=1e-9)


def test_an_unseen_item_changes_nothing():
    frame, model = pd.DataFrame(tagged(200)), NaiveBayes()
    model.learn_many(frame[["tags"]], frame["y"])
    alone = model.predict_proba_one({"tags": "c++"})
    assert alone["y"] > 0.9
    for tags in (["new", "C++"], ("new", "c++"), {"new", "c++"}, np.array(["c++", "new"])):
        assert model.predict_proba_one({"tags": tags}) == pytest.approx(alone, abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_cuts_and_restarts_change_nothing_in_a_sorted_stream_with_evictions(kind):
    events = sorted(tagged(900), key=lambda each: each["y"])
    events[300]["tags"] = list(range(1_000))
    settings = config(kind, model={"max_categories": 32})
    whole, parts = Engine(settings), Engine(settings)
    process(settings, whole, encoded(events))
    for start in range(0, len(events), 110):
        process(settings, parts, encoded(events[start : start + 110]))
        parts.use(snapshot.loads(snapshot.dumps(parts.model, rows_from=0)))
    assert snapshot.dumps(parts.model, rows_from=0) == snapshot.dumps(whole.model, rows_from=0)
    later = tagged(200, seed=1)
    served = published(settings, [each | {"y": None} for each in later], whole)
    assert np.mean([p["probabilities"][e["y"]] for p, e in zip(served, later, strict=True)]) > 0.9


def test_recent_items_are_left_out_with_their_rows_and_with_their_feature():
    engine = Engine(config())
    process(config(), engine, encoded(tagged(50)))
    assert not snapshot.loads(snapshot.dumps(engine.model)).state.buffer.items.any()
    alone = Config.model_validate({"events": {"label": "y"}, "features": {"tags": "categorical"}})
    process(alone, other := Engine(alone), encoded(tagged(50)))
    kept = snapshot.with_features(engine.model, Schema({"tags": "categorical"}))
    assert kept.state.buffer.items.tolist() == other.model.state.buffer.items.tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_last_keeps_the_newest_list_and_a_filter_matches_any_item(kind):
    features = {
        "tags": {"aggregate": "last", "field": "tags", "kind": kind},
        "sport": {"aggregate": "count", "where": {"genres": ["sport", "news"]}},
    }
    settings = activity_config(features=features, output={"include": ["tags", "sport"]})
    events = [
        act("a", 0.1, "ticket", tags=["tv", "fibre"], genres=["Sport", "film"]),
        act("a", 0.2, "ticket", genres=["film", "sport news"]),
        act("a", 0.3, "ticket", tags=[], genres="news"),
    ]
    assert [each["fields"] for each in published(settings, events)] == [
        {"tags": ["tv", "fibre"], "sport": 1},
        {"tags": ["tv", "fibre"], "sport": 1},
        {"tags": [], "sport": 2},
    ]


def test_lists_of_one_length_are_published_as_given():
    served = published(config(output={"include": ["more"]}), events := tagged(3))
    assert [each["fields"]["more"] for each in served] == [each["more"] for each in events]


@pytest.mark.parametrize("kind", KINDS)
def test_lists_wait_for_late_labels_and_reach_other_replicas_through_a_restart(kind):
    run = Simulation(features={"tags": kind}, events={"time": "at"}, labels={"wait": "5d"})
    events = [each | {"id": f"e{n}", "at": START} for n, each in enumerate(tagged(150))]
    first = run.start()
    run.send([each | {"y": None} for each in events])
    run.until(lambda: len(run.predictions()) == 150)
    run.stop(first)
    replicas = run.start(), run.start()
    run.send([{"id": each["id"], "y": each["y"], "at": START + DAY} for each in events])
    run.send([{"id": "later", "x": 0, "at": START + 2 * DAY}])
    run.until(lambda: sum((run.learned() or {}).values()) == 150)
    probe = deserialize(run.config, encoded([{"id": "a", "at": START, "tags": ["c++", "tag 1"]}]))
    for service in replicas:
        scores = service.engine.model.run(probe.events.examples)
        assert scores.probabilities[0, scores.classes.index("y")] > 0.8


def test_a_sample_of_items_has_one_from_each_list():
    lists = [each["tags"] for each in tagged(200)]
    sample = one_item_each(read("categorical", *lists))
    assert all(item in tags for item, tags in zip(sample, lists, strict=True))
    assert len(set(sample)) > 30
