"""The input partitions that this replica owns, and how far it has come in each."""

import logging
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from stream_nb.columns.batch import Batch
from stream_nb.config import Config
from stream_nb.engine.read_ahead import ReadAhead
from stream_nb.errors import StreamNBError
from stream_nb.kafka.protocols import (
    POLL_RECORDS,
    Admin,
    Consumer,
    KafkaFailure,
    Messages,
    Offsets,
    Partition,
    TopicInfo,
)
from stream_nb.kafka.topics import partitions_of
from stream_nb.service.message_deserializer import MessageDeserializer
from stream_nb.service.model_log.positions import Position

log = logging.getLogger(__name__)


def input_width(admin: Admin, config: Config) -> int:
    """The input's partition count, once its topics have been checked."""
    found = admin.describe(config.input_topics)
    for topic in config.input_topics:
        if topic not in found:
            raise StreamNBError(
                f"the input topic {topic} does not exist, or no ACL lets us describe it. "
                "Create it (`stream-nb send` does), or correct kafka.input_topics."
            )
    widths = {topic: found[topic].partitions for topic in config.input_topics}
    if (config.labels or config.running_features) and len(set(widths.values())) > 1:
        listed = ", ".join(f"{topic} has {count}" for topic, count in widths.items())
        key = "labels.wait" if config.labels else "running features"
        raise StreamNBError(f"with {key}, input topics need equal partition counts: {listed}")
    return max(widths.values())


def offsets_from(admin: Admin, topics: Sequence[str], start: str | datetime) -> Offsets:
    """Where `kafka.start` points now. A partition that is left out begins at its oldest record."""
    if start == "earliest":
        return {}
    partitions = partitions_of(admin.describe(topics), topics)
    ends = admin.end_offsets(partitions, stable=True)
    if isinstance(start, datetime):
        return ends | admin.offsets_at(partitions, max(0, int(start.timestamp() * 1000)))
    return ends


def positions_of(offsets: Offsets, topics: Mapping[str, TopicInfo]) -> list[Position]:
    if missing := {partition.topic for partition in offsets} - topics.keys():
        raise KafkaFailure(f"the topic {min(missing)} is missing")
    return [Position(p.topic, p.number, topics[p.topic].id, at) for p, at in offsets.items()]


def starting_offsets(
    admin: Admin,
    partitions: Sequence[Partition],
    logged: Mapping[Partition, Position],
    committed: Offsets,
    new: Offsets,
) -> tuple[Offsets, int]:
    """The offsets to read from, and how many records expired before they could be read.

    Each is the further of the model log's and the group's, or with neither the one in `new`.
    """
    firsts, ends = admin.first_offsets(partitions), admin.end_offsets(partitions)
    starts, expired = {}, 0
    for oldest in positions_of(firsts, admin.describe({p.topic for p in partitions})):
        partition, first = oldest.partition, oldest.offset
        known, offset = logged.get(partition), committed.get(partition)
        if known and known.topic_id != oldest.topic_id:
            log.warning("The topic of %s was made anew", partition)
            offset = first if offset is None or offset > ends[partition] else offset
        elif known and (offset is None or offset < known.offset):
            log.warning(
                "The group's offset in %s is gone or set back; going on where the model stopped. "
                "To read records again, use `stream-nb rewind`",
                partition,
            )
            offset = known.offset
        elif offset is None:
            offset = new.get(partition, first)
        if offset < first:
            log.warning(
                "%d records of %s expired before they were read; going on from the oldest",
                first - offset,
                partition,
            )
            expired += first - offset
        elif offset > ends[partition]:
            log.warning("%s has lost records that we had read; going on from its end", partition)
        starts[partition] = min(max(offset, first), ends[partition])
    return starts, expired


class _Poll(NamedTuple):
    messages: Messages
    batch: Batch
    ends: Offsets


class InputQueue:
    """The engine may take only the first part of a batch. The rest is offered again."""

    def __init__(
        self, consumer: Consumer, deserializer: MessageDeserializer, starts: Offsets
    ) -> None:
        self._consumer, self._deserializer = consumer, deserializer
        self.rest: tuple[Messages, Batch] | None = None
        self._unread: Messages | None = None  # polled while Schema Registry was away
        self.ahead = ReadAhead(self._at_hand, lambda: self._has_more)
        self._has_more = False  # the latest poll was full
        self.drained = False  # the poll in hand left nothing more
        self.positions = self.polled = starts  # of the first record not dealt with; not polled
        consumer.assign(starts)

    def peek(self, seconds: float) -> tuple[Messages, Batch]:
        if self.rest is None:
            self.rest = self._next(seconds)
        return self.rest

    def _next(self, seconds: float) -> tuple[Messages, Batch]:
        poll = self.ahead.take() or self._poll(seconds)
        self.drained, self.polled = len(poll.messages) < POLL_RECORDS, poll.ends
        return poll.messages, poll.batch

    def _at_hand(self) -> _Poll | None:
        poll = self._poll(0)
        return poll if poll.messages else None

    def _poll(self, seconds: float) -> _Poll:
        self._has_more = False
        messages = self._unread = self._unread or self._consumer.poll(seconds)
        batch, self._unread = self._deserializer.deserialize(messages), None
        poll = _Poll(messages, batch, self._consumer.positions())
        self._has_more = len(messages) >= POLL_RECORDS
        return poll

    def take(self, count: int) -> None:
        assert self.rest is not None
        messages, batch = self.rest
        if count < len(messages):
            self.rest = messages.after(count), batch.after(count)
            if count:
                self.positions = self.polled | self.rest[0].first_offsets()
        else:
            self.rest, self.positions = None, self.polled
