"""Running features in the service, on Kafka in memory and on real Kafka."""

import json
from collections import Counter

import pytest

from stream_nb.errors import ConfigError, StreamNBError
from stream_nb.service import inputs, time_merge
from stream_nb.service.rewinding import rewind
from tests.support.activity import (
    ACTIVITY,
    DAY,
    START,
    act,
    assert_each_due_score_once,
    assert_features,
    history,
    scores,
)
from tests.support.cluster import until
from tests.support.events import assert_same_predictions
from tests.support.simulation import Simulation, under_faults

TOPICS = ("activity", "customers")


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(inputs, "POLL_RECORDS", 50)
    monkeypatch.setattr(time_merge, "BUFFERED", 200)


def simulation(partitions=1, topics=TOPICS, seed=0, **changes):
    run = Simulation(partitions, topics, seed, **ACTIVITY | changes)
    run.kafka.poll_records = 50
    return run


def send(run, events):
    for event in events:
        run.send([event], topic=event["type"] == "profile" and len(run.inputs) > 1)


def newest(run):
    return max((each["time"] for each in run.predictions()), default=START)


def assert_right(run, events, days):
    assert_each_due_score_once(run.predictions(), events, START + days * DAY)
    assert_features(run.predictions()[::5], events)


@pytest.mark.parametrize("seed", range(4))
def test_under_faults_each_event_is_applied_once_and_each_score_is_published_once(seed):
    run, events = simulation(3 - seed // 2, TOPICS[: 1 + seed % 2], seed), history(20)

    def feed(turn):
        send(run, events[10 * turn : 10 * turn + 10])
        if run.random.random() < 0.1:
            run.kafka.compact("s-features")

    under_faults(run, 80, feed)
    run.run(90)
    assert_right(run, events, 19)
    run.run(2_000)  # labels this rare count only after a quiet spell
    assert min(run.learned().values()) > 20


@pytest.mark.parametrize("seed", range(3))
def test_a_backfill_of_two_topics_equals_the_engine_on_the_merged_events(seed):
    run, events = simulation(seed=seed), history(40)
    send(run, events)
    run.start()
    run.fault_chance = 0.002 * seed
    run.until(lambda: newest(run) > START + 39.9 * DAY)
    run.fault_chance = 0
    run.run(30)
    expected = scores(run.config, [e | {"topic": int(e["type"] == "profile")} for e in events])
    assert_same_predictions(run.predictions(), expected)
    assert [p["fields"] for p in run.predictions()] == [p["fields"] for p in expected]


@pytest.mark.parametrize("shuffled", TOPICS)
def test_a_backfill_that_is_not_sorted_gives_the_same_features(shuffled):
    run, events = simulation(), history(25, customers=10)
    events = [e for e in events if e["type"] != "ticket"]
    events += [act(f"c{n % 10}", n / 20 + 0.001, "profile", plan=f"p{n}") for n in range(400)]
    events.sort(key=lambda event: event["at"])
    mixed = [e for e in events if (e["type"] == "profile") == (shuffled == "customers")]
    send(run, [event for event in events if event not in mixed])
    send(run, run.random.sample(mixed, len(mixed)))
    run.start(), run.run(90)
    assert_right(run, events, 19)


def test_a_shuffled_catch_up_that_pauses_makes_nobody_look_silent():
    run = simulation(3, TOPICS[:1], score=ACTIVITY["score"] | {"when": None})
    events = [event for event in history(20) if event["type"] != "ticket"]
    run.start()
    for event in events[:300]:
        run.send([event]), run.step()
    catch_up = run.random.sample(events[300:], len(events) - 300)
    for part in (catch_up[:200], catch_up[200:]):
        run.send(part), run.run(20)
    run.run(90)
    assert_right(run, events, 17)


def test_a_quiet_partition_follows_the_others_but_a_stalled_feed_moves_nothing():
    run = simulation(2, TOPICS[:1])
    run.start(), run.start(), run.run(5)
    run.send([act("quiet", 0)], partition=0)
    run.send([act("busy", n / 2) for n in range(22)], partition=1)
    run.run(3_600)
    assert sum(each["id"] == "quiet" for each in run.predictions()) == 10
    assert newest(run) < START + 10 * DAY


def test_a_new_feature_starts_empty_and_the_others_carry_on():
    run, events = simulation(topics=TOPICS[:1]), history(6)
    service = run.start()
    run.send(events[:120]), run.run(5), run.stop(service)
    before = len(run.predictions())
    added = {"aggregate": "count", "where": {"type": "pay"}}
    include = [*ACTIVITY["output"]["include"], "pays"]
    run.start(features={"pays": added}, output={"include": include})
    run.send(events[120:]), run.run(5)
    later = run.predictions()[before:]
    for each in later:
        own = [e for e in events[120:] if e["id"] == each["id"] and e["at"] <= each["time"]]
        assert each["fields"].pop("pays") == sum(event["type"] == "pay" for event in own)
    assert_features(later, events)
    assert len(later) > 50


def test_a_tombstone_takes_the_customer_out_of_the_changelog():
    run = simulation()
    run.start()
    send(run, [*history(3), act("secret", 3, "profile", plan="hidden")]), run.run(5)
    assert any(
        b"secret" in record.value for record in run.kafka.committed("s-features") if record.value
    )
    run.send([(b"secret", None)], topic=1), run.run(5)
    run.kafka.compact("s-features")
    stored = b"".join(record.value or b"" for record in run.kafka.committed("s-features"))
    assert b"secret" not in stored and b"hidden" not in stored and b"c17" in stored


def test_records_that_would_split_a_customer_are_rejected():
    run = simulation(3, TOPICS[:1])
    run.start()
    run.send([act(f"c{n}", 0) for n in range(400)]), run.run(5)
    [home] = [r.number for r in run.kafka.committed("activity") if r.key == b"c1"]
    value = json.dumps(act("c1", 0)).encode()
    run.send([(None, value), (b"session-9", value)])
    run.send([(b"c1", value)], partition=(home + 1) % 3), run.run(5)
    details = sorted(dict(r.headers)["detail"] for r in run.kafka.committed("s-rejected"))
    assert [b" ".join(detail.split()[2:5]) for detail in details] == [
        b"has no key;",
        b"is in another",
        b"key is not",
    ]


def test_a_key_that_is_serialized_unlike_the_others_is_rejected():
    run = simulation(3, TOPICS[:1], events={"envelope": "connect"})
    run.start()
    run.send([(b'{"id":"c%d"}' % n, json.dumps(act(f"c{n}", 0)).encode()) for n in range(400)])
    run.run(5)
    run.send([act("c1", 0)]), run.run(5)
    [rejected] = run.kafka.committed("s-rejected")
    assert rejected.key == b"c1" and b"one key serializer" in dict(rejected.headers)["detail"]


def test_more_partitions_stop_the_service():
    run = simulation(2, TOPICS[:1])
    service = run.start()
    run.send(history(2)), run.run(5), run.stop(service)
    for topic in ("activity", "s-features", "s-waiting"):
        run.kafka.widen(topic, 3)
    run.start()
    with pytest.raises(StreamNBError, match="more partitions than when its customers were stored"):
        run.run(5)


def test_a_rewind_must_start_over_and_then_rebuilds_the_features():
    run, events = simulation(2), history(8)
    send(run, events)
    service = run.start()
    run.run(5), run.stop(service)
    first = len(run.kafka.committed("s-predictions"))
    with pytest.raises(ConfigError, match="--start-over"):
        rewind(run.config, run.kafka.client(), "earliest", False, run.kafka.clock)
    rewind(run.config, run.kafka.client(), "earliest", True, run.kafka.clock)
    run.start(), run.run(5)
    assert len(run.predictions()) == 2 * first > 200
    assert_features(run.predictions()[::5], events)


def test_binary_keys_and_timestamps_are_enough():
    counted = dict.fromkeys(["x", "plan", "app", "note"]) | {"n": {"aggregate": "count"}}
    run = Simulation(
        2,
        events=dict.fromkeys(["id", "label"]),
        features=counted,
        score={"every": "1d"},
        labels={"wait": "2d", "when": {"no": {}}, "default": "yes"},
    )
    run.start()
    keys = [number.to_bytes(8) for number in range(120, 140)]
    for day in range(5):
        for key in keys:
            run.kafka.append("events", key, b"{}", timestamp=START + day * DAY)
    run.run(5)
    assert Counter(r.key for r in run.kafka.committed("s-predictions")) == dict.fromkeys(keys, 4)


def test_a_filter_that_never_matches_is_reported(caplog):
    run = simulation(topics=TOPICS[:1], score={"every": "1d", "when": {"type": "tikcet"}})
    run.start(), run.send(history(30)), run.run(5)
    assert "events has matched score.when" in caplog.text


def test_on_real_kafka_a_backfill_of_a_long_and_a_short_topic_equals_replay(deploy, client):
    deployment = deploy(client, inputs=TOPICS, **ACTIVITY)
    activity = [e for e in history(60, customers=200, per_day=1_000) if e["type"] != "profile"]
    profiles = [act(f"c{n % 200}", n / 400, "profile", plan=f"p{n % 7}") for n in range(20_000)]
    files = [deployment.folder / f"{name}.jsonl" for name in TOPICS]
    for file, topic, events in zip(files, deployment.inputs, (activity, profiles), strict=True):
        file.write_text("".join(json.dumps(event) + "\n" for event in reversed(events)))
        deployment.command("send", file, "--topic", topic)
    result = deployment.folder / "predictions.jsonl"
    deployment.command("replay", *files, "--predictions", result)
    expected = list(map(json.loads, result.read_text().splitlines()))
    deployment.start().reaches("records_total", len(activity) + len(profiles))
    served = until(lambda: len(found := deployment.predictions()) >= len(expected) and found)
    assert_same_predictions(served, expected)
    assert [each["fields"] for each in served] == [each["fields"] for each in expected]
    assert_features([each for each in served[::97] if each["time"] % 1_000], activity + profiles)
