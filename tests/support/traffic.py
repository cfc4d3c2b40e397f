"""Steady input that no fault holds up, and the output as a `read_committed` consumer sees it."""

import json
import threading
import time
from contextlib import closing

from confluent_kafka import TopicPartition

from tests.support.events import event

TICK = 0.05
EPOCH = 1_600_000_000  # event n happens n seconds after this
WAIT, GRACE, LABEL_DELAY = 2_000, 200, 700
# These clients find a new leader at once, so that the pauses are the service's and the brokers'.
PROMPT = {"topic.metadata.refresh.interval.ms": 500, "reconnect.backoff.max.ms": 500}


def is_bad(number):
    return number % 97 == 50


class Feed:
    """With `late`, labels come on a second topic, and only for the class yes."""

    def __init__(self, deployment, rate, late):
        self.rate, self.count = rate, 0
        self._deployment, self._late = deployment, late
        self._undelivered, self.labelled = set(), 0
        self._done = threading.Event()
        jobs = [self._send_events, self._follow_with_labels][: 1 + late]
        self._threads = [threading.Thread(target=job, daemon=True) for job in jobs]
        # Predictions are partitioned in this way too, so each comes from the same partition number.
        self._events, self._labels = (
            deployment.new_producer(partitioner="murmur2_random", **PROMPT) for _ in range(2)
        )

    def start(self):
        for thread in self._threads:
            thread.start()

    def stop(self):
        self._done.set()

    def finish(self):
        """Deliver the rest, and say that no more labels will come. Return that time."""
        self.stop()
        for thread in self._threads:
            thread.join()
        assert self._events.flush(120) == 0 and not self._undelivered
        end = self.count + 2 * WAIT
        if self._late:
            self._send_labels(self.count)
            self.send([(b"any", json.dumps({"labels_complete_until": EPOCH + end}).encode())], 1)
        return EPOCH + end

    def event(self, number):
        """With its true class, if it will ever have one."""
        return event(number, self._late or number % 5 != 4) | {"at": EPOCH + number}

    def send(self, records, topic=0):
        self._deployment.send(records, topic, self._labels)

    def _send_events(self):
        due = time.monotonic()
        while not self._done.wait(max(0, (due := due + TICK) - time.monotonic())):
            numbers = range(self.count, self.count + int(self.rate * TICK))
            self._undelivered.update(numbers)
            for n in numbers:
                record = self.event(n) | ({"x": "many"} if is_bad(n) else {})
                value = json.dumps(record | {"y": None} if self._late else record)
                topic = self._deployment.inputs[0]
                self._events.produce(topic, value, record["id"], on_delivery=self._delivered)
            self.count = numbers.stop
            self._events.poll(0)

    def _delivered(self, error, message):
        if error is None:
            self._undelivered.remove(int(message.key()[1:]))

    def _follow_with_labels(self):
        while not self._done.wait(TICK):
            count = self.count
            self._send_labels(min(self._undelivered.copy(), default=count) - LABEL_DELAY)

    def _send_labels(self, stop):
        """In steps within `grace`, so that they stay in order while a partition has no leader."""
        while self.labelled < stop:
            numbers = range(self.labelled, min(stop, self.labelled + GRACE // 2))
            leavers = [n for n in numbers if event(n)["y"] == "yes"]
            labels = [{"id": f"e{n}", "y": "yes", "at": EPOCH + n + LABEL_DELAY} for n in leavers]
            self.send(labels, topic=1)
            self.labelled = numbers.stop


class Watcher:
    """Times the gaps between committed predictions in each partition."""

    def __init__(self, deployment, partitions):
        self.newest = [-1] * partitions  # event numbers
        self._deployment = deployment
        self._last, self._longest = {}, [0.0] * partitions
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self.start = self._thread.start

    def stop(self):
        self._done.set()
        if self._thread.is_alive():
            self._thread.join()

    def pauses(self):
        """Each partition's longest gap in seconds, of those that ended since the last call."""
        longest, self._longest = self._longest, [0.0] * len(self.newest)
        return longest

    def _watch(self):
        topic = f"{self._deployment.name}-predictions"
        settings = {"isolation.level": "read_committed", "enable.auto.commit": False, **PROMPT}
        with closing(self._deployment.consumer(**settings)) as consumer:
            consumer.assign([TopicPartition(topic, n, -2) for n in range(len(self.newest))])
            while not self._done.is_set():
                for message in consumer.consume(10_000, TICK):
                    if message.error() is None:
                        self._saw(message.partition(), self._number(message), time.monotonic())

    def _number(self, message):
        return int(message.key()[1:])

    def _saw(self, partition, number, now):
        gap = now - self._last.get(partition, now)
        self._longest[partition] = max(self._longest[partition], gap)
        self._last[partition], self.newest[partition] = now, number
