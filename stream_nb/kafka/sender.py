"""Producing JSON events, keyed by their id."""

import math
import time
from collections.abc import Sequence
from contextlib import closing

from stream_nb.config import Config
from stream_nb.events.keys import KeyReader
from stream_nb.kafka.clients import connect
from stream_nb.kafka.port import Writer
from stream_nb.kafka.topics import ensure_topic, open_admin

_TICK_SECONDS = 0.01


def open_writer(config: Config, topic: str) -> Writer:
    """Creates the topic if it is missing, and with an input topic the others, all equally wide."""
    client = connect(config)
    with closing(open_admin(client, config)) as admin:
        counts = admin.partition_counts()
        width = max(counts.get(name, 1) for name in config.input_topics)
        for name in config.input_topics if topic in config.input_topics else [topic]:
            ensure_topic(admin, name, width)
    return client.writer(None)


class Sender:
    def __init__(self, config: Config, writer: Writer, topic: str, rate: float | None) -> None:
        self._writer, self._topic, self._rate = writer, topic, rate
        self._keys = KeyReader(config)
        self._next = 0.0
        self.sent = 0

    def send(self, values: Sequence[bytes]) -> None:
        """Returns once the broker has them all."""
        step = math.ceil(self._rate * _TICK_SECONDS) if self._rate else max(1, len(values))
        for start in range(0, len(values), step):
            part = values[start : start + step]
            if self._rate:
                now = time.monotonic()
                time.sleep(max(0, self._next - now))
                self._next = max(self._next, now - 0.1) + len(part) / self._rate
            self._writer.send(self._topic, self._keys.read(part), part)
            self._writer.flush()
            self.sent += len(part)
