"""The service loop on Kafka in memory: its states, its stores, and random faults."""

import json
from collections import Counter

import pytest

from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.formats.predictions import PredictionWriter
from stream_nb.kafka.protocols import KafkaFailure
from stream_nb.service import inputs
from stream_nb.service.model_log import log
from stream_nb.service.stores.changelog_store import ChangelogStore
from stream_nb.state.partitioned import Partitioned
from tests.support.events import assert_same_predictions, event, events, process
from tests.support.model_streams import MODES
from tests.support.simulation import Simulation, under_faults

EPOCH, WAIT, DELAY = 1_600_000_000, 100, 35  # event n happens n seconds after the epoch


@pytest.fixture(autouse=True)
def small_batches_and_frequent_snapshots(monkeypatch):
    monkeypatch.setattr(inputs, "POLL_RECORDS", 7)
    monkeypatch.setattr(log, "SNAPSHOT_SECONDS", 20)


def simulation(*args, **changes):
    made = Simulation(*args, **changes)
    made.kafka.poll_records = 7
    return made


def undisturbed(settings, sent):
    config = Config.model_validate(settings)
    outcome = process(config, Engine(config), [json.dumps(each).encode() for each in sent])
    return list(map(json.loads, PredictionWriter(config).values(outcome.scored, outcome.scores)))


def test_the_states_give_readiness():
    run = simulation()
    service = run.start()
    seen = []
    run.replicas[service].on_call = lambda _: seen.append(service.status.state)
    run.until(lambda: service.status.partitions)
    assert list(dict.fromkeys(seen)) == ["connecting", "restoring", "running"]

    def refuse(_):
        raise KafkaFailure("the broker is away")

    before, run.replicas[service].on_call = service.status, refuse
    run.run(5)
    assert (before.ready, service.status.state, service.status.partitions) == (
        True,
        "connecting",
        0,
    )
    run.replicas[service].on_call = lambda _: None
    run.until(lambda: service.status.ready and service.status.partitions)
    run.stop(service)
    assert (service.status.state, service.status.model.reloads) == ("stopping", 2)


@pytest.mark.parametrize("fault", ["error", "crash", "freeze"])
@pytest.mark.parametrize("call", ["begin", "send", "send_offsets", "commit", "committed"])
def test_a_fault_at_any_step_of_a_transaction_changes_no_prediction(call, fault):
    run = simulation()
    service = run.start()
    run.send(events(0, 30))
    run.until(lambda: len(run.predictions()) == 30)
    run.fail_once(service, call, fault)
    run.send(events(30, 60))
    run.until(lambda: len(run.predictions()) >= 60)
    run.run(15)
    assert run.faults == [(call, fault)]
    assert_same_predictions(run.predictions(), undisturbed(run.settings, events(0, 60)))


def test_aborted_work_shows_in_no_counter_and_no_status():
    run = simulation()
    service = run.start()
    run.until(lambda: service.status.partitions)
    run.fail_once(service, "commit", "error")
    run.send(events(0, 5))
    run.until(lambda: run.faults)
    assert (service.monitor.measurements().counts.events, service.status.model.version) == (0, 0)
    run.run(5)
    assert (service.monitor.measurements().counts.events, service.status.model.version) == (5, 4)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("mode", MODES)
def test_random_faults_change_no_prediction_on_one_partition(mode, seed):
    run = simulation(seed=seed, model={"mode": mode})
    sent = [e | {"x": "many"} if n % 37 == 5 else e for n, e in enumerate(events(0, 600))]
    under_faults(run, 60, lambda n: run.send(sent[10 * n : 10 * n + 10]))
    expected = undisturbed(run.settings, sent)
    run.until(lambda: len(run.predictions()) >= len(expected))
    run.run(20)
    assert_same_predictions(run.predictions(), expected)
    assert [r.key for r in run.kafka.committed("s-rejected")] == [
        b"e%d" % n for n in range(5, 600, 37)
    ]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("mode", MODES)
def test_random_faults_give_no_wrong_default_on_several_partitions(mode, seed):
    labels = {"wait": f"{WAIT}s", "default": "no"}
    changes = {"events": {"time": "at"}, "labels": labels, "model": {"mode": mode}}
    run = simulation(3, ("events", "labels"), seed, **changes)

    def send_labels(numbers):
        left = [n for n in numbers if n >= 0 and event(n)["y"] == "yes"]
        run.send([{"id": f"e{n}", "y": "yes", "at": EPOCH + n + DELAY} for n in left], topic=1)

    def feed(turn):
        numbers = range(10 * turn, 10 * turn + 10)
        run.send([event(n, labelled=False) | {"at": EPOCH + n} for n in numbers])
        send_labels(n - DELAY for n in numbers)
        if run.random.random() < 0.1:
            run.kafka.compact("s-waiting")

    under_faults(run, 60, feed)
    send_labels(range(600 - DELAY, 600))
    run.send([(b"any", b'{"labels_complete_until": %d}' % (EPOCH + 600 + WAIT))], topic=1)
    truth = Counter(event(n)["y"] for n in range(600))
    run.until(lambda: sum((run.learned() or {}).values()) >= 600)
    run.run(20)
    assert run.learned() == truth
    assert sorted(p["id"] for p in run.predictions()) == sorted(f"e{n}" for n in range(600))


class EventCounts:
    """A new kind of state, for one partition: how many events each key has had."""

    def __init__(self):
        self.counts, self.saved, self.changed = Counter(), Counter(), set()

    def changes(self):
        changed, self.changed = self.changed, set()
        return {key: b"%d" % self.counts[key] for key in changed}

    def restore(self, keys, values):
        dict.update(self.counts, zip(keys, map(int, values), strict=True))
        self.commit()

    def commit(self):
        self.saved = self.counts.copy()

    def rollback(self):
        self.counts, self.changed = self.saved.copy(), set()

    def close(self):
        pass


class CountStore(ChangelogStore):
    def __init__(self):
        self.partitions = Partitioned(EventCounts)
        super().__init__("s-counts", self.partitions)

    def flush(self, connection, outcomes, ends):
        for batch in (outcome.batch for outcome in outcomes):
            for key, number in zip(batch.keys, batch.partitions, strict=True):
                self.partitions[number].counts[key] += 1
                self.partitions[number].changed.add(key)
        super().flush(connection, outcomes, ends)


@pytest.mark.parametrize("seed", range(4))
def test_a_store_that_is_added_to_the_list_gets_its_topic_and_exactly_once(seed):
    run = simulation(3, seed=seed)
    run.on_start = lambda service: service.stores.append(CountStore())
    sent = [event(n) | {"id": f"c{n * n % 23}"} for n in range(600)]
    under_faults(run, 60, lambda n: run.send(sent[10 * n : 10 * n + 10]))
    run.until(lambda: len(run.predictions()) >= 600)
    stored = {record.key.decode(): int(record.value) for record in run.kafka.committed("s-counts")}
    assert stored == Counter(each["id"] for each in sent)
