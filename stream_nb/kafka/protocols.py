"""All that the service asks of a Kafka client.

Group membership is apart from reading. One `Consumer` therefore serves every topic, a rebalance can
only be noticed between transactions, and not polling is all it takes to slow down.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import iadd, itemgetter
from typing import Any, NamedTuple, Protocol

from stream_nb.errors import StreamNBError

CONNECT_SECONDS = 3.0  # then another broker is tried
METADATA_SECONDS = 2.0  # how soon a new partition, or the successor of a silent leader, is noticed
CALL_SECONDS = 10.0  # the longest wait for the broker's answer
FAILOVER_SECONDS = 15.0  # Kafka replaces a dead leader after 9 s, or 12 s if it was the controller
TRANSACTION_SECONDS = 10.0  # then the broker aborts it
STABLE_SECONDS = 30.0  # outlasts a dead replica's open transaction and the broker's sweep for it
POLL_RECORDS = 4_000  # the most in one poll
ANY = -1  # in place of a partition


class KafkaFailure(StreamNBError):
    """Something that may pass. The service starts over from what is committed."""


class LoginFailure(KafkaFailure):
    def __init__(self, cause: str) -> None:
        super().__init__(f"cannot get a token to log in to Kafka: {cause}")


class Refused(StreamNBError):
    """The broker said no, and would again: a missing ACL, or a record over a topic's limit."""


class Fenced(Refused):
    def __init__(self) -> None:
        super().__init__(
            "another process has joined the group with the same kafka.instance_id, "
            "and takes this one's place. Give each replica an id of its own."
        )


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}:{self.number}"


class TopicInfo(NamedTuple):
    id: str  # new whenever the topic is made again; "" if the broker has no ids
    partitions: int
    replicas: int


class Committed(NamedTuple):
    offset: int
    metadata: str


Offsets = dict[Partition, int]
Blobs = Sequence[bytes | None]
Headers = Sequence[list[tuple[str, bytes]]]  # for each record


HeaderReader = Callable[[Sequence[Any], str], list[bytes | None]]


@dataclass(slots=True)
class Messages:
    """Polled messages, in columns."""

    keys: list[bytes | None]
    values: list[bytes | None]
    timestamps: list[int]
    topics: list[str]
    numbers: list[int]  # of the partitions
    offsets: list[int]
    headers: list[Any]  # still unread, in a form that only the client's `read_header` knows
    read_header: HeaderReader

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def concat(cls, parts: Sequence[Messages]) -> Messages:
        """At least one, all from the same client."""
        if len(parts) == 1:
            return parts[0]
        columns = zip(*(part._columns() for part in parts), strict=True)
        joined: list[Any] = [reduce(iadd, each, []) for each in columns]
        return cls(*joined, parts[0].read_header)  # type: ignore[call-arg]

    def after(self, count: int) -> Messages:
        return self._each(itemgetter(slice(count, None)))

    def first(self, count: int) -> Messages:
        return self._each(itemgetter(slice(count)))

    def take(self, positions: Sequence[int]) -> Messages:
        return self._each(lambda column: list(map(column.__getitem__, positions)))

    def header(self, name: str) -> list[bytes | None]:
        """Each message's last header of that name."""
        return self.read_header(self.headers, name)

    def places(self) -> list[tuple[Partition, int]]:
        """Each message's partition and offset."""
        partitions = map(Partition, self.topics, self.numbers, strict=True)
        return list(zip(partitions, self.offsets, strict=True))

    def first_offsets(self) -> Offsets:
        """Of each partition that has a message."""
        partitions = zip(self.topics[::-1], self.numbers[::-1], strict=True)
        found = dict(zip(partitions, self.offsets[::-1], strict=True))
        return {Partition(*partition): offset for partition, offset in found.items()}

    def _columns(self) -> tuple[list[Any], ...]:
        where = self.topics, self.numbers, self.offsets
        return self.keys, self.values, self.timestamps, *where, self.headers

    def _each(self, change: Callable[[list[Any]], Any]) -> Messages:
        return Messages(*map(change, self._columns()), self.read_header)  # type: ignore[call-arg]


class Closable(Protocol):
    def close(self) -> None:
        """Never raises, and soon gives up on a broker that is away."""


class Consumer(Closable, Protocol):
    """Reads committed records from given offsets. It never skips: a deleted offset is a failure."""

    def assign(self, offsets: Offsets) -> None: ...

    def pause(self, partitions: Collection[Partition]) -> None:
        """Stop fetching these, and go on with all others. A few more messages may still come."""

    def poll(self, seconds: float) -> Messages:
        """Return what is at hand, waiting only if nothing is."""

    def positions(self) -> Offsets:
        """The next offset of each partition, past any transaction markers."""


class Assignment(NamedTuple):
    partitions: frozenset[Partition]
    membership: Any  # the group generation that granted them; the broker fences any older one


class GroupMember(Closable, Protocol):
    """Membership of a consumer group, with the range assignor."""

    def poll(self, seconds: float) -> Assignment | None:
        """None while the group rebalances, and a new object afterwards."""

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Committed]:
        """Waits until no open transaction holds offsets for them. Leaves out those with none."""


class Producer(Closable, Protocol):
    """After any failure it is of no more use: close it and make another."""

    def begin(self) -> None: ...

    def send(
        self,
        topic: str,
        keys: Blobs,
        values: Blobs,
        partition: int = ANY,
        headers: Headers = (),
        timestamps: Sequence[int] = (),
    ) -> None:
        """Without `partition`, keys are placed as Java's client places them.

        `timestamps`, in milliseconds, need `headers`. Without them, records are dated now.
        """

    def flush(self) -> None:
        """Wait until every record is delivered."""

    def send_offsets(self, offsets: Offsets, assignment: Assignment, metadata: str = "") -> None:
        """`metadata` is stored with each offset. Brokers allow 4,096 bytes by default."""

    def commit(self) -> None: ...


class Admin(Closable, Protocol):
    def describe(self, topics: Collection[str]) -> dict[str, TopicInfo]:
        """Leaves out those that do not exist, or that no ACL lets us see."""

    def default_replicas(self) -> int | None:
        """The broker's default replication factor, if we may know it."""

    def create_topic(
        self, topic: str, partitions: int, replicas: int | None, settings: Mapping[str, str]
    ) -> None:
        """None is the broker's default. A topic that exists is left as it is."""

    def topic_settings(self, topic: str) -> dict[str, str]: ...

    def first_offsets(self, partitions: Collection[Partition]) -> Offsets: ...

    def end_offsets(self, partitions: Collection[Partition], stable: bool = False) -> Offsets:
        """Past the records of open transactions, or with `stable` before the first of them.

        Like `first_offsets`, it answers for every partition or fails.
        """

    def offsets_at(self, partitions: Collection[Partition], milliseconds: int) -> Offsets:
        """The first record at or after that time. Leaves out partitions that have none."""

    def trim(self, partition: Partition, offset: int) -> None: ...


class Client(Protocol):
    def admin(self) -> Admin:
        """Makes contact, so it fails while no broker answers."""

    def consumer(self) -> Consumer: ...

    def group(
        self, name: str, topics: Sequence[str], instance_id: str | None = None
    ) -> GroupMember:
        """With `instance_id` it takes the place of the last member with that id at once.

        That member, if it still lives, is `Fenced`. Its partitions may be out of date, so the
        new one joins twice: if it leads the group, the second join assigns them afresh.
        """

    def producer(self, transactional_id: str | None) -> Producer:
        """A new producer ends any open transaction under the same id. None: no transactions."""
