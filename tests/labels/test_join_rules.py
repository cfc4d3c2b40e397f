"""The join's promises, one example each. Times are in milliseconds."""

import json
import time

import pytest

from stream_nb.errors import StreamNBError
from stream_nb.formats.deserializer import Records
from tests.support.reference_join import Advance, Driver, Hold, Record, join_config


def driver(**changes):
    return Driver(join_config(**{"wait": 30, "grace": 3, "min_gap": 1} | changes))


def label(who, when, name="yes"):
    return Record(who, when, label=name)


def raw(*events, keys=None, times=None):
    values = [event and json.dumps(event).encode() for event in events]
    return Records(values, int, keys, times or [1] * len(values))


def reasons(run):
    return [r.reason for outcome in run.results for r in outcome.batch.rejections]


@pytest.mark.parametrize("label_first", [False, True])
def test_a_label_settles_its_window_whichever_comes_first(label_first):
    events = [Record("a", when, float(when)) for when in (9, 10, 40, 41)]
    steps = [label("a", 40), *events] if label_first else [*events, label("a", 40)]
    assert sorted(driver().play(steps).learned) == [(10.0, "yes"), (40.0, "yes")]


def test_without_a_default_a_repeated_label_does_nothing():
    run = driver().play([Record("a", 0, 1.0), label("a", 5), label("a", 5), label("a", 6, "no")])
    assert run.learned == [(1.0, "yes")]
    assert run.outcomes == {"matched": 1, "repeated": 2}


def test_with_a_default_the_newest_label_wins_when_wait_and_grace_end():
    run = driver(default="no")
    run.play([Record("a", 0, 1.0), Record("b", 0, 2.0), label("a", 9, "paused"), label("a", 5)])
    assert run.play([Advance(0, 32, True)]).learned == []
    assert sorted(run.play([Advance(0, 33, True)]).learned) == [(1.0, "paused"), (2.0, "no")]
    assert run.play([label("b", 20)]).outcomes == {"matched": 2, "defaulted": 1, "late": 1}


def test_a_sorted_export_is_learned_mixed():
    events = [Record(f"{n:04}", 0, float(n)) for n in range(1000)]
    labels = [label(f"{n:04}", 1) for n in range(500)]
    run = driver(default="no").play([*events, *labels, Advance(0, 40, True)])
    assert 35 < [name for _, name in run.learned[:100]].count("yes") < 65


def test_a_stalled_feed_holds_examples_back_and_its_backlog_is_read_whole():
    run = driver(default="no").play([Record("a", when, 1.0) for when in (0, 200, 200)])
    run.play([label("b", 199), label("d", 199), label("a", 5)], batch_size=1)
    assert run.learned == []
    assert run.play([Record("c", 200, 2.0)]).learned == [(1.0, "yes")]


def test_no_default_is_given_past_an_unread_label():
    run = driver(default="no").play([Record("a", 0, 1.0), Hold(0, 20), Advance(0, 100, True)])
    assert run.learned == []
    assert run.play([label("a", 20), Hold(0, None)]).learned == [(1.0, "yes")]


def test_a_backfill_with_all_labels_first_and_one_stray_time_loses_nothing():
    labels = [label(f"c{when}", when + 10) for when in range(0, 1000, 10)]
    events = [Record(f"c{when}", when, float(when)) for when in range(1000)]
    events.insert(100, Record("stray", 9_999, -1.0))
    run = driver(default="no").play([*labels, Advance(0, 1010, True), *events], 50)
    assert run.learned == [(float(n), "no" if n % 10 else "yes") for n in range(966)]
    assert run.story.index(("learned", 0.0, "yes")) > run.story.index(("scored", 33.0))


def test_a_partition_without_labels_is_released_at_the_end():
    run = driver(default="no").play([Record("a", 0, 1.0, partition=1)])
    run.play([label("b", 50), label("c", 50)])
    assert run.newest() == (0, 50)
    assert run.finish().learned == [(1.0, "no")]


def test_min_gap_thins_examples_but_not_predictions():
    run = driver(min_gap=10).play([Record("a", when, float(when)) for when in range(25)])
    assert len(run.served()) == 25
    assert sorted(run.play([label("a", 25)]).learned) == [(x, "yes") for x in (0.0, 10.0, 20.0)]


def test_a_labelled_event_settles_what_waits_or_else_is_learned():
    steps = [Record("a", 0, 1.0), Record("a", 5, 2.0, "yes"), Record("b", 5, 3.0, "no")]
    assert driver().play(steps).learned == [(1.0, "yes"), (3.0, "no")]


