"""The demo's parts: a broker, the service, the feed and a consumer of predictions."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Any
from uuid import uuid4

import msgspec
from confluent_kafka import Producer

from stream_nb.config import Config
from stream_nb.config.loading import check_config
from stream_nb.demo.feed import Feed
from stream_nb.demo.population import FEATURES, ID, LABEL, TIME
from stream_nb.kafka.clients import connect
from stream_nb.kafka.topics import ensure_topic, open_admin, partitions_of
from stream_nb.service.service import Service
from stream_nb.web.server import Server

RATE = 10_000


class Stage:
    """`resources` stops and closes everything, the last started first."""

    def __init__(self, seconds: float, port: int, bootstrap: str | None, resources: ExitStack):
        self._embedded = (
            None if bootstrap else Producer({"test.mock.num.brokers": 1, "log_level": 0})
        )
        if self._embedded is not None:  # it cannot trim, and drops old records by itself
            logging.getLogger("stream_nb.service.model_log").setLevel(logging.ERROR)
        self.wait = round(min(4, max(1, seconds / 15)), 1)
        self.config = config = self._config(port, bootstrap)
        self._client = connect(config.kafka, config.name)
        self.service, self.feed = Service(config, self._client), Feed(config, RATE)
        server = Server(config, self.service.monitor, lambda: self.service.status)
        self.url = resources.enter_context(closing(server)).url
        self._consumer = resources.enter_context(closing(self._client.consumer()))
        self._feeder = resources.enter_context(closing(self._client.producer(None)))
        self._create_topics()
        self._threads = resources.enter_context(ThreadPoolExecutor())
        resources.callback(self.service.stopping.set)
        self._jobs: list[Future[None]] = [self._threads.submit(self.service.run)]

    def start_feed(self, shift_after: float) -> None:
        stopping = self.service.stopping
        self._jobs.append(self._threads.submit(self.feed.run, self._feeder, stopping, shift_after))

    def check(self) -> None:
        """Raise what the service or the feed raised."""
        for job in self._jobs:
            if job.done():
                job.result()

    def latest_predictions(self, count: int) -> list[dict[str, Any]]:
        latest: list[bytes | None] = []
        while batch := self._consumer.poll(0):
            latest = batch.after(max(0, len(batch) - count)).values()
        return [msgspec.json.decode(value) for value in latest if value]

    def _config(self, port: int, bootstrap: str | None) -> Config:
        name = f"demo-{uuid4().hex[:6]}" if bootstrap else "demo"  # a real broker remembers
        if self._embedded is not None:
            broker = next(iter(self._embedded.list_topics(timeout=10).brokers.values()))
            bootstrap = f"{broker.host}:{broker.port}"
        return check_config(
            {
                "name": name,
                "kafka": {
                    "bootstrap_servers": bootstrap,
                    "client": "librdkafka",
                    "input_topics": [f"{name}-events", f"{name}-cancellations"],
                },
                "events": {"id": ID, "label": LABEL, "time": TIME},
                "features": FEATURES,
                "model": {"classes": ["no", "yes"], "positive_class": "yes"},
                "output": {"reasons": 2},
                "labels": {"wait": f"{self.wait}s", "default": "no"},
                "http": {"port": port},
            },
            "the demo's config",
        )

    def _create_topics(self) -> None:
        config = self.config
        with closing(open_admin(self._client, config.kafka)) as admin:
            if self._embedded is None:
                for topic in config.input_topics:
                    ensure_topic(admin, topic, 4, None)
                self.service.prepare_topics()
            else:  # it has no admin calls, and creates a topic that its own client asks about
                for topic in (*config.input_topics, *config.own_topics):
                    self._embedded.list_topics(topic, timeout=10)
            outputs = partitions_of(admin.describe([config.output_topic]), [config.output_topic])
        self._consumer.assign(dict.fromkeys(outputs, 0))
