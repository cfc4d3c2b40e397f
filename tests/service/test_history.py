"""Kept snapshots and rollbacks."""

import json
import math
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from threading import Event

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.errors import ConfigError
from stream_nb.kafka.protocols import Refused
from stream_nb.model import snapshot
from stream_nb.monitoring.status import KeptSnapshot
from stream_nb.service.model_log import kept_snapshots
from stream_nb.service.model_log.backup import import_model, in_iso, list_history, roll_back
from stream_nb.service.model_log.kept_snapshots import DAY, HOUR, worth_keeping
from stream_nb.service.rewinding import rewind
from tests.support.cluster import until
from tests.support.events import event, events
from tests.support.simulation import Simulation
from tests.web.test_score import post


def wrong(start, stop):
    return [e | {"y": "yes" if e["y"] == "no" else "no"} for e in map(event, range(start, stop))]


def kept(run):
    return list_history(run.config, run.kafka.client(), run.kafka.clock)


def go_back(run, to):
    told = []
    roll_back(run.config, run.kafka.client(), to, told.append, run.kafka.clock)
    run.run(3)
    return told


def models(run):
    return {snapshot.dumps(service.engine.model) for service in run.replicas}


def test_a_bad_day_of_labels_is_undone_and_so_is_the_rollback():
    run = Simulation(2)
    run.start(), run.start()
    run.send(events(0, 2_000)), run.run(HOUR + 60)
    good, before = models(run), in_iso(run.kafka.clock.time() - 1)
    run.send(wrong(2_000, 3_000)), run.run(60)
    bad = models(run)
    last = [each for each in kept(run) if in_iso(each.time) <= before][-1]
    assert last.examples == 1_600
    assert 0.3 < kept(run)[-1].log_loss < 1
    [told] = go_back(run, before)
    assert len(models(run)) == 1 and models(run) <= good
    undo = next(each for each in kept(run) if each.cause == "rollback")
    assert undo.examples == 2_600 and undo.id in told
    go_back(run, undo.id.upper())
    assert {s.engine.model.version for s in run.replicas} == {2_600} and not models(
        run
    ) & good - bad
    assert len(run.predictions()) == 3_000
    for to, words in (("2001-01-01", "the oldest kept"), ("soon", "an id from")):
        with pytest.raises(ConfigError, match=words):
            go_back(run, to)


def test_an_import_and_a_start_over_can_be_undone_and_no_row_is_kept():
    run = Simulation()
    service = run.start()
    run.send(events(0, 500)), run.run(3)
    early = snapshot.dumps(service.engine.model, rows_from=0)
    run.send(events(500, 600)), run.run(1)
    [own] = models(run)
    import_model(run.config, run.kafka.client(), early, clock=run.kafka.clock), run.run(1)
    run.stop(service)
    rewind(run.config, run.kafka.client(), "latest", True, run.kafka.clock)
    service = run.start()
    changes = {each.cause: each for each in kept(run) if each.cause}
    for cause, expected in (("start-over", snapshot.dumps(snapshot.loads(early))), ("import", own)):
        go_back(run, changes[cause].id)
        assert models(run) == {expected}
        assert not service.engine.model.state.buffer.held.any()


def test_snapshots_are_hourly_then_daily_and_leave_nothing_behind(monkeypatch):
    monkeypatch.setattr(kept_snapshots, "PIECE_BYTES", 4_000)
    run = Simulation(model={"history": "5d"})
    run.start()
    run.send(events(0, 2_000)), run.run(10)
    for hour in range(7 * 24):
        run.send([event(hour)]), run.run(0.3)
        run.kafka.clock.sleep(HOUR)
    ages = [(kept(run)[-1].time - each.time) / HOUR for each in kept(run)]
    assert 4 * 24 <= ages[0] <= 5 * 24 and 48 + 2 <= len(ages) <= 48 + 4
    assert all(a - b < (1.01 if a < 48 else 24.1) for a, b in pairwise(ages))
    run.kafka.compact("s-history")
    live = [record.key for record in run.kafka.committed("s-history") if record.value]
    assert len(live) == sum(1 + math.ceil(each.size / 4_000) for each in kept(run))
    go_back(run, kept(run)[0].id)


@given(st.lists(st.tuples(st.integers(1, DAY), st.integers(1, 600), st.booleans()), min_size=1))
def test_what_is_kept_is_bounded_and_has_the_newest(steps):
    listed, now = [], 0
    for gap, megabytes, is_import in steps:
        now += gap
        new = KeptSnapshot(str(now), now, 1, None, "import" * is_import, "y", megabytes << 20, 0, 1)
        listed = worth_keeping([*listed, new], 10 * DAY)
        assert listed[-1] == new and listed[0].time > now - 10 * DAY
        assert sum(each.size for each in listed) <= kept_snapshots.MAX_BYTES


def test_a_refusal_is_reported_and_stops_nothing(caplog):
    run = Simulation()
    service = run.start()

    def refuse(call):
        if call == "create_topic":
            raise Refused("TOPIC_AUTHORIZATION_FAILED")

    run.replicas[service].on_call = refuse
    run.send(events(0, 100)), run.run(20)
    assert service.status.ready and service.status.history_failing and len(run.predictions()) == 100
    assert caplog.text.count("Grant Create, Read and Write on the topic s-history") == 1
    run.replicas[service].on_call = lambda _: None
    run.run(400)
    assert not service.status.history_failing and len(service.status.history) == 1


def test_with_no_history_there_is_no_topic():
    run = Simulation(model={"history": "0"})
    service = run.start()
    run.send(events(0, 100)), run.run(20)
    import_model(run.config, run.kafka.client(), snapshot.dumps(service.engine.model))
    assert "s-history" not in run.kafka.settings


def test_a_rollback_under_two_loaded_replicas_restores_the_scores_on_both(deploy):
    deployment, questions = deploy(partitions=2), [event(n, labelled=False) for n in range(20)]
    deployment.send(events(0, 3_000))
    deployment.start().reaches("model_version", 2_400)
    deployment.command("model", "export", deployment.folder / "good.snap")
    deployment.command("model", "import", deployment.folder / "good.snap")
    deployment.start(kafka={"client": "kafka-python"})
    replicas, done = deployment.processes, Event()
    until(lambda: [each.metric("assigned_partitions") for each in replicas] == [1, 1])

    def scores():
        return [[p["probabilities"] for p in post(each.port, questions)[1]] for each in replicas]

    def load(sent=4_000):
        while not done.wait(0.02):
            deployment.send(event(n, labelled=False) for n in range(sent, sent + 50))
            sent += 50
        return sent

    good = scores()
    listed = deployment.command("model", "history", "--json").stdout.splitlines()
    [point] = [each for each in map(json.loads, listed) if each["before"] == "import"]
    with ThreadPoolExecutor() as threads:
        loading = threads.submit(load)
        try:
            deployment.send(wrong(3_000, 4_000))
            until(lambda: all(ours != good[0] for ours in scores()))
            [each.reaches("model_version", 3_400) for each in replicas]
            deployment.command("model", "rollback", "--to", point["id"])
            until(lambda: scores() == good)
        finally:
            done.set()
    until(lambda: sum(each.metric("records_total") for each in replicas) >= loading.result())
    ids = [prediction["id"] for prediction in deployment.predictions()]
    assert sorted(ids) == sorted(f"e{n}" for n in range(loading.result()))