@pytest.mark.parametrize("key", ["order-1", "customer-1"])
def test_a_tombstone_erases_by_id_or_by_record_key(key):
    events = [Record(f"order-{n}", 0, float(n), key=f"customer-{n}") for n in (1, 2)]
    run = driver(default="no").play([*events, Record(key), Advance(0, 50, True)])
    assert run.learned == [(2.0, "no")]
    assert run.outcomes["erased"] == 1


@pytest.mark.parametrize(
    ("scored", "labelled", "same"),
    [(17, "17", True), ("17", 17.0, True), ("é ", "é", True), ("a", "A", False), ("07", 7, False)],
)
def test_ids_match_as_text(scored, labelled, same):
    run = driver().feed(raw({"id": scored, "x": 1})).feed(raw({"id": labelled, "label": "yes"}))
    assert len(run.learned) == same


def test_without_any_id_a_label_is_rejected_and_an_event_gets_no_default():
    run = driver(default="no", events={"label": "label"})
    run.feed(raw({"x": 1}, {"x": 2}, {"label": "yes"}, keys=[None, b"a", None]))
    assert reasons(run) == ["bad_id"]
    assert run.play([Advance(0, 99, True)]).learned == [(2.0, "no")]
    assert (len(run.served()), run.outcomes["no_id"]) == (2, 1)


def test_binary_keys_are_ids_byte_for_byte():
    keys = [number.to_bytes(4) for number in range(1, 101)]  # several end in white space
    run = driver(default="no", events={"label": "label"})
    run.feed(raw(*({"x": number} for number in range(1, 101)), keys=keys))
    run.feed(raw({"label": "yes"}, keys=[keys[31]])).play([Advance(0, 99, True)])
    assert [x for x, name in run.learned if name == "yes"] == [32.0]
    assert len(run.learned) == 100


def test_a_time_that_is_absent_or_far_ahead_is_rejected():
    now = int(time.time() * 1000)
    run = driver().feed(raw(*[{"id": "a", "x": 1}] * 3, times=[-1, now + 7_200_000, now + 60_000]))
    assert reasons(run) == ["bad_time", "bad_time"]
    assert run.newest()[0] == now + 60_000


def test_the_default_is_a_class_and_is_withheld_where_a_label_was_rejected():
    run = driver(default="No", model={"max_classes": 2})
    run.play([Record(who, 0, 1.0) for who in "abc"])
    run.play([label("a", 1), label("b", 99, "maybe"), label("c", 1, "NO")])
    assert reasons(run) == ["too_many_classes"]
    learned = run.play([Advance(0, 50, True)]).learned
    assert sorted(name for _, name in learned) == ["No", "yes"]


def test_a_frozen_model_is_still_judged():
    model = driver().play([Record("a", 0, 1.0, "yes"), Record("b", 0, 2.0, "no")]).engine.model
    run = Driver(join_config(wait=30, model={"learn": False}), model=model)
    run.play([Record("c", 0, 1.0), label("c", 5)], 1)
    assert (model.version, run.learned) == (2, [])
    assert [chance for _, _, chance in run.evaluations()] == [run.served()[0]["yes"]]


def test_many_due_examples_take_several_calls_and_go_before_further_records():
    run = driver(default="no").play([Record(f"c{n}", 0, 1.0) for n in range(30_000)])
    run.results.clear()
    run.play([label("y", 50), label("z", 50), *(Record(who, 50, 2.0) for who in "abc")])
    assert max(len(outcome.learned) for outcome in run.results) < 10_000
    assert run.story[-30_002:] == [
        ("scored", 2.0),
        *[("learned", 1.0, "no")] * 30_000,
        ("scored", 2.0),
    ]


def test_with_a_changelog_nothing_falls_due_until_no_label_is_unread():
    run = Driver(join_config(wait=30, default="no"), changelog=True, partitions=())
    assert run.play([Record("a", 0, 1.0), Advance(0, 99, idle=True)]).learned == []
    run.control(Hold(0, None))
    assert run.engine.busy
    run.join.partitions.keep_only([1])
    assert (run.engine.busy, run.join.waiting) == (False, 0)


def test_the_scratch_folder_is_left_empty_and_must_be_usable(tmp_path):
    run = driver(directory=tmp_path)
    assert run.play([Record("a", 0, 1.0)]).join.waiting == 1
    run.engine.close()
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "file").touch()
    with pytest.raises(StreamNBError, match=r"labels\.directory"):
        driver(directory=tmp_path / "file")
