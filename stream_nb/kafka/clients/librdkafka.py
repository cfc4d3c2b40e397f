"""The protocols on librdkafka, through confluent-kafka."""

import logging
import random
import time
import warnings
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import repeat
from operator import itemgetter
from typing import Any

import confluent_kafka as confluent
import confluent_kafka.admin as admin_api
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from stream_nb.config.kafka_config import KafkaConfig
from stream_nb.errors import ConfigError
from stream_nb.kafka import protocols
from stream_nb.kafka.clients.login import client_properties, tokens_for
from stream_nb.kafka.clients.login.token_source import TokenSource
from stream_nb.kafka.clients.properties import rereading, wrong
from stream_nb.kafka.clients.refusals import LASTING, unreadable, unwritable
from stream_nb.kafka.clients.retrying_admin import (
    ATTEMPT_SECONDS,
    EARLIEST,
    LATEST,
    TRIM_SECONDS,
    RetryingAdmin,
)
from stream_nb.kafka.protocols import (
    ANY,
    Blobs,
    Committed,
    Headers,
    KafkaFailure,
    Offsets,
    Partition,
    TopicInfo,
)

_Settings = dict[str, Any]

_SILENT = logging.getLogger("librdkafka")  # its failures reach our log as exceptions
_SILENT.disabled = True
warnings.filterwarnings("ignore", "Producer .* during close")  # the next producer aborts for it


def _header(messages: Sequence[Any], name: str) -> list[Any]:
    return [dict(each).get(name) if each else None for each in map(Message.headers, messages)]


def _in_columns(messages: list[Any]) -> protocols.Messages:
    def column(field: Callable[[Message], Any]) -> list[Any]:
        return list(map(field, messages))

    times: list[Any] = list(map(itemgetter(1), map(Message.timestamp, messages)))
    keys, values, topics = column(Message.key), column(Message.value), column(Message.topic)
    numbers, offsets = column(Message.partition), column(Message.offset)
    return protocols.Messages(keys, values, times, topics, numbers, offsets, messages, _header)


