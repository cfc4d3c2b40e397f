"""When the service gives a default, on Kafka in memory. Times here are in days."""

import json
import zlib

import pytest

from tests.support.events import left, scored
from tests.support.simulation import Simulation

DAY = 86_400


def late(partitions=2, inputs=("events", "labels"), **labels):
    labels = {"wait": "30d", "default": "no"} | labels
    return Simulation(partitions, inputs, events={"time": "at"}, labels=labels)


def settled(run, seconds=30):
    run.run(seconds)
    return run.learned()


@pytest.mark.parametrize(("day", "learned"), [(32.99, {}), (33, {"no": 90, "yes": 10})])
def test_a_prediction_falls_due_when_labels_reach_its_wait_and_grace(day, learned):
    run = late()
    run.start()
    run.send(scored(range(100), 0))
    run.send(left(range(10), 20) + left([-1], day), topic=1)
    assert settled(run) == learned


def test_a_stalled_feed_holds_examples_back_and_its_late_delivery_is_read_whole():
    run = late()
    service = run.start()
    run.send(scored(range(200), 0) + scored(range(200, 220), 60))
    run.send(left([-1], 1), topic=1)
    assert settled(run, 120) == {}
    assert (service.status.waiting, service.status.label_clock_lag) == (220, 59 * DAY)
    run.send(left([-2], 60), topic=1)
    run.run(1)
    run.send(left(range(50), 10), topic=1)
    assert settled(run) == {"no": 150, "yes": 50}


def test_labels_that_are_sent_before_all_their_events_still_settle_them():
    run = late()
    run.start()
    run.send(left(range(50), 10) + left([-1], 300), topic=1)
    run.run(30)
    run.send(scored(range(200), 0))
    assert settled(run) == {"no": 150, "yes": 50}


@pytest.mark.parametrize("backlog", [True, False], ids=["at a start", "while running"])
def test_no_default_is_given_past_labels_that_are_still_unread(backlog):
    run = late(1, ["events"])
    run.kafka.poll_records = 10
    run.start()
    run.run(0 if backlog else 5)
    run.send(scored(range(100), 0) + left([-1], 100) + scored(range(100, 900), 100))
    run.send(left(range(40), 20))
    assert settled(run) == {"no": 60, "yes": 40}


def test_a_label_in_one_replica_moves_the_watermarks_of_all():
    run = late(4)
    first, second = run.start(), run.start()
    run.send(scored(range(400), 0))
    run.until(lambda: 0 < first.status.waiting == 400 - second.status.waiting < 400)
    run.send(left([3], 5) + left([-1], 40), topic=1)
    assert settled(run) == {"no": 399, "yes": 1}


@pytest.mark.parametrize("fault", ["partitioner", "no keys"])
def test_labels_that_are_partitioned_otherwise_teach_no_defaults(fault, caplog):
    run = late(4)
    labels = left(range(300), 5) + left([-1], 40)
    run.send(scored(range(1_000), 0))
    for label in labels:
        key = label["id"].encode()
        record = key if fault == "partitioner" else None, json.dumps(label).encode()
        run.send([record], topic=1, partition=zlib.crc32(key) % 4)
    first = run.start()
    assert (settled(run), "not partitioned alike" in caplog.text) == ({}, True)
    run.stop(first)
    second = run.start()
    assert (settled(run), second.status.misaligned) == ({}, True)
    run.send(labels * 2, topic=1)
    assert (settled(run), second.status.misaligned) == ({"no": 700, "yes": 300}, False)
