"""Every use of kafka-python's private parts, mostly to move whole record batches in and out.

Its own path for each record costs several times as much as all the rest of the service. So we hand
it finished batches and take unopened ones from it, and leave it the protocol, checksums,
compression, retries and transactions. Its version is pinned, and
tests/kafka/test_kafka_python_internals.py fails if a release changes one of these parts.
"""

import random
from collections import defaultdict
from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np
from confluent_kafka import murmur2
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.consumer.fetcher import Fetcher
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from kafka.record.memory_records import MemoryRecordsBuilder
from kafka.structs import TopicPartition

from stream_nb.kafka.clients.kafka_python import record_batches
from stream_nb.kafka.protocols import ANY, Blobs

Message = tuple[bytes | None, bytes | None, int, str, int, int]  # as `protocols.Columns` lists them

_BATCH_BYTES = 900_000  # under Kafka's default limit
_LOG_APPEND_TIME = 1


class _Unopened(DefaultRecordBatch):  # type: ignore[misc]
    """Passes through the consumer as one record, at its last offset, whose value is itself."""

    __slots__ = ()

    def __iter__(self) -> Iterator[DefaultRecord]:
        yield DefaultRecord(self.size_in_bytes, self.last_offset, 0, 0, None, [self], [])


class _Batches:
    def __init__(self, fetched: Any) -> None:
        self._fetched = fetched

    def next_batch(self) -> Any:
        batch = self._fetched.next_batch()
        if isinstance(batch, DefaultRecordBatch):
            batch.__class__ = _Unopened
        return batch


class _PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    def _unpack_records(self, partition: TopicPartition, fetched: Any, *rest: Any) -> Any:
        return super()._unpack_records(partition, _Batches(fetched), *rest)


def bulk_consumer(**settings: Any) -> KafkaConsumer:
    """A consumer whose records must each go through `opened`."""
    consumer = KafkaConsumer(**settings)
    consumer._fetcher.PartitionRecords = _PartitionRecords
    return consumer


def coordinator(consumer: KafkaConsumer) -> Any:
    return consumer._coordinator


def is_fenced(consumer: KafkaConsumer) -> bool:
    """A member whose instance id was taken raises nothing. It only stops its heartbeats."""
    group = consumer._coordinator
    with group._lock:
        return group.stable() and not group._heartbeat_enabled


def forget_leaders(admin: KafkaAdminClient) -> None:
    """It would go on asking a controller that has died."""
    admin._controller_id = None
    admin._manager.cluster.request_update()


def settings_of(
    admin: KafkaAdminClient, resource: Any, broker: int | None = None
) -> dict[str, str]:
    """`describe_configs` drops the error, so a missing ACL looks like a topic that is too new."""
    request = admin._describe_configs_request([resource])

    async def ask() -> Any:
        return await admin._manager.send(request, broker)

    [result] = admin._manager.run(ask).results
    if result.error_code:
        raise errors.for_code(result.error_code)(result.error_message)
    return {entry.name: entry.value for entry in result.configs}


def opened(record: Any, start: int) -> list[Message]:
    """The messages in a record of `bulk_consumer`, from the offset `start` on."""
    topic, number = record.topic, record.partition
    if not isinstance(record.value, list):  # of a format from before Kafka 0.11
        return [(record.key, record.value, record.timestamp or -1, topic, number, record.offset)]
    [batch] = record.value
    batch._maybe_uncompress()
    data = bytes(memoryview(batch._buffer)[batch._pos :])
    times, offsets, keys, values = record_batches.read(data, batch.records_count)
    times += batch.first_timestamp
    if batch.timestamp_type == _LOG_APPEND_TIME:
        times[:] = batch.max_timestamp
    offsets += batch.base_offset
    columns = keys, values, times.tolist(), repeat(topic), repeat(number), offsets.tolist()
    messages = list(zip(*columns, strict=False))
    return messages[offsets.searchsorted(start) :] if batch.base_offset < start else messages


def bulk_producer(**settings: Any) -> KafkaProducer:
    producer = KafkaProducer(**settings)
    # We hold one future for a batch, which would miss a failure in the halves of a split one.
    producer._sender._can_split = lambda *_: False
    return producer


def abandon(producer: KafkaProducer) -> None:
    """Its own `close` raises while records are undelivered, and then leaves its thread running."""
    producer._closed = True
    producer._unregister_cleanup()
    producer._sender.force_close()


def send(
    producer: KafkaProducer, topic: str, keys: Blobs, values: Blobs, number: int
) -> Iterator[Any]:
    """Queue the records, and yield a future for each batch."""
    width = len(producer.partitions_for(topic))
    if number != ANY or width == 1:
        shares = {max(number, 0): (keys, values)}
    else:
        shares = _by_partition(keys, values, width)
    for number, (keys, values) in shares.items():
        ends = np.cumsum(
            record_batches.sizes(keys) + record_batches.sizes(values) + record_batches.OVERHEAD + 2
        )
        start = 0
        while start < len(ends):
            room = _BATCH_BYTES + (ends[start - 1] if start else 0)
            end = max(start + 1, int(ends.searchsorted(room)))
            yield _queue(
                producer, TopicPartition(topic, number), keys[start:end], values[start:end]
            )
            start = end
    producer._sender.wakeup()


def _by_partition(keys: Blobs, values: Blobs, width: int) -> dict[int, tuple[Blobs, Blobs]]:
    shares: dict[int, Any] = defaultdict(lambda: ([], []))
    keyless = random.randrange(width)
    for key, value in zip(keys, values, strict=True):
        its_keys, its_values = shares[keyless if key is None else murmur2(key, width)]
        its_keys.append(key)
        its_values.append(value)
    return shares


def _queue(producer: KafkaProducer, partition: TopicPartition, keys: Blobs, values: Blobs) -> Any:
    """kafka-python adds the first record itself, which sets the timestamp and the future."""
    builder = MemoryRecordsBuilder(2, producer.config["compression_attrs"], 0)
    batch = ProducerBatch(partition, builder)
    future = batch.try_append(None, keys[0], values[0], [])
    builder._builder._buffer += record_batches.write(keys[1:], values[1:], first_offset=1)
    builder._builder._num_records, builder._builder._last_offset = len(keys), len(keys) - 1
    builder.skip(len(keys) - 1)
    if producer.config["transactional_id"]:
        producer._transaction_manager.maybe_add_partition_to_transaction(partition)
    queues = producer._accumulator
    with queues._tp_lock(partition):
        queues._incomplete.add(batch)
        queues._batches[partition].append(batch)
    return future