_ABSENT = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_AUTHORIZATION_FAILED)
_UNREADABLE = (KafkaError._BAD_COMPRESSION, KafkaError._BAD_MSG, KafkaError._NOT_IMPLEMENTED)
_COORDINATOR_SECONDS = 6
_COMMON = {
    "allow.auto.create.topics": False,
    "reconnect.backoff.max.ms": 1000,
    "socket.connection.setup.timeout.ms": int(protocols.CONNECT_SECONDS * 1000),
    "socket.nagle.disable": True,
    "topic.metadata.refresh.interval.ms": int(protocols.METADATA_SECONDS * 1000),
    "metadata.max.age.ms": 900_000,  # its usual value, which would shrink with the interval
    "log_level": 0,
    "logger": _SILENT,
}
_CONSUMER = {
    "group.protocol": "classic",  # the newer one has no range assignor of the client's own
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
    closes_while_in_use = False  # it would free memory under the call
    hangs_on_offsets = True

    def __init__(self, config: KafkaConfig, name: str) -> None:
        self._config, self._name = config, name
        self._seen: set[str] = set()
        self.tokens = tokens_for(config, name)
        # Some keys are wrong only for a consumer, or only with transactions.
        offline = {**_COMMON, **client_properties(config, name), "bootstrap.servers": ""}
        try:
            Producer({**_PRODUCER, **offline, **_transactional(name)})
            Consumer({**_CONSUMER, **offline, "group.id": name})
        except KafkaException as error:
            raise ConfigError(f"kafka.properties: {error.args[0].str()}") from None
        except (AttributeError, TypeError, ValueError) as error:  # a key for a Python object
            raise ConfigError(f"kafka.properties: {error}") from None

    def admin(self) -> protocols.Admin:
        return _Admin(self._settings(), self._seen)

    def consumer(self) -> protocols.Consumer:
        return _Consumer({**_CONSUMER, **self._settings(), "group.id": self._name})  # never joined

    def group(
        self, name: str, topics: Sequence[str], instance_id: str | None = None
    ) -> protocols.GroupMember:
        settings = {**_CONSUMER, **self._settings(), "group.id": name}
        if instance_id:
            settings["group.instance.id"] = instance_id
        return _GroupMember(settings, topics)

    def producer(self, transactional_id: str | None) -> protocols.Producer:
        return _Producer({**_PRODUCER, **self._settings()}, transactional_id)

    def _settings(self) -> _Settings:
        with rereading():
            given: _Settings = client_properties(self._config, self._name)
        if self.tokens:
            self.tokens.await_token()
            given["oauth_cb"] = partial(_token, self.tokens)
        return {"bootstrap.servers": self._config.bootstrap_servers, **_COMMON, **given}

    def translate(self, error: Exception) -> Exception:
        return _translated(error)


def _token(tokens: TokenSource, _: object) -> tuple[str, float, str, dict[str, str]]:
    """Called on a thread of librdkafka's, also for a connection that is never polled.

    The expiry only tells it when to ask again, so we give the time at which the next token is due.
    """
    return tokens.token, max(tokens.renews_at, time.time() + 1), "", tokens.extensions


def _transactional(id: str) -> _Settings:
    milliseconds = int(protocols.TRANSACTION_SECONDS * 1000)
    # The age also applies to an unused group coordinator. One that died is thus forgotten by the
    # time that Kafka has replaced it; otherwise the first commit after a failover would hang.
    return {
        "transactional.id": id,
        "transaction.timeout.ms": milliseconds,
        "metadata.max.age.ms": _COORDINATOR_SECONDS * 1000,
    }


def _translated(error: Exception) -> Exception:
    return _failure(error.args[0]) if isinstance(error, KafkaException) else error


def _failure(error: KafkaError) -> Exception:
    name = error.name()
    if name == "FENCED_INSTANCE_ID" or "group.instance.id" in error.str():  # or wrapped, as fatal
        return protocols.Fenced()
    lasting = error.code() in LASTING or error.code() == KafkaError._UNSUPPORTED_FEATURE
    return (protocols.Refused if lasting else KafkaFailure)(f"{error.str()} ({name.strip('_')})")


def _listed(offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]


def _found(results: Sequence[TopicPartition]) -> dict[Partition, TopicPartition]:
    for result in results:
        if result.error:
            raise _failure(result.error)
    return {Partition(r.topic, r.partition): r for r in results if r.offset >= 0}


class _Consumer:
    def __init__(self, settings: _Settings) -> None:
        self._consumer = Consumer(settings)
        self._starts: Offsets = {}
        self._paused: set[Partition] = set()

    def assign(self, offsets: Offsets) -> None:
        self.pause(())
        self._consumer.assign(_listed(offsets))
        self._starts = dict(offsets)

    def pause(self, partitions: Collection[Partition]) -> None:
        paused, self._paused = self._paused, set(partitions)
        if new := self._paused - paused:
            self._consumer.pause([TopicPartition(*partition) for partition in new])
        if old := paused - self._paused:
            self._consumer.resume([TopicPartition(*partition) for partition in old])

    def poll(self, seconds: float) -> protocols.Messages:
        messages = self._consumer.consume(protocols.POLL_RECORDS, 0)
        if not messages and seconds:  # a larger request would wait to be filled
            messages = self._consumer.consume(1, seconds)
            messages += self._consumer.consume(protocols.POLL_RECORDS - 1, 0)
        for error in filter(None, map(Message.error, messages)):
            if error.code() in _UNREADABLE:
                raise self._unreadable(next(filter(Message.error, messages)), error)
            raise _failure(error)
        return _in_columns(messages)

    def _unreadable(self, message: Message, error: KafkaError) -> Exception:
        partition = Partition(message.topic() or "", message.partition() or 0)
        cause = error.str()
        if error.code() == KafkaError._BAD_COMPRESSION:
            cause = f"it is damaged, or opens to more than receive.message.max.bytes ({cause})"
        return unreadable(partition, message.offset() or 0, cause)

    def positions(self) -> Offsets:
        found = _found(self._consumer.position(_listed(self._starts)))
        return self._starts | {partition: at.offset for partition, at in found.items()}

    def close(self) -> None:
        self._consumer.close()


class _GroupMember:
    def __init__(self, settings: _Settings, topics: Sequence[str]) -> None:
        self._assignment: protocols.Assignment | None = None
        self._consumer = Consumer(settings)
        self._static = self._join_again = "group.instance.id" in settings
        self._topics = list(topics)
        self._subscribe()

    def _subscribe(self) -> None:
        self._consumer.subscribe(self._topics, self._assigned, self._revoked, self._revoked)

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        membership = consumer.consumer_group_metadata()
        if consumer.memberid():  # the broker does not fence the offsets of a nameless member
            owned = frozenset(Partition(p.topic, p.partition) for p in partitions)
            self._assignment = protocols.Assignment(owned, membership)
        consumer.assign([])  # a separate consumer does the fetching

    def _revoked(self, *_: object) -> None:
        self._assignment = None

    def poll(self, seconds: float) -> protocols.Assignment | None:
        message = self._consumer.poll(seconds)
        if message is not None and (error := message.error()):
            raise _failure(error)
        if self._assignment and self._join_again:
            self._join_again, self._assignment = False, None
            self._subscribe()
        return self._assignment

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Committed]:
        wanted = [TopicPartition(*partition) for partition in partitions]
        found = _found(self._consumer.committed(wanted, protocols.STABLE_SECONDS)) if wanted else {}
        return {p: Committed(at.offset, at.metadata or "") for p, at in found.items()}

    def close(self) -> None:
        with closing(self._consumer):
            if self._static:  # it would stay in the group; this way it leaves once it is revoked
                self._consumer.unsubscribe()
                deadline = time.monotonic() + 1
                while self._consumer.memberid() and time.monotonic() < deadline:
                    self._consumer.poll(0.02)


