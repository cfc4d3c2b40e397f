"""Drives `stream-nb` processes against a broker, and reads the results with a plain client."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from uuid import uuid4

import yaml
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from prometheus_client.parser import text_string_to_metric_families

from tests.support.broker import free_port
from tests.support.forked import run

CLIENTS = ["kafka-python", "librdkafka"]
ROOT = Path(__file__).parents[2]
QUICK_GROUP = {
    "session.timeout.ms": "3000",
    "heartbeat.interval.ms": "200",
    "max.poll.interval.ms": "15000",
}


def until(condition, seconds=90, every=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(every)
    return result


def merged(base, changes):
    result = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if nested else value
    return {key: value for key, value in result.items() if value is not None}


class Process:
    """One `stream-nb run`, or another module that takes the same arguments."""

    def __init__(self, config, module, environment, popen):
        self.port = free_port()
        self.log_path = config.with_name(f"{uuid4().hex[:6]}.log")
        environment = {**os.environ, **environment, "STREAM_NB_HTTP__PORT": str(self.port)}
        with self.log_path.open("wb") as log:
            self.process = popen(
                [sys.executable, "-m", module, "run", "-c", config],
                stderr=log,
                env=environment,
                cwd=ROOT,
            )

    @property
    def log(self):
        return self.log_path.read_text()

    def get(self, path):
        """The body, or None unless the status is 200."""
        assert self.process.poll() is None, self.log
        try:
            with urllib.request.urlopen(
                f"http://127.0.0.1:{self.port}{path}", timeout=10
            ) as answer:
                return answer.read().decode()
        except OSError:
            return None

    def metric(self, name, **labels):
        """The sum over the series that have these labels."""
        lines = [line for line in (self.get("/metrics") or "").splitlines() if name in line]
        return sum(
            sample.value
            for family in text_string_to_metric_families("\n".join(lines))
            for sample in family.samples
            if sample.name == f"streamnb_{name}" and labels.items() <= sample.labels.items()
        )

    def reaches(self, name, value, seconds=90, **labels):
        try:
            until(lambda: self.metric(name, **labels) == value, seconds, 0.1)
        except AssertionError:
            found = self.metric(name, **labels)
            raise AssertionError(f"{name} is {found}, not {value}\n{self.log}") from None

    def serving(self):
        until(lambda: "Serving" in self.log or self.process.poll() is not None)
        until(lambda: self.get("/readyz"))
        return self

    def peak_megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def signal(self, number):
        self.process.send_signal(number)

    def stop(self):
        self.signal(signal.SIGTERM)
        assert self.process.wait(60) == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()


class Deployment:
    """A config with a fresh name, its input topics, and the processes started on it."""

    def __init__(
        self,
        address,
        folder,
        client,
        settings,
        partitions=1,
        inputs=("events",),
        name=None,
        popen=subprocess.Popen,
    ):
        self.address, self.folder, self._popen = address, Path(folder), popen
        self.name = name or f"t{uuid4().hex[:8]}"
        self.inputs = [f"{self.name}-{topic}" for topic in inputs]
        kafka = {
            "bootstrap_servers": address,
            "client": client,
            "input_topics": self.inputs,
            "properties": QUICK_GROUP,
        }
        self.settings = merged({"name": self.name, "kafka": kafka}, settings)
        self.processes = []
        self._connection = {"bootstrap.servers": address, "log_level": 0}
        self.admin = self.new_admin()
        self.producer = self.new_producer()
        for topic in inputs if partitions else ():
            self.create(topic, partitions)

    def __enter__(self):
        return self

    def __exit__(self, *_, keep_topics=False):
        for process in self.processes:
            process.kill()
        if keep_topics:
            return
        with contextlib.suppress(KafkaException):
            topics = self.admin.list_topics(timeout=5).topics
            if own := [topic for topic in topics if topic.startswith(self.name)]:
                for deleted in self.admin.delete_topics(own, request_timeout=10).values():
                    deleted.result()

    def create(self, topic, partitions=1, replicas=-1, **settings):
        name = f"{self.name}-{topic}"
        settings = {key.replace("_", "."): value for key, value in settings.items()}
        new = NewTopic(name, partitions, replicas, config=settings)
        # In a young cluster one broker may omit another, and the client then drops its call to it.
        dropped = False
        while error := self.admin.create_topics([new])[name].exception():
            if dropped and error.args[0].code() == KafkaError.TOPIC_ALREADY_EXISTS:
                break
            assert error.args[0].code() == KafkaError._DESTROY_BROKER, error
            dropped = True
        until(lambda: self.producer.list_topics(name, 10).topics[name].partitions)

    def config(self, **changes):
        path = self.folder / f"{uuid4().hex[:6]}.yaml"
        path.write_text(yaml.safe_dump(merged(self.settings, changes), sort_keys=False))
        return path

    def start(self, module="stream_nb", environment=(), **changes):
        config = self.config(**changes)
        self.processes.append(Process(config, module, dict(environment), self._popen))
        return self.processes[-1]

    def command(self, *words, status=0, environment=(), **changes):
        done = run(*words, "-c", self.config(**changes), environment=environment, popen=self._popen)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def send(self, events, topic=0, producer=None, **options):
        """Each event is a dict, keyed by its id, or a pair of key and value."""
        producer = producer or self.producer
        for event in events:
            if isinstance(event, dict):
                event = event["id"].encode(), json.dumps(event).encode()
            while True:
                try:
                    producer.produce(self.inputs[topic], event[1], event[0], **options)
                    break
                except BufferError:
                    producer.poll(0.05)
        assert producer.flush(120) == 0

    def new_admin(self):
        return AdminClient(self._connection)

    def new_producer(self, **settings):
        return Producer({**self._connection, "enable.idempotence": True, **settings})

    def consumer(self, **settings):
        return Consumer({**self._connection, "group.id": self.name, **settings})

    def records(self, topic):
        """Yield every committed record of `<name>-<topic>`."""
        name = f"{self.name}-{topic}"
        settings = {"enable.partition.eof": True, "enable.auto.commit": False}
        settings |= {"fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10}
        with contextlib.closing(self.consumer(**settings)) as consumer:
            unread = set(consumer.list_topics(name, 30).topics[name].partitions)
            consumer.assign([TopicPartition(name, number, -2) for number in unread])
            while unread:
                for message in consumer.consume(10_000, 0.05):
                    if message.error() is None:
                        yield message
                    else:
                        assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
                        unread.discard(message.partition())

    def predictions(self):
        return [json.loads(message.value()) for message in self.records("predictions")]

    def replayed(self, events, *options, **changes):
        """The predictions of `stream-nb replay` on the same events."""
        source, result = self.folder / "events.jsonl", self.folder / "predictions.jsonl"
        source.write_text("".join(json.dumps(event) + "\n" for event in events))
        self.command("replay", source, "--predictions", result, *options, **changes)
        return [json.loads(line) for line in result.read_text().splitlines()]
