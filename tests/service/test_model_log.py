"""Snapshots, trimming and imports, on real Kafka."""

import json
import signal
import time
from contextlib import ExitStack, closing

import pytest

from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.errors import StreamNBError
from stream_nb.kafka.clients import connect
from stream_nb.kafka.protocols import Refused
from stream_nb.kafka.topics import ensure_internal_topic
from stream_nb.model import snapshot
from stream_nb.service.model_log import log
from stream_nb.service.model_log.backup import export_model, import_model
from tests.support.cluster import until
from tests.support.events import assert_same_predictions, event, events, process


def client_of(config):
    return connect(config.kafka, config.name)


def export(config):
    return export_model(config, client_of(config))


class Replica:
    """Its dealings with the log, one step at a time."""

    def __init__(self, config, name, stack):
        self.config, client = config, client_of(config)
        self.admin, consumer, self.producer = (
            stack.enter_context(closing(part))
            for part in (
                client.admin(),
                client.consumer(),
                client.producer(f"{config.name}-{name}"),
            )
        )
        ensure_internal_topic(self.admin, log.model_topic(config.model_topic), None)
        self.log = log.ModelLog(config.model_topic, self.admin, consumer, lambda: None, time)
        self.model = self.log.load(config.feature_schema, config.model_settings)

    def learn(self, batch):
        values = [json.dumps(each).encode() for each in batch]
        outcome = process(self.config, Engine(self.config, self.model), values)
        self.producer.begin()
        self.log.write_examples(self.producer, self.model, [outcome.learned])
        self.producer.commit()

    def catch_up(self):
        self.log.follow(self.model, to_end=True)

    def snapshot(self):
        self.log.snapshot_if_due(self.producer, self.model)

    def first_offset(self):
        return self.admin.first_offsets([self.log.partition])[self.log.partition]


@pytest.fixture
def rig(deploy, client, monkeypatch):
    monkeypatch.setattr(log, "SNAPSHOT_SECONDS", 0)
    config = Config.model_validate(deploy(client, model={"max_words": 1_000_000}).settings)
    with ExitStack() as stack:
        yield config, lambda name: Replica(config, name, stack)


def test_a_snapshot_over_ten_megabytes_survives_the_log_and_its_trimming(rig):
    config, replica = rig
    a = replica("a")
    words = (" ".join(f"word{n}x{j}" for j in range(100)) for n in range(4_000))
    a.learn([event(n) | {"note": note} for n, note in enumerate(words)])
    for start in (0, 10):
        a.catch_up()
        a.snapshot()
        a.learn(events(start, start + 10))
    assert a.first_offset() > 0
    saved = snapshot.dumps(a.model, rows_from=0)
    assert len(saved) > 10 << 20
    assert snapshot.dumps(export(config), rows_from=0) == saved


def test_a_snapshot_covers_its_writers_unread_entries_but_not_another_writers(rig):
    config, replica = rig
    a, b = replica("a"), replica("b")
    a.learn(events(0, 10))
    b.learn(events(10, 30))
    a.snapshot()
    a.learn(events(30, 70))
    assert export(config).version == 56


def test_a_rollback_that_races_a_snapshot_wins(rig):
    config, replica = rig
    a = replica("a")
    a.learn(events(0, 10))
    backup = snapshot.dumps(a.model, rows_from=0)
    a.learn(events(10, 100))
    a.catch_up()
    import_model(config, client_of(config), backup)
    a.learn(events(100, 105))
    a.snapshot()  # lands after the import, from a replica that has not read it
    assert export(config).version == 8 + 4
    with pytest.raises(log.Superseded):
        a.catch_up()


def test_a_refused_trim_only_warns(rig, monkeypatch, caplog):
    config, replica = rig
    a = replica("a")

    def refuse(*_):
        raise Refused("not allowed")

    monkeypatch.setattr(a.admin, "trim", refuse)
    a.learn(events(0, 10))
    a.snapshot()
    assert "Could not trim" in caplog.text
    assert export(config).version == 8


def test_a_log_that_lost_records_is_refused_until_a_backup_is_imported(rig):
    config, replica = rig
    a = replica("a")
    a.learn(events(0, 10))
    a.admin.trim(a.log.partition, 1)
    with pytest.raises(StreamNBError, match="has lost records"):
        export(config)
    import_model(config, client_of(config), snapshot.dumps(a.model, rows_from=0))
    assert export(config).version == 8


def test_a_replica_that_was_stopped_while_the_log_was_trimmed_catches_up(deploy, rig):
    config, replica = rig
    deployment = deploy(name=config.name, kafka={"client": config.kafka.client})
    service = deployment.start().serving()
    service.signal(signal.SIGSTOP)
    a = replica("a")
    for start in range(0, 500, 100):
        a.learn(events(start, start + 100))
        a.catch_up()
        a.snapshot()
    assert a.first_offset() > 4
    service.signal(signal.SIGCONT)
    service.reaches("model_version", 400)
    assert service.metric("model_reloads_total") > 1


def test_a_warm_start_a_rollback_under_a_running_replica_and_an_export(deploy, tmp_path):
    deployment = deploy("kafka-python")
    warm, exported, cut = (tmp_path / name for name in ("warm.snap", "exported.snap", "cut.snap"))
    deployment.replayed(events(0, 500), "--save", warm)
    deployment.command("model", "import", warm)
    service = deployment.start()
    deployment.send(events(500, 600))
    service.reaches("model_version", 480)

    cut.write_bytes(warm.read_bytes()[:-9])
    assert "cut short" in deployment.command("model", "import", cut, status=1).stderr
    deployment.command("model", "import", warm)
    service.reaches("model_version", 400)
    deployment.send(events(600, 700))
    until(lambda: service.metric("records_total") == 200)
    expected = deployment.replayed(events(600, 700), "--load", warm, "--save", cut)
    assert_same_predictions(deployment.predictions()[100:], expected)
    deployment.command("model", "export", exported)
    assert exported.read_bytes() == cut.read_bytes()
