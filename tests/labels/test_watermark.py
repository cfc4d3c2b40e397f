"""When the service gives a default, on Kafka in memory. Times here are in days."""

import json
import random
import zlib
from itertools import product

import pytest

from stream_nb.errors import StreamNBError
from tests.support.events import complete, event, left, scored
from tests.support.simulation import Simulation

DAY = 86_400


def late(partitions=2, inputs=("events", "labels"), **labels):
    labels = {"wait": "30d", "default": "no"} | labels
    return Simulation(partitions, inputs, events={"time": "at"}, labels=labels)


def settled(run, seconds=30):
    run.run(seconds)
    return run.learned()


def daily(first, last):
    """Other customers' labels, in order and with no gap."""
    return [
        label for day in range(first, last + 1) for label in left([-2 * day - 1, -2 * day - 2], day)
    ]


def export(seed=0):
    """The churners of the first 1,000 customers, and others up to day 60, in no order."""
    labels = [label for n in range(1_000) for label in left([n], 1 + n % 29)] + daily(0, 60)
    return random.Random(seed).sample(labels, len(labels))


@pytest.mark.parametrize(("day", "learned"), [(32, {}), (33, {"no": 90, "yes": 10})])
def test_a_prediction_falls_due_when_labels_reach_its_wait_and_grace(day, learned):
    run = late()
    run.start()
    run.run(5)
    run.send(scored(range(100), 0))
    run.send(daily(0, 19) + left(range(10), 20) + daily(20, day), topic=1)
    assert settled(run, 10) == learned


@pytest.mark.parametrize(("day", "learned"), [(29.9, {}), (30, {"no": 90, "yes": 10})])
@pytest.mark.parametrize("running", [False, True])
def test_a_statement_needs_no_grace_and_no_wait(day, learned, running):
    run = late()
    run.start()
    run.run(5 * running)
    run.send(scored(range(100), 0))
    run.send(left(range(5), 25) + left(range(5, 10), 2) + complete(day), topic=1)
    assert settled(run, 4) == learned


@pytest.mark.parametrize("strays", [["a"], ["a", "a"], ["a", "b", "c"]])
def test_labels_that_are_dated_ahead_do_not_hide_a_stalled_feed(strays):
    run = late(wait="10s")
    run.start()
    now = run.kafka.clock.time
    run.send([{"id": who, "y": "yes", "at": now() + 1_800} for who in strays], topic=1)
    churners = []
    for n in range(250):
        run.send([event(n, labelled=False) | {"at": now()}])
        churners += [{"id": f"e{n}", "y": "yes", "at": now() + 2}] * (n % 2)
        run.run(0.1)
    assert run.learned() == {}
    run.send(churners, topic=1)
    run.run(15)
    run.send([{"id": who, "y": "yes", "at": now()} for who in "xyz"], topic=1)
    assert settled(run, 10) == {"no": 125, "yes": 125}


def test_one_stray_date_in_history_moves_nothing():
    run = late(1, ["events"])
    run.send(scored(range(100), 0) + daily(0, 5) + left([-99], 500) * 2 + daily(6, 7))
    run.send(scored(range(100, 200), 90))
    run.start()
    assert settled(run, 1_000) == {}


@pytest.mark.parametrize("bad", [{"at": "9999-01-01"}, {"y": "maybe"}])
def test_rejected_labels_in_a_backlog_lift_no_guard(bad):
    run = late(1, ["events"])
    run.kafka.poll_records = 10
    run.settings["model"] = {"classes": ["no", "yes"]}
    run.send(scored(range(100), 0) + [label | bad for label in left([-1, -2], 900)])
    run.send(scored(range(100, 900), 100))
    service = run.start()
    run.until(lambda: service.status.partitions)
    run.send(daily(99, 100) + scored(range(900, 999), 100) + left(range(40), 20) + complete(100))
    assert settled(run) == {"no": 60, "yes": 40}


@pytest.mark.parametrize("pause", [10, 880])
@pytest.mark.parametrize(
    ("order", "meanwhile"),
    [
        *product(["shuffled", "newest first"], ["the first start"]),
        *product(
            ["shuffled", "newest first", "a few of the newest"],
            ["nothing", "a restart", "a rebalance"],
        ),
    ],
)
def test_a_catch_up_that_pauses_is_read_whole(order, meanwhile, pause):
    run = late(4)
    run.send(scored(range(2_000), 0) + scored(range(2_000, 2_100), 60))
    if meanwhile != "the first start":
        service = run.start()
        run.run(5)
    labels = export()
    if order != "shuffled":
        labels.sort(key=lambda label: -label["at"])
    cut = 4 if order == "a few of the newest" else 560
    run.send(labels[:cut], topic=1)
    run.run(5)
    if meanwhile == "a restart":
        run.kill(service)
    if meanwhile != "nothing":
        run.start()
    assert settled(run, pause) == {}
    run.send(labels[cut:], topic=1)
    assert settled(run, 60) == {}
    assert settled(run, 1_800) == {"no": 1_000, "yes": 1_000}