class _Producer:
    def __init__(self, settings: _Settings, transactional_id: str | None) -> None:
        errors: dict[int, tuple[KafkaError, str]] = {}  # the first of each kind, with its topic
        self._errors = errors
        settings["on_delivery"] = lambda error, message: errors.setdefault(
            error.code(), (error, message.topic())
        )
        if transactional_id:
            settings |= _transactional(transactional_id)
        self._producer = Producer(settings)
        self._topics: set[str] = set()
        if transactional_id:
            self._producer.init_transactions(protocols.STABLE_SECONDS)

    def begin(self) -> None:
        self._producer.begin_transaction()

    def send(
        self,
        topic: str,
        keys: Blobs,
        values: Blobs,
        partition: int = ANY,
        headers: Headers = (),
        timestamps: Sequence[int] = (),
    ) -> None:
        if topic not in self._topics:  # else it may wait for the next scan of topics, up to 1 s
            self._producer.list_topics(topic, protocols.CALL_SECONDS)
            self._topics.add(topic)
        produce = self._producer.produce
        with self._first_cause(topic):
            if not headers:
                deque(map(produce, repeat(topic), values, keys, repeat(partition)), 0)
            else:
                times = timestamps or repeat(0)
                for key, value, pairs, at in zip(keys, values, headers, times, strict=False):
                    produce(topic, value, key, partition, timestamp=at, headers=list(pairs))

    def flush(self) -> None:
        with self._first_cause():
            if self._producer.flush(seconds := protocols.FAILOVER_SECONDS):
                raise KafkaFailure(f"records were not delivered within {seconds:g} s")
            for error, _ in self._errors.values():
                raise _failure(error)

    def send_offsets(
        self, offsets: Offsets, assignment: protocols.Assignment, metadata: str = ""
    ) -> None:
        listed = [TopicPartition(*p, offset, metadata) for p, offset in offsets.items()]
        with self._first_cause():
            self._producer.send_offsets_to_transaction(
                listed, assignment.membership, protocols.FAILOVER_SECONDS
            )

    def commit(self) -> None:
        with self._first_cause():
            self._producer.commit_transaction(protocols.FAILOVER_SECONDS)

    @contextmanager
    def _first_cause(self, sending_to: str = "") -> Iterator[None]:
        """Once a record is refused every call fails, for reasons that look as if they may pass."""
        try:
            yield
        except BufferError:
            raise wrong("queue.buffering.max.*", "too small to hold one transaction") from None
        except (KafkaException, KafkaFailure, protocols.Refused) as failure:
            with suppress(KafkaException):
                self._producer.poll(0.1)  # delivers the reports
            for code, (_, topic) in self._errors.items():
                if code in LASTING:
                    raise unwritable(topic, code) from None
            if sending_to and (code := failure.args[0].code()) in LASTING:
                raise unwritable(sending_to, code) from None
            raise

    def close(self) -> None:
        self._producer.purge()
        self._producer.close()


def _spelled(topic_id: object) -> str:
    """As Kafka's own tools print it, which is in base64 for URLs."""
    text = str(topic_id).replace("+", "-").replace("/", "_")
    return text if text.strip("A") else ""


