"""kafka-python's consumer, producer and admin client, as the port wants them."""

import logging
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaAdminClient, KafkaConsumer, errors
from kafka.admin import ConfigResource
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.structs import OffsetAndMetadata, TopicPartition

from stream_nb.config import Config
from stream_nb.kafka import port
from stream_nb.kafka.clients.deadlines import in_background, with_deadlines
from stream_nb.kafka.clients.kafka_python import bulk
from stream_nb.kafka.clients.offsets import ATTEMPT_SECONDS, OffsetLookup
from stream_nb.kafka.clients.properties import PASSWORD_MECHANISMS, resolve, tls_context, wrong
from stream_nb.kafka.port import CALL_SECONDS, Assignment, Batch, KafkaFailure, Offsets, Partition

_Settings = dict[str, Any]

_COLUMNS = port.Columns(*(partial(map, itemgetter(field)) for field in range(6)))
_SHARED = {
    "client.id": "client_id",
    "security.protocol": "security_protocol",
    "sasl.mechanism": "sasl_mechanism",
    "sasl.username": "sasl_plain_username",
    "sasl.password": "sasl_plain_password",
}
_GROUP = ("session.timeout.ms", "heartbeat.interval.ms", "max.poll.interval.ms")
_OTHERS = (
    "client.rack",
    "compression.type",
    "enable.ssl.certificate.verification",
    "ssl.ca.location",
    "ssl.certificate.location",
    "ssl.endpoint.identification.algorithm",
    "ssl.key.location",
    "ssl.key.password",
)
_BATCH_BYTES = 16 << 20  # roughly, so that large events do not make a batch huge
_CAUSES = ("authentication", "certificate")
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


class KafkaPython:
    def __init__(self, config: Config) -> None:
        given = resolve(config)
        for key in given.keys() - {*_SHARED, *_GROUP, *_OTHERS}:
            raise wrong(key, "kafka-python cannot honour this key; librdkafka may (kafka.client)")
        if given.get("sasl.mechanism", "PLAIN") not in PASSWORD_MECHANISMS:
            raise wrong("sasl.mechanism", f"write one of {', '.join(PASSWORD_MECHANISMS)}")
        self._settings = {
            "bootstrap_servers": config.kafka.bootstrap_servers.split(","),
            "bootstrap_timeout_ms": int(CALL_SECONDS * 500),
            "reconnect_backoff_max_ms": 1000,
            "retry_backoff_ms": 10,  # or back-to-back transactions sleep for 100 ms
            **{name: given[key] for key, name in _SHARED.items() if key in given},
        }
        if "SSL" in given.get("security.protocol", ""):
            context = tls_context(given)
            self._settings |= {"ssl_context": context, "ssl_check_hostname": context.check_hostname}
        self._consumer = {
            **self._settings,
            **_QUIET,
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "isolation_level": "read_committed",
            "client_rack": given.get("client.rack", ""),
        }
        self._group = {key.replace(".", "_"): int(given[key]) for key in _GROUP if key in given}
        compression = given.get("compression.type", "none")
        self._compression = None if compression == "none" else compression

    def admin(self) -> port.Admin:
        return _guarded(partial(_Admin, self._settings))

    def reader(self) -> port.Reader:
        return _guarded(partial(_Reader, self._consumer))

    def group(self, name: str, topics: Sequence[str]) -> port.Group:
        settings = {**self._consumer, **self._group, "group_id": name}
        return _guarded(partial(_Group, settings, topics))

    def writer(self, transactional_id: str | None) -> port.Writer:
        settings = {**self._settings, **_QUIET, "compression_type": self._compression}
        return _guarded(partial(_Writer, settings, transactional_id))


_guarded = partial(with_deadlines, close_at_once=True)

_LASTING = (
    errors.AuthorizationError,
    errors.MessageSizeTooLargeError,
    errors.InvalidSessionTimeoutError,
)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except _LASTING as error:
        raise port.Refused(str(error)) from None
    except Exception as error:  # in a bad state it also raises Python's own kinds
        raise KafkaFailure(str(error) or type(error).__name__) from None


class _Reader:
    batch_size = 4_000

    @_translated()
    def __init__(self, settings: _Settings) -> None:
        self._consumer = bulk.bulk_consumer(
            **settings,
            fetch_max_wait_ms=100,
            fetch_max_bytes=8 << 20,
            max_partition_fetch_bytes=4 << 20,
        )
        self._next: Offsets = {}  # after the last message that was handed out
        self._unopened: deque[Any] = deque()
        self._rest: list[bulk.Message] = []  # of the batch that was opened last

    @_translated()
    def assign(self, offsets: Offsets) -> None:
        self._next, self._unopened, self._rest = dict(offsets), deque(), []
        self._consumer.assign([TopicPartition(*partition) for partition in offsets])
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    @_translated()
    def poll(self, seconds: float) -> Batch:
        messages: list[bulk.Message] = []
        size = 0
        while len(messages) < self.batch_size and size < _BATCH_BYTES:
            if not self._rest and not self._open_next(0 if messages else seconds):
                break
            room = self.batch_size - len(messages)
            taken, self._rest = self._rest[:room], self._rest[room:]
            if taken:
                *_, topic, number, offset = taken[-1]
                self._next[Partition(topic, number)] = offset + 1
                size += len(taken) * len(taken[-1][1] or b"")
            messages += taken
        return Batch(messages, _COLUMNS)

    def _open_next(self, seconds: float) -> bool:
        if not self._unopened:
            self._next = self.positions()
            self._unopened.extend(chain.from_iterable(self._consumer.poll(seconds * 1000).values()))
        if not self._unopened:
            return False
        record = self._unopened.popleft()
        self._rest = bulk.opened(record, self._next[Partition(record.topic, record.partition)])
        return True

    @_translated()
    def positions(self) -> Offsets:
        """The consumer's own are further on while we hold messages, but they skip markers."""
        if self._rest or self._unopened:
            return dict(self._next)
        return {p: self._consumer.position(TopicPartition(*p), 0) for p in self._next}

    def close(self) -> None:
        self._consumer.close()


