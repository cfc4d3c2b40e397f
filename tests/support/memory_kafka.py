"""Kafka in memory, on a clock that only calls move. It passes the clients' contract tests.

It has transactions, consumer groups and their timeouts. A `MemoryClient` stands for one process,
and its `on_call` can make any call fail, crash the process, or freeze it.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import wraps
from itertools import count
from operator import attrgetter
from typing import NamedTuple

from kafka.partitioner.default import murmur2

from stream_nb.kafka import protocols
from stream_nb.kafka.protocols import (
    ANY,
    Assignment,
    Committed,
    Fenced,
    KafkaFailure,
    Messages,
    Partition,
    Refused,
    TopicInfo,
)

SESSION_SECONDS, MAX_POLL_SECONDS, CALL_SECONDS = 10, 60, 0.002
DEFAULT_SETTINGS = {
    "cleanup.policy": "delete",
    "retention.ms": "604800000",
    "retention.bytes": "-1",
    "max.message.bytes": "1048588",
}


class FakeClock:
    def __init__(self):
        self.now = 0.0

    def monotonic(self):
        return self.now

    def time(self):
        return 1_800_000_000 + self.now

    def sleep(self, seconds):
        self.now += seconds


class Crash(BaseException):
    """The process is killed."""


@dataclass
class Transaction:
    began: float
    state: str = "open"  # then committed or aborted
    firsts: dict = field(default_factory=dict)  # its first offset in each partition
    offsets: dict = field(default_factory=dict)  # by group and partition


class Stored(NamedTuple):
    key: bytes | None
    value: bytes | None
    timestamp: int
    topic: str
    number: int
    offset: int
    headers: list | None
    transaction: Transaction | None


def _header(headers, name):
    return [dict(each or ()).get(name) for each in headers]


def _in_columns(found):
    return Messages(*(list(map(attrgetter(name), found)) for name in Stored._fields[:7]), _header)


@dataclass
class Log:
    first: int = 0
    records: list = field(default_factory=list)  # None is a marker, or was compacted away


@dataclass
class Group:
    members: list = field(default_factory=list)
    generation: int = 0
    rejoined: set | None = None  # None unless it is rebalancing


class MemoryKafka:
    def __init__(self):
        self.clock, self.poll_records = FakeClock(), protocols.POLL_RECORDS
        self.logs, self.settings = {}, {}
        self.ids, self.replicas, self._serials = {}, {}, count(1)
        self.groups, self.offsets = defaultdict(Group), {}  # `Committed`, by group and partition
        self.producers = {}  # the newest under each transactional id

    def create(self, topic, partitions=1, settings=(), replicas=1):
        if topic not in self.settings:
            self.settings[topic] = DEFAULT_SETTINGS | dict(settings)
            self.ids[topic], self.replicas[topic] = f"id-{next(self._serials)}", replicas
            self.widen(topic, partitions)

    def widen(self, topic, partitions):
        for number in range(partitions):
            self.logs.setdefault(Partition(topic, number), Log())
        for group in self.groups.values():
            if any(topic in member.topics for member in group.members):
                group.rejoined = group.rejoined or set()

    def delete(self, topic):
        del self.settings[topic]
        self.logs = {p: log for p, log in self.logs.items() if p.topic != topic}
        self.offsets = {key: at for key, at in self.offsets.items() if key[1].topic != topic}

    def partitions(self, topic):
        return sorted(partition for partition in self.logs if partition.topic == topic)

    def log(self, partition):
        if partition not in self.logs:
            raise KafkaFailure(f"{partition} does not exist")
        return self.logs[partition]

    def append(self, topic, key, value, number=ANY, timestamp=None, headers=None, within=None):
        width = len(self.partitions(topic)) or 1
        if number == ANY:
            number = (murmur2(key) & 0x7FFFFFFF if key else int(self.clock.now * 1e3)) % width
        records, settings = self.log(Partition(topic, number)).records, self.settings[topic]
        if len(value or b"") > int(settings["max.message.bytes"]):
            raise Refused("the record is too large")
        if timestamp is None or settings.get("message.timestamp.type") == "LogAppendTime":
            timestamp = int(self.clock.time() * 1000)
        if within:
            within.firsts.setdefault(Partition(topic, number), len(records))
        records.append(Stored(key, value, timestamp, topic, number, len(records), headers, within))

    def committed(self, topic):
        """What a `read_committed` consumer would read."""
        return [
            record
            for partition in self.partitions(topic)
            for record in self.logs[partition].records[
                self.logs[partition].first : self.stable_end(partition)
            ]
            if _visible(record)
        ]

    def compact(self, topic):
        newest = {(record.number, record.key): record for record in self.committed(topic)}
        for record in self.committed(topic):
            if newest[record.number, record.key] is not record:
                self.logs[Partition(topic, record.number)].records[record.offset] = None

    def open_transactions(self):
        return [
            producer.transaction for producer in self.producers.values() if producer.transaction
        ]

    def stable_end(self, partition):
        end = len(self.log(partition).records)
        return min([end, *(each.firsts.get(partition, end) for each in self.open_transactions())])

    def tick(self, seconds):
        """Let time pass, and time out transactions and members."""
        self.clock.sleep(seconds)
        now = self.clock.now
        for producer in list(self.producers.values()):
            transaction = producer.transaction
            if transaction and now - transaction.began > protocols.TRANSACTION_SECONDS:
                producer.fence()
        for group in self.groups.values():
            for member in list(group.members):
                if member.client.running:
                    member.heard = now
                if now - member.heard > SESSION_SECONDS or now - member.polled > MAX_POLL_SECONDS:
                    member.leave()

    def client(self):
        return MemoryClient(self)


def _visible(record):
    return record and (record.transaction is None or record.transaction.state == "committed")


def call(method):
    """A call to the broker: it takes a moment, and may meet a fault."""

    @wraps(method)
    def called(self, *args, **options):
        self.client.on_call(method.__name__)
        self.kafka.tick(CALL_SECONDS)
        return method(self, *args, **options)

    return called


class MemoryClient:
    def __init__(self, kafka):
        self.kafka, self.client = kafka, self
        self.running = True  # else the process is frozen or dead, and sends no heartbeats
        self.on_call = lambda name: None

    @call
    def admin(self):
        return _Admin(self)

    @call
    def consumer(self):
        return _Consumer(self)

    @call
    def group(self, name, topics, instance_id=None):
        return _Member(self, name, topics, instance_id)

    @call
    def producer(self, transactional_id):
        return _Producer(self, transactional_id)


class _Connection:
    def __init__(self, client):
        self.client, self.kafka = client, client.kafka

    def close(self):
        pass


class _Admin(_Connection):
    @call
    def describe(self, topics):
        kafka = self.kafka
        return {
            topic: TopicInfo(kafka.ids[topic], len(kafka.partitions(topic)), kafka.replicas[topic])
            for topic in topics
            if topic in kafka.settings
        }

    @call
    def default_replicas(self):
        return 1

    @call
    def create_topic(self, topic, partitions, replicas, settings):
        self.kafka.create(topic, partitions, settings, replicas or 1)

    @call
    def topic_settings(self, topic):
        return dict(self.kafka.settings[topic])

    @call
    def first_offsets(self, partitions):
        return {partition: self.kafka.log(partition).first for partition in partitions}

    @call
    def end_offsets(self, partitions, stable=False):
        end = self.kafka.stable_end if stable else lambda p: len(self.kafka.log(p).records)
        return {partition: end(partition) for partition in partitions}

    @call
    def offsets_at(self, partitions, milliseconds):
        return {
            partition: record.offset
            for partition in partitions
            for record in reversed(self.kafka.log(partition).records)
            if record and record.timestamp >= milliseconds
        }

    @call
    def trim(self, partition, offset):
        log = self.kafka.log(partition)
        log.first = max(log.first, offset)


class _Consumer(_Connection):
    def __init__(self, client):
        super().__init__(client)
        self._positions, self._paused = {}, set()

    def assign(self, offsets):
        self._positions, self._paused = dict(offsets), set()

    @call
    def pause(self, partitions):
        self._paused = set(partitions)

    def positions(self):
        return dict(self._positions)

    @call
    def poll(self, seconds):
        found = []
        for partition, offset in list(self._positions.items()):
            log, end = self.kafka.log(partition), self.kafka.stable_end(partition)
            if not log.first <= offset <= len(log.records):
                raise KafkaFailure(f"offset {offset} of {partition} is out of range")
            while (
                partition not in self._paused
                and offset < end
                and len(found) < self.kafka.poll_records
            ):
                found += filter(_visible, [log.records[offset]])
                offset += 1
            self._positions[partition] = offset
        if self._positions:  # another partition goes first next time
            first = next(iter(self._positions))
            self._positions[first] = self._positions.pop(first)
        self.kafka.tick(0 if found else seconds)
        return _in_columns(found)


class _Member(_Connection):
    def __init__(self, client, name, topics, instance_id):
        super().__init__(client)
        self.name, self.topics, self.group = name, topics, self.kafka.groups[name]
        self.heard = self.polled = self.kafka.clock.now
        self.assignment, self.instance_id, self.fenced = None, instance_id, False

    @call
    def poll(self, seconds):
        group = self.group
        self.heard = self.polled = self.kafka.clock.now
        if self.fenced:
            raise Fenced
        if self not in group.members and not self._replace():
            group.members.append(self)
            group.rejoined = group.rejoined or set()
        if group.rejoined is not None:
            group.rejoined.add(self)
            self.assignment = None
            if group.rejoined.issuperset(group.members):
                self._assign()
        self.kafka.tick(seconds)
        return self.assignment

    @call
    def committed(self, partitions):
        wanted = {(self.name, partition) for partition in partitions}
        while any(wanted & each.offsets.keys() for each in self.kafka.open_transactions()):
            self.kafka.tick(1)
        return {key[1]: offset for key, offset in self.kafka.offsets.items() if key in wanted}

    def close(self):
        if self.client.running:
            self.leave()

    def leave(self):
        if self in self.group.members:
            self.group.members.remove(self)
            self.group.rejoined = self.group.rejoined or set()

    def _replace(self):
        """Take the place of a member with our instance id, which needs no rebalance."""
        group = self.group
        for place, old in enumerate(group.members):
            if self.instance_id and old.instance_id == self.instance_id:
                old.fenced, group.members[place] = True, self
                if group.rejoined is None:
                    self.assignment = old.assignment._replace(membership=(self, group.generation))
                return True
        return False

    def _assign(self):
        """By ranges, so that each member has the same numbers in every topic."""
        group = self.group
        group.generation, group.rejoined = group.generation + 1, None
        for place, member in enumerate(group.members):
            owned = [
                partition
                for topic in self.topics
                for partitions in [self.kafka.partitions(topic)]
                for partition in partitions
                if partition.number * len(group.members) // len(partitions) == place
            ]
            member.assignment = Assignment(frozenset(owned), (member, group.generation))


class _Producer(_Connection):
    def __init__(self, client, transactional_id):
        super().__init__(client)
        self.transaction, self._failure = None, None
        if transactional_id:
            if earlier := self.kafka.producers.get(transactional_id):
                earlier.fence()
            self.kafka.producers[transactional_id] = self

    def fence(self):
        self._failure = KafkaFailure("the producer is fenced")
        self._end("aborted")

    @call
    def begin(self):
        self._check()
        assert self.transaction is None
        self.transaction = Transaction(self.kafka.clock.now)

    @call
    def send(self, topic, keys, values, partition=ANY, headers=(), timestamps=()):
        self._check()
        for at, (key, value) in enumerate(zip(keys, values, strict=True)):
            own = headers[at] if headers else None
            stamp = timestamps[at] if timestamps else None
            self.kafka.append(topic, key, value, partition, stamp, own, self.transaction)

    @call
    def flush(self):
        self._check()

    @call
    def send_offsets(self, offsets, assignment, metadata=""):
        self._check()
        member, generation = assignment.membership
        if member.fenced:
            raise Fenced
        if member not in member.group.members or generation != member.group.generation:
            raise KafkaFailure("the group generation is over")
        self.transaction.offsets |= {
            (member.name, p): Committed(offset, metadata) for p, offset in offsets.items()
        }

    @call
    def commit(self):
        self._check()
        self.kafka.offsets |= self.transaction.offsets
        self._end("committed")
        self.client.on_call("committed")  # the answer may be lost

    def _check(self):
        if self._failure:
            raise self._failure

    def _end(self, state):
        if transaction := self.transaction:
            transaction.state, self.transaction = state, None
            for partition in transaction.firsts.keys() & self.kafka.logs.keys():
                self.kafka.logs[partition].records.append(None)
