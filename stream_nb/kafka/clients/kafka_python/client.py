"""kafka-python's consumer, producer and admin client, behind the protocols."""

import base64
import gc
import logging
import random
import time
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import closing, contextmanager, suppress
from itertools import chain, repeat
from typing import Any
from uuid import UUID

from kafka import ConsumerRebalanceListener, KafkaAdminClient, KafkaConsumer, errors
from kafka.admin import ConfigResource
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.net.sasl.oauth import AbstractTokenProvider
from kafka.structs import OffsetAndMetadata, TopicPartition

from stream_nb.config.kafka_config import KafkaConfig
from stream_nb.kafka import protocols
from stream_nb.kafka.clients import properties
from stream_nb.kafka.clients.deadlines import in_background
from stream_nb.kafka.clients.kafka_python import internals, record_batches
from stream_nb.kafka.clients.login import client_properties, tokens_for
from stream_nb.kafka.clients.login.token_source import TokenSource
from stream_nb.kafka.clients.properties import (
    MSK,
    OAUTH,
    PASSWORD_MECHANISMS,
    rereading,
    tls_context,
    wrong,
)
from stream_nb.kafka.clients.refusals import LASTING, unwritable
from stream_nb.kafka.clients.retrying_admin import (
    ATTEMPT_SECONDS,
    DEFAULT_REPLICAS,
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

_SHARED = {
    "client.id": "client_id",
    "security.protocol": "security_protocol",
    "sasl.mechanism": "sasl_mechanism",
    "sasl.username": "sasl_plain_username",
    "sasl.password": "sasl_plain_password",
}
_MECHANISMS = (*PASSWORD_MECHANISMS, OAUTH, MSK)
_GROUP = ("session.timeout.ms", "heartbeat.interval.ms", "max.poll.interval.ms")
_TLS = ("ca.location", "certificate.location", "key.location", "key.password")
_OTHERS = ("client.rack", *(f"ssl.{key}" for key in _TLS), *properties.CHOICES)
_BATCH_BYTES = 16 << 20  # roughly, so that large events do not make a batch huge
_FETCH_BYTES = 4 << 20  # enough to last until the next answer; it holds several copies of each
_NEXT_FETCH_SECONDS = 0.05  # the wait for the fetch after a large one, so as to fill a poll
_COLLECT_BYTES = 32 << 20
_CAUSES = ("authentication", "certificate")
_STALL_SECONDS = protocols.FAILOVER_SECONDS
_ABSENT = (errors.UnknownTopicOrPartitionError, errors.TopicAuthorizationFailedError)
_QUIET = {"metrics_enabled": False, "allow_auto_create_topics": False}


class _LastError(logging.Handler):
    """kafka-python logs why it cannot connect, many times over, but raises only a timeout."""

    text = ""

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage().partition(" (backoff")[0]
        # Keep a named cause: a later attempt may only time out or be cut off.
        known = any(word in self.text.lower() for word in _CAUSES)
        if text.startswith(("Bootstrap connection", "Bootstrap attempt")) and not known:
            self.text = text


_LAST_ERROR = _LastError()
logging.getLogger("kafka").propagate = False
logging.getLogger("kafka.net").addHandler(_LAST_ERROR)


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, tokens: TokenSource) -> None:
        self._tokens = tokens

    def token(self) -> str:
        return self._tokens.token

    def extensions(self) -> dict[str, str]:
        return self._tokens.extensions


