"""Every use of kafka-python's private parts, mostly to move whole record batches in and out.

The rest mends what it does when a broker dies or falls silent.

Its own path for each record costs several times as much as all the rest of the service. So we hand
it finished batches and take unopened ones from it, and leave it the protocol, checksums,
compression, retries and transactions. Its version is pinned, and
tests/kafka/test_kafka_python_internals.py fails if a release changes one of these parts.
"""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import cycle, repeat
from typing import Any

import numpy as np
from confluent_kafka import murmur2
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.consumer.fetcher import Fetcher
from kafka.net.compat import KafkaNetClient
from kafka.producer.producer_batch import ProducerBatch
from kafka.protocol.consumer import LeaveGroupRequest
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from kafka.record.memory_records import MemoryRecordsBuilder
from kafka.structs import TopicPartition

from stream_nb.kafka.clients.kafka_python import compression, record_batches
from stream_nb.kafka.clients.refusals import LASTING, unreadable, unwritable
from stream_nb.kafka.protocols import (
    ANY,
    CONNECT_SECONDS,
    FAILOVER_SECONDS,
    Blobs,
    Offsets,
    Partition,
    Refused,
)

# In the order of `protocols.MessageFields`
Message = tuple[bytes | None, bytes | None, int, str, int, int, bytes | None]

_BATCH_BYTES = 900_000  # under Kafka's default limit
_LOG_APPEND_TIME = 1


class Network(KafkaNetClient):  # type: ignore[misc]
    """The `kafka_client` of every connection."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        manager = self._manager
        # It picks a bootstrap host at random each time. We take them in turn.
        hosts = manager.cluster.bootstrap_brokers()
        turns = cycle(random.sample(hosts, len(hosts)))
        manager.cluster.bootstrap_brokers = lambda: [next(turns)]
        manager._connect = partial(self._connect_in_time, manager._connect)

    async def _connect_in_time(self, connect: Any, node: Any, connection: Any, **rest: Any) -> None:
        """It gives one bootstrap host all the time there is, and a TLS handshake no limit."""

        def give_up() -> None:
            if not connection.init_future.is_done:
                self._manager.update_backoff(node.node_id)
                connection.close(errors.KafkaConnectionError(f"{node.host}:{node.port} is silent"))

        self._net.call_later(CONNECT_SECONDS, give_up)
        await connect(node, connection, **rest)

    def await_ready(self, node_id: Any, timeout_ms: float = 30_000) -> bool:
        """If this raises, the producer drops the request in hand, and its caller waits for ever."""
        with suppress(errors.KafkaError):
            return bool(super().await_ready(node_id, timeout_ms))
        time.sleep(0.05)  # it asks for the coordinator again at once
        return False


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

    def _contains_abort_marker(self, batch: Any) -> bool:
        """Compaction can leave a control batch with no record, which it fails on."""
        return bool(batch.records_count and super()._contains_abort_marker(batch))


def bulk_consumer(answered: Callable[[Partition], object], **settings: Any) -> KafkaConsumer:
    """A consumer whose records must each go through `opened`.

    `answered` is called for each partition that a fetch has read, even if it held nothing new.
    """

    def fetched(offset: int, partition: TopicPartition, *rest: Any, **options: Any) -> Any:
        answered(Partition(*partition))
        return _PartitionRecords(offset, partition, *rest, **options)

    consumer = KafkaConsumer(**settings, enable_incremental_fetch_sessions=False)
    consumer._fetcher.PartitionRecords = fetched
    return consumer


def positions(consumer: KafkaConsumer) -> Offsets:
    """`position` would start a check of the leader with no time to run, in place of `poll`'s."""
    states = consumer._subscription.assignment
    return {Partition(*partition): state.position.offset for partition, state in states.items()}


def coordinator(consumer: KafkaConsumer) -> Any:
    return consumer._coordinator


def is_fenced(consumer: KafkaConsumer) -> bool:
    """A member whose instance id was taken raises nothing. It only stops its heartbeats."""
    group = consumer._coordinator
    with group._lock:
        return group.stable() and not group._heartbeat_enabled


def leave(consumer: KafkaConsumer) -> None:
    """Its own `close` stays in the group if the member is static or the coordinator has moved.

    It also lets a join go on, behind which its request to leave would wait.
    """
    group, manager = consumer._coordinator, consumer._manager

    async def no_join() -> None:
        raise errors.IllegalStateError("the member has left")

    async def ask() -> None:
        group._close_heartbeat()
        group._do_join_and_sync_async = no_join
        member = group._generation.member_id
        if group.rejoining and group.coordinator_id is not None:
            manager.close(group.coordinator_id)
        identity = LeaveGroupRequest.MemberIdentity(
            member_id=member, group_instance_id=group.group_instance_id, reason=None
        )
        deadline = time.monotonic() + FAILOVER_SECONDS
        while member and time.monotonic() < deadline:
            request = LeaveGroupRequest(
                group_id=group.group_id, member_id=member, members=[identity]
            )
            with suppress(errors.RetriableError):
                if await group.ensure_coordinator_ready_async(CONNECT_SECONDS * 1000):
                    answer = await manager.send(request, group.coordinator_id)
                    if not issubclass(errors.for_code(answer.error_code), errors.RetriableError):
                        break
            group.coordinator_dead("it did not let us leave")
            await group._net.sleep(0.1)
        group.reset_generation()

    manager.run(ask)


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
        time = record.timestamp or -1
        return [(record.key, record.value, time, topic, number, record.offset, None)]
    [batch] = record.value
    try:
        data = compression.decompress(
            batch.compression_type, bytes(memoryview(batch._buffer)[batch._pos :])
        )
        times, offsets, keys, values, headers = record_batches.read(data, batch.records_count)
        if (np.diff(offsets, prepend=-1) <= 0).any() or (offsets > batch.last_offset_delta).any():
            raise ValueError("its offsets are out of order")
    except Exception as error:  # its checksum was right, so to fetch it again would not help
        cause = str(error) if type(error) is ValueError else "its compression is damaged"
        raise unreadable(Partition(topic, number), batch.base_offset, cause) from None
    times += batch.first_timestamp
    if batch.timestamp_type == _LOG_APPEND_TIME:
        times[:] = batch.max_timestamp
    offsets += batch.base_offset
    columns = keys, values, times.tolist(), repeat(topic), repeat(number), offsets.tolist()
    messages = list(zip(*columns, headers, strict=False))
    return messages[offsets.searchsorted(start) :] if batch.base_offset < start else messages


def bulk_producer(refusals: list[Refused], **settings: Any) -> KafkaProducer:
    """It adds to `refusals`, since its own errors name neither the topic nor the first cause."""
    producer = KafkaProducer(**settings)
    complete = producer._sender._complete_batch

    def note(batch: ProducerBatch, answer: Any) -> None:
        if answer.error_code in LASTING:
            refusals.append(unwritable(batch.topic_partition.topic, answer.error_code))
        complete(batch, answer)

    producer._sender._complete_batch = note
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
