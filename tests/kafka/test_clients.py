"""The port's contract, which both clients must keep."""

import time
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import Producer

from stream_nb.config import Config
from stream_nb.kafka.clients import connect
from stream_nb.kafka.port import KafkaFailure, Partition, Refused
from stream_nb.kafka.reading import read_to
from tests.support.cluster import until


class Bench:
    def __init__(self, deployment, stack):
        self.deployment, self.topic = deployment, deployment.inputs[0]
        self.client = connect(Config.model_validate(deployment.settings))
        self.open = lambda thing: stack.enter_context(closing(thing))
        self.admin = self.open(self.client.admin())
        self.first, self.second = Partition(self.topic, 0), Partition(self.topic, 1)

    def writer(self, name="a"):
        return self.open(self.client.writer(f"{self.topic}-{name}"))

    def write(self, writer, *values):
        writer.begin()
        writer.send(self.topic, [b"k"] * len(values), values, partition=0)
        writer.flush()

    def read(self, start=0):
        reader = self.open(self.client.reader())
        reader.assign({self.first: start})
        batches = read_to(reader, self.admin.end_offsets([self.first]), lambda: None)
        return [value for batch in batches for value in batch.values()]

    def member(self):
        return self.open(self.client.group(self.deployment.name, [self.topic]))


@pytest.fixture
def bench(deploy, client):
    with ExitStack() as stack:
        yield Bench(deploy(client, partitions=2), stack)


def test_a_reader_gives_every_field_and_its_position(bench):
    bench.deployment.send(
        [(b"\xff", b"one"), (None, b""), (b"k", None)], partition=1, timestamp=1234
    )
    reader = bench.open(bench.client.reader())
    reader.assign({bench.first: 0, bench.second: 0})
    batch = until(lambda: reader.poll(1))
    assert batch.keys() == [b"\xff", None, b"k"]
    assert batch.values() == [b"one", b"", None]
    assert (batch.timestamps(), batch.numbers()) == ([1234] * 3, [1] * 3)
    assert list(batch.places([2])) == [(bench.second, 2)]
    assert reader.positions() == {bench.first: 0, bench.second: 3}
    reader.assign({bench.second: 1})
    assert reader.positions() == {bench.second: 1}
    assert until(lambda: reader.poll(1)).offsets() == [1, 2]
    reader.assign({})
    assert (len(reader.poll(0.01)), reader.positions()) == (0, {})


def test_reading_ends_after_a_marker_and_after_an_aborted_transaction(bench):
    writer = bench.writer()
    bench.write(writer, b"kept")
    writer.commit()
    assert bench.read() == [b"kept"]
    bench.write(writer, b"dropped")
    assert bench.admin.end_offsets([bench.first]) == {bench.first: 3}
    assert bench.admin.end_offsets([bench.first], stable=True) == {bench.first: 2}
    bench.writer()
    assert bench.read() == [b"kept"]
    with pytest.raises(KafkaFailure):
        writer.commit()


def test_a_reader_never_skips_trimmed_records(bench):
    bench.deployment.send([(None, b"a"), (None, b"b")], partition=0)
    bench.admin.trim(bench.first, 1)
    assert bench.admin.first_offsets([bench.first]) == {bench.first: 1}
    with pytest.raises(KafkaFailure):
        bench.read(0)
    assert bench.read(1) == [b"b"]


def test_offsets_commit_with_the_transaction_and_fence_an_old_generation(bench):
    member, writer = bench.member(), bench.writer()
    old = until(lambda: member.poll(0.05))
    assert old.partitions == {bench.first, bench.second}
    assert member.committed(old.partitions) == {}
    writer.begin()
    writer.send_offsets({bench.first: 7}, old)
    writer.commit()
    assert member.committed(old.partitions) == {bench.first: 7}

    other = bench.member()
    until(lambda: all([other.poll(0.05), member.poll(0) not in (None, old)]))
    assert len(member.poll(0).partitions) == 1
    bench.write(writer, b"zombie")
    with pytest.raises(KafkaFailure):
        writer.send_offsets({bench.first: 9}, old)
        writer.commit()
    bench.writer()
    assert (member.committed([bench.first]), bench.read()) == ({bench.first: 7}, [])


def test_a_record_that_the_broker_refuses_fails_the_commit(bench):
    bench.deployment.create("small", max_message_bytes="1000")
    writer = bench.writer()
    bench.write(writer, b"fits")
    with pytest.raises((Refused, KafkaFailure)):
        writer.send(f"{bench.deployment.name}-small", [None] * 2, [b"x", b"x" * 5_000])
        writer.commit()
    bench.writer()
    assert bench.read() == []


def test_keys_are_placed_as_java_places_them_and_headers_arrive(bench):
    writer = bench.open(bench.client.writer(None))
    # Kafka's own tests give murmur2 as -973932308 for "21", and 479470107 for "abc".
    writer.send(bench.topic, [b"21", b"abc"], [b"", b""], headers=[[("h", b"1")], [("h", b"2")]])
    writer.flush()
    found = {r.key(): (r.partition(), r.headers()) for r in bench.deployment.records("events")}
    assert found == {b"21": (0, [("h", b"1")]), b"abc": (1, [("h", b"2")])}


def test_a_large_send_is_read_back_in_order_from_any_offset(bench):
    values = [b"%d" % n * 60 for n in range(10_000)]
    writer = bench.writer()
    bench.write(writer, *values)
    writer.commit()
    assert [record.value() for record in bench.deployment.records("events")] == values
    reader = bench.open(bench.client.reader())
    reader.assign({bench.first: 17})
    batch = until(lambda: reader.poll(1))
    assert batch.values() == values[17 : 17 + len(batch)]
    assert reader.positions() == {bench.first: 17 + len(batch)}
    assert bench.read(17) == values[17:]


def test_a_topic_that_stamps_its_records_overrides_the_producers_time(bench):
    bench.deployment.create("stamped", message_timestamp_type="LogAppendTime")
    stamped = Partition(f"{bench.deployment.name}-stamped", 0)
    bench.deployment.producer.produce(stamped.topic, b"", timestamp=5)
    reader = bench.open(bench.client.reader())
    reader.assign({stamped: 0})
    assert until(lambda: reader.poll(1)).timestamps() == [pytest.approx(time.time() * 1e3, abs=1e5)]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_input_is_read(bench, codec):
    settings = {"bootstrap.servers": bench.deployment.address, "compression.type": codec}
    bench.deployment.send([(None, b"a" * 999)] * 5, producer=Producer(settings), partition=0)
    assert bench.read() == [b"a" * 999] * 5


def test_topics_are_created_once_described_and_searched_by_time(bench):
    topic = f"{bench.deployment.name}-new"
    for partitions in (3, 5):
        bench.admin.create_topic(topic, partitions, {"cleanup.policy": "compact"})
    assert until(lambda: bench.admin.partition_counts().get(topic)) == 3
    assert bench.admin.topic_settings(topic)["cleanup.policy"] == "compact"
    now = int(time.time() * 1000)
    for stamp in (now, now + 10, now + 20):
        bench.deployment.send([(None, b"")], partition=0, timestamp=stamp)
    assert bench.admin.offsets_at([bench.first, bench.second], now + 5) == {bench.first: 1}
