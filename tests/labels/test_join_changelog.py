"""What the join stores, and reading it back under other configs and releases."""

import json
import math
import struct
from pathlib import Path

import pytest

from stream_nb.columns.ids import hash_ids
from stream_nb.engine.engine import Engine
from stream_nb.errors import FormatError
from stream_nb.formats.deserializer import Records
from tests.support.events import process
from tests.support.reference_join import Advance, Driver, Record, compacted, join_config, to_records

FEATURES = {"x": "numeric", "plan": "categorical", "app": "binary", "note": "text"}
FIXTURE = Path(__file__).parent / "fixtures" / "waiting-v1.json"


def service(features=FEATURES, **changes):
    return Driver(join_config(features, **{"wait": 30} | changes), changelog=True)


def events(*objects, time=0):
    values = [json.dumps(event, ensure_ascii=False).encode() for event in objects]
    return Records(values, int, [e["id"].encode() for e in objects], [time] * len(values))


def learned_features(run):
    """Each learned example's numbers, categories and texts."""
    return [
        (
            [None if math.isnan(x) else x for x in rows.numbers[at]],
            [None if code < 0 else rows.values[code] for code in rows.codes[at]],
            rows.texts[at].tolist(),
        )
        for rows in (outcome.learned.rows for outcome in run.results)
        for at in range(len(rows))
    ]


def test_a_prediction_stored_under_a_trimmed_key_gets_no_default_once_its_label_comes():
    """0.1.0 hashed a key as `events.id` still is: without outer spaces."""
    old = service(default="no")
    old.feed(Records([b'{"id": "a ", "x": 1}', b'{"id": "b", "x": 2}'], int, None, [1, 1]))
    run = service(default="no", events={"label": "label"}).restore(old.log)
    run.feed(Records([b'{"label": "yes"}'], int, [b"a "], [5]))
    assert run.play([Advance(0, 99, True)]).learned == [(2.0, "no")]


def test_version_1_records_still_open():
    """They hold a, waiting; b, settled; c, erased; and an early label for d."""
    stored = json.loads(FIXTURE.read_text())
    run = service().restore([(0, key.encode(), bytes.fromhex(value)) for key, value in stored])
    assert (run.join.waiting, run.newest()[1]) == (1, 20)
    run.play([*(Record(who, 25, label="yes") for who in "abc"), Record("d", 15, 4.0)])
    assert run.learned == [(1.5, "yes"), (4.0, "no")]
    assert learned_features(run)[0] == ([1.5], ["basic", "true"], ["très cher"])
    assert run.evaluations() == [("yes", "no", 0.25)]


def test_ids_are_hashed_by_splitmix64():
    assert hash_ids(["\0"]).astype("u8").tolist() == [0xE220A8397B1DCDAF]  # its first for seed 0


def test_stored_features_match_a_new_config_by_name():
    old = service().feed(events({"id": "a", "x": 1, "plan": "Gold", "app": "no", "note": "hi"}))
    features = {"age": "numeric", "x": "numeric", "app": "binary", "city": "categorical"}
    new = service(features).restore(old.log)
    new.feed(events({"id": "a", "age": 7, "city": "Oslo"}, time=5))
    new.play([Record("a", 9, label="yes")])
    assert learned_features(new) == [
        ([7, None], [None, "oslo"], []),
        ([None, 1], ["false", None], []),
    ]


def test_a_stored_label_whose_class_left_the_config_is_not_learned():
    steps = [Record("a", 0, 1.0), Record("b", 0, 2.0), Record("a", 1, label="paused")]
    old = service(default="no").play(steps)
    new = service(default="no", model={"classes": ["NO", "YES"]}).restore(old.log)
    assert new.play([Advance(0, 50, True)]).learned == [(2.0, "NO")]


@pytest.mark.parametrize("settled", [False, True])
def test_erased_data_is_gone_after_compaction(settled):
    run = service().feed(events({"id": "a", "x": 0.1234, "note": "secret"}, {"id": "b", "x": 2}))
    run.play([Record("a", 1, label="yes")] * settled)
    traces = [b"secret", struct.pack("<d", 0.1234), hash_ids(["a"]).astype("<i8").tobytes()]
    assert all(any(trace in value for _, _, value in run.log) for trace in traces)
    run.play([Record("a")])
    assert not any(trace in value for trace in traces for _, _, value in compacted(run.log))
    later = service().restore(run.log).play([Record(who, 2, label="no") for who in "ab"])
    assert later.learned == [(2.0, "no")]


def test_the_largest_events_fit_in_a_kafka_record():
    large = [{"id": f"n{n}", "note": "word " * 100_000} for n in range(5)]
    run = service().feed(events(*large, {"id": "folds to thrice its size", "plan": "ΐ" * 250_000}))
    assert max(len(value) for _, _, value in run.log) < 900_000
    assert service().restore(run.log).join.waiting == 6


@pytest.mark.parametrize("poll", [1, 3, 4_000])
def test_serial_numbers_that_a_new_owner_uses_again_outlive_their_tombstones(poll):
    old = service().play([Record(who, 0, 1.0) for who in "abc"]).log
    assert old[0][1] == b"chunk/0/3"
    old.append((0, b"chunk/0/3", None))
    new = service().restore(compacted(old)).play([Record("d", 1, 4.0), Record("e", 1, 5.0)]).log
    assert new[0][1] == b"chunk/0/2"
    last = service().restore(old + new, poll)
    last.play([Record(who, 2, label="yes") for who in "abcde"])
    assert last.learned == [(4.0, "yes"), (5.0, "yes")]


def test_a_damaged_or_foreign_record_is_refused():
    _, key, value = service().play([Record("a", 0, 1.0)]).log[0]
    for record, message in [
        ((0, key, value[:-1]), "cut short"),
        ((0, key, value[:30] + b"?" + value[31:]), "altered"),
        ((0, key, value[:4] + b"\2" + value[5:]), "newer format"),
        ((0, b"other", value), "not a stream-nb"),
    ]:
        with pytest.raises(FormatError, match=message):
            service().restore([record])


def test_without_a_changelog_nothing_piles_up():
    config = join_config(wait=3, grace=0, default="no")
    engine = Engine(config)
    for day in range(60):
        batch = [Record(f"{day}-{n}", day, 1.0, None if n > 1 else "yes") for n in range(1_000)]
        assert len(process(config, engine, to_records(batch)).batch) == 1_000
    store = engine.join.partitions[0].store
    assert engine.join.waiting == 3 * 998  # days 57 to 59
    assert store.index.size < 20_000
    assert len(store.row_store.chunks_until(60, limit=10_000)) < 200
    assert engine.join.partitions.changes() == {}


def test_a_mass_erasure_leaves_the_others_whole():
    run = service(default="no")
    run.after_call = run.join.partitions.commit
    run.play([Record(f"c{n}", 0, 1.0, key="tenant") for n in range(9_000)])
    run.play([Record("kept", 20, 2.0), Record("tenant")])
    run.play([Record(who, 40, label="yes") for who in "xz"])
    run.play([Record("y", 40, 3.0), Record("y", 40, 3.0)])
    assert (run.outcomes["erased"], run.join.waiting) == (9_000, 2)
    assert len(compacted(run.log)) < 5
    assert run.play([Advance(0, 55, True)]).learned == [(2.0, "no")]