class KafkaPython:
    closes_while_in_use = True
    hangs_on_offsets = False

    def __init__(self, config: KafkaConfig, name: str) -> None:
        given = client_properties(config, name)
        for key in given.keys() - {*_SHARED, *_GROUP, *_OTHERS}:
            raise wrong(key, "kafka-python cannot honour this key; librdkafka may (kafka.client)")
        if given.get("sasl.mechanism", "PLAIN") not in _MECHANISMS:
            raise wrong("sasl.mechanism", f"write one of {', '.join(_MECHANISMS)}")
        self._config, self._name = config, name
        self.tokens = tokens_for(config, name)
        self._group = {key.replace(".", "_"): int(given[key]) for key in _GROUP}
        self._rack = given.get("client.rack", "")
        compression = given.get("compression.type", "none")
        self._compression = None if compression == "none" else compression
        self._seen: set[str] = set()
        record_batches.warm_up()

    def admin(self) -> protocols.Admin:
        return _Admin(
            self._settings() | {"request_timeout_ms": int(ATTEMPT_SECONDS * 2000)}, self._seen
        )

    def consumer(self) -> protocols.Consumer:
        return _Consumer(self._consumer_settings())

    def group(
        self, name: str, topics: Sequence[str], instance_id: str | None = None
    ) -> protocols.GroupMember:
        settings = self._consumer_settings() | self._group
        settings["request_timeout_ms"] = settings["session_timeout_ms"] + 1  # it must be longer
        return _GroupMember(settings | {"group_id": name, "group_instance_id": instance_id}, topics)

    def producer(self, transactional_id: str | None) -> protocols.Producer:
        settings = {**self._settings(), **_QUIET, "compression_type": self._compression}
        return _Producer(settings, transactional_id)

    def _settings(self) -> _Settings:
        with rereading():
            given = client_properties(self._config, self._name)
            context = tls_context(given) if "SSL" in given.get("security.protocol", "") else None
        if self.tokens:
            self.tokens.await_token()
        hosts = self._config.bootstrap_servers.split(",")
        return {
            "kafka_client": internals.Network,
            "bootstrap_servers": hosts,
            "bootstrap_timeout_ms": 2000 + int(protocols.CONNECT_SECONDS * 1000) * len(hosts[:3]),
            "request_timeout_ms": int(protocols.CALL_SECONDS * 1000),
            "metadata_max_age_ms": int(protocols.METADATA_SECONDS * 1000),
            "reconnect_backoff_max_ms": 1000,
            "retry_backoff_ms": 10,  # or back-to-back transactions sleep for 100 ms
            "ssl_context": context,
            "ssl_check_hostname": context is None or context.check_hostname,
            "sasl_oauth_token_provider": self.tokens and _TokenProvider(self.tokens),
            **{ours: given[key] for key, ours in _SHARED.items() if key in given},
        }

    def _consumer_settings(self) -> _Settings:
        return {
            **self._settings(),
            **_QUIET,
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "isolation_level": "read_committed",
            "client_rack": self._rack,
        }

    def translate(self, error: Exception) -> Exception:
        return _failure(error)


def _failure(error: Exception) -> Exception:
    """In a bad state it also raises Python's own kinds."""
    if isinstance(error, errors.FencedInstanceIdError):
        return protocols.Fenced()
    lasting = isinstance(error, errors.BrokerResponseError) and error.errno in LASTING
    kind = protocols.Refused if lasting else KafkaFailure
    return kind(str(error) or type(error).__name__)


class _Consumer:
    def __init__(self, settings: _Settings) -> None:
        silences: dict[Partition, float] = {}  # how long we have polled for each with no answer
        self._silences, self._polled = silences, 0.0
        self._consumer = internals.bulk_consumer(
            lambda partition: silences.pop(partition, None),
            **settings,
            fetch_max_wait_ms=100,
            fetch_max_bytes=_FETCH_BYTES,
            max_partition_fetch_bytes=_FETCH_BYTES,
        )
        self._next: Offsets = {}  # after the last message that was handed out
        self._unopened: deque[Any] = deque()
        self._rest = internals.NO_MESSAGES  # of the batch that was opened last
        self._paused: dict[Partition, list[Any]] = {}  # each one's unopened batches
        self._uncollected = 0  # bytes read since the last garbage collection
        self._is_behind = False  # the last fetch was large

    def assign(self, offsets: Offsets) -> None:
        self.pause(())
        self._next, self._unopened, self._rest = dict(offsets), deque(), internals.NO_MESSAGES
        self._silences.clear()
        self._consumer.assign([TopicPartition(*partition) for partition in offsets])
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    def pause(self, partitions: Collection[Partition]) -> None:
        for partition in self._paused.keys() - set(partitions):
            self._unopened.extend(self._paused.pop(partition))
            self._consumer.resume(TopicPartition(*partition))
        for partition in set(partitions) - self._paused.keys():
            batches = self._unopened
            self._paused[partition] = [b for b in batches if (b.topic, b.partition) == partition]
            self._unopened = deque(b for b in batches if (b.topic, b.partition) != partition)
            self._consumer.pause(TopicPartition(*partition))

    def poll(self, seconds: float) -> protocols.Messages:
        parts: list[protocols.Messages] = []
        room, size = protocols.POLL_RECORDS, 0
        while room and size < _BATCH_BYTES:
            if not self._rest and not self._open_next(0 if parts else seconds):
                break
            taken, self._rest = self._rest, internals.NO_MESSAGES
            if len(taken) > room:
                taken, self._rest = taken.first(room), taken.after(room)
            if taken:
                self._next[Partition(taken.topics[0], taken.numbers[0])] = taken.offsets[-1] + 1
                room, size = room - len(taken), size + len(taken) * len(taken.values[-1] or b"")
                parts.append(taken)
        self._uncollected += size
        if self._uncollected > _COLLECT_BYTES:
            # Each timeout leaves a reference cycle that holds our callers' frames, and their data.
            self._uncollected = 0
            gc.collect()
        return protocols.Messages.concat(parts or [internals.NO_MESSAGES])

    def _open_next(self, seconds: float) -> bool:
        if not self._unopened:
            self._next = self.positions()
            seconds = max(seconds, _NEXT_FETCH_SECONDS * self._is_behind)
            self._unopened.extend(chain.from_iterable(self._consumer.poll(seconds * 1000).values()))
            self._is_behind = internals.size_of(self._unopened) > _FETCH_BYTES // 2
            if self._is_behind:
                internals.fetch_next(self._consumer)
            self._check_answers()
        if not self._unopened:
            return False
        record = self._unopened.popleft()
        self._rest = internals.opened(record, self._next[Partition(record.topic, record.partition)])
        return True

    def _check_answers(self) -> None:
        """It retries a partition for ever, and says nothing. Our own pauses do not count."""
        last, self._polled = self._polled, time.monotonic()
        for partition in self._next.keys() - self._paused.keys():
            silence = self._silences.get(partition, 0) + min(1, self._polled - last)
            self._silences[partition] = silence
            if silence > _STALL_SECONDS:
                raise KafkaFailure(f"the leader of {partition} does not answer our fetches")

    def positions(self) -> Offsets:
        """The consumer's own are further on while we hold messages, but they skip markers."""
        if self._rest or self._unopened:
            return dict(self._next)
        held = {partition: self._next[partition] for partition in self._paused}
        return internals.positions(self._consumer) | held

    def close(self) -> None:
        self._consumer.close()


