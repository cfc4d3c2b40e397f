"""The contract of the protocols, which both clients and the one in memory must keep."""

import time
from contextlib import ExitStack, closing
from functools import partial
from threading import Timer

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions

from stream_nb.config import Config
from stream_nb.kafka.clients import connect
from stream_nb.kafka.clients.kafka_python import client as kafka_python
from stream_nb.kafka.consuming import read_to
from stream_nb.kafka.protocols import Fenced, KafkaFailure, Partition, Refused
from tests.support.cluster import CLIENTS, until
from tests.support.memory_kafka import MemoryKafka


class MemoryDeployment:
    """As much of `Deployment` as these tests use."""

    name, inputs = "m", ("m-events",)

    def __init__(self):
        self.kafka = MemoryKafka()
        self.create("events", 2)

    def create(self, topic, partitions=1, **settings):
        settings = {key.replace("_", "."): value for key, value in settings.items()}
        self.kafka.create(f"m-{topic}", partitions, settings)

    def send(self, records, partition, timestamp=None, topic=0):
        for key, value in records:
            self.kafka.append(self.inputs[topic], key, value, partition, timestamp)

    def stored(self):
        return [(r.key, r.value, r.number, r.headers) for r in self.kafka.committed("m-events")]


class Bench:
    def __init__(self, deployment, stack):
        self.deployment, self.topic = deployment, deployment.inputs[0]
        if isinstance(deployment, MemoryDeployment):
            self.client, self.clock = deployment.kafka.client(), deployment.kafka.clock
        else:
            config = Config.model_validate(deployment.settings)
            self.client, self.clock = connect(config.kafka, config.name), time
        self.open = lambda thing: stack.enter_context(closing(thing))
        self.admin = self.open(self.client.admin())
        self.first, self.second = Partition(self.topic, 0), Partition(self.topic, 1)

    def stored(self):
        """Each committed record's key, value, partition and headers, read by other means."""
        if isinstance(self.deployment, MemoryDeployment):
            return self.deployment.stored()
        records = self.deployment.records("events")
        return [(r.key(), r.value(), r.partition(), r.headers()) for r in records]

    def delete(self, topic):
        if isinstance(self.deployment, MemoryDeployment):
            self.deployment.kafka.delete(topic)
        else:
            self.deployment.admin.delete_topics([topic])[topic].result()

    def widen(self, partitions):
        if isinstance(self.deployment, MemoryDeployment):
            self.deployment.kafka.widen(self.topic, partitions)
        else:
            wider = [NewPartitions(self.topic, partitions)]
            self.deployment.admin.create_partitions(wider)[self.topic].result()

    def producer(self, name="a"):
        return self.open(self.client.producer(f"{self.topic}-{name}"))

    def write(self, producer, *values):
        producer.begin()
        producer.send(self.topic, [b"k"] * len(values), values, partition=0)
        producer.flush()

    def read(self, start=0):
        consumer = self.open(self.client.consumer())
        consumer.assign({self.first: start})
        batches = read_to(consumer, self.admin.end_offsets([self.first]))
        return [value for batch in batches for value in batch.values]

    def member(self, instance_id=None):
        return self.open(self.client.group(self.deployment.name, [self.topic], instance_id))


@pytest.fixture(params=[*CLIENTS, "memory"])
def bench(request):
    if request.param == "memory":
        deployment = MemoryDeployment()
    else:
        deployment = request.getfixturevalue("deploy")(request.param, partitions=2)
    with ExitStack() as stack:
        yield Bench(deployment, stack)