class _Group(ConsumerRebalanceListener):  # type: ignore[misc]
    """Drives the consumer's coordinator itself, because `KafkaConsumer.poll` loses the result of
    a join that ends between two polls, and the member then waits for ever.
    """

    @_translated()
    def __init__(self, settings: _Settings, topics: Sequence[str]) -> None:
        self._assignment: Assignment | None = None
        self._consumer = KafkaConsumer(
            **settings, partition_assignment_strategy=[RangePartitionAssignor]
        )
        self._consumer.subscribe(list(topics), listener=self)
        self._consumer.topics()  # a leader that lacks metadata assigns nothing
        self._joining: Future[bool] | None = None

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        """Runs on the client's I/O thread, where it must not wait for the broker."""
        membership = self._consumer.group_metadata()
        if membership.member_id:  # the broker does not fence the offsets of a nameless member
            self._assignment = Assignment(frozenset(Partition(*p) for p in assigned), membership)

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self._assignment = None

    on_partitions_lost = on_partitions_revoked

    @_translated()
    def poll(self, seconds: float) -> Assignment | None:
        coordinator = self._consumer._coordinator
        if self._joining is None and (self._assignment is None or coordinator.need_rejoin()):
            self._assignment = None
            coordinator.request_rejoin()
            self._joining = in_background(coordinator.ensure_active_group)
        if self._joining is not None:
            if not wait([self._joining], seconds).done:
                return None
            joined, self._joining = self._joining, None
            joined.result()
        coordinator.poll_heartbeat()
        return self._assignment

    @_translated()
    def committed(self, partitions: Collection[Partition]) -> Offsets:
        found = {p: self._consumer.committed(TopicPartition(*p)) for p in partitions}
        return {partition: offset for partition, offset in found.items() if offset is not None}

    def close(self) -> None:
        self._consumer.close()


class _Writer:
    @_translated()
    def __init__(self, settings: _Settings, transactional_id: str | None) -> None:
        self._producer = bulk.bulk_producer(
            **settings,
            transactional_id=transactional_id,
            transaction_timeout_ms=int(port.TRANSACTION_SECONDS * 1000),
            max_block_ms=int(CALL_SECONDS * 1000),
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
        if headers is None:
            self._sent += bulk.send(self._producer, topic, keys, values, partition)
        else:
            columns = repeat(topic), values, keys, headers, repeat(partition)
            self._sent += map(self._producer.send, *columns)

    @_translated()
    def flush(self) -> None:
        self._producer.flush(CALL_SECONDS)
        sent, self._sent = self._sent, []
        for future in sent:
            future.get(0)

    @_translated()
    def send_offsets(self, offsets: Offsets, assignment: Assignment) -> None:
        listed = {TopicPartition(*p): OffsetAndMetadata(offset) for p, offset in offsets.items()}
        self._producer.send_offsets_to_transaction(listed, assignment.membership)

    def commit(self) -> None:
        self.flush()  # by itself it would commit even though a batch had expired
        with _translated():
            self._producer.commit_transaction()

    def close(self) -> None:
        bulk.abandon(self._producer)


class _Admin(OffsetLookup):
    def __init__(self, settings: _Settings) -> None:
        _LAST_ERROR.text = ""
        try:
            with _translated():
                self._admin = KafkaAdminClient(**settings)
        except KafkaFailure as failure:
            cause = _LAST_ERROR.text or str(failure)
            # It often sees the broker hang up before it reads why a login was refused.
            named = any(word in cause.lower() for word in (*_CAUSES, "econnrefused"))
            if "sasl_mechanism" in settings and not named:
                cause += " (with SASL this often means that authentication failed)"
            raise KafkaFailure(cause) from None

    @_translated()
    def partition_counts(self) -> dict[str, int]:
        topics = self._admin.describe_topics()
        return {topic["name"]: len(topic["partitions"]) for topic in topics if topic["partitions"]}

    @_translated()
    def create_topic(self, topic: str, partitions: int, settings: Mapping[str, str]) -> None:
        with suppress(errors.TopicAlreadyExistsError):
            self._admin.create_topics(
                {topic: {"num_partitions": partitions, "configs": dict(settings)}}
            )

    @_translated()
    def topic_settings(self, topic: str) -> dict[str, str]:
        answer = self._admin.describe_configs([ConfigResource("topic", topic)], False, "all")
        return {name: entry["value"] for name, entry in answer["topic"][topic].items()}

    @_translated()
    def _ask(self, partitions: Collection[Partition], when: int, stable: bool) -> Offsets:
        specs = {TopicPartition(*partition): when for partition in partitions}
        level = "read_committed" if stable else "read_uncommitted"
        found = self._admin.list_partition_offsets(specs, level, ATTEMPT_SECONDS * 1000)
        return {Partition(*partition): at.offset if at else -1 for partition, at in found.items()}

    @_translated()
    def trim(self, partition: Partition, offset: int) -> None:
        self._admin.delete_records({TopicPartition(*partition): offset})

    def close(self) -> None:
        self._admin.close()
