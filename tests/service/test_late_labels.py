"""The label join on real Kafka. tests/labels has its rules and its watermark."""

import json
import signal

import pytest
from confluent_kafka import Producer

from stream_nb.model import snapshot
from tests.support.cluster import until
from tests.support.events import DAY, START, assert_same_predictions, complete, left, scored


@pytest.fixture
def late(deploy):
    def make(client="librdkafka", partitions=2, inputs=("events", "labels"), **changes):
        labels = {"wait": "30d", "default": "no"}
        return deploy(client, partitions, inputs, events={"time": "at"}, labels=labels, **changes)

    return make


def learned(*replicas):
    return [sum(r.metric("learned_total", **{"class": c}) for r in replicas) for c in ("no", "yes")]


def test_a_backlog_on_one_partition_is_learned_on_the_way_as_replay_learns_it(late):
    deployment = late("kafka-python", 1, ["events"])
    history = []
    for day in range(120):
        history += scored(range(day * 50, day * 50 + 50), day)
        history += left(range((day - 9) * 50, (day - 9) * 50 + 5), day) if day >= 9 else []
    deployment.send(history)
    deployment.start().reaches("records_total", len(history))
    served = deployment.predictions()
    assert served[-1]["model_version"] > 4_000
    assert_same_predictions(served, deployment.replayed(history))


def test_no_default_is_given_past_labels_that_are_still_unread(late, client):
    deployment = late(client, 1, ["events"])
    deployment.send(scored(range(100), 0) + complete(100) + scored(range(100, 9_000), 100))
    deployment.send(left(range(40), 20))
    service = deployment.start()
    service.reaches("learned_total", 100)
    assert learned(service) == [60, 40]


def test_waiting_predictions_move_with_their_partition_and_one_statement_moves_all_watermarks(
    late, client
):
    deployment = late(client, 4)
    first = deployment.start()
    deployment.send(scored(range(400), 0))
    deployment.send([(b"e7", None)])
    first.reaches("waiting_predictions", 399)
    second = deployment.start()
    until(lambda: 0 < second.metric("waiting_predictions") < 399)
    until(lambda: sum(r.metric("waiting_predictions") for r in (first, second)) == 399)
    deployment.send(left([3], 5) + complete(40), topic=1)
    for replica in (first, second):
        replica.reaches("model_version", 399)
    assert learned(first, second) == [398, 1]


def test_a_kill_while_examples_fall_due_loses_none_and_repeats_none(late, tmp_path):
    deployment, fault = late("librdkafka"), tmp_path / "fault"
    deployment.send(scored(range(40_000), 0))
    # On a quick machine, they would otherwise all fall due within one transaction.
    environment = {"FAULT_FILE": str(fault), "COMMIT_SECONDS": "0"}
    service = deployment.start("tests.support.faulty", environment)
    deployment.send(left(range(0, 40_000, 100), 3), topic=1)
    service.reaches("records_total", 40_400)
    fault.write_text("committed pass pass kill")  # the statement, then two batches of examples
    service.signal(signal.SIGUSR1)
    deployment.command("send", "--labels-complete", START + 40 * DAY)
    assert service.process.wait(60) == -signal.SIGKILL
    service = deployment.start()
    service.reaches("model_version", 40_000)
    assert 0 < sum(learned(service)) < 40_000
    deployment.command("model", "export", tmp_path / "model.snap")
    model = snapshot.loads((tmp_path / "model.snap").read_bytes())
    assert model.class_counts() == {"no": 39_600, "yes": 400}
    assert service.metric("waiting_predictions") == 0


@pytest.mark.parametrize("fault", ["partitioner", "no keys"])
def test_labels_that_are_partitioned_otherwise_teach_no_defaults(late, fault):
    deployment = late(partitions=4)
    java = Producer({"bootstrap.servers": deployment.address, "partitioner": "murmur2_random"})
    labels = left(range(300), 5)
    deployment.send(scored(range(1_000), 0))
    if fault == "partitioner":
        deployment.send(labels, topic=1, producer=java)
    else:
        deployment.send([(None, json.dumps(label).encode()) for label in labels], topic=1)
    deployment.send(complete(40), topic=1)
    service = deployment.start()
    service.reaches("records_total", 1_301)
    service.stop()
    assert "not partitioned alike" in service.log
    service = deployment.start()
    service.reaches("labels_misaligned", 1)
    assert service.metric("model_version") == 0
    deployment.send(labels * 2, topic=1)
    service.reaches("model_version", 1_000)
    assert learned(service) == [700, 300]


def test_unequal_partition_counts_are_refused(late):
    deployment = late(partitions=0, http={"port": 0})
    deployment.create("events", 2)
    deployment.create("labels", 3)
    assert "equal partition counts" in deployment.command("run", status=1).stderr
