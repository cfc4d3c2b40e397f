"""Movement that is a feature's nature raises no alarm, and a real shift on top of it does."""

import json
from itertools import batched

import numpy as np
import pytest

from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.monitoring.monitor import Monitor
from tests.support.events import DAY, START, process
from tests.support.monitored import Monitored

MONDAY = START // (7 * DAY) * (7 * DAY) + 4 * DAY


@pytest.fixture
def random():
    return np.random.default_rng(15)


def timed():
    return Monitored({"x": "numeric"}, events={"label": "y", "time": "at"})


def feed_days(run, random, days, mean, per_day=4_000):
    """`mean` is a function of the days since a Monday's midnight."""
    ages = np.sort(random.uniform(days.start, days.stop, len(days) * per_day))
    run.feed({"x": random.normal(mean(ages)), "at": (MONDAY + ages * DAY).astype(int)})
    return len(run.alarms().get("x", []))


def weekly(age):
    return 2.0 * (age % 7 >= 5)


def daily(age):
    return 1.5 * np.sin(2 * np.pi * age)


@pytest.mark.parametrize("per_day", [4_000, 15_000])
@pytest.mark.parametrize("mean", [weekly, daily])
def test_a_rhythm_is_silent_after_two_weeks_and_a_shift_on_it_is_not(random, mean, per_day):
    run = timed()
    learning = feed_days(run, random, range(14), mean, per_day)
    assert feed_days(run, random, range(14, 30), mean, per_day) == learning
    assert feed_days(run, random, range(30, 31), lambda age: mean(age) + 1, per_day) > learning


def test_a_weekends_traffic_on_a_wednesday_alarms(random):
    run = timed()
    learning = feed_days(run, random, range(23), weekly)
    assert feed_days(run, random, range(23, 24), lambda age: weekly(age + 3)) == learning + 1


def test_without_times_a_shift_that_has_passed_twice_is_expected_on_cue(random):
    run, week = Monitored({"x": "numeric"}), np.repeat([0, 2], [5_000, 2_000])
    run.feed({"x": random.normal(np.tile(week, 6))})
    assert [event // len(week) for event in run.alarms()["x"]] == [0, 1]
    run.feed({"x": random.normal(-week)})
    assert len(run.alarms()["x"]) == 3


@pytest.mark.parametrize("ends", [(50, 350), (350, 50)])
@pytest.mark.parametrize("noise", [0, 10])
def test_a_slide_from_the_first_event_alarms(random, ends, noise):
    run = Monitored({"x": "numeric"})
    run.feed({"x": random.normal(np.linspace(*ends, 60_000), noise)})
    assert run.alarms()["x"][0] < 20_000


@pytest.mark.parametrize("broken", [0, None])
def test_an_age_stops_alarming_until_it_breaks(random, broken):
    run, n = Monitored({"age": "numeric", "x": "numeric"}), 400_000
    run.feed({"age": random.uniform(0, 100, n) + np.linspace(0, 1_000, n), "x": [1] * n})
    assert len(run.alarms()["age"]) == 2 and run.alarms()["age"][-1] < n / 4
    run.feed({"age": [broken] * 1_000, "x": [1] * 1_000})
    assert run.alarms()["age"][-1] > n


@pytest.mark.parametrize("logins_stop", [False, True])
def test_running_features_are_silent_as_they_start_and_as_old_events_fade(random, logins_stop):
    def count(kind):
        return {"aggregate": "count", "half_life": "3d", "where": {"type": kind}}

    features = {"age": {"aggregate": "since_first"}, "logins": count("in"), "new": count("new")}
    settings = {"events": {"id": "id", "time": "at", "label": "y"}, "features": features}
    config = Config.model_validate(settings | {"score": {"every": "2d"}})
    engine, monitor = Engine(config), Monitor(config)
    events = [{"id": n, "at": START, "type": "new"} for n in range(1_000)]
    for age in np.linspace(0, 100, 50_000).tolist():
        kind = "other" if logins_stop and age > 80 else "in"
        events.append({"id": int(random.integers(1_000)), "at": START + age * DAY, "type": kind})
    for some in batched(events, 500, strict=True):
        monitor.record(process(config, engine, [json.dumps(each).encode() for each in some]))
    drifts = monitor.measurements().drifts()
    assert [name for _, name, drift in drifts if drift.alarms] == ["logins"] * logins_stop
