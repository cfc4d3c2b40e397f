"""Replicas of the real service on `MemoryKafka`, moved one step at a time, with no sleeps."""

import json
import random
from concurrent.futures import Future
from unittest.mock import patch

from stream_nb.config import Config
from stream_nb.engine import read_ahead
from stream_nb.kafka.protocols import ANY, KafkaFailure
from stream_nb.service.service import Service
from tests.support.cluster import merged
from tests.support.events import SETTINGS
from tests.support.memory_kafka import Crash, MemoryKafka


def _at_once(call):
    """In place of a thread, so that a seed always gives the same run."""
    result = Future()
    result.set_result(call())
    return result


class Simulation:
    """The config is `SETTINGS` with `changes`. A replica that crashes is started again."""

    def __init__(self, partitions=1, inputs=("events",), seed=0, **changes):
        self.kafka, self.random, self.inputs = MemoryKafka(), random.Random(seed), inputs
        self.settings = merged(SETTINGS | {"name": "s", "kafka": {"input_topics": inputs}}, changes)
        self.config = Config.model_validate(self.settings)
        self.replicas = {}  # each one's client
        self.fault_chance, self.faults = 0.0, []
        self.on_start = lambda service: None
        for topic in inputs:
            self.kafka.create(topic, partitions)

    def start(self, **changes):
        client = self.kafka.client()
        config = Config.model_validate(merged(self.settings, changes))
        service = Service(config, client, self.kafka.clock)
        self.on_start(service)
        service.prepare_topics()
        self.replicas[service] = client
        client.on_call = lambda name: self._maybe_fail(service, name)
        return service

    def stop(self, service):
        service.close()
        del self.replicas[service]

    def kill(self, service):
        self.replicas[service].running = False
        self.stop(service)

    def step(self):
        running = [service for service, client in self.replicas.items() if client.running]
        if not running:
            return self.kafka.tick(0.1)
        service = self.random.choice(running)
        try:
            with patch.object(read_ahead, "in_background", _at_once):
                service.step()
        except Crash:
            self.kill(service)
            self.start()

    def run(self, seconds):
        end = self.kafka.clock.now + seconds
        while self.kafka.clock.now < end:
            self.step()
            if seconds > 100:  # in longer strides, which no timeout notices
                self.kafka.tick(2)

    def until(self, condition, seconds=300):
        end = self.kafka.clock.now + seconds
        while not condition():
            assert self.kafka.clock.now < end, [service.status for service in self.replicas]
            self.step()

    def fail_once(self, service, call, fault):
        client = self.replicas[service]

        def on_call(name):
            if name == call:
                client.on_call = lambda name: None
                self._fail(service, name, fault)

        client.on_call = on_call

    def send(self, events, topic=0, partition=ANY):
        """Each event is a dict, keyed by its id, or a pair of key and value."""
        for event in events:
            if isinstance(event, dict):
                event = event["id"].encode(), json.dumps(event).encode()
            self.kafka.append(self.inputs[topic], *event, partition)

    def predictions(self):
        return [json.loads(record.value) for record in self.kafka.committed("s-predictions")]

    def learned(self):
        """Each class's examples, once every replica agrees on them."""
        counts = [service.engine.model.class_counts() for service in self.replicas]
        return counts[0] if all(each == counts[0] for each in counts) else None

    def _maybe_fail(self, service, call):
        weight = 10 if call in ("send", "send_offsets", "commit", "committed") else 1
        if self.random.random() < self.fault_chance * weight:
            self._fail(service, call, self.random.choice(["error", "crash", "freeze"]))

    def _fail(self, service, call, fault):
        self.faults.append((call, fault))
        if fault != "freeze":
            raise Crash if fault == "crash" else KafkaFailure("injected")
        self.replicas[service].running = False
        self.run(self.random.choice([2, 9.9, 15]))  # around the timeouts
        self.replicas[service].running = True


def under_faults(run, rounds, feed):
    """Two to three replicas, which come and go."""
    run.start(), run.start()
    run.fault_chance = 0.004
    for number in range(rounds):
        feed(number)
        for _ in range(run.random.randrange(12)):
            run.step()
        if run.random.random() < 0.1:
            run.start() if len(run.replicas) < 3 else run.stop(next(iter(run.replicas)))
        if run.random.random() < 0.2:
            run.run(5)
    run.fault_chance = 0
    assert len(run.faults) > 5