class _Admin(RetryingAdmin):
    def __init__(self, settings: _Settings, seen: set[str]) -> None:
        super().__init__(seen)
        self._asked: set[str] = set()  # the topics whose leaders were asked last
        causes: deque[str] = deque(maxlen=1)

        def remember(error: KafkaError) -> None:
            if error.code() != KafkaError._ALL_BROKERS_DOWN:
                causes.append(error.str())

        settings = {**settings, "error_cb": remember}
        self._admin = admin_api.AdminClient(settings)
        try:
            cluster = self._admin.list_topics(timeout=protocols.CALL_SECONDS / 2)
        except KafkaException as error:
            self._admin.poll(0)  # delivers the cause, such as a refused certificate or password
            raise KafkaFailure(next(iter(causes), error.args[0].str())) from None
        self._mock = str(cluster.cluster_id).startswith("mockCluster")  # it has no admin calls
        self._brokers = list(cluster.brokers)

    def _translate(self, error: Exception) -> Exception:
        return _translated(error)

    def _refresh(self) -> None:
        """Or it would ask a dead leader or controller for minutes."""
        topics: list[Any] = list(self._asked) or list(self._seen)[:1]
        with suppress(KafkaException):
            for topic in topics or [None]:  # None lists them all
                self._brokers = list(self._admin.list_topics(topic, ATTEMPT_SECONDS).brokers)

    def _describe(self, topics: list[str]) -> dict[str, TopicInfo]:
        if self._mock:
            known = self._admin.list_topics(timeout=ATTEMPT_SECONDS).topics
            return {t: TopicInfo("", len(known[t].partitions), 1) for t in topics if t in known}
        found = {}
        asked = confluent.TopicCollection(topics)
        answers = self._admin.describe_topics(asked, request_timeout=ATTEMPT_SECONDS)
        for name, answer in answers.items():
            if (error := answer.exception()) and error.args[0].code() in _ABSENT:
                continue
            topic = answer.result()
            replicas = min(len(partition.replicas) for partition in topic.partitions)
            found[name] = TopicInfo(_spelled(topic.topic_id), len(topic.partitions), replicas)
        return found

    def _broker_settings(self) -> dict[str, str]:
        return {} if self._mock else self._settings("broker", str(random.choice(self._brokers)))

    def _create(self, topic: str, partitions: int, replicas: int, settings: dict[str, str]) -> None:
        new = admin_api.NewTopic(topic, partitions, replicas, config=settings)
        try:
            self._admin.create_topics([new], request_timeout=2 * ATTEMPT_SECONDS)[topic].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise

    def _topic_settings(self, topic: str) -> dict[str, str]:
        return self._settings("topic", topic)

    def _settings(self, kind: str, name: str) -> dict[str, str]:
        resource = admin_api.ConfigResource(kind, name)
        answer = self._admin.describe_configs([resource], request_timeout=ATTEMPT_SECONDS)
        return {name: entry.value for name, entry in answer[resource].result().items()}

    def _offsets(self, partitions: Collection[Partition], when: int, stable: bool) -> Offsets:
        self._asked = {partition.topic for partition in partitions}
        named = {EARLIEST: admin_api.OffsetSpec.earliest(), LATEST: admin_api.OffsetSpec.latest()}
        spec = named.get(when) or admin_api.OffsetSpec.for_timestamp(when)
        level = confluent.IsolationLevel["READ_COMMITTED" if stable else "READ_UNCOMMITTED"]
        answers = self._admin.list_offsets(
            {TopicPartition(*partition): spec for partition in partitions},
            isolation_level=level,
            request_timeout=ATTEMPT_SECONDS,
        )
        return {
            Partition(asked.topic, asked.partition): answer.result().offset
            for asked, answer in answers.items()  # a silent leader "answers" with this offset:
            if not answer.exception() and answer.result().offset != confluent.OFFSET_INVALID
        }

    def _trim(self, partition: Partition, offset: int) -> None:
        self._asked = {partition.topic}
        [answer] = self._admin.delete_records(
            _listed({partition: offset}),
            request_timeout=ATTEMPT_SECONDS,
            operation_timeout=TRIM_SECONDS,
        ).values()
        if (error := answer.exception()) and error.args[0].code() != KafkaError.REQUEST_TIMED_OUT:
            raise error

    def close(self) -> None:
        """It closes when it is collected."""
