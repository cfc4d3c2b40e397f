"""The newest records of a topic, as JSON, for `init`. Reading them joins no group."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from stream_nb.config import Cluster
from stream_nb.errors import StreamNBError
from stream_nb.kafka.clients import connect
from stream_nb.kafka.consuming import read_to
from stream_nb.kafka.protocols import Offsets
from stream_nb.kafka.topics import open_admin, partitions_of
from stream_nb.service.message_deserializer import json_values, open_registry

MAX_RECORDS = 1_000_000
MAX_BYTES = 1 << 30
_EPOCH = datetime.fromtimestamp(0, UTC)


class Sampled(NamedTuple):
    key: bytes | None
    timestamp: int
    value: bytes


def sample_topic(cluster: Cluster, topic: str, tell: Callable[[str], None]) -> Iterator[Sampled]:
    """Whole partitions, as many as fit, so that a customer's history is whole too."""
    client, schemas = connect(cluster.kafka, cluster.name), open_registry(cluster, [topic], time)
    with closing(open_admin(client, cluster.kafka)) as admin:
        if not (found := admin.describe([topic])):
            raise StreamNBError(f"the topic {topic} does not exist, or no ACL lets us describe it")
        partitions = partitions_of(found, [topic])
        firsts, ends = admin.first_offsets(partitions), admin.end_offsets(partitions, stable=True)
    starts: Offsets = {}
    left = MAX_RECORDS
    for partition in sorted(partitions, key=lambda each: firsts[each] - ends[each]):
        if not starts or ends[partition] - firsts[partition] <= left:
            starts[partition] = max(firsts[partition], ends[partition] - left)
            left -= ends[partition] - starts[partition]
    size = 0
    with closing(client.consumer()) as consumer:
        consumer.assign(starts)
        for messages in read_to(consumer, {partition: ends[partition] for partition in starts}):
            values = json_values(messages, schemas, _in_iso, tell)
            for key, at, value in zip(messages.keys, messages.timestamps, values, strict=True):
                if value:
                    yield Sampled(key, at, value)
                    size += len(value)
            if size > MAX_BYTES:
                break
    if not size:
        raise StreamNBError(f"the topic {topic} has no records to draft a config from")


def _in_iso(milliseconds: int) -> str | None:
    """A number would leave `init` to guess the unit."""
    try:
        return (_EPOCH + timedelta(milliseconds=milliseconds)).isoformat()
    except OverflowError:
        return None
