"""The topic of rejected records: copying them there, reading them, and sending them back."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple
from uuid import uuid4

from stream_nb.clock import Clock
from stream_nb.columns.batch import MAX_ID_LENGTH, Rejection
from stream_nb.config import Config
from stream_nb.errors import StreamNBError
from stream_nb.formats.deserializer import KEY_SCHEMA, MAX_EVENT_BYTES, VALUE_SCHEMA
from stream_nb.kafka.consuming import read_to
from stream_nb.kafka.protocols import ANY, Admin, Client, Messages, Producer
from stream_nb.kafka.topics import open_admin, partitions_of
from stream_nb.service.model_log.entries import ReportsEntry
from stream_nb.service.model_log.log import append, scanned
from stream_nb.service.model_log.positions import Progress

_HEADERS = ("reason", "detail", "topic", "partition", "offset", "timestamp")
_SCHEMAS = KEY_SCHEMA, VALUE_SCHEMA  # a copy cannot be read without them


class Rejected(NamedTuple):
    reason: str
    detail: str
    topic: str  # this and the next three are the original's
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes
    schemas: list[tuple[str, bytes]]
    is_resent: bool
    mark: tuple[str, int]  # what the model log records once it is resent

    @property
    def is_whole(self) -> bool:
        return len(self.key or b"") < MAX_ID_LENGTH and len(self.value) < MAX_EVENT_BYTES


def copy_rejected(
    producer: Producer, topic: str, messages: Messages, rejections: Sequence[Rejection]
) -> None:
    """Copies are cut to the limits, or one huge record would fail every commit."""
    rejected = messages.take([rejection.position for rejection in rejections])
    keys = [key and key[:MAX_ID_LENGTH] for key in rejected.keys]
    values = [(value or b"")[:MAX_EVENT_BYTES] for value in rejected.values]
    origins = rejected.topics, rejected.numbers, rejected.offsets, rejected.timestamps
    headers = [
        [
            (name, str(fact).encode())
            for name, fact in zip(_HEADERS, (*why[1:], *origin), strict=True)
        ]
        for why, *origin in zip(rejections, *origins, strict=True)
    ]
    for name in _SCHEMAS:
        for own, schema in zip(headers, rejected.header(name), strict=True):
            own += [(name, schema[:MAX_ID_LENGTH])] if schema else []
    producer.send(topic, keys, values, headers=headers)


def read_rejected(
    config: Config, client: Client, reasons: Collection[str], clock: Clock = time
) -> Iterator[list[Rejected]]:
    """Those that are there now, oldest first. No `reasons` means all."""
    with closing(open_admin(client, config.kafka)) as admin:
        yield from _read(config, client, admin, reasons, clock)


def resend(
    config: Config, client: Client, reasons: Collection[str], clock: Clock = time
) -> Counter[str]:
    """Each transaction also logs how far it has come, so no record is sent twice.

    Two of these commands share a transactional id, so the later one stops the earlier.
    """
    counts, writer, sequence = Counter[str](), uuid4().hex, 0
    with (
        closing(open_admin(client, config.kafka)) as admin,
        closing(client.producer(f"{config.name}-resend")) as producer,
    ):
        widths = {
            name: info.partitions for name, info in admin.describe(config.input_topics).items()
        }
        for batch in _read(config, client, admin, reasons, clock):
            due = [each for each in batch if not each.is_resent]
            whole = [each for each in due if each.is_whole and each.topic in widths]
            counts.update(
                sent=len(whole), earlier=len(batch) - len(due), unfit=len(due) - len(whole)
            )
            if not whole:
                continue
            producer.begin()
            for topic, number in dict.fromkeys((each.topic, each.partition) for each in whole):
                own = [each for each in whole if (each.topic, each.partition) == (topic, number)]
                keys, values, headers, times = zip(
                    *((each.key, each.value, each.schemas, each.timestamp) for each in own),
                    strict=True,
                )
                number = number if 0 <= number < widths[topic] else ANY
                producer.send(topic, keys, values, number, headers, times)
            progress, sequence = Progress(resent=dict(each.mark for each in whole)), sequence + 1
            append(producer, config.model_topic, ReportsEntry({}, progress), writer, sequence)
            producer.commit()
    return counts


def _read(
    config: Config, client: Client, admin: Admin, reasons: Collection[str], clock: Clock
) -> Iterator[list[Rejected]]:
    name = config.rejected_topic
    if len(found := admin.describe([name, config.model_topic])) < 2:
        raise StreamNBError(f"{name} or {config.model_topic} is missing; `run` creates them")
    resent = scanned(config.model_topic, client, admin, clock).resent
    partitions = partitions_of(found, [name])
    ends = admin.end_offsets(partitions, stable=True)
    with closing(client.consumer()) as consumer:
        consumer.assign(admin.first_offsets(partitions))
        for messages in read_to(consumer, ends, clock=clock):
            headers = zip(*map(messages.header, (*_HEADERS, *_SCHEMAS)), strict=True)
            columns = messages.places(), messages.timestamps, messages.keys, messages.values
            batch = []
            for own, (place, at), stamp, key, value in zip(headers, *columns, strict=True):
                reason, detail, topic, *numbers = (
                    (h or b"").decode(errors="replace") for h in own[:6]
                )
                if at >= ends[place] or (reasons and reason not in reasons):
                    continue
                number, offset, timestamp = (int(n) if n.isdecimal() else -1 for n in numbers)
                origin = topic, number, offset, timestamp if timestamp > 0 else stamp
                schemas = [(n, h) for n, h in zip(_SCHEMAS, own[6:], strict=True) if h]
                mark = f"{found[name].id}:{place.number}:{reason}"
                state = at < resent.get(mark, 0), (mark, at + 1)
                batch.append(Rejected(reason, detail, *origin, key, value or b"", schemas, *state))
            yield batch
