"""Sending rejected records back, and running a shadow, on Kafka in memory."""

import json
from contextlib import suppress

import pytest

from stream_nb.errors import ConfigError
from stream_nb.kafka.protocols import KafkaFailure
from stream_nb.service.model_log import log
from stream_nb.service.rejected import read_rejected, resend
from tests.support.events import event, events
from tests.support.simulation import Simulation

STRICT = {"model": {"classes": ["no", "yes"]}}
MENDED = {"model": {"classes": ["no", "yes", "maybe"]}}


def send_back(run, *reasons, client=None):
    return +resend(run.config, client or run.kafka.client(), reasons, run.kafka.clock)


def test_each_goes_back_once_as_it_came_whatever_happens_to_the_log(monkeypatch):
    monkeypatch.setattr(log, "SNAPSHOT_SECONDS", 1)
    run = Simulation(3, **STRICT)
    service, odd = run.start(), [event(n) | {"y": "maybe"} for n in range(10)]
    huge = json.dumps(event(99) | {"note": "x" * 600_000}).encode()
    run.send(odd[:5], partition=2), run.send([(b"k", b"{"), (b"h", huge), *odd[5:]]), run.run(5)
    originals = run.kafka.committed("events")
    run.stop(service)
    run.start(**MENDED)
    assert send_back(run, "unknown_class") == {"sent": 10}
    for turn in range(4):  # each brings a snapshot, after which the log is trimmed
        run.send(events(100 + turn, 101 + turn)), run.run(10)
    assert send_back(run) == {"sent": 1, "earlier": 10, "unfit": 1}
    run.run(5)
    assert sorted(p["id"] for p in run.predictions() if p["label"] == "maybe") == [
        e["id"] for e in odd
    ]
    facts = [(*record[:3], record.number) for record in run.kafka.committed("events")]
    assert [facts.count((*r[:3], r.number)) for r in originals if r.key != b"h"] == [2] * 11
    listed = read_rejected(run.config, run.kafka.client(), ["invalid_json"], run.kafka.clock)
    assert [(each.value, each.is_resent) for part in listed for each in part] == [
        (b"{", True),
        (b"{", False),
    ]


@pytest.mark.parametrize("call", ["send", "commit", "committed"])
def test_a_resend_that_fails_part_way_is_finished_by_the_next(call):
    run = Simulation(**STRICT)
    service = run.start()
    run.send(event(n) | {"y": "maybe"} for n in range(30)), run.run(5)
    run.stop(service)
    run.kafka.poll_records, client, calls = 10, run.kafka.client(), []

    def fail(name):
        calls.append(name)
        if calls.count(call) == 2:
            raise KafkaFailure("injected")

    client.on_call = fail
    with suppress(KafkaFailure):
        send_back(run, client=client)
    assert send_back(run)["sent"] > 0
    run.start(**MENDED), run.run(20)
    assert [p["id"] for p in run.predictions()] == [f"e{n}" for n in range(30)]


@pytest.mark.parametrize(
    "own", [{"kafka": {"output_topic": "out"}}, {"output": {"latest_topic": "out"}}]
)
def test_a_copy_under_another_name_does_not_write_into_the_originals_topics(own):
    run = Simulation()
    original = run.start(**own)
    run.send(events(0, 50)), run.run(5)
    shadow = run.start(name="shadow")
    run.run(5)
    assert len(run.kafka.committed("shadow-predictions")) == 50
    run.stop(shadow)
    for name in ("shadow", "new"):
        copy = run.start(name=name, **own)
        with pytest.raises(ConfigError, match=f"out holds records that {name} did not write"):
            run.run(5)
        run.stop(copy)
    run.stop(original), run.start(**own)
    run.send(events(50, 60)), run.run(20)
    assert {json.loads(record.value)["model"] for record in run.kafka.committed("out")} == {"s"}
    run.start(name="new", **own | {"output": own.get("output", {}) | {"shared": True}}), run.run(5)
    assert len(run.kafka.committed("out")) == 120
