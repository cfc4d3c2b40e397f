"""Sends customers as they are scored, and their cancellations later. Stayers send nothing."""

import time
from collections import deque
from threading import Event
from typing import Any
from uuid import uuid4

import msgspec
import numpy as np

from stream_nb.config import Config
from stream_nb.demo import population
from stream_nb.demo.population import ID, LABEL, TIME
from stream_nb.errors import ConfigError
from stream_nb.kafka.protocols import Producer

_TICK_SECONDS = 0.05
_LONGEST_DELAY = 60.0


class Feed:
    def __init__(self, config: Config, rate: float) -> None:
        if not (config.labels and (config.events.id, config.events.label) == (ID, LABEL)):
            raise ConfigError("these made-up events fit a config like config/churn.yaml")
        self._event_topic, self._label_topic = config.input_topics[0], config.input_topics[-1]
        self._delay = min(config.labels.wait.total_seconds() / 2, _LONGEST_DELAY)
        self._rate = rate
        self._random = np.random.default_rng(0)
        self._prefix, self._count = f"c{uuid4().hex[:4]}-", 0
        self._leaving: deque[tuple[float, list[str]]] = deque()
        self.shifted = False

    def run(self, producer: Producer, stopping: Event, shift_after: float) -> None:
        began = last = time.monotonic()
        owed = 0.0
        while not stopping.wait(_TICK_SECONDS):
            now = time.monotonic()
            self.shifted = now - began > shift_after
            owed += min(now - last, 1) * self._rate
            self._send_customers(producer, int(owed), now)
            owed, last = owed % 1, now
            while self._leaving and self._leaving[0][0] <= now:
                ids = self._leaving.popleft()[1]
                _send(producer, self._label_topic, {ID: ids, LABEL: ["yes"] * len(ids)})
            producer.flush()

    def _send_customers(self, producer: Producer, n: int, now: float) -> None:
        ids = [f"{self._prefix}{number}" for number in range(self._count, self._count + n)]
        self._count += n
        features, leaves = population.draw(self._random, n, self.shifted)
        _send(producer, self._event_topic, {ID: ids, **features})
        self._leaving.append((now + self._delay, [ids[at] for at in np.flatnonzero(leaves)]))


def _send(producer: Producer, topic: str, columns: dict[str, list[Any]]) -> None:
    stamp = {TIME: round(time.time() * 1000)}
    rows = zip(*columns.values(), strict=True)
    values = [msgspec.json.encode(dict(zip(columns, row, strict=True), **stamp)) for row in rows]
    producer.send(topic, [key.encode() for key in columns[ID]], values)
