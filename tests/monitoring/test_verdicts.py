"""The three verdicts judge the recent past, and say when a trouble is over."""

import time

import numpy as np
import pytest

from stream_nb.monitoring.status import Status
from tests.support.monitored import Monitored, labelled


@pytest.fixture
def random():
    return np.random.default_rng(15)


def answers(run, **status):
    return [(v.tone, v.answer) for v in run.monitor.verdicts(Status("running", **status))]


def later(monkeypatch, seconds):
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + seconds)


def test_a_collapse_shows_at_once_after_many_good_labels_and_so_does_the_recovery(random):
    run = Monitored({"x": "numeric"}, model={"mode": "textbook"})
    run.feed(labelled(random, 200_000, gap=2))
    assert answers(run)[0] == ("good", "Better than the prior")
    before = time.time()
    run.feed(labelled(random, 100, ("yes", "no"), gap=2))
    bad = run.monitor.verdicts(Status("running"))[0]
    assert (bad.tone, bad.answer) == ("bad", "Worse than the prior") and bad.since >= before
    run.feed(labelled(random, 3_000, ("yes", "no"), gap=2))
    assert run.monitor.verdicts(Status("running"))[0].since == bad.since
    run.feed(labelled(random, 200, gap=2))
    good = run.monitor.verdicts(Status("running"))[0]
    assert good.answer == "Better than the prior"
    assert (good.over.answer, good.over.began) == (bad.answer, bad.since)
    assert type(run.monitor.recent_log_loss()) is float  # the model's history stores it


@pytest.mark.parametrize("share", [0.5, 0.02])
def test_a_useless_feature_is_never_worse_than_the_prior_by_chance(random, share):
    run = Monitored({"x": "numeric"})
    for _ in range(100):
        run.feed(labelled(random, 200, shares=[1 - share, share], gap=0))
        assert answers(run)[0][0] != "bad"


def test_rejections_are_judged_on_the_latest_events(random):
    run = Monitored({"x": "numeric"})
    run.feed(labelled(random, 50_000))
    run.send([b"{"] * 2_000)
    assert answers(run)[2] == ("bad", "Every event is rejected")
    run.feed(labelled(random, 2_000))
    assert answers(run)[2][0] != "bad"


def test_an_idle_minute_shows_no_traffic(random, monkeypatch):
    run = Monitored({"x": "numeric"})
    run.feed(labelled(random, 5_000))
    later(monkeypatch, 1)
    assert run.monitor.measurements().rate > 0
    later(monkeypatch, 60)
    assert run.monitor.measurements().rate == 0
    assert answers(run)[2] == ("idle", "No events just now")


def test_labels_that_match_nothing_are_not_taken_for_no_labels():
    events = {"id": "id", "label": "y", "time": "at"}
    run = Monitored({"x": "numeric"}, events=events, labels={"wait": "30d"})
    at = [1_600_000_000] * 3_000
    run.feed({"id": [f"a{n}" for n in range(3_000)], "x": range(3_000), "at": at})
    run.feed({"id": [f"b{n}" for n in range(3_000)], "y": ["yes"] * 3_000, "at": at})
    assert answers(run)[0] == ("bad", "Labels match no prediction")