def test_a_consumer_gives_every_field_and_its_position(bench):
    bench.deployment.send(
        [(b"\xff", b"one"), (None, b""), (b"k", None)], partition=1, timestamp=1234
    )
    consumer = bench.open(bench.client.consumer())
    consumer.assign({bench.first: 0, bench.second: 0})
    batch = until(lambda: consumer.poll(1))
    assert batch.keys == [b"\xff", None, b"k"]
    assert batch.values == [b"one", b"", None]
    assert (batch.timestamps, batch.numbers) == ([1234] * 3, [1] * 3)
    assert batch.take([2]).places() == [(bench.second, 2)]
    assert consumer.positions() == {bench.first: 0, bench.second: 3}
    consumer.assign({bench.second: 1})
    assert consumer.positions() == {bench.second: 1}
    assert until(lambda: consumer.poll(1)).offsets == [1, 2]
    consumer.assign({})
    assert (len(consumer.poll(0.01)), consumer.positions()) == (0, {})


def test_reading_ends_after_a_marker_and_after_an_aborted_transaction(bench):
    producer = bench.producer()
    bench.write(producer, b"kept")
    producer.commit()
    assert bench.read() == [b"kept"]
    bench.write(producer, b"dropped")
    assert bench.admin.end_offsets([bench.first]) == {bench.first: 3}
    assert bench.admin.end_offsets([bench.first], stable=True) == {bench.first: 2}
    bench.producer()
    assert bench.read() == [b"kept"]
    with pytest.raises(KafkaFailure):
        producer.commit()


def test_a_consumer_never_skips_trimmed_records(bench):
    bench.deployment.send([(None, b"a"), (None, b"b")], partition=0)
    bench.admin.trim(bench.first, 1)
    assert bench.admin.first_offsets([bench.first]) == {bench.first: 1}
    with pytest.raises(KafkaFailure):
        bench.read(0)
    assert bench.read(1) == [b"b"]


def test_offsets_commit_with_the_transaction_and_fence_an_old_generation(bench):
    member, producer = bench.member(), bench.producer()
    old = until(lambda: member.poll(0.05))
    assert old.partitions == {bench.first, bench.second}
    assert member.committed(old.partitions) == {}
    producer.begin()
    producer.send_offsets({bench.first: 7}, old, "é 1")
    producer.commit()
    assert member.committed(old.partitions) == {bench.first: (7, "é 1")}

    other = bench.member()
    until(lambda: all([other.poll(0.05), member.poll(0) not in (None, old)]))
    assert len(member.poll(0).partitions) == 1
    bench.write(producer, b"zombie")
    with pytest.raises(KafkaFailure):
        producer.send_offsets({bench.first: 9}, old)
        producer.commit()
    bench.producer()
    assert (member.committed([bench.first]), bench.read()) == ({bench.first: (7, "é 1")}, [])


def test_a_member_takes_the_place_of_one_with_its_instance_id(bench):
    old, producer = bench.member("a"), bench.producer()
    before = until(lambda: old.poll(0.05))
    new = bench.member("a")
    after = until(lambda: new.poll(0.05))
    assert after.partitions == before.partitions
    with pytest.raises(Fenced, match=r"kafka\.instance_id"):
        until(lambda: old.poll(0.05) and False)
    old.close()
    producer.begin()
    producer.send_offsets({bench.first: 1}, after)
    producer.commit()
    assert new.committed([bench.first]) == {bench.first: (1, "")}
    producer.begin()
    with pytest.raises(Fenced):
        producer.send_offsets({bench.first: 2}, before)


@pytest.mark.parametrize("instance_id", [None, "a"])
def test_new_partitions_are_assigned(bench, instance_id):
    for _ in range(2 if instance_id else 1):  # a successor is not at first told that it leads
        member = bench.member(instance_id)
        until(partial(member.poll, 0.05))
    bench.widen(3)
    until(lambda: (assignment := member.poll(0.05)) and len(assignment.partitions) == 3, 30)


def test_a_successor_gets_partitions_that_were_added_while_nobody_polled(bench):
    until(partial(bench.member("a").poll, 0.05))
    bench.widen(3)
    until(lambda: bench.admin.describe([bench.topic])[bench.topic].partitions == 3)
    assert len(until(partial(bench.member("a").poll, 0.05)).partitions) == 3