class _GroupMember(ConsumerRebalanceListener):  # type: ignore[misc]
    """Drives the consumer's coordinator itself, because `KafkaConsumer.poll` loses the result of
    a join that ends between two polls, and the member then waits for ever.
    """

    def __init__(self, settings: _Settings, topics: Sequence[str]) -> None:
        self._assignment: protocols.Assignment | None = None
        self._consumer = KafkaConsumer(
            **settings, partition_assignment_strategy=[RangePartitionAssignor]
        )
        self._joining: Future[bool] | None = None
        self._join_again = settings["group_instance_id"] is not None
        try:
            self._consumer.subscribe(list(topics), listener=self)
            self._consumer.topics()  # a leader that lacks metadata assigns nothing
        except Exception:
            self._consumer.close()
            raise

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        """Runs on the client's I/O thread, where it must not wait for the broker."""
        membership = self._consumer.group_metadata()
        if membership.member_id:  # the broker does not fence the offsets of a nameless member
            self._assignment = protocols.Assignment(
                frozenset(Partition(*p) for p in assigned), membership
            )

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self._assignment = None

    on_partitions_lost = on_partitions_revoked

    def poll(self, seconds: float) -> protocols.Assignment | None:
        coordinator = internals.coordinator(self._consumer)
        if self._joining is None and (self._assignment is None or coordinator.need_rejoin()):
            self._assignment = None
            coordinator.request_rejoin()
            self._joining = in_background(coordinator.ensure_active_group)
        if self._joining is not None:
            if not wait([self._joining], seconds).done:
                return None
            joined, self._joining = self._joining, None
            joined.result()
            if self._join_again:
                self._join_again, self._assignment = False, None
        if internals.is_fenced(self._consumer):
            raise protocols.Fenced
        coordinator.poll_heartbeat()
        return self._assignment

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Committed]:
        wanted = [TopicPartition(*partition) for partition in partitions]
        found = internals.coordinator(self._consumer).fetch_committed_offsets(
            wanted, protocols.STABLE_SECONDS * 1000
        )
        return {Partition(*p): Committed(at.offset, at.metadata or "") for p, at in found.items()}

    def close(self) -> None:
        with closing(self._consumer):
            internals.leave(self._consumer)


