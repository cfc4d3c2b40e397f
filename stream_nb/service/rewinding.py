"""Moving the service's place in its input, on purpose."""

import time
from contextlib import ExitStack, closing
from datetime import datetime
from uuid import uuid4

from stream_nb.clock import Clock
from stream_nb.config import Config
from stream_nb.errors import ConfigError, StreamNBError
from stream_nb.features.customer_format import LAYOUT_PREFIX
from stream_nb.kafka.consuming import read_to
from stream_nb.kafka.protocols import (
    STABLE_SECONDS,
    Admin,
    Assignment,
    Client,
    Consumer,
    GroupMember,
    Partition,
    Producer,
)
from stream_nb.kafka.topics import (
    ensure_internal_topic,
    open_admin,
    partitions_of,
    replication_factor,
)
from stream_nb.service.inputs import input_width, offsets_from, positions_of
from stream_nb.service.model_log.backup import Tell, keep_current
from stream_nb.service.model_log.entries import ImportEntry, ReportsEntry
from stream_nb.service.model_log.log import append, model_topic
from stream_nb.service.model_log.positions import Progress
from stream_nb.service.stores.bookmarks import as_metadata, bookmarks_of


def rewind(
    config: Config,
    client: Client,
    to: str | datetime,
    start_over: bool,
    clock: Clock = time,
    tell: Tell = lambda _: None,
) -> int:
    """Returns how many records lie ahead. As the group's only member, we fence every replica."""
    with ExitStack() as stack:
        hold, topics = stack.enter_context, config.input_topics
        admin = hold(closing(open_admin(client, config.kafka)))
        input_width(admin, config)
        replicas = replication_factor(admin, config.kafka, topics)
        ensure_internal_topic(admin, model_topic(config.model_topic), replicas)
        found = admin.describe(topics)
        partitions = partitions_of(found, topics)
        member = hold(closing(client.group(config.name, topics)))
        assignment = _join_alone(member, partitions, clock)
        # The model's bookmark stays, so that a lost model is still noticed.
        marks = bookmarks_of(config.model_topic, member.committed(partitions).values())
        metadata = as_metadata({config.model_topic: max(marks, default="")})
        offsets = admin.first_offsets(partitions) | offsets_from(admin, topics, to)
        changelogs = [config.waiting_topic] + [config.features_topic] * bool(
            config.running_features
        )
        if start_over:
            keep_current(config, client, admin, "start-over", tell, clock)
            changelogs += filter(None, [config.output.latest_topic])
            consumer, plain = hold(closing(client.consumer())), hold(closing(client.producer(None)))
            for topic in admin.describe(changelogs):
                _empty(topic, admin, consumer, plain, clock)
        elif config.running_features and to != "latest":
            raise ConfigError("running features would count events twice; add --start-over")
        producer, writer = hold(closing(client.producer(f"{config.name}-{uuid4()}"))), uuid4().hex
        producer.begin()
        if start_over:
            append(producer, config.model_topic, ImportEntry(memoryview(b"")), writer, 1)
        entry = ReportsEntry({}, Progress(None, positions_of(offsets, found)))
        append(producer, config.model_topic, entry, writer, 2)
        producer.send_offsets(offsets, assignment, metadata)
        producer.commit()
        return sum(end - offsets[p] for p, end in admin.end_offsets(partitions).items())


def _join_alone(member: GroupMember, partitions: list[Partition], clock: Clock) -> Assignment:
    """A replica that has just stopped may keep its place until its session times out."""
    deadline = clock.monotonic() + STABLE_SECONDS
    while clock.monotonic() < deadline:
        if (assignment := member.poll(0.1)) and assignment.partitions >= set(partitions):
            return assignment
        clock.sleep(0.05)
    raise StreamNBError("replicas are still running: stop them all, then rewind")


def _empty(topic: str, admin: Admin, consumer: Consumer, producer: Producer, clock: Clock) -> None:
    """With tombstones, since Kafka does not trim a compacted topic.

    No transaction could last long enough. If this is cut short, running it again finishes it.
    """
    for partition in partitions_of(admin.describe([topic]), [topic]):
        consumer.assign(admin.first_offsets([partition]))
        for messages in read_to(consumer, admin.end_offsets([partition]), clock=clock):
            records = dict(zip(messages.keys, messages.values, strict=True))
            keys = [key for key, value in records.items() if value is not None]
            keys = [key for key in keys if not (key or b"").startswith(LAYOUT_PREFIX)]
            producer.send(topic, keys, [None] * len(keys), partition.number)
            producer.flush()