def test_a_shuffled_backlog_that_has_long_been_quiet_is_learned_at_once():
    run = late(4)
    run.send(scored(range(2_000), 0))
    run.send(export(), topic=1)
    run.run(901)
    run.start()
    assert settled(run, 5) == {"no": 1_000, "yes": 1_000}


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize("replicas", [1, 2])
def test_history_in_order_is_learned_at_once(running, replicas):
    run = late(4)
    for _ in range(replicas):
        run.start()
    run.run(5 * running)
    for day in range(100):
        run.send(scored(range(10 * day, 10 * day + 10), day))
    for day in range(5, 140):
        run.send(left(range(10 * day - 50, 10 * day - 46), day), topic=1)
    assert settled(run, 10) == {"no": 600, "yes": 400}


@pytest.mark.parametrize("replicas", [1, 2])
def test_labels_in_order_keep_their_pace_through_restarts(replicas):
    run = late(3)
    for _ in range(replicas):
        run.start()
    for day in range(0, 60, 2):  # the oldest prediction that waits is then no guide to the labels
        run.send(scored([day], day) + scored([day + 1], day + 1))
        run.send(left(range(-9 * day - 9, -9 * day), day), topic=1)
        if day == 50:
            for replica in list(run.replicas):
                run.stop(replica), run.start()
        run.run(8)
    assert run.learned() == {"no": 26}  # of days 0 to 25, as labels have reached day 58


def test_a_steady_trickle_of_overdue_labels_does_not_stop_learning():
    run = late(wait="100s")
    run.start()
    now = run.kafka.clock.time
    for n in range(300):
        run.send([event(n, labelled=False) | {"at": now()}])
        ages = {f"a{n}": 0, f"b{n}": 0, f"c{n}": 30}
        run.send([{"id": who, "y": "yes", "at": now() - age} for who, age in ages.items()], topic=1)
        run.run(1)
    assert run.learned()["no"] > 100


def test_a_stalled_feed_holds_examples_back():
    run = late()
    service = run.start()
    run.send(scored(range(200), 0) + scored(range(200, 220), 60))
    run.send(daily(0, 1), topic=1)
    assert settled(run, 1_000) == {}
    assert (service.status.waiting, service.status.label_clock_lag) == (220, 59 * DAY)


def test_labels_that_are_sent_before_all_their_events_still_settle_them():
    run = late()
    run.start()
    run.send(left(range(50), 10) + complete(300), topic=1)
    run.run(30)
    run.send(scored(range(200), 0))
    assert settled(run) == {"no": 150, "yes": 50}


@pytest.mark.parametrize("running", [False, True])
def test_no_default_is_given_past_labels_that_are_still_unread(running):
    run = late(1, ["events"])
    run.kafka.poll_records = 10
    run.start()
    run.run(5 * running)
    run.send(scored(range(100), 0) + complete(100) + scored(range(100, 900), 100))
    run.send(left(range(40), 20))
    assert settled(run) == {"no": 60, "yes": 40}


def test_a_statement_in_one_replica_moves_the_watermarks_of_all():
    run = late(4)
    first, second = run.start(), run.start()
    run.send(scored(range(400), 0))
    run.until(lambda: 0 < first.status.waiting == 400 - second.status.waiting < 400)
    run.send(left([3], 5) + complete(40), topic=1)
    assert settled(run) == {"no": 399, "yes": 1}


def test_more_partitions_stop_the_service_and_then_teach_no_wrong_default():
    run = late(2)
    service = run.start()
    run.send(scored(range(1_000), 0))
    run.run(5)
    for topic in run.inputs:
        run.kafka.widen(topic, 4)
    run.send(left(range(1_000), 5) + complete(40), topic=1)
    with pytest.raises(StreamNBError, match="s-waiting"):
        run.run(5)
    run.stop(service)
    run.kafka.widen("s-waiting", 4)
    service = run.start()
    run.run(10)
    run.send(scored(range(1_000, 1_100), 50))
    run.send(left(range(1_000, 1_030), 55) + complete(90), topic=1)
    assert settled(run) == {"no": 70, "yes": 30}
    assert service.monitor.measurements().counts.label_outcomes["expired"] == 1_000


@pytest.mark.parametrize("fault", ["partitioner", "no keys"])
def test_labels_that_are_partitioned_otherwise_teach_no_defaults(fault, caplog):
    run = late(4)
    labels = left(range(300), 5)
    run.send(scored(range(1_000), 0))
    for label in labels:
        key = label["id"].encode()
        record = key if fault == "partitioner" else None, json.dumps(label).encode()
        run.send([record], topic=1, partition=zlib.crc32(key) % 4)
    run.send(complete(40), topic=1)
    first = run.start()
    assert (settled(run), "not partitioned alike" in caplog.text) == ({}, True)
    run.stop(first)
    second = run.start()
    assert (settled(run), second.status.misaligned) == ({}, True)
    run.send(labels * 2, topic=1)
    assert (settled(run), second.status.misaligned) == ({"no": 700, "yes": 300}, False)