class _Producer:
    def __init__(self, settings: _Settings, transactional_id: str | None) -> None:
        self._refusals: list[protocols.Refused] = []
        self._producer = internals.bulk_producer(
            self._refusals,
            **settings,
            transactional_id=transactional_id,
            transaction_timeout_ms=int(protocols.TRANSACTION_SECONDS * 1000),
            max_block_ms=int(protocols.FAILOVER_SECONDS * 1000),
            batch_size=256 << 10,
            linger_ms=50,
        )
        self._sent: list[Any] = []
        if transactional_id:
            try:
                self._producer.init_transactions()
            except Exception:
                self.close()
                raise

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
        with self._first_cause():
            if not timestamps:
                self._sent += internals.send(
                    self._producer, topic, keys, values, partition, headers
                )
                return
            number = None if partition == ANY else partition
            try:
                columns = repeat(topic), values, keys, headers, repeat(number), timestamps
                self._sent += map(self._producer.send, *columns, strict=False)
            except errors.MessageSizeTooLargeError as error:
                raise unwritable(topic, error.errno) from None

    def flush(self) -> None:
        with self._first_cause():
            self._producer.flush(protocols.FAILOVER_SECONDS)
            sent, self._sent = self._sent, []
            for future in sent:
                future.get(0)

    def send_offsets(
        self, offsets: Offsets, assignment: protocols.Assignment, metadata: str = ""
    ) -> None:
        listed = {TopicPartition(*p): OffsetAndMetadata(at, metadata) for p, at in offsets.items()}
        with self._first_cause():
            self._producer.send_offsets_to_transaction(listed, assignment.membership)

    def commit(self) -> None:
        self.flush()  # by itself it would commit even though a batch had expired
        self._producer.commit_transaction()

    @contextmanager
    def _first_cause(self) -> Iterator[None]:
        """Once a record is refused every call fails, for reasons that look as if they may pass."""
        try:
            yield
        except Exception as error:
            raise next(iter(self._refusals), error) from None

    def close(self) -> None:
        internals.abandon(self._producer)


def _spelled(topic_id: object) -> str:
    """As Kafka's own tools print it."""
    raw = UUID(str(topic_id)).bytes if topic_id else b""
    return base64.urlsafe_b64encode(raw).decode().rstrip("=") if any(raw) else ""


class _Admin(RetryingAdmin):
    def __init__(self, settings: _Settings, seen: set[str]) -> None:
        super().__init__(seen)
        _LAST_ERROR.text = ""
        try:
            self._admin = KafkaAdminClient(**settings)
        except errors.KafkaError as failure:
            cause = _LAST_ERROR.text or str(failure)
            # It often sees the broker hang up before it reads why a login was refused.
            named = any(word in cause.lower() for word in (*_CAUSES, "econnrefused"))
            if "sasl_mechanism" in settings and not named:
                cause += " (with SASL this often means that authentication failed)"
            raise KafkaFailure(cause) from None

    def _translate(self, error: Exception) -> Exception:
        return _failure(error)

    def _refresh(self) -> None:
        internals.forget_leaders(self._admin)

    def _describe(self, topics: list[str]) -> dict[str, TopicInfo]:
        found = {}
        for topic in self._admin.describe_topics(topics):
            if partitions := topic["partitions"]:
                replicas = min(len(partition["replica_nodes"]) for partition in partitions)
                id = _spelled(topic.get("topic_id"))
                found[topic["name"]] = TopicInfo(id, len(partitions), replicas)
            elif (error := errors.for_code(topic["error_code"])) not in _ABSENT:
                raise error(topic["name"])
        return found

    def _broker_settings(self) -> dict[str, str]:
        broker = random.choice(self._admin.describe_cluster()["brokers"])["broker_id"]
        resource = ConfigResource("broker", str(broker), [DEFAULT_REPLICAS])
        return internals.settings_of(self._admin, resource, broker)

    def _create(self, topic: str, partitions: int, replicas: int, settings: dict[str, str]) -> None:
        new = {"num_partitions": partitions, "replication_factor": replicas, "configs": settings}
        with suppress(errors.TopicAlreadyExistsError):
            self._admin.create_topics({topic: new})

    def _topic_settings(self, topic: str) -> dict[str, str]:
        return internals.settings_of(self._admin, ConfigResource("topic", topic))

    def _offsets(self, partitions: Collection[Partition], when: int, stable: bool) -> Offsets:
        specs = {TopicPartition(*partition): when for partition in partitions}
        level = "read_committed" if stable else "read_uncommitted"
        found = {}
        with suppress(errors.KafkaError):
            found = self._admin.list_partition_offsets(specs, level, ATTEMPT_SECONDS * 1000)
        return {Partition(*partition): at.offset if at else -1 for partition, at in found.items()}

    def _trim(self, partition: Partition, offset: int) -> None:
        with suppress(errors.RequestTimedOutError):
            self._admin.delete_records({TopicPartition(*partition): offset}, TRIM_SECONDS * 1000)

    def close(self) -> None:
        self._admin.close()
