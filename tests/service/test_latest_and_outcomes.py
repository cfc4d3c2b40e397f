"""The optional topics, and `top`, on Kafka in memory."""

import csv
import io
import json
import random

import pytest
from click.testing import CliRunner

from stream_nb.cli import top
from stream_nb.errors import ConfigError
from stream_nb.service import inputs
from stream_nb.service.ranking import highest
from stream_nb.service.rewinding import rewind
from tests.support.activity import ACTIVITY, act, history
from tests.support.events import DAY, START, complete, event, events, left, scored
from tests.support.simulation import Simulation, under_faults

LATEST = {"latest_topic": "latest"}
LATE = {"events": {"time": "at"}, "labels": {"wait": "10d", "default": "no"}}


def latest(run):
    found = {record.key.decode(): record.value for record in run.kafka.committed("latest")}
    return {key: json.loads(value) for key, value in found.items() if value}


def ranked(run, count=1_000, wanted="yes"):
    found = highest(run.config, run.kafka.client(), count, wanted, print, run.kafka.clock)
    return [prediction for _, prediction in found]


@pytest.mark.parametrize("seed", range(2))
def test_under_faults_each_id_has_its_newest_score_unless_it_was_erased(seed):
    run, chance, erased = Simulation(3, seed=seed, output=LATEST), random.Random(seed), set()

    def feed(turn):
        for number in range(20 * turn, 20 * turn + 20):
            who = f"c{chance.randrange(60)}"
            is_erased = chance.random() < 0.2
            run.send([(who.encode(), None) if is_erased else event(number) | {"id": who}])
            (erased.add if is_erased else erased.discard)(who)

    under_faults(run, 60, feed)
    run.run(90)
    expected = {p["id"]: p for p in run.predictions() if p["id"] not in erased}
    assert erased and latest(run) == expected
    by_risk = sorted(expected.values(), key=lambda p: -p["probabilities"]["yes"])
    for _ in range(2):
        assert ranked(run, 10) == by_risk[:10] and ranked(run, wanted="NO") == by_risk[::-1]
        run.kafka.compact("latest")
    with pytest.raises(ConfigError, match="--class: no, yes"):
        ranked(run, wanted="maybe")


@pytest.mark.parametrize("size", [7, 4_000])
def test_nobody_is_listed_who_has_stopped_or_was_erased_or_forgotten(monkeypatch, size):
    monkeypatch.setattr(inputs, "POLL_RECORDS", size)
    score = ACTIVITY["score"] | {"forget_after": "6d"}
    run = Simulation(2, **ACTIVITY | {"score": score, "output": LATEST})
    run.kafka.poll_records = size
    run.start()
    run.send([act("silent", 0), act("erased", 0), act("late", 0)])
    stopped, sent = {}, history(16)
    for day in range(16):
        today = sent[40 * day : 40 * day + 40]
        run.send([act("erased", day)] * (day < 9) + [(b"erased", None)] * (day == 9))
        run.send([act("late", day), *today, *[act("late", day - 3, "cancel")] * (day == 12)])
        run.run(30)
        stopped |= {
            e["id"]: e["type"] == "cancel" for e in today if e["type"] in ("cancel", "rejoin")
        }
        found = latest(run)
        assert not any(map(stopped.get, found))
        assert {p["id"] for p in ranked(run)} <= found.keys()
        if day == 4:
            assert {"silent", "erased", "late"} <= found.keys()
    assert not {"silent", "erased", "late"} & found.keys()
    newest = {p["id"]: p for p in run.predictions()}
    assert found == {who: newest[who] for who in found}
    recent = {e["id"] for e in sent[-160:]} - stopped.keys()
    assert recent and recent <= found.keys()

    run.stop(*run.replicas)
    rewind(run.config, run.kafka.client(), "latest", True, run.kafka.clock)
    assert latest(run) == {}


def test_a_late_label_that_says_a_customer_left_takes_them_off_the_list():
    run = Simulation(output=LATEST, **LATE)
    run.start()
    run.send(scored(range(5), 0) + left([1, 3], 1) + [left([2], 1)[0] | {"y": "no"}]), run.run(2)
    assert sorted(latest(run)) == ["e0", "e2", "e4"]


def test_top_writes_text_that_a_spreadsheet_will_not_run(monkeypatch, tmp_path):
    output = LATEST | {"reasons": 2, "include": ["note", "x"]}
    run = Simulation(output=output, model={"positive_class": "yes"})
    run.start()
    awkward = event(7, False) | {"id": "=1+1", "x": 9, "note": ' @SUM(A1);=2,"\x1b[2J\n'}
    run.send([*events(0, 200), awkward, event(8, False) | {"x": -9}]), run.run(2)
    monkeypatch.setattr("stream_nb.kafka.clients.connect", lambda *_: run.kafka.client())
    (path := tmp_path / "c.yaml").write_text(json.dumps(run.settings))

    def printed(*options):
        return (
            CliRunner().invoke(top.command, ["-c", path, *options], catch_exceptions=False).stdout
        )

    header, *rows = csv.reader(io.StringIO(printed("--csv", "-n", "500")))
    assert header == ["id", "score", "time", "note", "x", "reason 1", "reason 2"]
    rows = {row[0]: row for row in rows}
    assert rows["'=1+1"][3:5] == ["' @SUM(A1);=2,\"\\x1b[2J\\n", "9.0"] and rows["e8"][4] == "-9.0"
    reasons = latest(run)["e8"]["reasons"]  # for "no", which was predicted
    assert rows["e8"][6].endswith(f"({-reasons[0]['log_odds']:+.2f})")
    assert "\x1b" not in printed("-n", "500") and len(printed("-n", "3").splitlines()) == 5


@pytest.mark.parametrize("seed", range(2))
def test_under_faults_each_prediction_meets_its_label_once(seed):
    output = {"outcomes_topic": "outcomes", "include": ["plan", "absent"]}
    run = Simulation(2, seed=seed, output=output, monitoring={"segments": ["app"]}, **LATE)

    def feed(day):
        run.send(scored(range(10 * day, 10 * day + 10), day))
        run.send(left(range(10 * day - 30, 10 * day - 27), day) if day >= 3 else [])

    under_faults(run, 45, feed)
    run.send(complete(44), partition=0), run.send(complete(44), partition=1), run.run(200)
    met = [json.loads(record.value) for record in run.kafka.committed("outcomes")]
    due = [
        p for p in run.predictions() if p["status"] == "ok" and p["time"] < 1e3 * (START + 34 * DAY)
    ]
    expected = {p["id"]: p | {"label": "yes" if int(p["id"][1:]) % 10 < 3 else "no"} for p in due}
    found = {outcome["id"]: outcome for outcome in met}
    assert len(found) == len(met) and len(expected) > 100
    assert {who: found.get(who) for who in expected} == expected


def test_predictions_that_were_waiting_before_the_topic_was_set_are_still_learned():
    run = Simulation(events={"time": "at"}, labels={"wait": "10d"})
    first = run.start()
    run.send([each | {"at": START} for each in events(100, 150)] + scored([1, 2], 0)), run.run(2)
    run.stop(first)
    second = run.start(output={"outcomes_topic": "outcomes"})
    run.send(scored([3, 4], 1) + left([1, 3], 2)), run.run(20)
    assert [record.key for record in run.kafka.committed("outcomes")] == [b"e3"]
    run.stop(second)
    third = run.start()
    run.send(left([2, 4], 3)), run.run(20)
    assert third.engine.model.version == 44
