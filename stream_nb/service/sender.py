"""Producing JSON events, keyed by their id."""

import math
import time
from collections.abc import Sequence
from contextlib import closing

import msgspec

from stream_nb.columns.batch import COMPLETE_UNTIL, MAX_FUTURE_MS, NO_TIME
from stream_nb.columns.fields import Fields
from stream_nb.columns.ids import id_key
from stream_nb.columns.times import to_milliseconds
from stream_nb.config import Config
from stream_nb.errors import ConfigError
from stream_nb.formats.json_events.json_deserializer import JsonDeserializer
from stream_nb.kafka.clients import connect
from stream_nb.kafka.protocols import Producer
from stream_nb.kafka.topics import ensure_topic, open_admin, replication_factor

_TICK_SECONDS = 0.01


def open_producer(config: Config, topic: str) -> Producer:
    """Creates the topic if it is missing, and with an input topic the others, all equally wide."""
    client = connect(config.kafka, config.name)
    with closing(open_admin(client, config.kafka)) as admin:
        inputs = admin.describe(config.input_topics)
        width = max((info.partitions for info in inputs.values()), default=1)
        wanted = config.input_topics if topic in config.input_topics else [topic]
        if missing := set(wanted) - admin.describe(wanted).keys():
            replicas = replication_factor(admin, config.kafka, config.input_topics)
            for name in sorted(missing):
                ensure_topic(admin, name, width, replicas)
    return client.producer(None)


def statement(config: Config, until: str) -> bytes:
    """The record that says that all labels up to this time have been sent."""
    if config.labels is None:
        raise ConfigError("--labels-complete needs labels.wait in the config")
    [milliseconds] = to_milliseconds([until]).tolist()
    if not NO_TIME < milliseconds <= time.time() * 1000 + MAX_FUTURE_MS:
        raise ConfigError(
            "--labels-complete takes a time in the past, such as 2026-01-31T00:00:00Z"
        )
    return msgspec.json.encode({COMPLETE_UNTIL: until})


class Sender:
    def __init__(
        self,
        id_field: str | None,
        producer: Producer,
        topic: str,
        rate: float | None,
        envelope: str | None = None,
    ) -> None:
        self._writer, self._topic, self._rate = producer, topic, rate
        # The id is read alone, so that a fault in another field does not cost an event its key.
        fields = Fields({}, label=id_field, envelope=envelope)
        self._ids = JsonDeserializer(fields) if id_field else None
        self._next = 0.0
        self.sent = 0

    def keys(self, values: Sequence[bytes]) -> list[bytes | None]:
        ids = self._ids.labels_as_given(values) if self._ids else [None] * len(values)
        return [None if id is None else id_key(id) for id in ids]

    def send(self, values: Sequence[bytes]) -> None:
        """Returns once the broker has them all."""
        step = math.ceil(self._rate * _TICK_SECONDS) if self._rate else max(1, len(values))
        for start in range(0, len(values), step):
            part = values[start : start + step]
            if self._rate:
                now = time.monotonic()
                time.sleep(max(0, self._next - now))
                self._next = max(self._next, now - 0.1) + len(part) / self._rate
            self._writer.send(self._topic, self.keys(part), part)
            self._writer.flush()
            self.sent += len(part)
