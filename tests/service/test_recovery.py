"""Lost offsets, a lost model and rewinding, on real Kafka."""

import time

from tests.support.cluster import until
from tests.support.events import events, left, scored


def test_a_deleted_group_repeats_nothing_and_a_rewind_does(deploy, client):
    deployment = deploy(client, partitions=2)
    deployment.send(events(0, 100))
    service = deployment.start()
    service.reaches("records_total", 100)
    service.stop()
    deployment.admin.delete_consumer_groups([deployment.name])[deployment.name].result()
    deployment.send(events(100, 150))
    service = deployment.start()
    service.reaches("model_version", 120)
    service.stop()
    assert len(deployment.predictions()) == 150

    assert "150 records" in deployment.command("rewind", "--to", "earliest").stderr
    deployment.start().reaches("model_version", 240)
    assert len(deployment.predictions()) == 300


def test_a_deleted_model_topic_stops_the_service_until_its_model_is_imported(
    deploy, client, tmp_path
):
    deployment = deploy(client)
    deployment.send(events(0, 100))
    service = deployment.start(environment={"TMPDIR": str(tmp_path)})
    service.reaches("model_version", 80)
    topic = f"{deployment.name}-model"
    deployment.admin.delete_topics([topic])[topic].result()
    assert service.process.wait(120) == 1
    assert "our copy is saved" in service.log, service.log
    again = deployment.start()
    assert again.process.wait(120) == 1
    assert "was deleted" in again.log, again.log

    deployment.command("model", "import", *tmp_path.glob("*.snap"))
    deployment.send(events(100, 150))
    deployment.start().reaches("model_version", 120)
    assert len(deployment.predictions()) == 150


def test_starting_over_forgets_what_waits(deploy):
    deployment = deploy("kafka-python", events={"time": "at"}, labels={"wait": "30d"})
    deployment.send(scored(range(100), 0) + left(range(10), 1))
    service = deployment.start()
    service.reaches("model_version", 10)
    service.stop()
    deployment.command("rewind", "--to", "latest", "--start-over")
    deployment.send(scored(range(100, 107), 2))
    service = deployment.start()
    service.reaches("records_total", 7)
    assert (service.metric("waiting_predictions"), service.metric("model_version")) == (7, 0)


def test_of_two_replicas_with_one_instance_id_one_stops(deploy, client):
    deployment = deploy(client, kafka={"instance_id": "pod-0"})
    replicas = [deployment.start().serving(), deployment.start()]
    sent = 0
    while all(replica.process.poll() is None for replica in replicas):
        assert sent < 6_000, replicas[0].log
        deployment.send(events(sent, sent := sent + 10))
        time.sleep(0.1)
    [stopped] = [replica for replica in replicas if replica.process.poll() == 1]
    assert "kafka.instance_id" in stopped.log, stopped.log
    until(lambda: len(deployment.predictions()) >= sent)
    assert [p["id"] for p in deployment.predictions()] == [f"e{n}" for n in range(sent)]
