"""What operators and clusters do to the service's topics, on Kafka in memory."""

import tempfile

import pytest

from stream_nb.errors import ConfigError, StreamNBError
from stream_nb.kafka.protocols import KafkaFailure, Partition
from stream_nb.model import snapshot
from stream_nb.service import service as loop
from stream_nb.service.model_log import log
from stream_nb.service.model_log.backup import import_model
from stream_nb.service.rewinding import rewind
from tests.support.events import complete, event, events, scored
from tests.support.simulation import Simulation

INPUT, MODEL = Partition("events", 0), Partition("s-model", 0)


def trained(count=100, partitions=1, **changes):
    run = Simulation(partitions, **changes)
    service = run.start()
    run.send(events(0, count))
    run.until(lambda: len(run.predictions()) == count)
    run.run(2)
    return run, service


def carry_on(run, start, stop):
    """The model's version, and the ids that were ever scored."""
    run.send(events(start, stop))
    run.run(30)
    return sum(run.learned().values()), sorted(int(p["id"][1:]) for p in run.predictions())


def pass_days(run, days):
    for _ in range(days * 4):
        run.kafka.clock.now += 6 * 3_600
        run.run(1)


@pytest.mark.parametrize("trimmed", [False, True])
@pytest.mark.parametrize("imported", [False, True])
def test_forgotten_offsets_repeat_nothing(trimmed, imported):
    run, service = trained(partitions=3)
    if imported:
        import_model(run.config, run.kafka.client(), snapshot.dumps(service.engine.model))
    if trimmed:
        pass_days(run, 4)
        assert run.kafka.log(MODEL).first > 0
    run.stop(service)
    run.kafka.offsets.clear()
    run.start()
    assert carry_on(run, 100, 150) == (120, list(range(150)))


def test_an_input_that_lost_its_last_records_is_not_read_again():
    run, service = trained()
    run.stop(service)
    del run.kafka.log(INPUT).records[-3:]
    run.start(), run.run(5)
    assert carry_on(run, 100, 150) == (120, list(range(150)))


def test_an_input_that_was_made_anew_is_read_whole():
    run, service = trained()
    run.stop(service)
    run.kafka.delete("events"), run.kafka.create("events")
    run.start()
    assert carry_on(run, 100, 300) == (240, list(range(300)))


