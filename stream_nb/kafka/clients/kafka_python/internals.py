"""Every use of kafka-python's private parts, mostly to move whole record batches in and out.

The rest mends what it does when a broker dies or falls silent.

Its own path for each record costs several times as much as all the rest of the service. So we hand
it finished batches and take unopened ones from it, and leave it the protocol, checksums,
compression, retries and transactions. Its version is pinned, and
tests/kafka/test_kafka_python_internals.py fails if a release changes one of these parts.
"""

import random
import socket
import ssl
import time
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.consumer.fetcher import Fetcher
from kafka.net.compat import KafkaNetClient
from kafka.producer.producer_batch import ProducerBatch
from kafka.protocol.consumer import LeaveGroupRequest
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from kafka.record.memory_records import MemoryRecordsBuilder
from kafka.structs import TopicPartition

from stream_nb.kafka.clients.kafka_python import compression, partitioner, record_batches
from stream_nb.kafka.clients.refusals import LASTING, unreadable, unwritable
from stream_nb.kafka.protocols import (
    ANY,
    CONNECT_SECONDS,
    FAILOVER_SECONDS,
    Blobs,
    Headers,
    Messages,
    Offsets,
    Partition,
    Refused,
)

NO_MESSAGES = Messages([], [], [], [], [], [], [], record_batches.header)

_BATCH_BYTES = 900_000  # under Kafka's default limit
_READ_BYTES = 4 << 20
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
        manager._build_transport = partial(_with_large_reads, manager._build_transport)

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


async def _with_large_reads(build: Any, *arguments: Any, **options: Any) -> Any:
    """It reads 4 KB at a time, and has to win the GIL back after each."""
    transport = await build(*arguments, **options)
    if not isinstance(transport._sock, ssl.SSLSocket):  # TLS gives one small record at a time
        transport._sock_recv = partial(_receive, transport._sock)
    return transport


def _receive(connection: socket.socket) -> tuple[bytes, Exception | None]:
    try:
        data = connection.recv(_READ_BYTES)
    except BlockingIOError:
        return b"", None
    except OSError as error:
        return b"", errors.KafkaConnectionError(error)
    return data, None if data else errors.KafkaConnectionError("socket disconnected")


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


def fetch_next(consumer: KafkaConsumer) -> None:
    """A `poll` that had to wait asks for no more, so that every later one has to wait too."""
    consumer._fetcher.send_fetches()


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


def size_of(records: Iterable[Any]) -> int:
    """The bytes of the batches that these records of `bulk_consumer` stand for."""
    return sum(each.value[0].size_in_bytes for each in records if isinstance(each.value, list))


def opened(record: Any, start: int) -> Messages:
    """The messages in a record of `bulk_consumer`, from the offset `start` on."""
    topic, number = record.topic, record.partition
    if not isinstance(record.value, list):  # of a format from before Kafka 0.11
        fields = record.key, record.value, record.timestamp or -1, topic, number, record.offset
        columns: list[Any] = [[field] for field in (*fields, None)]
        return Messages(*columns, record_batches.header)  # type: ignore[call-arg]
    [batch] = record.value
    try:
        data = compression.decompress(
            batch.compression_type, memoryview(batch._buffer)[batch._pos :]
        )
        times, offsets, keys, values, headers = record_batches.read(data, batch.records_count)
        if not record_batches.are_in_order(offsets, batch.last_offset_delta):
            raise ValueError("its offsets are out of order")
    except Exception as error:  # its checksum was right, so to fetch it again would not help
        cause = str(error) if type(error) is ValueError else "its compression is damaged"
        raise unreadable(Partition(topic, number), batch.base_offset, cause) from None
    times += batch.first_timestamp
    if batch.timestamp_type == _LOG_APPEND_TIME:
        times[:] = batch.max_timestamp
    offsets += batch.base_offset
    where = [topic] * len(keys), [number] * len(keys), offsets.tolist()
    messages = Messages(keys, values, times.tolist(), *where, headers, record_batches.header)
    return messages.after(bisect_left(where[2], start)) if batch.base_offset < start else messages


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
    producer: KafkaProducer, topic: str, keys: Blobs, values: Blobs, number: int, headers: Headers
) -> Iterator[Any]:
    """Queue the records, and yield a future for each batch."""
    records = record_batches.Unwritten.of(keys, values, headers)
    width = len(producer.partitions_for(topic))
    if number == ANY and width > 1:
        numbers = partitioner.partitions_of(*records.keys, width, random.randrange(width))
    else:
        numbers = np.full(len(keys), max(number, 0))
    sizes = records.sizes()
    for number in np.flatnonzero(np.bincount(numbers)).tolist():
        index = np.flatnonzero(numbers == number)
        ends, start = np.cumsum(sizes[index]), 0
        while start < len(ends):
            room = _BATCH_BYTES + (ends[start - 1] if start else 0)
            end, first = max(start + 1, int(ends.searchsorted(room))), index[start]
            rest = records.written(index[start + 1 : end], first_offset=1)
            partition = TopicPartition(topic, number)
            leading = keys[first], values[first], headers[first] if headers else []
            yield _queue(producer, partition, leading, rest, end - start)
            start = end
    producer._sender.wakeup()


def _queue(
    producer: KafkaProducer,
    partition: TopicPartition,
    first: tuple[bytes | None, bytes | None, list[tuple[str, bytes]]],
    rest: memoryview,
    count: int,
) -> Any:
    """kafka-python adds the first record itself, which sets the timestamp and the future."""
    builder = MemoryRecordsBuilder(2, producer.config["compression_attrs"], 0)
    batch = ProducerBatch(partition, builder)
    future = batch.try_append(None, *first)
    builder._builder._buffer += rest
    builder._builder._num_records, builder._builder._last_offset = count, count - 1
    builder.skip(count - 1)
    if producer.config["transactional_id"]:
        producer._transaction_manager.maybe_add_partition_to_transaction(partition)
    queues = producer._accumulator
    with queues._tp_lock(partition):
        queues._incomplete.add(batch)
        queues._batches[partition].append(batch)
    return future
