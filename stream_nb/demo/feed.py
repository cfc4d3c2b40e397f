"""Sends the made-up customers' activity to Kafka: dates in the past, which pass quickly."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import islice
from threading import Event

import msgspec

from stream_nb.columns.batch import NO_TIME
from stream_nb.columns.times import to_milliseconds
from stream_nb.config import Config
from stream_nb.demo.population import ID, TIME, Day, simulate
from stream_nb.errors import ConfigError
from stream_nb.kafka.clients import connect
from stream_nb.kafka.consuming import read_to
from stream_nb.kafka.protocols import Producer
from stream_nb.kafka.topics import open_admin, partitions_of

_TICK_SECONDS = 0.05
_LAST_RECORDS = 100  # of each partition, in which the newest date is looked for


class Feed:
    """`rate` is in events a second. Once the dates reach the present, each waits for its time."""

    def __init__(self, config: Config, rate: float, shift_day: float) -> None:
        if not config.running_features or (config.events.id, config.events.time) != (ID, TIME):
            raise ConfigError("these made-up events fit a config like config/churn.yaml")
        self._config, self._topic = config, config.input_topics[0]
        self._rate, self._shift_day = rate, shift_day
        self._allowed, self._counted = 0.0, 0.0  # events that the rate allows, and as of when
        self.shifted = False
        self.must_wait: Callable[[], bool] = lambda: False

    def last_sent(self) -> int:
        """The newest date at the end of the topic, or NO_TIME."""
        client = connect(self._config.kafka, self._config.name)
        with closing(open_admin(client, self._config.kafka)) as admin:
            partitions = partitions_of(admin.describe([self._topic]), [self._topic])
            firsts, ends = admin.first_offsets(partitions), admin.end_offsets(partitions)
        with closing(client.consumer()) as consumer:
            consumer.assign({p: max(firsts[p], ends[p] - _LAST_RECORDS) for p in partitions})
            values = [value for batch in read_to(consumer, ends) for value in batch.values]
        return max(map(_time_of, values), default=NO_TIME)

    def backfill(self, producer: Producer, days: int) -> int:
        """Send the first days at once. Returns the last date."""
        for day in islice(simulate(self._shift_day), days):
            producer.send(self._topic, *day.records())
            producer.flush()
        return int(day.times[-1])

    def run(self, producer: Producer, stopping: Event, after: int = NO_TIME) -> None:
        """Send what is dated later than `after`, until stopped."""
        self._counted = time.monotonic()
        for day in simulate(self._shift_day):
            if stopping.is_set():
                return
            self.shifted = day.shifted
            if day.times[-1] > after or day.times[-1] > time.time() * 1000:
                self._send(producer, stopping, day, int(day.times.searchsorted(after, "right")))

    def _send(self, producer: Producer, stopping: Event, day: Day, sent: int) -> None:
        keys, values = day.records()
        while True:
            past = int(day.times.searchsorted(time.time() * 1000, "right"))
            if (stop := min(past, sent + int(self._allowed))) > sent:
                producer.send(self._topic, keys[sent:stop], values[sent:stop])
                producer.flush()
                self._allowed, sent = self._allowed - (stop - sent), stop
            if sent == past == len(keys) or stopping.wait(_TICK_SECONDS):
                return
            now = time.monotonic()
            earned = self._allowed + (now - self._counted) * self._rate * (not self.must_wait())
            self._allowed = min(earned, self._rate + 1)  # no burst after a stall
            self._counted = now


def _time_of(value: bytes | None) -> int:
    with suppress(msgspec.DecodeError, KeyError, TypeError):  # another producer's record
        return int(to_milliseconds([str(msgspec.json.decode(value or b"")[TIME])])[0])
    return NO_TIME
