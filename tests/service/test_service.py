"""`stream-nb run` and its companions, as processes, on real Kafka."""

import json
import time
from datetime import UTC, datetime

import pytest
from confluent_kafka import TopicPartition

from tests.support.broker import free_port
from tests.support.cluster import until
from tests.support.events import assert_same_predictions, event, events


def test_send_run_restart_and_tail_give_the_predictions_of_replay(deploy, client, tmp_path):
    deployment = deploy(client, partitions=0)
    for start, stop in ((0, 1_500), (1_500, 2_000)):
        path = tmp_path / "part.jsonl"
        path.write_text("".join(json.dumps(each) + "\n" for each in events(start, stop)))
        deployment.command("send", path)
        service = deployment.start()
        service.reaches("predictions_total", stop - start)
        service.reaches("model_version", stop * 4 // 5)
        assert service.get("/healthz") and service.get("/readyz")
        right, evaluated = service.metric("correct_total"), service.metric("confusion_total")
        service.stop()
    served = list(map(json.loads, deployment.command("tail", "--exit").stdout.splitlines()))
    assert_same_predictions(served, deployment.replayed(events(0, 2_000)))
    evaluations = [p for p in served[1_500:] if "label" in p]
    assert (right, evaluated) == (
        sum(p["label"] == p["prediction"] for p in evaluations),
        len(evaluations),
    )
    assert [r.key().decode() for r in deployment.records("predictions")] == [
        p["id"] for p in served
    ]


def test_bad_records_are_set_aside_and_odd_ones_are_scored(deploy, client):
    deployment = deploy(client, events={"id": None})
    good = b'{"x": 1, "y": "no"}'
    bad = {
        "invalid_json": b'{"x": 1, "secret-payload',
        "not_an_object": b"[1]",
        "too_deep": b'{"z":' + b"[" * 100_000,
        "schema_registry": b"\0\0\0\0\x07" + good,
        "too_large": b'{"note": "' + b"a" * 990_000 + b'"}',
        "bad_feature": b'{"x": "secret-payload", "y": "new"}',
        "label_without_features": b'{"y": "yes"}',
    }
    odd = [(None, good), (b"gone", None), (b"\xff\xfe", good)]
    deployment.send([*odd, *((b"k", value) for value in bad.values()), (b"last", good)])
    service = deployment.start()
    service.reaches("records_total", 11)
    ids = [prediction["id"] for prediction in deployment.predictions()]
    assert ids == [f"{deployment.inputs[0]}:0:0", r"\xff\xfe", "last"]
    copies = list(deployment.records("rejected"))
    for offset, (copy, (reason, value)) in enumerate(zip(copies, bad.items(), strict=True), 3):
        headers = {name: text.decode() for name, text in copy.headers()}
        assert (copy.key(), copy.value()) == (b"k", value[: 512 * 1024])
        assert (headers["reason"], headers["offset"]) == (reason, str(offset))
        assert (headers["topic"], headers["partition"]) == (deployment.inputs[0], "0")
        assert service.metric("rejected_total", reason=reason) == 1
    service.reaches("model_version", 3)
    assert service.metric("tombstones_total") == 1
    assert service.log.count("Rejected a record") == 1 and "secret-payload" not in service.log


def test_a_missing_broker_or_topic_is_named(deploy, client):
    deployment = deploy(client, partitions=0, http={"port": 0})
    assert f"{deployment.inputs[0]} does not exist" in deployment.command("run", status=1).stderr
    address = f"127.0.0.1:{free_port()}"
    failed = deployment.command("run", status=1, kafka={"bootstrap_servers": address})
    assert f"cannot connect to Kafka at {address}" in failed.stderr


def test_an_operators_topic_is_used_only_if_it_keeps_its_records(deploy):
    deployment = deploy(http={"port": 0})
    deployment.create("model", retention_ms="86400000")
    assert "needs retention.ms=-1" in deployment.command("run", status=1).stderr


@pytest.mark.parametrize("start", ["latest", "time"])
def test_a_new_group_begins_where_it_is_told_and_only_once(deploy, client, start):
    moment = int(time.time()) - 100
    when = datetime.fromtimestamp(moment, UTC).isoformat()
    deployment = deploy(client, kafka={"start": when if start == "time" else start})
    deployment.send(events(0, 10), timestamp=moment * 1000 - 1)
    deployment.send(events(10, 20), timestamp=moment * 1000)
    deployment.start().serving().stop()
    deployment.send(events(20, 30))
    deployment.start()
    until(lambda: "e29" in [p["id"] for p in deployment.predictions()])
    first = 10 if start == "time" else 20
    assert [p["id"] for p in deployment.predictions()] == [f"e{n}" for n in range(first, 30)]


def test_an_expired_offset_is_counted_and_work_goes_on(deploy, client):
    deployment = deploy(client)
    deployment.send(events(0, 10))
    service = deployment.start()
    service.reaches("records_total", 10)
    service.stop()
    deployment.send(events(10, 50))
    [trimmed] = deployment.admin.delete_records(
        [TopicPartition(deployment.inputs[0], 0, 35)]
    ).values()
    trimmed.result()
    service = deployment.start()
    service.reaches("records_total", 15)
    assert service.metric("expired_records_total") == 25
    assert "25 records" in service.log


def test_an_idle_service_opens_no_transaction_and_carries_on_afterwards(deploy, client):
    deployment = deploy(client)
    service = deployment.start().serving()
    deployment.send(events(0, 5))
    service.reaches("records_total", 5)
    commits = service.metric("commits_total")
    time.sleep(4)  # longer than the group's session
    assert service.metric("commits_total") == commits
    deployment.send(events(5, 10))
    service.reaches("records_total", 10)
    assert service.metric("model_reloads_total") == 1


def test_a_frozen_model_evaluates_labels_without_learning(deploy):
    deployment = deploy()
    deployment.send(events(0, 500))
    service = deployment.start()
    service.reaches("model_version", 400)
    service.stop()
    deployment.send(events(500, 600))
    service = deployment.start(model={"learn": False})
    service.reaches("confusion_total", 80)
    assert {p["model_version"] for p in deployment.predictions()[500:]} == {400}
    assert service.metric("learned_total") == 0


def test_old_and_new_feature_lists_run_side_by_side_but_a_changed_kind_does_not(deploy):
    deployment = deploy(partitions=2, http={"port": 0})
    old = deployment.start().serving()
    new = deployment.start("stream_nb", features={"note": None, "extra": "numeric"}).serving()
    until(lambda: old.metric("assigned_partitions") == new.metric("assigned_partitions") == 1)
    deployment.send([event(n) | {"extra": n} for n in range(400)])
    for replica in (old, new):
        replica.reaches("model_version", 400)
        assert 0 < replica.metric("foreign_examples_total") < 400
    assert "features.x" in deployment.command("run", status=2, features={"x": "text"}).stderr
    assert "model.mode" in deployment.command("run", status=2, model={"mode": "textbook"}).stderr
