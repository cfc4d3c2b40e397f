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
from stream_nb.demo.population import DAY_MS, EVENTS_A_DAY, ID, START, TIME
from stream_nb.kafka.clients import connect
from stream_nb.kafka.topics import ensure_topic, open_admin, partitions_of
from stream_nb.service.service import Service
from stream_nb.web.server import Server

SETTINGS = {  # as in config/churn.yaml, which is not installed with the package
    "events": {"id": ID, "time": TIME},
    "features": {
        "plan": "categorical",
        "contract": "categorical",
        "monthly_charge": {
            "aggregate": "last",
            "field": "amount",
            "kind": "numeric",
            "where": {"type": "payment"},
        },
        "last_ticket": {
            "aggregate": "last",
            "field": "message",
            "kind": "text",
            "where": {"type": "ticket"},
        },
        "logins": {"aggregate": "count", "where": {"type": "login"}, "half_life": "2d"},
        "days_silent": {"aggregate": "since_last", "where": {"type": "login"}},
    },
    "score": {
        "every": "1d",
        "when": {"type": "ticket"},
        "stop": {"type": "cancel"},
        "forget_after": "90d",
    },
    "labels": {"wait": "30d", "when": {"yes": {"type": "cancel"}}, "default": "no"},
    "model": {"classes": ["no", "yes"], "positive_class": "yes"},
    "monitoring": {"segments": ["plan"]},
    "output": {"reasons": 2, "reasons_for": "positive"},
}
HISTORY_DAYS = 75  # enough to learn from the first scores, and to judge later ones
_DAYS, _MOST_DAYS_A_SECOND = 420, 12  # the whole story; a short demo shows less of it
_BEFORE_SHIFT = 0.3  # of those days
_MOST_LAG = 10 * EVENTS_A_DAY  # beyond it the feed waits, so a slow machine tells the same story


class Stage:
    """`resources` stops and closes everything, the last started first."""

    def __init__(self, seconds: float, port: int, bootstrap: str | None, resources: ExitStack):
        self._embedded = (
            None if bootstrap else Producer({"test.mock.num.brokers": 1, "log_level": 0})
        )
        if self._embedded is not None:  # it cannot trim, and drops old records by itself
            logging.getLogger("stream_nb.service.model_log").setLevel(logging.ERROR)
        self.days_a_second = speed = min(_DAYS / seconds, _MOST_DAYS_A_SECOND)
        self.config = config = self._config(port, bootstrap)
        self._client = connect(config.kafka, config.name)
        self.service = Service(config, self._client)
        shift_day = HISTORY_DAYS + speed * seconds * _BEFORE_SHIFT
        self.feed = Feed(config, speed * EVENTS_A_DAY, shift_day)
        service = self.service
        self.feed.must_wait = lambda: service.status.lag > _MOST_LAG
        self._end = (START + (HISTORY_DAYS + speed * seconds) * DAY_MS) / 1_000
        server = Server(config, service.monitor, lambda: service.status, service.committed.get)
        self.url = resources.enter_context(closing(server)).url
        self._consumer = resources.enter_context(closing(self._client.consumer()))
        self._feeder = resources.enter_context(closing(self._client.producer(None)))
        self._create_topics()
        self._history_end = self.feed.backfill(self._feeder, HISTORY_DAYS)
        self._threads = resources.enter_context(ThreadPoolExecutor())
        resources.callback(self.service.stopping.set)
        self._jobs: list[Future[None]] = [self._threads.submit(self.service.run)]

    def start_feed(self) -> None:
        stopping, after = self.service.stopping, self._history_end
        self._jobs.append(self._threads.submit(self.feed.run, self._feeder, stopping, after))

    @property
    def is_over(self) -> bool:
        """Whether the service has scored the story's last day."""
        return (self.service.status.schedule_time or 0) >= self._end

    def check(self) -> None:
        """Raise what the service or the feed raised."""
        for job in self._jobs:
            if job.done():
                job.result()

    def latest_predictions(self, count: int) -> list[dict[str, Any]]:
        latest: list[bytes | None] = []
        while batch := self._consumer.poll(0):
            latest = batch.after(max(0, len(batch) - count)).values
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
                    "input_topics": [f"{name}-activity"],
                },
                "http": {"port": port},
                **SETTINGS,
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
