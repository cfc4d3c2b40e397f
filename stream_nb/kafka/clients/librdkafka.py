"""The port on librdkafka, through confluent-kafka."""

import logging
import warnings
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import repeat
from operator import itemgetter
from typing import Any

from confluent_kafka import (
    OFFSET_INVALID,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ConfigResource,
    NewTopic,
    OffsetSpec,
)

from stream_nb.config import Config
from stream_nb.errors import ConfigError
from stream_nb.kafka import port
from stream_nb.kafka.clients.deadlines import with_deadlines
from stream_nb.kafka.clients.offsets import ATTEMPT_SECONDS, EARLIEST, LATEST, OffsetLookup
from stream_nb.kafka.clients.properties import resolve
from stream_nb.kafka.port import CALL_SECONDS, Assignment, Batch, KafkaFailure, Offsets, Partition

_Settings = dict[str, Any]

_SILENT = logging.getLogger("librdkafka")  # its failures reach our log as exceptions
_SILENT.disabled = True
warnings.filterwarnings("ignore", "Producer .* during close")  # the next writer aborts for it

_COLUMNS = port.Columns(
    keys=partial(map, Message.key),
    values=partial(map, Message.value),
    timestamps=lambda messages: map(itemgetter(1), map(Message.timestamp, messages)),
    topics=partial(map, Message.topic),
    numbers=partial(map, Message.partition),
    offsets=partial(map, Message.offset),
)
_CONSUMER = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "partition.assignment.strategy": "range",
    "fetch.queue.backoff.ms": 10,  # the default idles for a second whenever the queue fills
    "fetch.wait.max.ms": 100,
    "fetch.max.bytes": 8 << 20,
    "queued.max.messages.kbytes": 16 << 10,
}
_PRODUCER = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",
    "delivery.report.only.error": True,
    "queue.buffering.max.messages": 0,  # no limit here: every commit empties the queue
    "message.max.bytes": 1_048_576,
    "retry.backoff.ms": 10,
}


class Librdkafka:
    def __init__(self, config: Config) -> None:
        self._name = config.name
        self._settings: _Settings = {
            "bootstrap.servers": config.kafka.bootstrap_servers,
            "allow.auto.create.topics": False,
            "reconnect.backoff.max.ms": 1000,
            "socket.nagle.disable": True,
            "log_level": 0,
            "logger": _SILENT,
            **resolve(config),
        }
        try:
            Producer({**self._settings, "bootstrap.servers": ""})
        except KafkaException as error:
            raise ConfigError(f"kafka.properties: {error.args[0].str()}") from None

    def admin(self) -> port.Admin:
        return with_deadlines(partial(_Admin, self._settings))

    def reader(self) -> port.Reader:
        settings = {**_CONSUMER, **self._settings, "group.id": self._name}  # never joined
        return with_deadlines(partial(_Reader, settings))

    def group(self, name: str, topics: Sequence[str]) -> port.Group:
        settings = {**_CONSUMER, **self._settings, "group.id": name}
        return with_deadlines(partial(_Group, settings, topics))

    def writer(self, transactional_id: str | None) -> port.Writer:
        return with_deadlines(partial(_Writer, {**_PRODUCER, **self._settings}, transactional_id))


def _failure(error: KafkaError) -> Exception:
    name = error.name()
    lasting = "AUTHORIZATION" in name or name.endswith(("TOO_LARGE", "INVALID_SESSION_TIMEOUT"))
    return (port.Refused if lasting else KafkaFailure)(f"{error.str()} ({name.strip('_')})")


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise _failure(error.args[0]) from None


def _listed(offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]


def _found(results: Sequence[TopicPartition]) -> Offsets:
    for result in results:
        if result.error:
            raise _failure(result.error)
    return {Partition(r.topic, r.partition): r.offset for r in results if r.offset >= 0}


class _Reader:
    batch_size = 4_000

    def __init__(self, settings: _Settings) -> None:
        self._consumer = Consumer(settings)
        self._starts: Offsets = {}

    @_translated()
    def assign(self, offsets: Offsets) -> None:
        self._consumer.assign(_listed(offsets))
        self._starts = dict(offsets)

    @_translated()
    def poll(self, seconds: float) -> Batch:
        messages = self._consumer.consume(self.batch_size, 0)
        if not messages and seconds:  # a larger request would wait to be filled
            messages = self._consumer.consume(1, seconds)
            messages += self._consumer.consume(self.batch_size - 1, 0)
        for error in filter(None, map(Message.error, messages)):
            raise _failure(error)
        return Batch(messages, _COLUMNS)

    @_translated()
    def positions(self) -> Offsets:
        return self._starts | _found(self._consumer.position(_listed(self._starts)))

    def close(self) -> None:
        self._consumer.close()


class _Group:
    def __init__(self, settings: _Settings, topics: Sequence[str]) -> None:
        self._assignment: Assignment | None = None
        self._consumer = Consumer(settings)
        self._consumer.subscribe(list(topics), self._assigned, self._revoked, self._revoked)

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        membership = consumer.consumer_group_metadata()
        if consumer.memberid():  # the broker does not fence the offsets of a nameless member
            owned = frozenset(Partition(p.topic, p.partition) for p in partitions)
            self._assignment = Assignment(owned, membership)
        consumer.assign([])  # a Reader does the fetching

    def _revoked(self, *_: object) -> None:
        self._assignment = None

    @_translated()
    def poll(self, seconds: float) -> Assignment | None:
        message = self._consumer.poll(seconds)
        if message is not None and (error := message.error()):
            raise _failure(error)
        return self._assignment

    @_translated()
    def committed(self, partitions: Collection[Partition]) -> Offsets:
        wanted = [TopicPartition(*partition) for partition in partitions]
        return _found(self._consumer.committed(wanted, port.STABLE_SECONDS)) if wanted else {}

    def close(self) -> None:
        self._consumer.close()


