"""Snapshots, trimming and imports, on real Kafka."""

import json
import signal
from contextlib import ExitStack, closing
from threading import Lock

import pytest

from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.errors import StreamNBError
from stream_nb.events.batch import Records
from stream_nb.kafka.clients import connect
from stream_nb.kafka.model_log import log
from stream_nb.kafka.model_log.backup import export_model, import_model
from stream_nb.kafka.port import Refused
from stream_nb.kafka.topics import prepare_topics
from stream_nb.model import snapshot
from tests.support.cluster import until
from tests.support.events import assert_same_predictions, event, events


class Writer:
    """A replica's dealings with the log, one step at a time."""

    def __init__(self, config, name, stack):
        client = connect(config)
        prepare_topics(client, config)
        self.admin, reader, self.writer = (
            stack.enter_context(closing(part))
            for part in (client.admin(), client.reader(), client.writer(f"{config.name}-{name}"))
        )
        self.log = log.load_log(config, self.admin, reader, Lock(), lambda: None)
        self.engine = Engine(config, self.log.model)

    def learn(self, batch):
        outcome = self.engine.process(Records([json.dumps(each).encode() for each in batch], int))
        self.writer.begin()
        self.log.write_examples(self.writer, outcome.learned)
        self.writer.commit()

    def snapshot(self):
        self.log.snapshot_if_due(self.writer)

    def first_offset(self):
        return self.admin.first_offsets([self.log.partition])[self.log.partition]


@pytest.fixture
def rig(deploy, client, monkeypatch):
    monkeypatch.setattr(log, "SNAPSHOT_SECONDS", 0)
    config = Config.model_validate(deploy(client, model={"max_words": 1_000_000}).settings)
    with ExitStack() as stack:
        yield config, lambda name: Writer(config, name, stack)


def test_a_snapshot_over_ten_megabytes_survives_the_log_and_its_trimming(rig):
    config, replica = rig
    a = replica("a")
    words = (" ".join(f"word{n}x{j}" for j in range(100)) for n in range(4_000))
    a.learn([event(n) | {"note": note} for n, note in enumerate(words)])
    for start in (0, 10):
        a.log.catch_up(lambda: None)
        a.snapshot()
        a.learn(events(start, start + 10))
    assert a.first_offset() > 0
    saved = snapshot.dumps(a.log.model)
    assert len(saved) > 10 << 20
    assert snapshot.dumps(export_model(config)) == saved


def test_a_snapshot_covers_its_writers_unread_entries_but_not_another_writers(rig):
    config, replica = rig
    a, b = replica("a"), replica("b")
    a.learn(events(0, 10))
    b.learn(events(10, 30))
    a.snapshot()
    a.learn(events(30, 70))
    assert export_model(config).version == 56


def test_a_rollback_that_races_a_snapshot_wins(rig):
    config, replica = rig
    a = replica("a")
    a.learn(events(0, 10))
    backup = snapshot.dumps(a.log.model)
    a.learn(events(10, 100))
    a.log.catch_up(lambda: None)
    import_model(config, backup)
    a.learn(events(100, 105))
    a.snapshot()  # lands after the import, from a replica that has not read it
    assert export_model(config).version == 8 + 4
    with pytest.raises(log.Superseded):
        a.log.catch_up(lambda: None)


def test_a_refused_trim_only_warns(rig, monkeypatch, caplog):
    config, replica = rig
    a = replica("a")

    def refuse(*_):
        raise Refused("not allowed")

    monkeypatch.setattr(a.admin, "trim", refuse)
    a.learn(events(0, 10))
    a.snapshot()
    assert "Could not trim" in caplog.text
    assert export_model(config).version == 8


def test_a_log_that_lost_records_is_refused_until_a_backup_is_imported(rig):
    config, replica = rig
    a = replica("a")
    a.learn(events(0, 10))
    a.admin.trim(a.log.partition, 1)
    with pytest.raises(StreamNBError, match="has lost records"):
        export_model(config)
    import_model(config, snapshot.dumps(a.log.model))
    assert export_model(config).version == 8


def test_a_replica_that_was_stopped_while_the_log_was_trimmed_catches_up(deploy, rig):
    config, replica = rig
    deployment = deploy(name=config.name, kafka={"client": config.kafka.client})
    service = deployment.start().serving()
    service.signal(signal.SIGSTOP)
    a = replica("a")
    for start in range(0, 500, 100):
        a.learn(events(start, start + 100))
        a.log.catch_up(lambda: None)
        a.snapshot()
    assert a.first_offset() > 4
    service.signal(signal.SIGCONT)
    service.reaches("model_version", 400)
    assert service.metric("model_reloads_total") > 1


def test_a_warm_start_a_rollback_under_a_running_replica_and_an_export(deploy, client, tmp_path):
    deployment = deploy(client)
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