def test_a_deleted_model_topic_stops_the_service_and_its_model_can_be_put_back(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    run, service = trained()
    run.kafka.delete("s-model")
    with pytest.raises(StreamNBError, match="our copy is saved"):
        run.run(10)
    run.stop(service)
    service = run.start()
    with pytest.raises(StreamNBError, match="s-model was deleted"):
        run.run(10)
    run.stop(service)
    [saved] = tmp_path.glob("*.snap")
    import_model(run.config, run.kafka.client(), saved.read_bytes())
    run.start()
    assert carry_on(run, 100, 150) == (120, list(range(150)))


def test_a_model_log_that_lost_its_end_stops_the_service_also_after_an_import():
    run, service = trained()
    import_model(run.config, run.kafka.client(), snapshot.dumps(service.engine.model))
    run.run(2)
    kept = len(run.kafka.log(MODEL).records)
    for start in (100, 120, 140):
        carry_on(run, start, start + 20)
    run.stop(service)
    del run.kafka.log(MODEL).records[kept:]
    run.start()
    with pytest.raises(StreamNBError, match="has lost records"):
        run.run(10)


@pytest.mark.parametrize("running", [False, True])
def test_a_deleted_waiting_topic_stops_the_service_until_a_rewind(running):
    run = Simulation(events={"time": "at"}, labels={"wait": "30d", "default": "no"})
    service = run.start()
    run.send(scored(range(100), 0))
    run.until(lambda: service.status.waiting == 100)
    run.kafka.delete("s-waiting")
    if not running:
        run.stop(service)
        service = run.start()
    run.send(scored(range(100, 130), 1) + complete(40))
    with pytest.raises(StreamNBError, match="s-waiting was deleted"):
        run.run(60)
    run.stop(service)
    rewind(run.config, run.kafka.client(), "earliest", True, run.kafka.clock)
    run.start(), run.run(30)
    assert run.learned() == {"no": 130}


def test_another_label_is_refused_until_the_model_is_imported_under_it():
    run, service = trained()
    saved, other = snapshot.dumps(service.engine.model), run.start(events={"label": "species"})
    with pytest.raises(ConfigError, match=r"predicts 'y', but events\.label is 'species'"):
        run.run(5)
    run.stop(other), run.stop(service)
    import_model(other._config, run.kafka.client(), saved)
    run.start(events={"label": "species"}), run.run(5)
    assert sum(run.learned().values()) == 80


def test_an_import_with_other_classes_is_refused():
    run, _ = trained()
    other = Simulation()
    flowers = other.start()
    other.send([event(n) | {"y": ["setosa", "virginica"][n % 2]} for n in range(30)])
    other.run(5)
    with pytest.raises(ConfigError, match="setosa"):
        import_model(run.config, run.kafka.client(), snapshot.dumps(flowers.engine.model))


def test_a_positive_class_that_is_no_class_stops_the_service():
    assert trained(model={"positive_class": True})[1].status.model.version == 80
    with pytest.raises(ConfigError, match="positive_class is 'yse'"):
        trained(model={"positive_class": "yse"})


@pytest.mark.parametrize(("start_over", "version"), [(False, 160), (True, 80)])
def test_a_rewind_reads_the_input_again(start_over, version):
    run, service = trained(partitions=2)
    run.stop(service)
    assert rewind(run.config, run.kafka.client(), "earliest", start_over, run.kafka.clock) == 100
    run.start()
    assert carry_on(run, 0, 0) == (version, sorted(2 * list(range(100))))


def test_starting_over_drops_the_waiting_predictions():
    late = {"events": {"time": "at"}, "labels": {"wait": "30d", "default": "no"}}
    run = Simulation(2, **late)
    service = run.start()
    run.send(scored(range(100), 0))
    run.until(lambda: service.status.waiting == 100)
    run.stop(service)
    rewind(run.config, run.kafka.client(), "latest", True, run.kafka.clock)
    run.start()
    run.send(scored(range(100, 130), 1) + complete(40))
    run.run(30)
    assert run.learned() == {"no": 30}


def test_a_replica_that_lacks_a_feature_leaves_snapshots_to_those_that_have_it():
    run = Simulation(2)
    run.start()
    new = run.start(features={"z": "numeric"})
    run.run(10)
    run.send([event(n) | {"z": n} for n in range(200)])
    run.run(10)
    [learned] = [each for each in new.engine.model.describe() if each.name == "z"]
    run.stop(new)
    run.run(2_000)
    new = run.start(features={"z": "numeric"})
    run.run(10)
    assert learned in new.engine.model.describe()


def test_rows_leave_an_idle_model_log_within_a_month():
    run, service = trained()
    without_rows = len(snapshot.dumps(service.engine.model)) + len(service.monitor.dumps())

    def stored():
        return [len(record.value) for record in run.kafka.committed("s-model")]

    pass_days(run, 20)
    assert max(stored()) > without_rows + 1_500
    pass_days(run, 12)
    assert len(stored()) <= 3 and max(stored()) < without_rows + 1_000


def test_the_log_of_a_frozen_model_is_trimmed_too(monkeypatch):
    monkeypatch.setattr(log, "SNAPSHOT_SECONDS", 5)
    run, _ = trained(model={"learn": False})
    for number in range(100, 200):
        run.send([event(number)])
        run.run(1)
    assert len(run.kafka.committed("s-model")) < 30


@pytest.mark.parametrize(("call", "healthy"), [("commit", False), ("admin", True)])
def test_a_loop_of_failures_is_unhealthy_unless_the_broker_is_away(call, healthy):
    run, service = trained()

    def fail(name):
        if name in (call, "commit"):
            raise KafkaFailure("injected")

    run.replicas[service].on_call = fail
    run.send(events(100, 110))
    run.run(loop.STUCK_SECONDS + 20)
    assert service.status.healthy == healthy
    run.replicas[service].on_call = lambda name: None
    assert carry_on(run, 110, 150) == (120, list(range(150)))
    run.run(2 * loop.STUCK_SECONDS)
    assert service.status.ready


def test_a_consumer_that_delivers_nothing_is_replaced():
    run, service = trained()
    silent = service._consumer
    nothing = silent.poll(0)
    silent.poll = lambda seconds: run.kafka.tick(seconds) or nothing
    run.send(events(100, 150))
    run.until(lambda: len(run.predictions()) == 150, seconds=60)
