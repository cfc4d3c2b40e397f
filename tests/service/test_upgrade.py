"""Topics that release 0.1.0 wrote carry on under this code, on real Kafka.

The fixture holds that release's model log and waiting topic after an import, 40 days of traffic,
three restarts, two snapshots and a trim; and the predictions that it then made for 15 more days.
Never regenerate it. Its import was trained without `labels.default`, which now changes the weights
on purpose; the service runs with that one change undone.
"""

import zlib
from pathlib import Path

import msgspec
from confluent_kafka import Producer, TopicPartition
from pytest import approx

from tests.support.release import SETTINGS, days

FIXTURE = Path(__file__).parent / "fixtures/topics-0.1.0.msgpack.zlib"


def write_at_their_offsets(deployment, topic, records):
    """A gap is a transaction's marker, and what lies before the first record was trimmed."""
    name = f"{deployment.name}-{topic}"
    producer = Producer({"bootstrap.servers": deployment.address, "transactional.id": name})
    producer.init_transactions(60)
    producer.begin_transaction()
    first = end = records[0][0]
    for _ in range(first):
        producer.produce(name, b"trimmed", b"trimmed")
    for offset, key, value in records:
        if offset > end:
            producer.commit_transaction(60)
            producer.begin_transaction()
        producer.produce(name, value, key)
        end = offset + 1
    producer.commit_transaction(60)
    if first:
        [trimmed] = deployment.admin.delete_records([TopicPartition(name, 0, first)]).values()
        trimmed.result()
    assert [(r.offset(), r.key(), r.value()) for r in deployment.records(topic)] == [
        *map(tuple, records)
    ]


def test_the_service_goes_on_as_release_0_1_0_would_have(deploy, client):
    stored = msgspec.msgpack.decode(zlib.decompress(FIXTURE.read_bytes()))
    deployment = deploy(client, **SETTINGS)
    deployment.create("model", retention_ms="-1")
    deployment.create("waiting", cleanup_policy="compact")
    for topic in ("model", "waiting"):
        write_at_their_offsets(deployment, topic, stored[topic])
    deployment.send(days(0, 40) + days(40, 55))
    consumer = deployment.consumer()
    done = TopicPartition(deployment.inputs[0], 0, len(days(0, 40)))
    consumer.commit(offsets=[done], asynchronous=False)
    consumer.close()

    deployment.start("tests.support.earlier_model").reaches("records_total", len(days(40, 55)))
    served = [
        (p["id"], p["model_version"], p["probabilities"]["yes"]) for p in deployment.predictions()
    ]
    assert served == [(id, version, approx(p, abs=1e-4)) for id, version, p in stored["then"]]
    assert served[-1][1] - served[0][1] > stored["waiting_predictions"] > 100