@pytest.mark.parametrize(  # librdkafka's request to leave waits behind its request to join
    ("client", "rebalancing"), [*((name, False) for name in CLIENTS), ("kafka-python", True)]
)
@pytest.mark.parametrize("instance_id", [None, "a"])
def test_a_member_that_closes_leaves_the_group(client, deploy, instance_id, rebalancing):
    patient = {"session.timeout.ms": 60_000, "max.poll.interval.ms": 60_000}
    deployment = deploy(client, kafka={"properties": patient})
    config = Config.model_validate(deployment.settings)
    join = partial(connect(config.kafka, config.name).group, config.name, deployment.inputs)

    def members():
        [group] = deployment.admin.describe_consumer_groups([config.name]).values()
        return len(group.result().members)

    def settled(*polled):
        return all([each.poll(0.05) for each in polled]) and members() == len(polled)  # noqa: C419

    with ExitStack() as stack:
        others = [stack.enter_context(closing(join()))]
        with closing(join(instance_id)) as member:
            until(lambda: settled(member, *others))
            if rebalancing:  # which cannot end, since the first is not polled
                others.append(stack.enter_context(closing(join())))
                until(lambda: not any([others[1].poll(0), member.poll(0.05)]))
                member.poll(0.2)
        until(lambda: settled(*others), 30)


@pytest.mark.parametrize("headers", [(), [[("h", b"")]] * 2])
@pytest.mark.parametrize("bench", CLIENTS, indirect=True)
def test_a_record_with_no_key_for_a_compacted_topic_is_refused_by_name(bench, headers):
    bench.deployment.create("compacted", cleanup_policy="compact")
    topic, member, producer = f"{bench.deployment.name}-compacted", bench.member(), bench.producer()
    assignment = until(lambda: member.poll(0.05))
    producer.begin()
    with pytest.raises(Refused, match=f"{topic} refuses.*no key"):
        producer.send(topic, [b"k", None], [b"", b""], headers=headers)
        producer.send(bench.topic, [None], [b""])
        producer.send_offsets({bench.first: 1}, assignment)
        producer.commit()


@pytest.mark.parametrize("bench", CLIENTS, indirect=True)
def test_a_batch_that_opens_to_over_100_mb_is_refused_by_its_place(bench):
    settings = {"compression.type": "zstd", "linger.ms": 60_000, "message.max.bytes": 10**9}
    settings |= {"bootstrap.servers": bench.deployment.address, "batch.size": 10**9}
    producer = Producer(settings)
    producer.list_topics(bench.topic, 10)
    bench.deployment.send([(None, b"first")], partition=0)
    bench.deployment.send([(None, bytes(1_000_000))] * 110, producer=producer, partition=0)
    with pytest.raises(Refused, match=f"offset 1 of {bench.first}.*opens to more than"):
        bench.read()


@pytest.mark.parametrize("bench", ["kafka-python"], indirect=True)
def test_kafka_python_tells_a_partition_that_never_answers_from_a_quiet_one(bench, monkeypatch):
    monkeypatch.setattr(kafka_python, "_STALL_SECONDS", 3)
    consumer = bench.open(bench.client.consumer())
    consumer.assign({bench.first: 0, Partition(bench.topic, 9): 0})
    with pytest.raises(KafkaFailure, match=f"{bench.topic}:9 does not answer"):
        until(lambda: consumer.poll(0.05))


@pytest.mark.parametrize("bench", CLIENTS, indirect=True)
def test_the_settings_of_a_topic_that_the_broker_has_not_heard_of_are_waited_for(bench):
    Timer(0.3, bench.deployment.create, ["late"], {"retention_ms": "1234"}).start()
    assert bench.admin.topic_settings(f"{bench.deployment.name}-late")["retention.ms"] == "1234"


def test_a_topic_that_is_made_again_has_another_id(bench):
    [(name, before)] = bench.admin.describe([bench.topic, "no-such-topic"]).items()
    assert (name, before.partitions, before.replicas) == (bench.topic, 2, 1)
    bench.delete(name)
    until(lambda: not bench.admin.describe([name]))
    bench.admin.create_topic(name, 2, 1, {})
    assert until(lambda: bench.admin.describe([name]))[name].id not in ("", before.id)
    assert (bench.admin.describe([]), bench.admin.default_replicas()) == ({}, 1)