class _Writer:
    @_translated()
    def __init__(self, settings: _Settings, transactional_id: str | None) -> None:
        errors: list[KafkaError] = []
        self._errors = errors
        if transactional_id:
            settings["transactional.id"] = transactional_id
            settings["transaction.timeout.ms"] = int(port.TRANSACTION_SECONDS * 1000)
        else:  # in a transaction, a lost record fails the commit
            settings["on_delivery"] = lambda error, _: errors.append(error)
        self._producer = Producer(settings)
        self._topics: set[str] = set()
        if transactional_id:
            self._producer.init_transactions(port.STABLE_SECONDS)

    @_translated()
    def begin(self) -> None:
        self._producer.begin_transaction()

    @_translated()
    def send(
        self,
        topic: str,
        keys: Sequence[bytes | None],
        values: Sequence[bytes | None],
        partition: int | None = None,
        headers: Sequence[port.Headers] | None = None,
    ) -> None:
        if topic not in self._topics:  # else it may wait for the next scan of topics, up to 1 s
            self._producer.list_topics(topic, CALL_SECONDS)
            self._topics.add(topic)
        produce = self._producer.produce
        number = -1 if partition is None else partition
        if headers is None:
            deque(map(produce, repeat(topic), values, keys, repeat(number)), 0)
        else:
            for key, value, pairs in zip(keys, values, headers, strict=True):
                produce(topic, value, key, number, headers=list(pairs))

    @_translated()
    def flush(self) -> None:
        if self._producer.flush(CALL_SECONDS):
            raise KafkaFailure(f"records were not delivered within {CALL_SECONDS:g} s")
        if self._errors:
            raise _failure(self._errors[0])

    @_translated()
    def send_offsets(self, offsets: Offsets, assignment: Assignment) -> None:
        self._producer.send_offsets_to_transaction(
            _listed(offsets), assignment.membership, CALL_SECONDS
        )

    @_translated()
    def commit(self) -> None:
        self._producer.commit_transaction(CALL_SECONDS)

    def close(self) -> None:
        self._producer.purge()
        self._producer.close()


class _Admin(OffsetLookup):
    def __init__(self, settings: _Settings) -> None:
        causes: deque[str] = deque(maxlen=1)
        self._causes = causes

        def remember(error: KafkaError) -> None:
            if error.code() != KafkaError._ALL_BROKERS_DOWN:
                causes.append(error.str())

        settings = {**settings, "error_cb": remember}
        self._admin = AdminClient(settings)

    def partition_counts(self) -> dict[str, int]:
        try:
            topics = self._admin.list_topics(timeout=CALL_SECONDS / 2).topics
        except KafkaException as error:
            self._admin.poll(0)  # delivers the cause, such as a refused certificate or password
            raise KafkaFailure(next(iter(self._causes), error.args[0].str())) from None
        return {name: len(topic.partitions) for name, topic in topics.items() if topic.partitions}

    @_translated()
    def create_topic(self, topic: str, partitions: int, settings: Mapping[str, str]) -> None:
        new = NewTopic(topic, partitions, config=dict(settings))
        try:
            self._admin.create_topics([new], request_timeout=CALL_SECONDS)[topic].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise

    @_translated()
    def topic_settings(self, topic: str) -> dict[str, str]:
        resource = ConfigResource("topic", topic)
        answer = self._admin.describe_configs([resource], request_timeout=CALL_SECONDS)
        return {name: entry.value for name, entry in answer[resource].result().items()}

    @_translated()
    def _ask(self, partitions: Collection[Partition], when: int, stable: bool) -> Offsets:
        named = {EARLIEST: OffsetSpec.earliest(), LATEST: OffsetSpec.latest()}
        spec = named.get(when) or OffsetSpec.for_timestamp(when)
        level = IsolationLevel.READ_COMMITTED if stable else IsolationLevel.READ_UNCOMMITTED
        answers = self._admin.list_offsets(
            {TopicPartition(*partition): spec for partition in partitions},
            isolation_level=level,
            request_timeout=ATTEMPT_SECONDS,
        )
        found, cause = {}, None
        for asked, answer in answers.items():
            if error := answer.exception():
                cause = error
            elif answer.result().offset != OFFSET_INVALID:  # what a silent leader "answers"
                found[Partition(asked.topic, asked.partition)] = answer.result().offset
        for topic in {partition.topic for partition in partitions if partition not in found}:
            self._admin.list_topics(topic, ATTEMPT_SECONDS)  # or it asks a dead leader for minutes
        if cause and not found:
            raise cause
        return found

    @_translated()
    def trim(self, partition: Partition, offset: int) -> None:
        request = _listed({partition: offset})
        for answer in self._admin.delete_records(request, request_timeout=CALL_SECONDS).values():
            answer.result()

    def close(self) -> None:
        """It closes when it is collected."""