def test_both_clients_spell_topic_ids_alike(deploy):
    deployment = deploy(inputs=[f"events-{n}" for n in range(8)])  # some ids will hold - or _
    kafka = Config.model_validate(deployment.settings).kafka
    found = []
    for client in CLIENTS:
        with closing(connect(kafka.model_copy(update={"client": client}), "n").admin()) as admin:
            found.append(admin.describe(deployment.inputs))
    assert found[0] == found[1]
    assert {len(info.id) for info in found[0].values()} == {22}


def test_a_record_that_the_broker_refuses_fails_the_commit(bench):
    bench.deployment.create("small", max_message_bytes="1000")
    producer = bench.producer()
    bench.write(producer, b"fits")
    with pytest.raises(Refused):
        producer.send(f"{bench.deployment.name}-small", [None] * 2, [b"x", b"x" * 5_000])
        producer.commit()
    bench.producer()
    assert bench.read() == []


def test_keys_are_placed_as_java_places_them_and_headers_arrive(bench):
    producer = bench.open(bench.client.producer(None))
    # Kafka's own tests give murmur2 as -973932308 for "21", and 479470107 for "abc".
    producer.send(bench.topic, [b"21", b"abc"], [b"", b""], headers=[[("h", b"1")], [("h", b"2")]])
    producer.flush()
    found = {key: (number, headers) for key, _, number, headers in bench.stored()}
    assert found == {b"21": (0, [("h", b"1")]), b"abc": (1, [("h", b"2")])}


def test_a_large_send_is_read_back_in_order_from_any_offset(bench):
    values = [b"%d" % n * 60 for n in range(10_000)]
    producer = bench.producer()
    bench.write(producer, *values)
    producer.commit()
    assert [record[1] for record in bench.stored()] == values
    consumer = bench.open(bench.client.consumer())
    consumer.assign({bench.first: 17})
    batch = until(lambda: consumer.poll(1))
    assert batch.values == values[17 : 17 + len(batch)]
    assert consumer.positions() == {bench.first: 17 + len(batch)}
    assert bench.read(17) == values[17:]


def test_a_topic_that_stamps_its_records_overrides_the_producers_time(bench):
    bench.deployment.create("stamped", message_timestamp_type="LogAppendTime")
    stamped = Partition(f"{bench.deployment.name}-stamped", 0)
    bench.deployment.inputs = [stamped.topic]
    bench.deployment.send([(None, b"")], partition=0, timestamp=5)
    consumer = bench.open(bench.client.consumer())
    consumer.assign({stamped: 0})
    assert until(lambda: consumer.poll(1)).timestamps == [
        pytest.approx(bench.clock.time() * 1e3, abs=1e5)
    ]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
@pytest.mark.parametrize("bench", CLIENTS, indirect=True)
def test_compressed_input_is_read(bench, codec):
    settings = {"bootstrap.servers": bench.deployment.address, "compression.type": codec}
    bench.deployment.send([(None, b"a" * 999)] * 5, producer=Producer(settings), partition=0)
    assert bench.read() == [b"a" * 999] * 5


def test_topics_are_created_once_described_and_searched_by_time(bench):
    topic = f"{bench.deployment.name}-new"
    for partitions in (3, 5):
        bench.admin.create_topic(topic, partitions, None, {"cleanup.policy": "compact"})
    assert until(lambda: bench.admin.describe([topic]))[topic][1:] == (3, 1)
    assert bench.admin.topic_settings(topic)["cleanup.policy"] == "compact"
    now = int(time.time() * 1000)
    for stamp in (now, now + 10, now + 20):
        bench.deployment.send([(None, b"")], partition=0, timestamp=stamp)
    assert bench.admin.offsets_at([bench.first, bench.second], now + 5) == {bench.first: 1}
